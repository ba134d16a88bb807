"""Work on tables whose length depends on the notes: a row a word, a match, or a code.

A table is a named tuple of columns, and holds the rows of a whole batch.
"""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from icdkeras.layers.masking import Tensor

Table = TypeVar("Table")
NOWHERE = -1  # in a column of row numbers
BEYOND = 2**30  # more than any row number or score
_PADDED_SIZES = [quarters * 2**power for power in range(2, 28) for quarters in (4, 5, 6, 7)]


class LookupLayer(keras.layers.Layer):
    """A layer with frozen tables, which are weights that `fill` assigns.

    Args:
        shapes: The shape of each table, by its name.
    """

    float_tables: Sequence[str] = ()  # all others hold whole numbers

    def __init__(self, shapes: Mapping[str, Sequence[int]], **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.shapes = {name: tuple(shapes[name]) for name in sorted(shapes)}
        self.tables = {
            name: self.add_weight(
                shape,
                "zeros",
                dtype="float32" if name in self.float_tables else "int32",
                trainable=False,
                name=name,
            )
            for name, shape in self.shapes.items()
        }
        self.built = True

    def fill(self, values: Mapping[str, Any]) -> None:
        for name, table in self.tables.items():
            table.assign(np.asarray(values[name], table.dtype))

    def look_up(self, name: str, rows: Tensor) -> Tensor:
        return take(self.tables[name], rows)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "shapes": {k: list(v) for k, v in self.shapes.items()}}


def as_int(values: Tensor) -> Tensor:
    return ops.cast(values, "int32")


def as_float(values: Tensor) -> Tensor:
    return ops.cast(values, "float32")


def least(values: Tensor, axis: int | None = None) -> Tensor:
    """`ops.min`, but for a table that may have no rows."""
    return ops.min(values, axis=axis, initial=BEYOND)


def greatest(values: Tensor, axis: int | None = None) -> Tensor:
    return ops.max(values, axis=axis, initial=-BEYOND)


def count(column: Tensor) -> Tensor:
    """`ops.shape` would spend four ops on each axis."""
    column = ops.convert_to_tensor(column)
    return column.shape[0] if column.shape[0] is not None else tf.unstack(tf.shape(column))[0]


def row_numbers(column: Tensor) -> Tensor:
    return tf.range(count(column))


def true_rows(flags: Tensor) -> Tensor:
    return tf.cast(tf.unstack(tf.where(flags), len(flags.shape), axis=1)[0], tf.int32)


def take(table: Table, rows: Tensor) -> Table:
    """The given rows of a column, or of every column of a table.

    A negative row, such as `NOWHERE`, gives the first, whose values the caller must not use.
    """
    rows = tf.nn.relu(rows)
    return keras.tree.map_structure(lambda column: _gather(column, rows), table)


def _gather(column: Tensor, rows: Tensor) -> Tensor:
    """`ops.take` spends ten ops on negative rows, which would bloat the graph."""
    return tf.raw_ops.Gather(params=ops.convert_to_tensor(column), indices=rows)


def falling(values: Tensor) -> Tensor:
    """The rows of a column from its highest value down. Ties keep their order."""
    return tf.math.top_k(values, count(values)).indices


def places_among(rising: Tensor, values: Tensor) -> Tensor:
    """`ops.searchsorted` of one column in another, in a quarter of its ops."""
    rows = tf.raw_ops.LowerBound(
        sorted_inputs=tf.expand_dims(rising, 0), values=tf.expand_dims(values, 0)
    )
    return tf.squeeze(rows, 0)


def real_tokens(token_ids: Tensor, padding_mask: Tensor) -> tuple[Tensor, Tensor]:
    """The true cells of the flattened `padding_mask`, and their rows of `token_ids`.

    `token_ids` is (batch, tokens, columns), or has only those rows already. Padding all of a
    stay's notes to its longest could take gigabytes.
    """
    cells = true_rows(ops.reshape(padding_mask, (-1,)))
    if len(token_ids.shape) == 2:
        return cells, token_ids
    return cells, take(ops.reshape(token_ids, (-1, token_ids.shape[-1])), cells)


def joined(*tables: Table) -> Table:
    return keras.tree.map_structure(lambda *columns: ops.concatenate(columns), *tables)


def is_any(values: Tensor, *choices: int) -> Tensor:
    return ops.any(values[..., None] == ops.array([*map(int, choices)], "int32"), axis=-1)


def is_among(pairs: tuple[Tensor, Tensor], known: tuple[Tensor, Tensor]) -> Tensor:
    """Whether each of `pairs`, which come as two columns, is one of the `known` ones."""
    keys, listed = (tf.cast(a, tf.int64) * 2**32 + tf.cast(b, tf.int64) for a, b in (pairs, known))
    number = tf.unique(tf.concat([listed, keys], axis=0)).idx  # in the order of first sight
    return number[count(listed) :] <= tf.reduce_max(number[: count(listed)])


def product(table: Tensor, kernel: Tensor) -> Tensor:
    """`ops.matmul` of a table whose number of rows is different each time."""
    return ops.matmul(padded(table), kernel)[: count(table)]


def padded(table: Tensor) -> Tensor:
    """`table` with rows of zeros, up to one of a few sizes.

    oneDNN keeps memory for each shape that it has multiplied.
    """
    sizes = ops.array(_PADDED_SIZES, "int32")
    size = take(sizes, as_int(ops.sum(sizes < count(table))))
    return ops.pad(table, [(0, size - count(table)), *[(0, 0)] * (len(table.shape) - 1)])


def expand(counts: Tensor) -> tuple[Tensor, Tensor]:
    """Row n, `counts[n]` times, and the number of each copy: [2, 1] gives [0, 0, 1], [0, 1, 0]."""
    ends, total = tf.cumsum(counts), tf.reduce_sum(counts, 0)
    copies = tf.range(total)
    rows = tf.cumsum(tf.raw_ops.Bincount(arr=ends, size=total, weights=tf.zeros([0], tf.int32)))
    return rows, copies - take(ends - counts, rows)


def last_true(flags: Tensor) -> Tensor:
    """For each row, the nearest row at or before it whose flag is set, or `NOWHERE`."""
    rows = ops.pad(true_rows(flags), [(1, 0)], constant_values=NOWHERE)
    return take(rows, ops.cumsum(as_int(flags)))


def next_true(flags: Tensor) -> Tensor:
    """For each row, the nearest row at or after it whose flag is set, or the number of rows."""
    rows = ops.concatenate([true_rows(flags), ops.reshape(as_int(count(flags)), (1,))])
    return take(rows, ops.cumsum(as_int(flags)) - as_int(flags))


def scattered(values: Tensor, rows: Tensor, size: Tensor) -> Tensor:
    """`ops.segment_sum` for few values and many rows, where it is several times as fast."""
    return ops.scatter(rows[:, None], values, (size,))


def any_in_group(flags: Tensor, groups: Tensor, num_groups: Tensor) -> Tensor:
    return ops.segment_sum(as_int(flags), groups, num_groups) > 0


def mean_in_group(values: Tensor, groups: Tensor, num_groups: Tensor) -> Tensor:
    """Of `values` (rows, n). A group without rows has zeros."""
    sizes = ops.segment_sum(ops.ones_like(groups, "float32"), groups, num_groups)
    return ops.segment_sum(values, groups, num_groups) / ops.maximum(sizes, 1.0)[:, None]


def mean_between(values: Tensor, first: Tensor, last: Tensor) -> Tensor:
    """For each pair, the mean of the rows of `values` from `first` to `last`."""
    pair, step = expand(last - first + 1)
    return mean_in_group(take(values, take(first, pair) + step), pair, count(first))


def rank_in_group(groups: Tensor, scores: Tensor) -> Tensor:
    """0 for each group's row with the highest score, 1 for the next. Ties keep their order."""
    by_score = falling(scores)
    order = take(by_score, falling(-take(groups, by_score)))
    ordered = take(groups, order)
    ranks = row_numbers(order) - places_among(ordered, ordered)
    return ops.segment_sum(ranks, order, count(order))


def best_in_group(keys: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
    """The best row of each distinct key, by rising key, and which of those each row belongs to."""
    order = falling(-keys)
    ordered = take(keys, order)
    is_new = (ordered != ops.roll(ordered, 1, axis=0)) | (row_numbers(keys) == 0)
    group = ops.segment_sum(ops.cumsum(as_int(is_new)) - 1, order, count(keys))
    num_groups = ops.sum(as_int(is_new))
    is_top = scores == take(ops.segment_max(scores, group, num_groups), group)
    best = -ops.segment_max(ops.where(is_top, -row_numbers(keys), -BEYOND), group, num_groups)
    return best, group
