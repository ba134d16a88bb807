from typing import Any

import keras
from keras import ops

from icdkeras.layers.masking import Tensor, zero_padding

SPELLING_DIM = 128
BUCKETS = 65_521  # a prime
GRAM_SIZES = (2, 3, 4)


@keras.saving.register_keras_serializable(package="icdkeras")
class SpellingEncoder(keras.layers.Layer):
    """Three vectors for each word, side by side, none of which sees another word.

    - Spelling (128, frozen, length 1): the sum of a row for each of its character 2- to 4-grams,
      so that inflected, misspelt and cognate words lie close, seen in training or not.
    - Meaning (`embedding_dim`, frozen, length 1): a word vector; zero for an unknown word.
    - Learnt (`embedding_dim`), starting from zero.

    `token_ids` is (batch, tokens, 1 + characters): a word's id, then its code points.
    """

    def __init__(self, vocabulary_size: int, embedding_dim: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.vocabulary_size = vocabulary_size
        self.embedding_dim = embedding_dim
        self.output_dim = SPELLING_DIM + 2 * embedding_dim

    def build(self, token_ids_shape: tuple[int | None, ...]) -> None:
        shape = (self.vocabulary_size, self.embedding_dim)
        self.grams = add_table(self, "grams", BUCKETS + 1, SPELLING_DIM)
        self.meanings = add_table(self, "meanings", *shape)
        self.learnt = self.add_weight(shape=shape, initializer="zeros", name="learnt")

    def call(self, token_ids: Tensor, padding_mask: Tensor, training: bool | None = None) -> Tensor:
        word_ids, buckets = token_ids[..., 0], gram_buckets(token_ids[..., 1:])
        spelling = sum(ops.take(self.grams, bucket, axis=0) for bucket in buckets)
        spelling = ops.sum(spelling, axis=2)
        meaning = ops.take(self.meanings, word_ids, axis=0)
        frozen = [on_grid(ops.normalize(vectors)) for vectors in (spelling, meaning)]
        states = ops.concatenate([*frozen, ops.take(self.learnt, word_ids, axis=0)], axis=-1)
        return zero_padding(states, padding_mask)

    def compute_output_shape(self, token_ids_shape: tuple[int | None, ...]) -> tuple[Any, ...]:
        return (*token_ids_shape[:2], self.output_dim)

    def get_config(self) -> dict[str, Any]:
        sizes = {"vocabulary_size": self.vocabulary_size, "embedding_dim": self.embedding_dim}
        return {**super().get_config(), **sizes}


def gram_buckets(characters: Tensor) -> list[Tensor]:
    """For each gram size, the bucket of the gram that starts at each character; 0 past the end."""
    width, axes = characters.shape[-1], [(0, 0)] * (len(characters.shape) - 1)
    padded = ops.pad(characters, [*axes, (0, max(GRAM_SIZES) - 1)])
    hashes, buckets = characters % BUCKETS, []
    for size in GRAM_SIZES:
        last = padded[..., size - 1 : size - 1 + width]
        hashes = (hashes * 8191 + last) % BUCKETS
        buckets.append(ops.where(last > 0, hashes + 1, 0))
    return buckets


def split_states(states: Tensor) -> list[Tensor]:
    """Spelling, meaning and the learnt vector."""
    size = (states.shape[-1] - SPELLING_DIM) // 2
    return ops.split(states, [SPELLING_DIM, SPELLING_DIM + size], axis=-1)


def on_grid(values: Tensor) -> Tensor:
    """Round to 1/1024, which makes float32 sums of products exact in any order.

    Matching picks winners, so without this a rounding error from a note's batch could change them.
    """
    return ops.round(values * 1024.0) / 1024.0


def add_table(layer: keras.layers.Layer, name: str, *shape: int) -> keras.Variable:
    """A frozen float32 weight. Ids are kept so too, since a GPU cannot hold int32 variables."""
    return layer.add_weight(shape=shape, initializer="zeros", trainable=False, name=name)
