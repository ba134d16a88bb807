import keras
from keras import ops

from icdkeras.layers.chunked_head import ChunkedHead
from icdkeras.layers.masking import Tensor, masked_softmax


@keras.saving.register_keras_serializable(package="icdkeras")
class PieceAttention(ChunkedHead):
    """D2SBERT: labels attend over one vector c_j for each chunk, the state of its first token.

        logit_l = w_l . sum_j softmax_j(tanh(u_l . c_j)) c_j + b_l

    It is meant for a `TransformerEncoder` with `pooled=True`. A chunk's tokens share its
    attention equally.
    """

    def build(self, states_shape: tuple[int, ...]) -> None:
        self.queries = self.add_matrix("queries", self.num_labels, states_shape[-1])
        self.output_rows = self.add_matrix("output_rows", self.num_labels, states_shape[-1])

    def call(self, states: Tensor, padding_mask: Tensor, training: bool | None = None) -> Tensor:
        chunks, mask = self.split(states, padding_mask)
        energy, scores = (
            ops.einsum("ld,bcd->blc", rows, chunks[:, :, 0])
            for rows in (self.queries, self.output_rows)
        )
        attention = masked_softmax(ops.tanh(energy), mask[:, None, :, 0])
        return self.finish(ops.sum(attention * ops.cast(scores, "float32"), axis=-1))

    def shares(self, chunks: Tensor, chunk_mask: Tensor, label_ids: Tensor) -> Tensor:
        queries = ops.take(self.queries, label_ids, axis=0)
        energy = ops.tanh(ops.einsum("bld,bcd->blc", queries, chunks[:, :, 0]))
        across = masked_softmax(energy, chunk_mask[:, None, :, 0])
        present = ops.cast(chunk_mask, "float32")
        within = present / ops.maximum(ops.sum(present, axis=-1, keepdims=True), 1.0)
        return across[..., None] * within[:, None]
