"""Choose the labels that get a gradient: a note's true codes and its hardest negatives.

The search runs on the current weights at every step, because stale or sampled negatives cost
accuracy. It has two stages. Every label is scored against the note's keys and values averaged over
short windows, and the best of those candidates are then scored exactly.
"""

from keras import ops

from icdkeras.layers.factors import Factors, dense_scores
from icdkeras.layers.masking import Tensor
from icdkeras.layers.tiled_scores import tiled_scores

WINDOW = 8
TRUE_CODES_FIRST = 1e4


def choose_labels(
    factors: Factors, bias: Tensor, padding_mask: Tensor, targets: Tensor, size: int
) -> Tensor:
    """The ids (batch, size) of each note's true codes, then of its highest-scoring others."""
    factors = Factors(*(ops.stop_gradient(factor) for factor in factors))
    priority = ops.stop_gradient(bias) + TRUE_CODES_FIRST * targets
    num_labels = targets.shape[1]
    pooled = factors._replace(
        keys=_pool(factors.keys, padding_mask), values=_pool(factors.values, padding_mask)
    )
    num_candidates = min(num_labels, max(3 * size, num_labels // 16))
    _, candidates = ops.top_k(tiled_scores(pooled) + priority, num_candidates)
    exact = dense_scores(factors, candidates) + ops.take_along_axis(priority, candidates, axis=1)
    return ops.take_along_axis(candidates, ops.top_k(exact, size)[1], axis=1)


def _pool(rows: Tensor, padding_mask: Tensor) -> Tensor:
    """Average (batch, heads, tokens, size) over the real tokens of each window."""
    batch, heads, length, size = ops.shape(rows)
    extra = -length % WINDOW
    rows = ops.pad(rows, [(0, 0), (0, 0), (0, extra), (0, 0)])
    windows = ops.reshape(rows, (batch, heads, -1, WINDOW, size))
    present = ops.pad(ops.cast(padding_mask, "float32"), [(0, 0), (0, extra)])
    present = ops.reshape(present, (batch, 1, -1, WINDOW, 1))
    # A window of padding alone keeps its first row, and with it its low energy.
    present = ops.maximum(present, ops.one_hot(0, WINDOW)[:, None])
    shares = present / ops.sum(present, axis=3, keepdims=True)
    return ops.sum(windows * ops.cast(shares, rows.dtype), axis=3)
