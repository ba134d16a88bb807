"""All that a run needs before its first step: labels, tokenizer, shards and starting weights."""

import logging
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
from icdkeras.pretrained import Checkpoint
from icdkeras.runs import manifest as files
from icdkeras.runs.evaluation import fingerprints
from icdkeras.runs.manifest import Manifest, TrainingData
from icdkeras.tokenizers.base import Tokenizer
from icdkeras.training.checkpoints import CHECKPOINT, Progress, save_checkpoint
from icdkeras.training.vectors import Vectors

logger = logging.getLogger(__name__)

SHORTLIST = 128
MANY_LABELS = 1000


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
    """Fill in the settings that depend on the corpus."""
    if config.labels is None:
        config = replace(config, labels="corpus" if corpus.closed else "train")
    if config.shortlist is None:
        many = config.head == "label" and len(model_labels(config, corpus)) >= MANY_LABELS
        config = replace(config, shortlist=SHORTLIST if many else 0)
    return config


def start_run(
    folder: Path, preset: str, config: Config, corpus: Corpus, cache: Path | None
) -> None:
    labels = model_labels(config, corpus)
    _check_corpus(preset, config, corpus, labels)
    work = folder / files.UNFINISHED
    work.mkdir()
    vectors = Vectors(config, corpus, work, cache)
    parents = sorted({(label.parent, label.parent_title) for label in labels})
    parent_ids = {parent: index for index, parent in enumerate(parents)}

    checkpoint = Checkpoint.open(config.checkpoint) if config.checkpoint else None
    transformer = checkpoint and checkpoint.encoder_settings(
        config.max_tokens, config.pattern, config.chunk_size, config.window
    )
    tokenizer = checkpoint.tokenizer(config.max_tokens) if checkpoint else vectors.tokenizer
    sizes = Sizes(
        vocabulary_size=tokenizer.vocabulary_size,
        num_labels=len(labels),
        parents=[parent_ids[x.parent, x.parent_title] for x in labels]
        if config.hierarchical
        else None,
        max_true_labels=max(len(document.labels) for document in corpus.documents("train")),
        transformer=transformer,
    )

    keras.utils.set_random_seed(config.seed)
    model = build_model(config, sizes)
    if checkpoint:
        checkpoint.load_into(model.encoder)
    else:
        model.encoder.embedding.embeddings.assign(vectors.words())
    if isinstance(model.head, layers.LabelAttention) and model.head.query_dim:
        queries, parent_queries = vectors.titles(labels, [t or name for name, t in parents])
        model.head.queries.assign(queries)
        if config.hierarchical:
            model.head.parent_queries.assign(parent_queries)
    if config.recipe == "tuned":
        counts = np.array([label.train_count for label in labels])
        model.head.bias.assign(np.log((counts + 0.5) / (corpus.counts["train"] - counts + 0.5)))

    _write_shards(work, corpus, tokenizer, labels)
    save_checkpoint(work / CHECKPOINT, Progress(), {"model": model.variables})
    (folder / files.TOKENIZER).mkdir()
    tokenizer.save(folder / files.TOKENIZER)
    write_labels(folder / files.LABELS, labels)
    np.save(folder / files.FINGERPRINTS, np.unique(fingerprints(corpus.documents("train"))))
    Manifest(preset, config, TrainingData.of(corpus), sizes, tokenizer.kind).write(folder)


def _check_corpus(preset: str, config: Config, corpus: Corpus, labels: list[Label]) -> None:
    for split in ("train", "validation"):
        if not corpus.counts[split]:
            raise InputError(f"Training needs {split} notes, and {corpus.path} has none.")
    if not any(label.train_count for label in labels):
        raise InputError(f"No training note in {corpus.path} has a label.")
    remedy = (
        "Prepare it again with --code-system icd9 or icd10, or with --titles FILE (columns: code, "
        "title, parent). A preset that ends in _r needs neither."
    )
    if config.head == "label" and config.queries == "pretrained":
        untitled = sum(not label.title for label in labels)
        if untitled == len(labels):
            raise InputError(f"{preset} needs titles, and {corpus.path} has none. {remedy}")
        if untitled:
            logger.warning("%d labels have no title, and start from random queries.", untitled)
    if config.hierarchical and not any(label.parent for label in labels):
        raise InputError(f"{preset} needs parents, and {corpus.path} has none. {remedy}")


def _write_shards(work: Path, corpus: Corpus, tokenizer: Tokenizer, labels: list[Label]) -> None:
    codes = [label.code for label in labels]
    for split in ("train", "validation"):
        examples = datasets.tokenize(corpus.documents(split), tokenizer, codes)
        progress = tqdm(
            examples, f"Tokenizing {split}", corpus.counts[split], leave=False, disable=None
        )
        datasets.write_shards(work / split, progress)
