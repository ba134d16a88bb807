"""Exact label attention in bounded memory.

Energies exist for one tile of labels at a time, and the backward pass computes them again. It
keeps only each label's context.
"""

import math
from collections.abc import Callable

import keras
from keras import ops

from icdkeras.layers.devices import on_cpu
from icdkeras.layers.masking import Tensor
from icdkeras.layers.scoring.factors import Factors, dense_scores
from icdkeras.layers.scoring.loops import (
    Tensors,
    by_note,
    by_tile,
    in_turn,
    map_in_turn,
    summed_by_note,
    with_row,
)

# Labels times heads in a tile. A CPU takes one note at a time, so that a tile stays in its cache.
CPU_TILE = 512
ACCELERATOR_TILE = 2048
TILE_MULTIPLE = 16  # matrix kernels are fastest on a multiple of this many rows


def tiled_scores(factors: Factors, training: bool | None = None) -> Tensor:
    """The same values and gradients as `dense_scores(factors)`."""
    num_heads, num_labels, _ = factors.queries.shape
    largest = max(1, (CPU_TILE if on_cpu() else ACCELERATOR_TILE) // num_heads)
    if num_labels <= largest:
        return dense_scores(factors)
    score = _scores_with_gradient if training else _scores
    queries, outputs = (tiles_of(table, largest) for table in (factors.queries, factors.outputs))
    return untiled(score(queries, outputs, factors.keys, factors.values), num_labels)


def tiles_of(table: Tensor, largest: int) -> Tensor:
    """(heads, labels, size) to (tiles, heads, at most `largest` labels, size), with zeros."""
    num_heads, num_labels, width = table.shape
    num_tiles = math.ceil(num_labels / largest)
    size = min(largest, TILE_MULTIPLE * math.ceil(num_labels / num_tiles / TILE_MULTIPLE))
    padded = ops.pad(table, [(0, 0), (0, num_tiles * size - num_labels), (0, 0)])
    return ops.swapaxes(ops.reshape(padded, (num_heads, num_tiles, size, width)), 0, 1)


def untiled(scores: Tensor, num_labels: int) -> Tensor:
    """(batch, tiles, labels in a tile) to (batch, labels)."""
    return ops.reshape(scores, (-1, math.prod(scores.shape[1:])))[:, :num_labels]


def _attention(queries: Tensor, keys: Tensor) -> Tensor:
    """A tile's, in float32. `keys` are transposed."""
    return ops.softmax(ops.cast(ops.matmul(queries[None], keys), "float32"), axis=-1)


def _contexts(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    attention = ops.cast(_attention(queries, keys), values.dtype)
    return ops.cast(ops.matmul(attention, values), "float32")


def _scores(queries: Tensor, outputs: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Scores (batch, tiles, labels in a tile), from queries and outputs that are cut into tiles."""

    def notes(keys: Tensor, values: Tensor) -> Tensor:
        def tile(index: Tensor) -> Tensor:
            contexts = _contexts(queries[index], keys, values)
            return ops.sum(contexts * ops.cast(outputs[index], "float32"), axis=(1, 3))

        return by_tile(tile, queries.shape[0])

    return by_note(notes, ops.swapaxes(keys, 2, 3), values, loop=map_in_turn)


@ops.custom_gradient
def _scores_with_gradient(
    queries: Tensor, outputs: Tensor, keys: Tensor, values: Tensor
) -> tuple[Tensor, Callable[..., Tensors]]:
    """`_scores`, with a backward pass that computes each tile's attention again.

    A name that starts with `d_` is the gradient of the loss with respect to that tensor.
    """
    rows, num_tiles = ops.cast(outputs, "float32"), queries.shape[0]

    def forward(keys_t: Tensor, values: Tensor) -> Tensor:
        return by_tile(lambda index: _contexts(queries[index], keys_t, values), num_tiles)

    contexts = by_note(forward, ops.swapaxes(keys, 2, 3), values, loop=map_in_turn)
    by_head = map_in_turn(
        lambda note: ops.sum(contexts[note] * rows, -1), ops.arange(ops.shape(keys)[0])
    )
    head_scores = by_head[..., None]

    def backward(
        keys: Tensor, values: Tensor, d_scores: Tensor, scores: Tensor, contexts: Tensor
    ) -> tuple[Tensors, Tensors]:
        keys_t = ops.swapaxes(keys, 2, 3)
        # Softmax's gradient subtracts each label's score. A row of ones has the product do that.
        ones = [(0, 0), (0, 0), (0, 1), (0, 0)]
        values_t = ops.pad(ops.swapaxes(values, 2, 3), ones, constant_values=1)

        def add_tile(index: Tensor, sums: Tensors) -> Tensors:
            upstream, attention = d_scores[:, index], _attention(queries[index], keys_t)
            d_contexts = ops.cast(upstream * rows[index], values.dtype)
            d_totals = ops.cast(-upstream * scores[:, index], values.dtype)
            centred = ops.matmul(ops.concatenate([d_contexts, d_totals], axis=-1), values_t)
            d_energy = ops.cast(attention * ops.cast(centred, "float32"), keys.dtype)
            d_queries = ops.sum(ops.cast(ops.matmul(d_energy, keys), "float32"), 0, keepdims=True)
            # Keys and values come out transposed, which spares transposing a whole tile.
            d_keys = ops.matmul(ops.swapaxes(queries[index], 1, 2)[None], d_energy)
            d_values = ops.matmul(ops.swapaxes(d_contexts, 2, 3), ops.cast(attention, values.dtype))
            return (
                with_row(sums[0], index, d_queries),
                sums[1] + ops.cast(d_keys, "float32"),
                sums[2] + ops.cast(d_values, "float32"),
            )

        zeros = tuple(ops.zeros_like(x, "float32") for x in (queries, keys_t, values_t[:, :, 1:]))
        d_queries, d_keys, d_values = in_turn(num_tiles, add_tile, zeros)
        d_outputs = ops.sum(d_scores * contexts, axis=0)
        return (d_queries, d_outputs), (ops.swapaxes(d_keys, 2, 3), ops.swapaxes(d_values, 2, 3))

    def gradient(*args: Tensor, upstream: Tensor | None = None) -> Tensors:
        d_scores = (args[0] if upstream is None else upstream)[:, :, None, :, None]
        inputs = (queries, outputs, keys, values)
        zeros = tuple(ops.zeros_like(x, "float32") for x in inputs)
        batches = (keys, values, d_scores, head_scores, contexts)
        gradients = keras.tree.flatten(summed_by_note(backward, zeros[:2], zeros[2:], *batches))
        return tuple(ops.cast(part, x.dtype) for part, x in zip(gradients, inputs, strict=True))

    return ops.sum(by_head, axis=2), gradient
