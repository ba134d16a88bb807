"""All that a run needs before its first step: labels, tokenizer, shards and starting weights."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
from tqdm import tqdm

from icdkeras import datasets, layers
from icdkeras.config import Config
from icdkeras.corpora import Corpus, Label, code_system_labels, write_labels
from icdkeras.errors import InputError
from icdkeras.models import Sizes, build_model
from icdkeras.runs import manifest as files
from icdkeras.runs.evaluation import fingerprints
from icdkeras.runs.manifest import Manifest, TrainingData
from icdkeras.tied.start import TiedStart, broad_labels
from icdkeras.tokenizers.base import Tokenizer
from icdkeras.training.baseline import fit_baseline
from icdkeras.training.checkpoints import CHECKPOINT, Progress, save_checkpoint
from icdkeras.training.first_model import first_model
from icdkeras.training.vectors import Vectors

logger = logging.getLogger(__name__)

# Scoring holds a float for each note and label: 2 GB for this many notes and all of ICD-10-CM.
MOST_NOTES_FOR_ALL_CODES = 5000
SHORTLIST, SHORTLIST_FROM = 128, 1000  # hard negatives, and the number of labels that brings them


def model_labels(config: Config, corpus: Corpus) -> list[Label]:
    if config.labels == "train":
        return [label for label in corpus.labels if label.train_count]
    if config.labels == "corpus":
        return corpus.labels
    if not corpus.code_systems:
        raise InputError(
            f"labels=code_system needs ICD codes, and {corpus.path} has opaque labels. "
            "Prepare it again with --code-system icd9 or icd10."
        )
    listed = {label.code for label in corpus.labels}
    return [*corpus.labels, *(x for x in code_system_labels(corpus) if x.code not in listed)]


def settle(config: Config, corpus: Corpus) -> Config:
    """Fill in `labels` and `shortlist`, whose defaults depend on the corpus."""
    if config.labels is None and config.head != "tied":
        config = replace(config, labels="corpus" if corpus.closed else "train")
    elif config.labels is None:
        fits = max(corpus.counts["validation"], corpus.counts["test"]) <= MOST_NOTES_FOR_ALL_CODES
        whole = corpus.code_systems and fits and not corpus.closed
        config = replace(config, labels="code_system" if whole else "corpus")
    if config.shortlist is None:
        eligible = config.head == "label" and config.recipe == "tuned"
        large = eligible and len(model_labels(config, corpus)) >= SHORTLIST_FROM
        config = replace(config, shortlist=SHORTLIST if large else 0)
    return config


def start_run(
    folder: Path, preset: str, config: Config, corpus: Corpus, cache: Path | None
) -> None:
    labels = model_labels(config, corpus)
    _check_corpus(preset, config, corpus, labels)
    if config.encoder == "tfidf":
        sizes, tokenizer = fit_baseline(folder, config, corpus, labels), "tfidf"
    else:
        sizes, tokenizer = _start_keras(folder, config, corpus, labels, cache)
    write_labels(folder / files.LABELS, labels)
    np.save(folder / files.FINGERPRINTS, np.unique(fingerprints(corpus.documents("train"))))
    Manifest(preset, config, TrainingData.of(corpus), sizes, tokenizer).write(folder)


def _start_keras(
    folder: Path, config: Config, corpus: Corpus, labels: list[Label], cache: Path | None
) -> tuple[Sizes, str]:
    """The model's sizes, and its kind of tokenizer."""
    work = folder / files.UNFINISHED
    work.mkdir()
    keras.utils.set_random_seed(config.seed)
    if config.head == "tied":
        vectors = Vectors(config, corpus, broad_labels(corpus, labels), work, cache)
        model, tokenizer, sizes = _start_tied(folder, vectors, labels)
    else:
        model, tokenizer, sizes = first_model(Vectors(config, corpus, labels, work, cache), labels)
        for split in ("train", "validation"):
            datasets.write_shards(work / split, _examples(corpus, split, tokenizer, labels))
    save_checkpoint(work / CHECKPOINT, Progress(), {"model": model.variables})
    (folder / files.TOKENIZER).mkdir()
    tokenizer.save(folder / files.TOKENIZER)
    return sizes, tokenizer.kind


def _start_tied(
    folder: Path, vectors: Vectors, labels: list[Label]
) -> tuple[layers.Coder, Tokenizer, Sizes]:
    config, corpus, tokenizer = vectors.config, vectors.corpus, vectors.tokenizer
    tied = TiedStart(config, corpus, labels, tokenizer)
    sizes = Sizes(tokenizer.vocabulary_size, len(labels), tied=tied.dictionary.sizes(labels))
    model = build_model(config, sizes)
    tied.initialize(model, vectors.words())
    logger.info("Matching %s phrases in the notes.", f"{len(tied.dictionary.words):,}")
    for split in ("train", "validation"):
        examples = _examples(corpus, split, tokenizer, labels)
        matched = tied.with_matches(model, examples, count=split == "train")
        datasets.write_shards(folder / files.UNFINISHED / split, matched)
    tied.dictionary.fill(model, labels)
    tied.dictionary.save(folder)
    return model, tokenizer, sizes


def _check_corpus(preset: str, config: Config, corpus: Corpus, labels: list[Label]) -> None:
    for split in ("train", "validation"):
        if not corpus.counts[split]:
            raise InputError(f"Training needs {split} notes, and {corpus.path} has none.")
    if not any(label.train_count for label in labels):
        raise InputError(f"No training note in {corpus.path} has a label.")
    remedy = (
        "Prepare it again with --code-system icd9 or icd10, or with --titles FILE (columns: code, "
        "title, parent). cnn_tied and cnn_r need neither."
    )
    if (config.head == "label" and config.queries == "pretrained") or config.title_weight:
        untitled = sum(not label.title for label in labels)
        if untitled == len(labels):
            raise InputError(f"{preset} needs titles, and {corpus.path} has none. {remedy}")
        if untitled:
            logger.warning("%d labels have no title, and learn from examples alone.", untitled)
    if (config.hierarchical or config.head == "joint") and not any(x.parent for x in labels):
        raise InputError(f"{preset} needs parents, and {corpus.path} has none. {remedy}")


def _examples(
    corpus: Corpus, split: str, tokenizer: Tokenizer, labels: list[Label]
) -> Iterable[datasets.Example]:
    examples = datasets.tokenize(corpus.documents(split), tokenizer, [x.code for x in labels])
    return tqdm(examples, f"Reading {split}", corpus.counts[split], leave=False, disable=None)
