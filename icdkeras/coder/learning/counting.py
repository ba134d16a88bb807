"""Count how often each term is right about each code, fold by fold."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from icdkeras.coder.dictionary import CORRECTIONS, COUNTED, OCCASIONS, Dictionary
from icdkeras.coder.learning.notes import FOLDS, Batch
from icdkeras.coder.pipeline import Coded

MERGE_ROWS = 500_000
_PAIR = ["term", "code"]


@dataclass(frozen=True)
class Tally:
    pairs: pd.DataFrame  # by term, code and fold
    code_notes: np.ndarray  # (FOLDS, labels)

    def counts(self, earlier: pd.DataFrame, without: int | None = None) -> pd.DataFrame:
        """`earlier` counts and these together, but for those of the fold `without`."""
        pairs = self.pairs[self.pairs["fold"] != without].assign(**dict.fromkeys(CORRECTIONS, 0))
        both = pd.concat([earlier, pairs[earlier.columns]])
        return both.groupby(_PAIR, as_index=False, sort=False).sum()

    def taken_from(self, counts: pd.DataFrame) -> pd.DataFrame:
        """`counts`, which once had these added, as they would be without them."""
        own = self.pairs.groupby(_PAIR)[COUNTED].sum()
        aligned = own.reindex(pd.MultiIndex.from_frame(counts[_PAIR]), fill_value=0).to_numpy()
        rest = (counts[COUNTED].to_numpy() - aligned).clip(min=0)
        return counts.assign(**dict(zip(COUNTED, rest.T, strict=True)))


def tally(read: Iterable[tuple[Batch, Coded]], dictionary: Dictionary) -> Tally:
    code_notes = np.zeros((FOLDS, len(dictionary.labels)), int)
    parts: list[pd.DataFrame] = []
    for batch, coded in read:
        for fold, labels in zip(batch.folds, batch.labels, strict=True):
            code_notes[fold, labels] += 1
        parts.append(_in_batch(batch, coded))
        if sum(map(len, parts[1:])) > MERGE_ROWS:
            parts = [_merged(parts)]
    pairs = _merged(parts)
    codes = np.array([label.code for label in dictionary.labels])
    return Tally(pairs.assign(code=codes[pairs["label"]]), code_notes)


def _in_batch(batch: Batch, coded: Coded) -> pd.DataFrame:
    found = coded.candidates
    right = batch.has(found.note, found.label)
    wrong = ~right & ~batch.is_optional(found.note, found.label)
    occasions = dict(zip(OCCASIONS, [True, found.named, found.untrained > 0], strict=True))
    columns = {"note": found.note, "term": found.term, "label": found.label}
    for occasion, happened in occasions.items():
        columns |= {f"right_{occasion}": happened & right, f"wrong_{occasion}": happened & wrong}
    once = pd.DataFrame(columns).groupby(["note", "term", "label"], as_index=False).max()
    return once.assign(fold=batch.folds[once["note"]]).astype(np.int32)


def _merged(parts: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(parts).groupby(["term", "label", "fold"], as_index=False)[COUNTED].sum()
