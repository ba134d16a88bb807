"""Loops over notes and tiles. A CPU takes one note at a time, so that its work stays in cache.

On TensorFlow, Keras's own loops run ten steps at once. Large steps are no faster for that, and
take ten times the memory. So those that run `in_turn` use TensorFlow's loop itself.
"""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from icdkeras.layers.devices import on_cpu
from icdkeras.layers.masking import Tensor

Tensors = tuple[Tensor, ...]


def by_note(function: Callable[..., Any], *batches: Tensor, loop: Any = ops.map) -> Any:
    """Apply a function of batch-first tensors to the whole batch, or note by note on a CPU."""
    if not on_cpu():
        return function(*batches)

    def one(note: Tensors) -> Any:
        return keras.tree.map_structure(lambda x: x[0], function(*(x[None] for x in note)))

    return loop(one, batches)


def summed_by_note(
    function: Callable[..., tuple[Tensors, Tensors]], sums: Tensors, rows: Tensors, *batches: Tensor
) -> tuple[Tensors, Tensors]:
    """As `by_note`, for a function that gives sums over its notes, and tensors with a row for each.

    `sums` and `rows` are zeros of the whole batch's shapes.
    """
    if not on_cpu():
        return function(*batches)

    def add_note(note: Tensor, found: tuple[Tensors, Tensors]) -> tuple[Tensors, Tensors]:
        parts, own = function(*(x[note][None] for x in batches))
        return (
            tuple(total + part for total, part in zip(found[0], parts, strict=True)),
            tuple(with_row(table, note, row) for table, row in zip(found[1], own, strict=True)),
        )

    return in_turn(ops.shape(batches[0])[0], add_note, (sums, rows))


def in_turn(count: Tensor, step: Callable[[Tensor, Any], Any], start: Any) -> Any:
    """`ops.fori_loop` from 0."""
    if keras.backend.backend() != "tensorflow":
        return ops.fori_loop(0, count, step, start)
    import tensorflow as tf

    return tf.while_loop(
        lambda index, _: index < count,
        lambda index, state: (index + 1, step(index, state)),
        (0, start),
        parallel_iterations=1,
    )[1]


def map_in_turn(function: Callable[[Any], Tensor], rows: Any) -> Tensor:
    """`ops.map`, for a function that gives one float32 tensor."""
    if keras.backend.backend() != "tensorflow":
        return ops.map(function, rows)
    import tensorflow as tf

    return tf.map_fn(function, rows, fn_output_signature=tf.float32, parallel_iterations=1)


def by_tile(function: Callable[[Tensor], Tensor], num_tiles: int) -> Tensor:
    """Apply a function to each tile's index. Its results get the tiles as their second axis."""
    return ops.swapaxes(map_in_turn(function, ops.arange(num_tiles)), 0, 1)


def with_row(table: Tensor, index: Tensor, row: Tensor) -> Tensor:
    """`row` has a first axis of length 1."""
    return ops.scatter_update(table, ops.reshape(index, (1, 1)), row)
