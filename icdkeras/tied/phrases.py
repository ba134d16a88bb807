"""The phrases that stand for each code."""

import enum
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

from icdkeras.corpora import Document, Label
from icdkeras.layers.phrase_matcher import PHRASE_WORDS

Splitter = Callable[[Iterable[str]], Iterator[list[str]]]

MINED_PHRASES = 5  # for each code
LEAST_DICE = 0.15


class Kind(enum.IntEnum):
    TITLE = 0
    SYNONYM = 1
    EVIDENCE = 2
    MINED = 3


class Phrase(NamedTuple):
    label: int
    words: tuple[str, ...]
    kind: Kind
    fragile: bool = False  # with one training note fewer it would not be here


class Note(NamedTuple):
    document: Document
    words: list[str]
    labels: list[int]


def title_phrases(labels: Sequence[Label], split: Splitter) -> Iterator[Phrase]:
    """Titles and synonyms. What is in brackets is optional."""
    named = [
        (index, Kind.SYNONYM if position else Kind.TITLE, re.sub(r"\(.*?\)|\[.*?\]", " ", text))
        for index, label in enumerate(labels)
        for position, text in enumerate((label.title, *label.synonyms))
        if text
    ]
    for (index, kind, _), words in zip(named, split(text for *_, text in named), strict=True):
        yield Phrase(index, tuple(words), kind)


def evidence_phrases(
    notes: Sequence[Note], label_ids: dict[str, int], split: Splitter
) -> Iterator[Phrase]:
    marked = [
        (label_ids[e.code], " ".join(note.document.text[start:end] for start, end in e.spans))
        for note in notes
        for e in note.document.evidence
        if e.code in label_ids
    ]
    bags, positives = [set(note.words) for note in notes], _positives(notes)
    for (label, _), words in zip(marked, split(text for _, text in marked), strict=True):
        holders = sum(bags[row].issuperset(words) for row in positives.get(label, ()))
        yield Phrase(label, tuple(words), Kind.EVIDENCE, fragile=holders < 2)


def mined_phrases(notes: Sequence[Note]) -> Iterator[Phrase]:
    """For each code, the runs of one to three words that go with it best, by Dice's coefficient."""
    vectorizer = CountVectorizer(
        tokenizer=str.split, token_pattern=None, ngram_range=(1, 3), binary=True, lowercase=False
    )
    present = vectorizer.fit_transform(" ".join(note.words) for note in notes)
    grams, seen = vectorizer.get_feature_names_out(), present.getnnz(axis=0)
    for label, rows in _positives(notes).items():
        columns, both = np.unique(present[rows].indices, return_counts=True)
        dice = np.where(both > 1, 2 * both / (seen[columns] + len(rows) + 2), 0)
        candidates = sorted(
            np.flatnonzero(dice >= LEAST_DICE).tolist(),
            key=lambda i: (-dice[i], grams[columns[i]].count(" ")),
        )
        chosen: dict[int, list[str]] = {}
        cut = LEAST_DICE
        for index in candidates:
            words = grams[columns[index]].split()
            if any(set(better) <= set(words) for better in chosen.values()):
                continue
            if len(chosen) == MINED_PHRASES:
                cut = dice[index]
                break
            chosen[index] = words
        for index, words in chosen.items():
            without_one = 2 * (both[index] - 1) / (seen[columns[index]] + len(rows))
            yield Phrase(
                label, tuple(words), Kind.MINED, bool(both[index] < 3 or without_one < cut)
            )


def distinct(phrases: Iterable[Phrase], label_ids: Iterable[int]) -> list[Phrase]:
    """Each code's phrases once, cut to size. A code with none gets an empty one."""
    kept: dict[tuple[int, tuple[str, ...]], Phrase] = {}
    for phrase in phrases:
        if words := tuple(dict.fromkeys(phrase.words))[:PHRASE_WORDS]:
            kept.setdefault((phrase.label, words), phrase._replace(words=words))
    covered = {label for label, _ in kept}
    return [*kept.values(), *(Phrase(n, (), Kind.TITLE) for n in label_ids if n not in covered)]


def _positives(notes: Sequence[Note]) -> dict[int, list[int]]:
    rows: dict[int, list[int]] = {}
    for row, note in enumerate(notes):
        for label in note.labels:
            rows.setdefault(label, []).append(row)
    return rows
