from typing import Any

import keras
from keras import ops

from icdkeras.layers.bidirectional_scan import bidirectional_scan
from icdkeras.layers.devices import on_cpu
from icdkeras.layers.masking import Tensor
from icdkeras.layers.word_encoder import WordEncoder

CELLS = {"gru": keras.layers.GRU, "lstm": keras.layers.LSTM}


@keras.saving.register_keras_serializable(package="icdkeras")
class RecurrentEncoder(WordEncoder):
    """Stacked bidirectional GRUs or LSTMs over word vectors, with dropout between the layers.

    `token_ids` and `padding_mask` are (batch, tokens), padded on the right; `states` is
    (batch, tokens, 2 * units). TensorFlow runs the layers with cuDNN on a GPU.
    """

    def __init__(
        self,
        vocabulary_size: int,
        embedding_dim: int,
        units: int,
        cell: str = "gru",
        num_layers: int = 2,
        dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(vocabulary_size, embedding_dim, **kwargs)
        if cell not in CELLS:
            raise ValueError(f"cell must be 'gru' or 'lstm'. Received: {cell!r}")
        self.units = units
        self.cell = cell
        self.num_layers = num_layers
        self.dropout = dropout
        self.output_dim = 2 * units
        self.recurrences = [
            keras.layers.Bidirectional(
                CELLS[cell](units, return_sequences=True, dtype=self.dtype_policy),
                dtype=self.dtype_policy,
                name=f"recurrence_{index}",
            )
            for index in range(num_layers)
        ]
        for both in self.recurrences:
            for layer in (both, both.forward_layer, both.backward_layer):
                layer.supports_masking = True  # or Keras warns that it drops the mask
        self.layer_dropout = keras.layers.Dropout(
            dropout, dtype=self.dtype_policy, name="layer_dropout"
        )

    def build(self, token_ids_shape: tuple[int | None, ...]) -> None:
        super().build(token_ids_shape)
        for index, recurrence in enumerate(self.recurrences):
            recurrence.build((None, None, self.output_dim if index else self.embedding_dim))

    def call(self, token_ids: Tensor, padding_mask: Tensor, training: bool | None = None) -> Tensor:
        states = self.embed(token_ids, padding_mask, training)
        for index, recurrence in enumerate(self.recurrences):
            if index:
                states = self.layer_dropout(states, training=training)
            run = _with_cudnn if _has_cudnn() else bidirectional_scan
            states = run(recurrence, states, padding_mask)
        return states

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "units": self.units,
            "cell": self.cell,
            "num_layers": self.num_layers,
            "dropout": self.dropout,
        }


def _has_cudnn() -> bool:
    return keras.backend.backend() == "tensorflow" and not on_cpu()


def _with_cudnn(layer: keras.layers.Bidirectional, inputs: Tensor, padding_mask: Tensor) -> Tensor:
    # cuDNN refuses a row that is all padding, so an empty note counts as one token.
    mask = ops.logical_or(padding_mask, ops.arange(ops.shape(padding_mask)[1]) == 0)
    return layer(inputs, mask=mask)
