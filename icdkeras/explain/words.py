"""Each word's energy and attention for a code: Table VII of Metzner et al. 2024."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from icdkeras.corpora import Document
from icdkeras.runs import Predictor
from icdkeras.runs.evaluation import in_chunks
from icdkeras.runs.results import Explanation, Phrase

COLUMNS = ("id", "code", "word", "start", "end", "energy", "attention", "key_phrase")
NOTES_AT_ONCE = 32  # each holds a score for every token and code


class WordScores(NamedTuple):
    """Heads are averaged. Subword tokens that share a character are one word."""

    starts: np.ndarray  # (words,)
    ends: np.ndarray
    energy: np.ndarray  # (codes, words): the mean over a word's tokens
    attention: np.ndarray  # their sum

    @classmethod
    def of(cls, explanation: Explanation) -> Self:
        real = np.flatnonzero(explanation.token_ends > explanation.token_starts)
        starts, ends = explanation.token_starts[real], explanation.token_ends[real]
        firsts = np.flatnonzero(starts >= np.r_[0, ends[:-1]][: len(starts)])
        sizes = np.diff([*firsts, len(real)])
        energy, attention = (
            np.add.reduceat(scores.mean(axis=1)[:, real], firsts, axis=1)
            for scores in (explanation.energy, explanation.attention)
        )
        return cls(starts[firsts], ends[firsts + sizes - 1], energy / sizes, attention)

    def in_phrase(self, phrase: Phrase) -> np.ndarray:
        """For each word, whether any of it lies in `phrase`."""
        return (self.starts < phrase.end) & (self.ends > phrase.start)


def explained(
    model: Predictor, notes: Iterable[Document], codes: Sequence[str] | None
) -> Iterator[tuple[Document, Explanation]]:
    """Each note with the scores of `codes`, or else of those that it is assigned."""
    for chunk in in_chunks(notes, "Explaining", size=NOTES_AT_ONCE):
        texts, facts = [note.text for note in chunk], [note.facts for note in chunk]
        yield from zip(chunk, model.explain(texts, None, codes, facts=facts), strict=True)


def word_rows(
    model: Predictor, notes: Iterable[Document], codes: Sequence[str] | None = None
) -> Iterator[tuple[object, ...]]:
    """A row of `COLUMNS` for each note, code and word. `key_phrase` is 1 in the best, and so on."""
    for note, explanation in explained(model, notes, codes):
        starts, ends, energies, attentions = words = WordScores.of(explanation)
        for code, energy, attention in zip(explanation.codes, energies, attentions, strict=True):
            ranks = np.zeros(len(starts), int)
            for rank, phrase in enumerate(code.evidence or (), start=1):
                ranks[words.in_phrase(phrase)] = rank
            columns = (x.tolist() for x in (starts, ends, energy, attention, ranks))
            for start, end, *scores, rank in zip(*columns, strict=True):
                rounded = (float(f"{score:.5g}") for score in scores)
                yield note.id, code.code, note.text[start:end], start, end, *rounded, rank or None
