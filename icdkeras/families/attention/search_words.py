"""The words for which each label searches a note before any training.

They are those of its title and its terms. But a label may have no title, or the titles may be in
other words than the notes, as English ones are for Spanish notes. Then they are the words that tell
the label's training notes from the others.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from icdkeras.datasets import Example, unpadded_ids
from icdkeras.tokenizers.base import Tokenizer
from icdkeras.tokenizers.words import RESERVED

logger = logging.getLogger(__name__)

SAMPLE_NOTES, SAMPLE_TOKENS = 48, 384  # the training text that stands for ordinary text
TITLE_TOKENS = 48  # of a longer title, the rest is not read
TITLES_PER_BATCH = 1024
LEAST_SHARED_TOKENS = 0.25  # the share of the titles' tokens that must occur in that text
COUNTED_NOTES = 2048  # the training notes in which telling words are looked for
TELLING_WORDS = 3  # for each label
LEAST_NOTES = 2  # of a label's notes, so many must have a word before it can be telling


class Search(NamedTuple):
    """Tokens that a label looks for together, and how much each counts. There may be none."""

    token_ids: np.ndarray
    weights: np.ndarray
    is_phrase: bool = False  # whether they are several that stand side by side


def search_words(
    tokenizer: Tokenizer, wordings: Sequence[Sequence[str]], notes: Iterator[Example]
) -> tuple[list[list[Search]], list[np.ndarray]]:
    """Each label's searches, and a sample of ordinary text.

    The notes' labels index `wordings`, in each of which the title comes first.
    """
    first = list(islice(notes, SAMPLE_NOTES))
    sample = [note.token_ids[:SAMPLE_TOKENS] for note in first]
    read = unpadded_ids(chain(*wordings), tokenizer, TITLES_PER_BATCH)
    wanted = [[ids[:TITLE_TOKENS] for ids in islice(read, len(own))] for own in wordings]
    weights = _token_weights([*map(np.concatenate, wanted)], sample, tokenizer.vocabulary_size)
    searches = [[Search(ids, weights[ids], len(ids) > 1) for ids in own] for own in wanted]
    titles_fit = _notes_use_title_words([own[0] for own in wanted], sample)
    if lost := [index for index, own in enumerate(wordings) if not (titles_fit and own[0])]:
        logger.info(
            "%s of %s queries start at words of their training notes, since %s.",
            *(f"{len(lost):,}", f"{len(wordings):,}"),
            "they have no title" if titles_fit else "the notes have few of the titles' words",
        )
        counted = list(islice(chain(first, notes), COUNTED_NOTES))
        used = set(_known_tokens([note.token_ids for note in counted]).tolist())
        for index, search in zip(lost, telling_words(counted, lost), strict=True):
            terms = (x for x in searches[index][1:] if used.issuperset(x.token_ids.tolist()))
            searches[index] = [search, *terms]
    return searches, sample


def telling_words(notes: Sequence[Example], label_ids: Iterable[int]) -> Iterator[Search]:
    """For each label, the tokens whose presence in a note correlates most with the label's.

    A token's weight is the square of that correlation.
    """
    distinct = [np.unique(note.token_ids) for note in notes]
    overall = np.bincount(np.concatenate(distinct)) / len(notes)
    notes_of = defaultdict(list)
    for note, token_ids in zip(notes, distinct, strict=True):
        for label_id in note.label_ids:
            notes_of[label_id].append(token_ids)
    for label_id in label_ids:
        own = notes_of[label_id]
        token_ids, counts = np.unique(np.concatenate([[], *own]).astype(int), return_counts=True)
        label_share, shares = len(own) / len(notes), overall[token_ids]
        covariance = counts / len(notes) - label_share * shares
        kept = (counts >= LEAST_NOTES) & (covariance > 0)
        variances = label_share * (1 - label_share) * shares * (1 - shares)
        weights = covariance[kept] ** 2 / variances[kept]
        best = np.argsort(-weights, kind="stable")[:TELLING_WORDS]
        yield Search(token_ids[kept][best], weights[best])


def _notes_use_title_words(titles: Sequence[np.ndarray], notes: Sequence[np.ndarray]) -> bool:
    wanted = np.concatenate(titles)
    return np.isin(wanted, _known_tokens(notes)).sum() > LEAST_SHARED_TOKENS * len(wanted)


def _known_tokens(notes: Sequence[np.ndarray]) -> np.ndarray:
    found = np.unique(np.concatenate(notes))
    return found[found >= len(RESERVED)]  # two unknown words are not the same word


def _token_weights(
    titles: Sequence[np.ndarray], notes: Sequence[np.ndarray], vocabulary_size: int
) -> np.ndarray:
    """A token counts for less the more titles have it ("unspecified"), or the more notes ("of")."""

    def share_of(texts: Sequence[np.ndarray]) -> np.ndarray:
        distinct = np.concatenate([np.unique(text) for text in texts])
        return (np.bincount(distinct, minlength=vocabulary_size) + 0.5) / (len(texts) + 1)

    return -np.log(share_of(titles)) * (1 - share_of(notes))
