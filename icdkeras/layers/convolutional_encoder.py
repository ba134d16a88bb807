from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from icdkeras.layers.convolution import Conv1D
from icdkeras.layers.masking import Tensor
from icdkeras.layers.word_encoder import WordEncoder


@keras.saving.register_keras_serializable(package="icdkeras")
class ConvolutionalEncoder(WordEncoder):
    """Parallel convolutions over word vectors x, one for each width, concatenated.

        states = [activation(Conv_k(x)) for k in kernel_sizes]

    `token_ids` and `padding_mask` are (batch, tokens); `states` is
    (batch, tokens, filters * len(kernel_sizes)).
    """

    def __init__(
        self,
        vocabulary_size: int,
        embedding_dim: int,
        filters: int,
        kernel_sizes: Sequence[int] = (3, 4, 5),
        activation: str = "relu",
        **kwargs: Any,
    ) -> None:
        super().__init__(vocabulary_size, embedding_dim, **kwargs)
        self.filters = filters
        self.kernel_sizes = tuple(kernel_sizes)
        self.activation = activation
        self.output_dim = filters * len(kernel_sizes)
        self.convolutions = [
            Conv1D(
                filters,
                size,
                activation=activation,
                bias_initializer=keras.initializers.Constant(0.01),
                dtype=self.dtype_policy,
                name=f"convolution_{index}",
            )
            for index, size in enumerate(kernel_sizes)
        ]

    def build(self, token_ids_shape: tuple[int | None, ...]) -> None:
        super().build(token_ids_shape)
        for convolution in self.convolutions:
            convolution.build((None, None, self.embedding_dim))

    def call(self, token_ids: Tensor, padding_mask: Tensor, training: bool | None = None) -> Tensor:
        words = self.embed(token_ids, padding_mask, training)
        return ops.concatenate([convolution(words) for convolution in self.convolutions], axis=-1)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "filters": self.filters,
            "kernel_sizes": self.kernel_sizes,
            "activation": self.activation,
        }
