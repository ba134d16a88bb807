"""What the heads of HyperCore, EffectiveCAN and AttentionXML take from a corpus before training."""

import logging
from collections.abc import Iterable

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

from icdkeras import layers
from icdkeras.datasets import unpadded_ids
from icdkeras.families.attention.code_graphs import lineage, neighbor_tables, poincare_points
from icdkeras.families.attention.label_tree import balanced_groups
from icdkeras.families.attention.search_words import TITLES_PER_BATCH
from icdkeras.families.attention.settings import has_word_queries
from icdkeras.families.base import NewRun
from icdkeras.families.coder_model import examples
from icdkeras.families.labels import wordings
from icdkeras.metrics.scores import mark_gold
from icdkeras.tokenizers.base import Tokenizer
from icdkeras.tokenizers.words import RESERVED

logger = logging.getLogger(__name__)


def fill_head(model: layers.Coder, tokenizer: Tokenizer, run: NewRun) -> None:
    """Assign the queries and tables of one of those heads. Any other stays as it is."""
    if has_word_queries(run.config):
        texts = (" ".join(wordings(label, run.config)) for label in run.labels)
        _fill_queries(model, _text_counts(texts, tokenizer))
    if isinstance(model.head, layers.HyperbolicAttention):
        _fill_graphs(model.head, run)
    elif isinstance(model.head, layers.TreeAttention):
        _fill_tree(model.head, tokenizer, run)


def _fill_queries(model: layers.Coder, titles: sparse.csr_array) -> None:
    """A label whose title has no known word keeps its random query."""
    known = titles[:, len(RESERVED) :]
    words = model.encoder.embedding.embeddings.numpy()[len(RESERVED) :]
    lengths = known.sum(axis=1)[:, None]
    means = known @ words / np.maximum(lengths, 1)
    model.head.queries.assign(np.where(lengths, means, model.head.queries.numpy()))


def _fill_graphs(head: layers.HyperbolicAttention, run: NewRun) -> None:
    logger.info("Placing %s labels in the Poincare ball.", f"{len(run.labels):,}")
    lineages = [lineage(label, run.corpus.code_systems) for label in run.labels]
    head.points.assign(poincare_points(lineages, head.ball_dim, run.config.seed))
    ids, weights = neighbor_tables(_targets(run), head.num_neighbors)
    head.neighbor_ids.assign(ids)
    head.neighbor_weights.assign(weights)


def _fill_tree(head: layers.TreeAttention, tokenizer: Tokenizer, run: NewRun) -> None:
    sizes = ", ".join(f"{size:,}" for size in head.level_sizes)
    scored = f"{head.num_scored:,}"
    logger.info("The label tree has levels of %s nodes. A note is scored on %s.", sizes, scored)
    if head.num_scored >= head.num_labels:
        logger.warning("That is no fewer than the labels. Lower beam, or leave tree_children out.")
    titles = _text_counts((label.title for label in run.labels), tokenizer)
    vectors = label_vectors(_note_counts(run, tokenizer), _targets(run), titles)
    head.assign_groups(balanced_groups(vectors, head.level_sizes[-2], run.config.seed))


def label_vectors(
    notes: sparse.csr_array, targets: sparse.csr_array, titles: sparse.csr_array
) -> sparse.csr_array:
    """The sum of the TF-IDF of each label's notes, or that of its title if it has no note.

    `notes` and `titles` count tokens, and `targets` is (notes, labels).
    """
    tfidf = TfidfTransformer(sublinear_tf=True).fit(notes)
    unseen = sparse.diags_array((targets.sum(axis=0) == 0).astype(np.float32))
    return sparse.csr_array(targets.T @ tfidf.transform(notes) + unseen @ tfidf.transform(titles))


def _targets(run: NewRun) -> sparse.csr_array:
    """0/1 (training notes, labels)."""
    gold = [document.labels for document in run.corpus.documents("train")]
    return mark_gold([label.code for label in run.labels], gold)[0].astype(np.float32)


def _note_counts(run: NewRun, tokenizer: Tokenizer) -> sparse.csr_array:
    notes = examples(run.corpus, "train", tokenizer, run.labels)
    return _counts((note.token_ids for note in notes), tokenizer.vocabulary_size)


def _text_counts(texts: Iterable[str], tokenizer: Tokenizer) -> sparse.csr_array:
    rows = unpadded_ids(texts, tokenizer, TITLES_PER_BATCH)
    return _counts(rows, tokenizer.vocabulary_size)


def _counts(texts: Iterable[np.ndarray], vocabulary_size: int) -> sparse.csr_array:
    """(texts, vocabulary): how often each text has each token."""
    ids, counts = zip(*(np.unique(text, return_counts=True) for text in texts), strict=True)
    parts = (np.concatenate(counts), np.concatenate(ids), np.cumsum([0, *map(len, ids)]))
    return sparse.csr_array(parts, (len(ids), vocabulary_size), np.float32)
