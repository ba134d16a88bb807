from typing import Any

import keras
from keras import ops

from icdkeras.layers.convolutional_encoder import ConvolutionalEncoder
from icdkeras.layers.direct_attention import DirectAttention
from icdkeras.layers.masking import Tensor, masked_max


@keras.saving.register_keras_serializable(package="icdkeras")
class TitledAttention(DirectAttention):
    """DR-CAML: training pulls each true code's output row w toward an encoding of its title.

        z_l = max over the title's words of tanh(Conv(word vectors))
        loss += title_weight * mean over the note's titled codes of mean((w_l - z_l) ** 2)

    Titles have `title_words` word vectors of their own, in `title_encoder`. Once the layer is
    built, assign `title_ids`, which is (num_labels, title_length) and padded with 0.
    """

    def __init__(
        self,
        num_labels: int,
        title_weight: float,
        title_words: int,
        title_length: int,
        embedding_dim: int,
        kernel_size: int,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_labels, **kwargs)
        self.title_weight = title_weight
        self.title_words = title_words
        self.title_length = title_length
        self.embedding_dim = embedding_dim
        self.kernel_size = kernel_size

    def build(self, states_shape: tuple[int, ...]) -> None:
        super().build(states_shape)
        # Floats, because TensorFlow keeps an int32 variable off the GPU and out of XLA's reach.
        self.title_ids = self.add_weight(
            shape=(self.num_labels, self.title_length),
            initializer="zeros",
            trainable=False,
            autocast=False,
            name="title_ids",
        )
        self.title_encoder = ConvolutionalEncoder(
            self.title_words,
            self.embedding_dim,
            filters=states_shape[-1],
            kernel_sizes=(self.kernel_size,),
            activation="tanh",
            dtype=self.dtype_policy,
            name="title_encoder",
        )
        self.title_encoder.build((None, None))

    def training_loss(self, states: Tensor, padding_mask: Tensor, targets: Tensor) -> Tensor:
        loss = super().training_loss(states, padding_mask, targets)
        return loss + self.title_weight * self._distance(targets)

    def _distance(self, targets: Tensor) -> Tensor:
        count = min(self.max_true_labels, self.num_labels)
        is_true, label_ids = ops.top_k(targets, count)
        label_ids = ops.reshape(label_ids, (-1,))
        words = ops.cast(ops.take(self.title_ids, label_ids, axis=0), "int32")
        encoded = masked_max(self.title_encoder(words, words > 0), words > 0)
        rows = ops.cast(ops.take(self.output_rows, label_ids, axis=0), "float32")
        distances = ops.mean(ops.square(rows - ops.cast(encoded, "float32")), axis=1)
        counted = is_true * ops.reshape(ops.cast(words[:, 0] > 0, "float32"), (-1, count))
        total = ops.sum(ops.reshape(distances, (-1, count)) * counted, axis=1)
        return total / ops.maximum(ops.sum(counted, axis=1), 1.0)

    def get_config(self) -> dict[str, Any]:
        own = ("title_weight", "title_words", "title_length", "embedding_dim", "kernel_size")
        return {**super().get_config(), **{name: getattr(self, name) for name in own}}
