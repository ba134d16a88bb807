from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Scores:
    """A model's probabilities for some notes, beside their gold codes."""

    probabilities: np.ndarray  # (notes, labels)
    truth: np.ndarray  # (notes, labels), bool
    unreachable: np.ndarray  # (notes, other codes), bool: gold codes that the model lacks

    @classmethod
    def from_codes(
        cls, probabilities: np.ndarray, codes: Sequence[str], gold: Sequence[Iterable[str]]
    ) -> Self:
        """`codes` names the columns of `probabilities`, and `gold` holds each note's codes."""
        columns = {code: index for index, code in enumerate(codes)}
        cells = [
            (row, columns.setdefault(code, len(columns)))
            for row, labels in enumerate(gold)
            for code in labels
        ]
        marks = np.zeros((len(gold), len(columns)), bool)
        marks[tuple(np.array(cells, int).reshape(-1, 2).T)] = True
        return cls(probabilities, marks[:, : len(codes)], marks[:, len(codes) :])

    @property
    def num_gold(self) -> int:
        return int(np.count_nonzero(self.truth) + np.count_nonzero(self.unreachable))
