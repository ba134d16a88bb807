from typing import Any

import keras
from keras import ops

from icdkeras.layers.factored_head import FactoredHead
from icdkeras.layers.factors import Factors
from icdkeras.layers.masking import MASKED, Tensor, zero_padding


@keras.saving.register_keras_serializable(package="icdkeras")
class DirectAttention(FactoredHead):
    """Label attention that pools the states h themselves, as CAML and LAAT do.

    energy_ln = u_l . h_n               (CAML)
    energy_ln = u_l . tanh(W h_n)       (LAAT, where W has `attention_dim` rows)
    logit_l = w_l . sum_n attention_ln h_n + b_l
    """

    def __init__(self, num_labels: int, attention_dim: int | None = None, **kwargs: Any) -> None:
        super().__init__(num_labels, **kwargs)
        self.attention_dim = attention_dim

    def build(self, states_shape: tuple[int, ...]) -> None:
        size = states_shape[-1]
        if self.attention_dim:
            self.key_kernel = self.add_matrix("key_kernel", size, self.attention_dim)
        self.queries = self.add_matrix("queries", self.num_labels, self.attention_dim or size)
        self.output_rows = self.add_matrix("output_rows", self.num_labels, size)

    def factors(self, states: Tensor, padding_mask: Tensor) -> Factors:
        keys = ops.tanh(ops.matmul(states, self.key_kernel)) if self.attention_dim else states
        penalty = ops.cast(ops.where(padding_mask, 0.0, MASKED), keys.dtype)[:, :, None]
        queries = ops.pad(ops.cast(self.queries, keys.dtype), [(0, 0), (0, 1)], constant_values=1)
        return Factors(
            queries=queries[None],
            outputs=ops.cast(self.output_rows, keys.dtype)[None],
            keys=ops.concatenate([keys, penalty], axis=-1)[:, None],
            values=zero_padding(states, padding_mask)[:, None],
        )

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "attention_dim": self.attention_dim}
