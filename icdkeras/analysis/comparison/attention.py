"""What one run's attention does on some notes: its energies, and each code's best phrase."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from icdkeras.corpora import Document
from icdkeras.explain.words import WordScores, explained
from icdkeras.runs import Predictor
from icdkeras.runs.results import Explanation, Phrase

CODES_AT_ONCE = 64
SAMPLED_ENERGIES = 20_000
WORDS_SHOWN = 11  # a phrase, with the words on either side


class Word(NamedTuple):
    text: str
    energy: float
    attention: float
    in_phrase: bool


class Snippet(NamedTuple):
    """A code's best phrase in all the notes, among its neighbours."""

    phrase: Phrase
    assigned: bool  # whether its note gets the code
    words: Sequence[Word]


class Attention(NamedTuple):
    energies: pd.DataFrame  # an even sample over notes, codes, heads and tokens
    num_energies: int  # from which that was drawn
    snippets: dict[str, Snippet]


def read_attention(model: Predictor, notes: Sequence[Document], codes: Sequence[str]) -> Attention:
    """A phrase from a note that is assigned the code outranks any other.

    Where energy is the logarithm of attention, a note without the code would peak as high.
    """
    sample, snippets = _EnergySample(), {}
    best: dict[str, tuple[bool, float]] = {}
    for note, explanation in _in_blocks(model, notes, codes):
        sample.add(note, explanation)
        for row, code in enumerate(explanation.codes):
            for phrase in (code.evidence or ())[:1]:
                if (merit := (code.assigned, phrase.energy)) > best.get(
                    code.code, (False, -np.inf)
                ):
                    best[code.code] = merit
                    words = _around(phrase, note.text, WordScores.of(explanation), row)
                    snippets[code.code] = Snippet(phrase, code.assigned, words)
    return Attention(sample.table(), sample.count, snippets)


def _in_blocks(
    model: Predictor, notes: Iterable[Document], codes: Sequence[str]
) -> Iterator[tuple[Document, Explanation]]:
    for first in range(0, len(codes), CODES_AT_ONCE):
        yield from explained(model, notes, codes[first : first + CODES_AT_ONCE])


def _around(phrase: Phrase, text: str, scores: WordScores, row: int) -> list[Word]:
    starts, ends, energy, attention = scores
    inside = scores.in_phrase(phrase)
    margin = max(WORDS_SHOWN - int(inside.sum()), 0) // 2
    first = max(int(inside.argmax()) - margin, 0)
    return [
        Word(text[starts[n] : ends[n]], float(energy[row, n]), float(attention[row, n]), inside[n])
        for n in range(first, min(first + WORDS_SHOWN, len(starts)))
    ]


class _EnergySample:
    """Each energy draws a lot, and those with the lowest are kept."""

    COLUMNS = ("id", "code", "head", "start", "end", "energy")

    def __init__(self) -> None:
        self.count = 0
        self._generator, self._highest_lot = np.random.default_rng(0), 1.0
        self._parts: list[pd.DataFrame] = []

    def add(self, note: Document, explanation: Explanation) -> None:
        real = np.flatnonzero(explanation.token_ends > explanation.token_starts)
        energy = explanation.energy[..., real]
        lots = self._generator.random(energy.shape)
        self.count += energy.size
        code, head, token = cells = np.nonzero(lots < self._highest_lot)
        codes = np.array([x.code for x in explanation.codes])[code]
        offsets = (x[real[token]] for x in (explanation.token_starts, explanation.token_ends))
        columns = zip(self.COLUMNS, (note.id, codes, head, *offsets, energy[cells]), strict=True)
        self._parts.append(pd.DataFrame({**dict(columns), "lot": lots[cells]}))
        if sum(map(len, self._parts)) > 2 * SAMPLED_ENERGIES:
            self._parts = [self._lowest()]
            self._highest_lot = self._parts[0]["lot"].max()

    def table(self) -> pd.DataFrame:
        return self._lowest()[list(self.COLUMNS)] if self._parts else pd.DataFrame()

    def _lowest(self) -> pd.DataFrame:
        drawn = pd.concat(self._parts, ignore_index=True)
        return drawn.nsmallest(SAMPLED_ENERGIES, "lot").sort_index()
