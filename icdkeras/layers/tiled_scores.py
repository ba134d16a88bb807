"""Exact label attention in bounded memory.

Energies exist for one tile of labels at a time, and the backward pass computes them again. It
keeps only each label's context and its softmax's normaliser.
"""

import math
from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from icdkeras.layers.devices import on_cpu
from icdkeras.layers.factors import Factors, dense_scores
from icdkeras.layers.masking import Tensor

# Labels times heads in a tile. A CPU takes one note at a time, so that a tile stays in its cache.
CPU_TILE = 512
ACCELERATOR_TILE = 2048


def tiled_scores(factors: Factors, training: bool | None = None) -> Tensor:
    """The same values and gradients as `dense_scores(factors)`."""
    num_heads, num_labels, _ = factors.queries.shape
    largest = max(1, (CPU_TILE if on_cpu() else ACCELERATOR_TILE) // num_heads)
    if num_labels <= largest:
        return dense_scores(factors)
    num_tiles = math.ceil(num_labels / largest)
    size = min(largest, 16 * math.ceil(num_labels / num_tiles / 16))

    def tiles(table: Tensor) -> Tensor:
        padded = ops.pad(table, [(0, 0), (0, num_tiles * size - num_labels), (0, 0)])
        return ops.swapaxes(ops.reshape(padded, (num_heads, num_tiles, size, -1)), 0, 1)

    score = _scores_with_gradient if training else _scores
    scores = score(tiles(factors.queries), tiles(factors.outputs), factors.keys, factors.values)
    return ops.reshape(scores, (-1, num_tiles * size))[:, :num_labels]


def _by_note(function: Callable[..., Any], *batches: Tensor) -> Any:
    """Apply a function of batch-first tensors to the whole batch, or note by note on a CPU."""
    if not on_cpu():
        return function(*batches)

    def one(note: tuple[Tensor, ...]) -> Any:
        return keras.tree.map_structure(lambda x: x[0], function(*(x[None] for x in note)))

    return ops.map(one, batches)


def _by_tile(function: Callable[..., Any], *tiled: Tensor) -> Any:
    """Apply a function to each tile. Its batch-first results get the tiles as their second axis."""
    results = ops.map(lambda tile: function(*tile), tiled)
    return keras.tree.map_structure(lambda x: ops.swapaxes(x, 0, 1), results)


def _attend(queries: Tensor, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    """A tile's contexts, and the logarithms of its softmax denominators."""
    energy = ops.cast(ops.matmul(queries[None], keys), "float32")
    peak = ops.stop_gradient(ops.max(energy, axis=-1, keepdims=True))
    weights = ops.exp(energy - peak)
    total = ops.sum(weights, axis=-1, keepdims=True)
    contexts = ops.cast(ops.matmul(ops.cast(weights, values.dtype), values), "float32") / total
    return contexts, peak + ops.log(total)


def _scores(queries: Tensor, outputs: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    def notes(keys: Tensor, values: Tensor) -> Tensor:
        def tile(queries: Tensor, outputs: Tensor) -> Tensor:
            contexts, _ = _attend(queries, keys, values)
            return ops.sum(contexts * ops.cast(outputs, "float32"), axis=(1, 3))

        return _by_tile(tile, queries, outputs)

    return _by_note(notes, ops.swapaxes(keys, 2, 3), values)


@ops.custom_gradient
def _scores_with_gradient(
    queries: Tensor, outputs: Tensor, keys: Tensor, values: Tensor
) -> tuple[Tensor, Callable[..., tuple[Tensor, ...]]]:
    dtype = values.dtype

    def forward(keys: Tensor, values: Tensor) -> Any:
        def tile(queries: Tensor, outputs: Tensor) -> tuple[Tensor, ...]:
            contexts, normaliser = _attend(queries, keys, values)
            score = ops.sum(contexts * ops.cast(outputs, "float32"), axis=-1, keepdims=True)
            return contexts, normaliser, score

        return _by_tile(tile, queries, outputs)

    contexts, normalisers, head_scores = _by_note(forward, ops.swapaxes(keys, 2, 3), values)

    def backward(keys: Tensor, values: Tensor, *per_label: Tensor) -> tuple[Tensor, ...]:
        keys_t, values_t = ops.swapaxes(keys, 2, 3), ops.swapaxes(values, 2, 3)

        def add_tile(index: Tensor, sums: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
            upstream, normaliser, score = (x[:, index] for x in per_label)
            energy = ops.cast(ops.matmul(queries[index][None], keys_t), "float32")
            attention = ops.exp(energy - normaliser)
            d_contexts = ops.cast(upstream * ops.cast(outputs[index], "float32"), dtype)
            d_attention = ops.cast(ops.matmul(d_contexts, values_t), "float32")
            d_energy = ops.cast(attention * (d_attention - upstream * score), dtype)
            d_queries = ops.sum(ops.cast(ops.matmul(d_energy, keys), "float32"), 0, keepdims=True)
            # Keys and values come out transposed, which spares transposing a whole tile.
            d_keys = ops.matmul(ops.swapaxes(queries[index], 1, 2)[None], d_energy)
            d_values = ops.matmul(ops.swapaxes(d_contexts, 2, 3), ops.cast(attention, dtype))
            return (
                ops.scatter_update(sums[0], ops.reshape(index, (1, 1)), d_queries),
                sums[1] + ops.cast(d_keys, "float32"),
                sums[2] + ops.cast(d_values, "float32"),
            )

        zeros = tuple(ops.zeros_like(x, "float32") for x in (queries, keys_t, values_t))
        d_queries, d_keys, d_values = ops.fori_loop(0, queries.shape[0], add_tile, zeros)
        return d_queries[None], ops.swapaxes(d_keys, 2, 3), ops.swapaxes(d_values, 2, 3)

    def gradient(*args: Tensor, upstream: Tensor | None = None) -> tuple[Tensor, ...]:
        d_scores = (args[0] if upstream is None else upstream)[:, :, None, :, None]
        d_queries, d_keys, d_values = _by_note(
            backward, keys, values, d_scores, normalisers, head_scores
        )
        d_outputs = ops.sum(d_scores * contexts, axis=0)
        gradients = (ops.sum(d_queries, axis=0), d_outputs, d_keys, d_values)
        return tuple(ops.cast(part, dtype) for part in gradients)

    return ops.sum(head_scores, axis=(2, 4)), gradient
