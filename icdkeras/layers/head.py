"""What every head shares."""

from typing import Any

import keras
from keras import ops

from icdkeras.layers.masking import Tensor


class Head(keras.layers.Layer):
    """Turns `states` (batch, tokens, features) into float32 `logits` (batch, num_labels)."""

    explains = True  # false where the head has no energy or attention

    def __init__(self, num_labels: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.num_labels = num_labels
        # The mask is an argument. This only keeps Keras from warning about an implicit one.
        self.supports_masking = True
        self.bias = self.add_weight(
            shape=(num_labels,),
            initializer=keras.initializers.Constant(0.01),
            autocast=False,
            name="bias",
        )

    def explain(
        self, states: Tensor, padding_mask: Tensor, label_ids: Tensor
    ) -> tuple[Tensor, Tensor]:
        """`energy` and `attention` for the labels (batch, n) chosen for each note.

        Both are (batch, n, heads, tokens), and 0 on padding.
        """
        raise NotImplementedError(f"{type(self).__name__} has no attention.")

    def training_loss(self, states: Tensor, padding_mask: Tensor, targets: Tensor) -> Tensor:
        """Each note's binary cross-entropy, averaged over the labels."""
        logits = self(states, padding_mask, training=True)
        return ops.mean(ops.binary_crossentropy(targets, logits, from_logits=True), axis=1)

    def add_matrix(self, name: str, rows: int, columns: int) -> keras.Variable:
        return self.add_weight(shape=(rows, columns), initializer="glorot_uniform", name=name)

    def add_dense(self, name: str, size: int, units: int, **options: Any) -> keras.layers.Dense:
        """A built dense layer from `size` features to `units`."""
        dense = keras.layers.Dense(
            units,
            bias_initializer=keras.initializers.Constant(0.01),
            dtype=self.dtype_policy,
            name=name,
            **options,
        )
        dense.build((None, size))
        return dense

    def finish(self, scores: Tensor) -> Tensor:
        """Logits from (batch, num_labels) scores of any float type."""
        return ops.cast(scores, "float32") + self.bias

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor) -> None:
        return None

    def compute_output_spec(self, states: Tensor, *args: Any, **kwargs: Any) -> keras.KerasTensor:
        return keras.KerasTensor((states.shape[0], self.num_labels), "float32")

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "num_labels": self.num_labels}


def for_each_label(shared: Tensor, label_ids: Tensor) -> Tensor:
    """Repeat one map (batch, heads, tokens) for each of the labels (batch, n)."""
    return shared[:, None] * ops.ones_like(label_ids, dtype=shared.dtype)[:, :, None, None]


def log_attention(attention: Tensor, mask: Tensor) -> Tensor:
    """The energy of a head whose attention comes from no single softmax: finite, 0 on padding."""
    return ops.where(mask, ops.log(ops.maximum(attention, 1e-30)), 0.0)
