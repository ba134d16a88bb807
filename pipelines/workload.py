"""Synthetic notes with the lengths and label counts of MIMIC-III's discharge summaries."""

import numpy as np
from scipy import stats

BATCH_SIZE, VOCABULARY, MAX_TOKENS, CODES_PER_NOTE = 16, 50_000, 3000, 16
MEAN_LENGTH, LENGTH_DEVIATION = 1861, 949


def make_notes(count: int, num_labels: int) -> tuple[list[np.ndarray], np.ndarray]:
    """Word ids from 1, and 0/1 targets (count, num_labels), in random order.

    The lengths are even quantiles of a log-normal, so that few notes have the same mean as many.
    """
    generator = np.random.default_rng(0)
    variance = np.log1p((LENGTH_DEVIATION / MEAN_LENGTH) ** 2)
    distribution = stats.lognorm(np.sqrt(variance), scale=MEAN_LENGTH * np.exp(-variance / 2))
    lengths = distribution.ppf((np.arange(count) + 0.5) / count).astype(int).clip(1, MAX_TOKENS)
    notes = [generator.integers(1, VOCABULARY, int(n)) for n in generator.permutation(lengths)]
    targets = np.zeros((count, num_labels), np.float32)
    for row in targets:
        row[generator.choice(num_labels, CODES_PER_NOTE, replace=False)] = 1
    return notes, targets
