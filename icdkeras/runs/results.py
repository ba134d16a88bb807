"""What a model says about one note."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Phrase:
    """`text` is `note[start:end]`, and `energy` the mean over its tokens."""

    text: str
    start: int
    end: int
    energy: float


@dataclass(frozen=True)
class Suggestion:
    code: str
    title: str
    probability: float
    assigned: bool
    evidence: tuple[Phrase, ...] | None = None  # best first; None unless it was asked for


@dataclass(frozen=True)
class Prediction:
    codes: tuple[Suggestion, ...]
    num_tokens: int
    truncated: bool

    def to_dict(self) -> dict[str, Any]:
        codes = [
            {key: value for key, value in asdict(code).items() if value is not None}
            for code in self.codes
        ]
        return {"truncated": self.truncated, "num_tokens": self.num_tokens, "codes": codes}


@dataclass(frozen=True)
class Explanation(Prediction):
    """A prediction with each token's scores. A special token's start equals its end."""

    token_starts: np.ndarray  # (tokens,) character offsets into the note
    token_ends: np.ndarray
    energy: np.ndarray  # (codes, heads, tokens)
    attention: np.ndarray
