"""Key phrases: Equation 8 of Metzner et al. 2024."""

from collections.abc import Sequence

import numpy as np

from icdkeras.runs.results import Phrase


def key_phrases(
    text: str,
    starts: np.ndarray,
    ends: np.ndarray,
    energy: np.ndarray,
    sizes: Sequence[int],
    count: int = 3,
) -> tuple[Phrase, ...]:
    """The `count` windows with the highest mean energy that do not overlap, best first.

    `energy` is one code's (heads, tokens), and heads are averaged. Windows are full, of one of
    `sizes`, and hold no special token. A note shorter than all of them is one window.
    """
    real = ends > starts
    starts, ends, values = starts[real], ends[real], energy.mean(axis=0, dtype=float)[real]
    if not len(values):
        return ()
    sizes = [size for size in sizes if size <= len(values)] or [len(values)]
    firsts = np.concatenate([np.arange(len(values) - size + 1) for size in sizes])
    lengths = np.concatenate([np.full(len(values) - size + 1, size) for size in sizes])
    lasts = firsts + lengths - 1
    totals = np.concatenate([[0.0], values.cumsum()])
    means = (totals[lasts + 1] - totals[firsts]) / lengths
    phrases: list[Phrase] = []
    while len(phrases) < count and np.isfinite(means[best := means.argmax()]):
        start, end = int(starts[firsts[best]]), int(ends[lasts[best]])
        phrases.append(Phrase(text[start:end], start, end, float(means[best])))
        means[(firsts <= lasts[best]) & (lasts >= firsts[best])] = -np.inf
    return tuple(phrases)
