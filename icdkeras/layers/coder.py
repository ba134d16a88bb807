from collections.abc import Mapping
from typing import Any, Self

import keras

from icdkeras.layers.head import Head
from icdkeras.layers.masking import Tensor


@keras.saving.register_keras_serializable(package="icdkeras")
class Coder(keras.Model):
    """An encoder, dropout on its states, and a head.

    Called on `{"token_ids": ..., "padding_mask": ...}`, both (batch, tokens), it gives `logits`
    (batch, num_labels). It is built as soon as it is made.
    """

    def __init__(
        self, encoder: keras.layers.Layer, head: Head, dropout: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.encoder = encoder
        self.head = head
        self.dropout = dropout
        self.state_dropout = keras.layers.Dropout(
            dropout, dtype=self.dtype_policy, name="state_dropout"
        )
        if not encoder.built:
            encoder.build((None, None))
        if not head.built:
            head.build((None, None, encoder.output_dim))
        self.built = True

    def call(self, inputs: Mapping[str, Tensor], training: bool | None = None) -> Tensor:
        states = self.encode(inputs, training)
        return self.head(states, inputs["padding_mask"], training=training, **_known(inputs))

    def encode(self, inputs: Mapping[str, Tensor], training: bool | None = None) -> Tensor:
        states = self.encoder(inputs["token_ids"], inputs["padding_mask"], training=training)
        return self.state_dropout(states, training=training)

    def training_loss(self, inputs: Mapping[str, Tensor], targets: Tensor) -> Tensor:
        """The loss (batch,) that training minimises, given 0/1 `targets` (batch, num_labels)."""
        states = self.encode(inputs, training=True)
        return self.head.training_loss(states, inputs["padding_mask"], targets, **_known(inputs))

    def get_config(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "encoder": keras.saving.serialize_keras_object(self.encoder),
            "head": keras.saving.serialize_keras_object(self.head),
            "dropout": self.dropout,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        parts = {
            name: keras.saving.deserialize_keras_object(config[name])
            for name in ("encoder", "head")
        }
        return cls(**{**config, **parts})


def _known(inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """What `TiedAttention` would compute anew in every epoch, if training has stored it."""
    return {"matches": inputs["matches"]} if "matches" in inputs else {}
