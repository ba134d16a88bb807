"""All that a run needs before its first step: a tokenizer, tokenized notes and first weights."""

import logging
from dataclasses import asdict, replace

import keras

from icdkeras import datasets
from icdkeras import manifest as files
from icdkeras.errors import InputError
from icdkeras.families.attention import own_layers
from icdkeras.families.attention.first_model import first_model
from icdkeras.families.attention.peer_heads import fill_head
from icdkeras.families.attention.settings import OWN_SETTINGS, has_title_queries, has_word_queries
from icdkeras.families.base import NewRun, Started
from icdkeras.families.coder_model import examples, save_tokenizer
from icdkeras.families.labels import with_known_terms
from icdkeras.families.vectors import Vectors

logger = logging.getLogger(__name__)


def start(run: NewRun) -> Started:
    own_layers.warn_of_unread(run.config, OWN_SETTINGS)
    _check_labels(run)
    work = run.folder / files.UNFINISHED
    work.mkdir()
    if run.config.terms:
        run = replace(run, labels=with_known_terms(run.labels, run.corpus.code_systems))
    keras.utils.set_random_seed(run.config.seed)
    vectors = Vectors(run.config, run.corpus, run.labels, work, run.cache)
    model, tokenizer, sizes = first_model(vectors, run.labels)
    fill_head(model, tokenizer, run)
    for split in ("train", "validation"):
        datasets.write_shards(work / split, examples(run.corpus, split, tokenizer, run.labels))
    stored = {**asdict(sizes), **save_tokenizer(run.folder, tokenizer)}
    if hashes := own_layers.source_hashes(run.config):
        stored[own_layers.SOURCE_HASHES] = hashes
    return Started(stored, model)


def _check_labels(run: NewRun) -> None:
    """Refuse a corpus that lacks the titles or the parents on which the head rests."""
    config, labels, path = run.config, run.labels, run.corpus.path
    remedy = (
        "Prepare it again with --code-system icd9 or icd10, or with --titles FILE (columns: code, "
        "title, parent). cnn_tied and cnn_r need neither."
    )
    if has_title_queries(config) or has_word_queries(config) or config.title_weight:
        untitled = sum(not label.title for label in labels)
        if untitled == len(labels):
            raise InputError(f"{run.preset} needs titles, and {path} has none. {remedy}")
        if untitled:
            logger.warning("%d labels have no title, and learn from examples alone.", untitled)
    needs_parents = config.hierarchical or config.head in ("joint", "hyperbolic")
    if needs_parents and not any(x.parent for x in labels):
        raise InputError(f"{run.preset} needs parents, and {path} has none. {remedy}")
