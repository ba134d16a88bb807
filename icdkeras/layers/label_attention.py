from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from icdkeras.layers.factored_head import FactoredHead
from icdkeras.layers.factors import Factors
from icdkeras.layers.masking import MASKED, Tensor, masked_softmax
from icdkeras.layers.projections import Projections


@keras.saving.register_keras_serializable(package="icdkeras")
class LabelAttention(FactoredHead):
    """A query and a context for each label (Metzner et al. 2024, Equations 1 to 5 and 7).

        energy_ln = q_l . k_n / sqrt(d)        attention_l = softmax over n of energy_l
        c_l = sum_n attention_ln v_n           logit_l = w_l . c_l + b_l

    Args:
        num_labels: The number of logits.
        num_heads: With more than one, Q, K and V are projected again and split (Equation 5).
        query_dim: The size of pretrained queries, which a dense layer aligns with the states.
            Assign them to `queries` and `parent_queries` once the layer is built. `None` gives
            random queries of the states' size.
        parents: For each label, the index of its parent. Parents attend first, and each label's
            query gains its parent's context (Equation 4).
    """

    def __init__(
        self,
        num_labels: int,
        num_heads: int = 1,
        query_dim: int | None = None,
        parents: Sequence[int] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_labels, **kwargs)
        if parents is not None and len(parents) != num_labels:
            raise ValueError(f"parents needs {num_labels} entries. Received: {len(parents)}")
        self.num_heads = num_heads
        self.query_dim = query_dim
        self.parents = None if parents is None else tuple(int(parent) for parent in parents)
        self.num_parents = 0 if parents is None else int(max(parents)) + 1
        self.projections = Projections(num_heads, dtype=self.dtype_policy, name="projections")

    def build(self, states_shape: tuple[int, ...]) -> None:
        size = states_shape[-1]
        self.projections.build(states_shape)
        self.queries = self.add_matrix("queries", self.num_labels, self.query_dim or size)
        if self.num_parents:
            self.parent_queries = self.add_matrix(
                "parent_queries", self.num_parents, self.query_dim or size
            )
        if self.query_dim:
            self.alignment = self.add_dense("alignment", self.query_dim, size)
        self.output_rows = self.add_matrix("output_rows", self.num_labels, size)

    def factors(self, states: Tensor, padding_mask: Tensor) -> Factors:
        keys, values = self.projections(states, padding_mask)
        # The part of an energy that all children of a parent share: (batch, heads, tokens, parents)
        shared = ops.zeros((1, self.num_heads, 1, 1), keys.dtype)
        if self.num_parents:
            shared = self._parent_energy(keys, values, padding_mask)
        if self._aligns_keys(keys):
            # (q A + b) . k = q . (A k) + b . k, so the large product runs at the queries' size.
            alignment = ops.concatenate([self.alignment.kernel, self.alignment.bias[None]])
            aligned = ops.matmul(keys, ops.swapaxes(self.projections.queries(alignment), 1, 2))
            keys, offset = ops.split(aligned, [self.query_dim], axis=-1)
            shared = shared + offset
            queries = ops.repeat(ops.cast(self.queries, keys.dtype)[None], self.num_heads, axis=0)
        else:
            queries = self._head_queries(self.queries)
        shared = ops.where(padding_mask[:, None, :, None], shared, ops.cast(MASKED, keys.dtype))
        # Each query picks its parent's column of the shared energy with a one-hot tail.
        parents = ops.convert_to_tensor(self.parents or (0,) * self.num_labels, "int32")
        tails = ops.one_hot(parents, self.num_parents or 1, dtype=keys.dtype)
        return Factors(
            queries=ops.concatenate([queries, ops.repeat(tails[None], self.num_heads, 0)], axis=-1),
            outputs=self.projections.outputs(self.output_rows),
            keys=ops.concatenate([keys, shared], axis=-1),
            values=values,
        )

    def _aligns_keys(self, keys: Tensor) -> bool:
        """Whether moving the alignment from the queries to the keys saves arithmetic."""
        size = keys.shape[-1]
        rank = self.query_dim or size
        return rank * (self.num_labels + size) < self.num_labels * size

    def _head_queries(self, table: keras.Variable) -> Tensor:
        rows = ops.cast(table, self.compute_dtype)
        return self.projections.queries(self.alignment(rows) if self.query_dim else rows)

    def _parent_energy(self, keys: Tensor, values: Tensor, padding_mask: Tensor) -> Tensor:
        energy = ops.einsum("hpd,bhnd->bhpn", self._head_queries(self.parent_queries), keys)
        attention = masked_softmax(energy, padding_mask[:, None, None, :])
        contexts = ops.matmul(ops.cast(attention, values.dtype), values)
        return ops.matmul(keys, ops.swapaxes(contexts * self.projections.scale, 2, 3))

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "num_heads": self.num_heads,
            "query_dim": self.query_dim,
            "parents": self.parents,
        }
