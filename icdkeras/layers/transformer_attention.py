"""Self-attention over a whole note (BERT) or a sliding window (Longformer).

Both layers take states of shape (batch * tokens, hidden), so that every projection is one plain
matrix product, and work with the heads first, so that one mask serves all heads cheaply.
"""

import math
from typing import Any

import keras
from keras import ops

Tensor = Any


class _DrawnSeed(keras.random.SeedGenerator):
    """Hands `keras.random` a seed that was drawn earlier, which it does not take as a tensor."""

    def __init__(self, seed: Tensor) -> None:
        self._drawn = seed

    def next(self, ordered: bool = True) -> Tensor:
        return self._drawn


def drop(values: Tensor, rate: float, seed: Tensor | None) -> Tensor:
    """Dropout as a pure function of `seed`, so that a recomputed pass drops the same units."""
    if seed is None or rate == 0:
        return values
    return keras.random.dropout(values, rate, seed=_DrawnSeed(seed))


class FullAttention(keras.layers.Layer):
    """softmax(Q K^T / sqrt(head size)) V for each head, over all of a note's tokens."""

    def __init__(self, hidden_size: int, num_heads: int, dropout: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.hidden_size = hidden_size
        self.num_heads = num_heads
        self.dropout = dropout
        self.head_size = hidden_size // num_heads
        self.query = self._projection("query")
        self.key = self._projection("key")
        self.value = self._projection("value")

    def _projection(self, name: str, use_bias: bool = True) -> keras.layers.Dense:
        return keras.layers.Dense(
            self.hidden_size, use_bias=use_bias, dtype=self.dtype_policy, name=name
        )

    def build(self, states_shape: tuple[int | None, ...]) -> None:
        for projection in (self.query, self.key, self.value):
            projection.build(states_shape)

    def call(self, states: Tensor, padding_mask: Tensor, seed: Tensor | None = None) -> Tensor:
        query, key, value = self._project(states, padding_mask)
        energy = ops.matmul(query, ops.swapaxes(key, -1, -2))
        attention = self._attention(energy, padding_mask[:, None, :])
        return self._join_heads(self._pool(attention, value, seed))

    def _project(self, states: Tensor, padding_mask: Tensor) -> list[Tensor]:
        """Scaled queries, keys and values, each (heads, batch, tokens, head size)."""
        shape = (*ops.shape(padding_mask), self.num_heads, self.head_size)
        query = self.query(states) * (1 / math.sqrt(self.head_size))
        return [
            ops.transpose(ops.reshape(projected, shape), (2, 0, 1, 3))
            for projected in (query, self.key(states), self.value(states))
        ]

    def _attention(self, energy: Tensor, visible: Tensor) -> Tensor:
        # Finite, so that a row of nothing but padding still has a softmax.
        penalty = ops.where(visible, 0.0, -1e9)
        return ops.cast(ops.softmax(ops.cast(energy, "float32") + penalty), self.compute_dtype)

    def _pool(self, attention: Tensor, value: Tensor, seed: Tensor | None) -> Tensor:
        """dropout(attention) V, without keeping a second copy of the layer's largest tensor."""
        if seed is None or self.dropout == 0:
            return ops.matmul(attention, value)
        noise = keras.random.uniform(ops.shape(attention), dtype="float32", seed=_DrawnSeed(seed))
        kept = noise >= self.dropout
        pool = keras.remat(lambda a, v: ops.matmul(ops.where(kept, a, 0), v))
        return pool(attention, value) * (1 / (1 - self.dropout))

    def _join_heads(self, context: Tensor) -> Tensor:
        return ops.reshape(ops.transpose(context, (1, 2, 0, 3)), (-1, self.hidden_size))


class SlidingAttention(FullAttention):
    """Longformer's attention, with the first token global.

    A token sees the first token and the `window / 2` tokens on either side of itself. The first
    token sees the whole note, through projections of its own. Queries go in blocks of half a
    window, each against three blocks of keys, so the cost is linear in the note's length.
    """

    def __init__(
        self, hidden_size: int, num_heads: int, dropout: float, window: int, **kwargs: Any
    ) -> None:
        super().__init__(hidden_size, num_heads, dropout, **kwargs)
        self.window = window
        self.reach = window // 2
        self.global_query = self._projection("global_query")
        # A key's bias adds the same number to all of a query's energies, so it does nothing.
        self.global_key = self._projection("global_key", use_bias=False)
        self.global_value = self._projection("global_value")

    def build(self, states_shape: tuple[int | None, ...]) -> None:
        super().build(states_shape)
        for projection in (self.global_query, self.global_key, self.global_value):
            projection.build(states_shape)

    def call(self, states: Tensor, padding_mask: Tensor, seed: Tensor | None = None) -> Tensor:
        batch, tokens = ops.shape(padding_mask)
        shape = (batch, tokens, self.hidden_size)
        local = ops.reshape(self._local_context(states, padding_mask, seed), shape)
        first = self._global_context(
            ops.reshape(states, shape), padding_mask, None if seed is None else ops.flip(seed, 0)
        )
        return ops.reshape(ops.concatenate([first, local[:, 1:]], axis=1), (-1, self.hidden_size))

    def _local_context(self, states: Tensor, padding_mask: Tensor, seed: Tensor | None) -> Tensor:
        batch, tokens = ops.shape(padding_mask)
        query, key, value = self._project(states, padding_mask)
        energy = ops.matmul(self._blocks(query), ops.swapaxes(self._windows(key), -1, -2))
        attention = self._attention(energy, self._visible(padding_mask))
        context = self._pool(attention, self._windows(value), seed)
        padded = ops.shape(context)[2] * self.reach
        context = ops.reshape(context, (self.num_heads, batch, padded, self.head_size))
        return self._join_heads(context[:, :, :tokens])

    def _blocks(self, values: Tensor, margin: int = 0) -> Tensor:
        """(heads, batch, tokens, size) to (heads, batch, blocks + 2 margin, reach, size)."""
        heads, batch, tokens, size = ops.shape(values)
        blocks = (tokens + self.reach - 1) // self.reach + 2 * margin
        before = margin * self.reach
        after = blocks * self.reach - tokens - before
        padded = ops.pad(values, [[0, 0], [0, 0], [before, after], [0, 0]])
        return ops.reshape(padded, (heads, batch, blocks, self.reach, size))

    def _windows(self, values: Tensor) -> Tensor:
        """For each block: the first token, the block before, itself and the block after."""
        blocks = self._blocks(values, margin=1)
        heads, batch, count, _, size = ops.shape(blocks)
        # TensorFlow slices three axes several times faster than five.
        blocks = ops.reshape(blocks, (heads * batch, count, self.reach * size))
        first = ops.broadcast_to(blocks[:, 1:2, :size], (heads * batch, count - 2, size))
        windows = ops.concatenate([first, blocks[:, :-2], blocks[:, 1:-1], blocks[:, 2:]], axis=2)
        return ops.reshape(windows, (heads, batch, count - 2, 1 + 3 * self.reach, size))

    def _visible(self, padding_mask: Tensor) -> Tensor:
        """Which of its window's slots each query sees: (batch, blocks, reach, 1 + 3 reach)."""
        # The first token has its own slot, and must not count again as a neighbour.
        is_neighbour = ops.logical_and(padding_mask, ops.arange(ops.shape(padding_mask)[1]) > 0)
        filled = self._windows(ops.cast(is_neighbour, "float32")[None, :, :, None]) > 0
        slot = ops.arange(1 + 3 * self.reach)
        distance = slot - 1 - self.reach - ops.arange(self.reach)[:, None]
        near = ops.logical_and(ops.swapaxes(filled[0], -1, -2), ops.abs(distance) <= self.reach)
        return ops.logical_or(near, ops.equal(slot, 0))

    def _global_context(self, states: Tensor, padding_mask: Tensor, seed: Tensor | None) -> Tensor:
        """The first token's context, (batch, 1, hidden).

        With one query, q . (W h) = (W^T q) . h and sum a (W h) = W (sum a h): the key and value
        projections are applied once a head and not once a token.
        """
        heads = (self.num_heads, self.head_size)
        key_kernel, value_kernel = (
            ops.reshape(ops.cast(dense.kernel, self.compute_dtype), (self.hidden_size, *heads))
            for dense in (self.global_key, self.global_value)
        )
        value_bias = ops.reshape(ops.cast(self.global_value.bias, self.compute_dtype), heads)
        query = self.global_query(states[:, 0]) * (1 / math.sqrt(self.head_size))
        probe = ops.einsum("bhs,dhs->bhd", ops.reshape(query, (-1, *heads)), key_kernel)
        energy = ops.matmul(probe, ops.swapaxes(states, -1, -2))
        attention = drop(self._attention(energy, padding_mask[:, None, :]), self.dropout, seed)
        context = ops.einsum("bhd,dhs->bhs", ops.matmul(attention, states), value_kernel)
        # After dropout, attention no longer sums to one.
        context = context + ops.sum(attention, axis=-1, keepdims=True) * value_bias
        return ops.reshape(context, (-1, 1, self.hidden_size))
