"""The form to which every label attention with a linear output reduces.

    score_bl = sum over heads of  outputs_l . sum_n softmax_n(queries_l . keys_bn) values_bn

Queries and output rows are the same for every note, and keys and values the same for every label.
Whatever else an energy holds (scale, padding, a parent's context) is folded into the two factors.
"""

from typing import NamedTuple

from keras import ops

from icdkeras.layers.masking import Tensor


class Factors(NamedTuple):
    queries: Tensor  # (heads, labels, key size)
    outputs: Tensor  # (heads, labels, value size)
    keys: Tensor  # (batch, heads, tokens, key size); padding gets a very low energy
    values: Tensor  # (batch, heads, tokens, value size); zero on padding


def dense_scores(factors: Factors, label_ids: Tensor | None = None) -> Tensor:
    """Float32 scores of all labels, or of `label_ids` (batch, n), holding every energy at once."""
    attention = ops.softmax(energies(factors, label_ids), axis=-1)
    contexts = ops.matmul(ops.cast(attention, factors.values.dtype), factors.values)
    products = ops.cast(contexts, "float32") * ops.cast(
        _rows(factors.outputs, label_ids), "float32"
    )
    return ops.sum(products, axis=(1, 3))


def energies(factors: Factors, label_ids: Tensor | None = None) -> Tensor:
    """Float32 (batch, heads, labels, tokens)."""
    queries = _rows(factors.queries, label_ids)
    queries = ops.broadcast_to(queries, (ops.shape(factors.keys)[0], *ops.shape(queries)[1:]))
    # As a product of matrices, this would transpose the keys in memory.
    return ops.cast(ops.einsum("bhld,bhnd->bhln", queries, factors.keys), "float32")


def split_heads(rows: Tensor, num_heads: int) -> Tensor:
    """(..., rows, size) to (..., heads, rows, size / heads)."""
    if num_heads == 1:
        return ops.expand_dims(rows, -3)
    return ops.stack(ops.split(rows, num_heads, axis=-1), axis=len(rows.shape) - 2)


def _rows(table: Tensor, label_ids: Tensor | None) -> Tensor:
    """(heads, labels, size) to (1 or batch, heads, chosen labels, size)."""
    if label_ids is None:
        return table[None]
    return ops.swapaxes(ops.take(table, label_ids, axis=1), 0, 1)
