"""BERT, RoBERTa and Longformer as one Keras layer."""

from typing import Any

import keras
from keras import ops

from icdkeras.errors import InputError
from icdkeras.layers.transformer_attention import FullAttention, SlidingAttention, Tensor, drop
from icdkeras.layers.transformer_block import TransformerBlock


@keras.saving.register_keras_serializable(package="icdkeras")
class TransformerEncoder(keras.layers.Layer):
    """Token ids and a padding mask, both (batch, tokens), to states (batch, tokens, hidden_size).

    Padding goes on the right. `icdkeras.pretrained.Checkpoint` gives the arguments and the weights
    of a published model.

    Args:
        max_positions: The most tokens in a note or, with `chunk_size`, in a piece.
        window: Longformer's attention: a token sees `window / 2` tokens on either side, and the
            first token is global. None lets every token see every other.
        chunk_size: Read tokens [0, chunk_size), [chunk_size, 2 chunk_size), ... apart from each
            other. `start_id` and `end_id` are put round each piece, except where the note's own
            first or last token already stands, and their states are left out of the result.
        pooled: With `chunk_size`, every token of a piece gets the piece's pooled output, which is
            tanh(Dense(the state of its start token)).
        recompute: Keep only each layer's input for the backward pass, and compute the rest again.
        frozen_layers: If above 0, the embeddings and this many of the lowest layers do not train.
    """

    def __init__(
        self,
        vocabulary_size: int,
        max_positions: int,
        hidden_size: int = 768,
        num_layers: int = 12,
        num_heads: int = 12,
        intermediate_size: int = 3072,
        dropout: float = 0.1,
        attention_dropout: float = 0.1,
        epsilon: float = 1e-12,
        window: int | None = None,
        chunk_size: int | None = None,
        start_id: int | None = None,
        end_id: int | None = None,
        recompute: bool = False,
        frozen_layers: int = 0,
        pooled: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.vocabulary_size = vocabulary_size
        self.max_positions = max_positions
        self.hidden_size = hidden_size
        self.num_layers = num_layers
        self.num_heads = num_heads
        self.intermediate_size = intermediate_size
        self.dropout = dropout
        self.attention_dropout = attention_dropout
        self.epsilon = epsilon
        self.window = window
        self.chunk_size = chunk_size
        self.start_id = start_id
        self.end_id = end_id
        self.recompute = recompute
        self.frozen_layers = frozen_layers
        self.pooled = pooled
        self._check_arguments()

        self.output_dim = hidden_size
        self.seed_generator = keras.random.SeedGenerator()
        self.token_embedding = self._embedding(vocabulary_size, "token_embedding")
        self.position_embedding = self._embedding(max_positions, "position_embedding")
        self.embedding_norm = keras.layers.LayerNormalization(
            epsilon=epsilon, dtype=self.dtype_policy, name="embedding_norm"
        )
        self.blocks = [self._block(f"block_{n}") for n in range(num_layers)]
        if pooled:
            self.pooler = keras.layers.Dense(
                hidden_size, "tanh", dtype=self.dtype_policy, name="pooler"
            )
        if frozen_layers:
            embeddings = [self.token_embedding, self.position_embedding, self.embedding_norm]
            for layer in [*embeddings, *self.blocks[:frozen_layers]]:
                layer.trainable = False

    def _check_arguments(self) -> None:
        if self.hidden_size % self.num_heads:
            raise InputError(
                f"hidden_size must be a multiple of num_heads, but they are {self.hidden_size} "
                f"and {self.num_heads}."
            )
        if self.window is not None and (self.window < 2 or self.window % 2):
            raise InputError(f"window must be even and at least 2, but it is {self.window}.")
        if not 0 <= self.frozen_layers <= self.num_layers:
            raise InputError(
                f"frozen_layers must be from 0 to the model's {self.num_layers} layers, "
                f"but it is {self.frozen_layers}."
            )
        if self.chunk_size is None:
            if self.pooled:
                raise InputError("pooled needs a chunk_size.")
            return
        if not 1 <= self.chunk_size <= self.max_positions - 2:
            raise InputError(
                f"chunk_size must be from 1 to {self.max_positions - 2}, to fit the model's "
                f"{self.max_positions} positions with a start and an end token, "
                f"but it is {self.chunk_size}."
            )
        if self.start_id is None or self.end_id is None:
            raise InputError("chunk_size needs start_id and end_id, to put round each piece.")

    def _embedding(self, rows: int, name: str) -> keras.layers.Embedding:
        # Full precision, because a mixed policy would cast the whole table at every step.
        return keras.layers.Embedding(rows, self.hidden_size, dtype=self.variable_dtype, name=name)

    def _block(self, name: str) -> TransformerBlock:
        sizes = (self.hidden_size, self.num_heads, self.attention_dropout)
        policy = self.dtype_policy
        attention = (
            FullAttention(*sizes, dtype=policy, name="attention")
            if self.window is None
            else SlidingAttention(*sizes, self.window, dtype=policy, name="attention")
        )
        return TransformerBlock(
            attention, self.intermediate_size, self.dropout, self.epsilon, dtype=policy, name=name
        )

    def build(self, token_ids_shape: tuple[int | None, ...]) -> None:
        self.token_embedding.build(token_ids_shape)
        self.position_embedding.build(token_ids_shape)
        for layer in (self.embedding_norm, *self.blocks):
            layer.build((None, self.hidden_size))
        if self.pooled:
            self.pooler.build((None, self.hidden_size))

    def compute_output_shape(
        self, token_ids_shape: tuple[int | None, ...]
    ) -> tuple[int | None, ...]:
        return (*token_ids_shape, self.hidden_size)

    def call(self, token_ids: Tensor, padding_mask: Tensor, training: bool | None = None) -> Tensor:
        token_ids, padding_mask = ops.cast(token_ids, "int32"), ops.cast(padding_mask, "bool")
        batch, tokens = ops.shape(token_ids)
        if self.chunk_size is None:
            states = self._encode(token_ids, padding_mask, training)
            return ops.reshape(states, (batch, tokens, self.hidden_size))

        size = self.chunk_size
        count = (tokens + size - 1) // size
        states = self._encode(*self._pieces(token_ids, padding_mask, size, count), training)
        pieces = ops.reshape(states, (batch, count, size + 2, self.hidden_size))
        if self.pooled:
            shape = (batch, count, size, self.hidden_size)
            rejoined = ops.broadcast_to(self.pooler(pieces[:, :, :1]), shape)
        else:
            rejoined = ops.concatenate([pieces[:, :1, :-2], pieces[:, 1:, 1:-1]], axis=1)
        rejoined = ops.reshape(rejoined, (batch, count * size, self.hidden_size))[:, :tokens]
        return ops.reshape(rejoined, (batch, tokens, self.hidden_size))

    def _pieces(
        self, token_ids: Tensor, padding_mask: Tensor, size: int, count: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Ids and padding mask of each note's `count` pieces, both (batch * count, size + 2)."""
        length = ops.sum(ops.cast(padding_mask, "int32"), axis=1)[:, None, None]
        begin = ops.arange(count, dtype="int32")[:, None] * size
        end = begin + size
        # The place in the note that each slot reads. The first piece needs no added start token.
        place = begin + ops.arange(size + 2, dtype="int32") - ops.minimum(begin, 1)
        last = ops.shape(token_ids)[1] - 1
        ids = ops.take(token_ids, ops.minimum(place, last), axis=1)
        ids = ops.where(place < begin, self.start_id, ops.where(place >= end, self.end_id, ids))
        is_real = ops.logical_and(place < length, place <= end)
        return ops.reshape(ids, (-1, size + 2)), ops.reshape(is_real, (-1, size + 2))

    def _encode(self, token_ids: Tensor, padding_mask: Tensor, training: bool | None) -> Tensor:
        """States of shape (batch * tokens, hidden)."""
        # Padding reads position 0, so a batch may be padded past `max_positions`.
        positions = ops.where(padding_mask, ops.arange(ops.shape(token_ids)[1], dtype="int32"), 0)
        states = self.token_embedding(token_ids) + self.position_embedding(positions)
        states = self.embedding_norm(ops.reshape(states, (-1, self.hidden_size)))
        states = drop(states, self.dropout, self.seed_generator.next() if training else None)
        for depth, block in enumerate(self.blocks, start=1):
            if training:
                recompute = self.recompute and depth > self.frozen_layers
                states = self._train_block(block, states, padding_mask, recompute)
            else:
                states = block(states, padding_mask)
            if depth == self.frozen_layers:
                states = ops.stop_gradient(states)
        return states

    def _train_block(
        self, block: TransformerBlock, states: Tensor, padding_mask: Tensor, recompute: bool
    ) -> Tensor:
        def run(states: Tensor, seeds: Tensor) -> Tensor:
            return block(states, padding_mask, ops.cast(seeds, self.seed_generator.state.dtype))

        # The seeds are an argument, or a graph optimiser could see that both passes make the same
        # dropout masks and keep them in memory. They are floats, or TensorFlow would warn.
        seeds = keras.random.uniform(
            (block.NUM_SEEDS, 2), maxval=2.0**23, dtype="float32", seed=self.seed_generator
        )
        return (keras.remat(run) if recompute else run)(states, seeds)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "vocabulary_size": self.vocabulary_size,
            "max_positions": self.max_positions,
            "hidden_size": self.hidden_size,
            "num_layers": self.num_layers,
            "num_heads": self.num_heads,
            "intermediate_size": self.intermediate_size,
            "dropout": self.dropout,
            "attention_dropout": self.attention_dropout,
            "epsilon": self.epsilon,
            "window": self.window,
            "chunk_size": self.chunk_size,
            "start_id": self.start_id,
            "end_id": self.end_id,
            "recompute": self.recompute,
            "frozen_layers": self.frozen_layers,
            "pooled": self.pooled,
        }
