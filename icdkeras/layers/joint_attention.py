from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from icdkeras.layers.direct_attention import DirectAttention
from icdkeras.layers.head import Head
from icdkeras.layers.masking import Tensor

SUMMARY_DIM = 128


@keras.saving.register_keras_serializable(package="icdkeras")
class JointAttention(Head):
    """JointLAAT: one LAAT head predicts the codes' stems, and tells a second one what it found.

        s = sigmoid(P sigmoid(stem logits))        logit_l = w_l . [context_l, s] + b_l

    `stems` gives each label's stem, as an index. The loss is the mean over codes and stems
    together, and a stem is true if one of its codes is.
    """

    def __init__(
        self, num_labels: int, stems: Sequence[int], attention_dim: int | None = None, **kwargs: Any
    ) -> None:
        if len(stems) != num_labels:
            raise ValueError(f"stems needs {num_labels} entries. Received: {len(stems)}")
        super().__init__(num_labels, **kwargs)
        self.stems = tuple(int(stem) for stem in stems)
        self.num_stems = max(self.stems) + 1
        self.attention_dim = attention_dim
        policy = self.dtype_policy
        self.code_head = DirectAttention(num_labels, attention_dim, dtype=policy, name="codes")
        self.stem_head = DirectAttention(self.num_stems, attention_dim, dtype=policy, name="stems")

    def build(self, states_shape: tuple[int, ...]) -> None:
        self.code_head.build(states_shape)
        self.stem_head.build(states_shape)
        self.summary_kernel = self.add_matrix("summary_kernel", self.num_stems, SUMMARY_DIM)
        self.summary_output = self.add_matrix("summary_output", SUMMARY_DIM, self.num_labels)

    def call(self, states: Tensor, padding_mask: Tensor, training: bool | None = None) -> Tensor:
        return self._logits(states, padding_mask, training)[0]

    def explain(
        self, states: Tensor, padding_mask: Tensor, label_ids: Tensor
    ) -> tuple[Tensor, Tensor]:
        return self.code_head.explain(states, padding_mask, label_ids)

    def training_loss(self, states: Tensor, padding_mask: Tensor, targets: Tensor) -> Tensor:
        stems = ops.convert_to_tensor(self.stems, "int32")
        true_codes = ops.transpose(ops.segment_sum(ops.transpose(targets), stems, self.num_stems))
        targets = ops.concatenate([targets, ops.minimum(true_codes, 1.0)], axis=1)
        logits = ops.concatenate(self._logits(states, padding_mask, training=True), axis=1)
        return ops.mean(ops.binary_crossentropy(targets, logits, from_logits=True), axis=1)

    def _logits(self, states: Tensor, padding_mask: Tensor, training: bool | None) -> list[Tensor]:
        """Those of the codes, and those of the stems."""
        codes = self.code_head(states, padding_mask, training=training)
        stems = self.stem_head(states, padding_mask, training=training)
        kernel, output = (
            ops.cast(x, "float32") for x in (self.summary_kernel, self.summary_output)
        )
        summary = ops.sigmoid(ops.matmul(ops.sigmoid(stems), kernel))
        return [self.finish(codes + ops.matmul(summary, output)), stems]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "stems": self.stems, "attention_dim": self.attention_dim}
