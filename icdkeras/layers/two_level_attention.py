import keras
from keras import ops

from icdkeras.layers.chunked_head import ChunkedHead
from icdkeras.layers.label_blocks import scores_by_block
from icdkeras.layers.masking import Tensor, masked_softmax


@keras.saving.register_keras_serializable(package="icdkeras")
class TwoLevelAttention(ChunkedHead):
    """HiLAT: LAAT's pooling inside each chunk j, then one shared attention over the chunks.

    c_lj = sum over n in j of softmax_n(u_l . tanh(W h_n)) h_n
    logit_l = w_l . sum_j softmax_j(t . tanh(S c_lj)) c_lj + b_l
    """

    def build(self, states_shape: tuple[int, ...]) -> None:
        size = states_shape[-1]
        self.key_kernel = self.add_matrix("key_kernel", size, size)
        self.queries = self.add_matrix("queries", self.num_labels, size)
        self.chunk_kernel = self.add_matrix("chunk_kernel", size, size)
        self.chunk_query = self.add_matrix("chunk_query", size, 1)
        self.output_rows = self.add_matrix("output_rows", self.num_labels, size)

    def call(self, states: Tensor, padding_mask: Tensor, training: bool | None = None) -> Tensor:
        chunks, mask = self.split(states, padding_mask)

        def score(queries: Tensor, outputs: Tensor, keys: Tensor, *rest: Tensor) -> Tensor:
            energy = ops.einsum("ld,bcnd->bcln", queries, keys)
            _, across, contexts = _attend(energy, mask, *rest)
            by_chunk = ops.cast(ops.sum(contexts * outputs, axis=-1), "float32")
            return ops.sum(across * ops.swapaxes(by_chunk, 1, 2), axis=-1)

        tables = [ops.cast(table, chunks.dtype) for table in (self.queries, self.output_rows)]
        return self.finish(scores_by_block(score, tables, training, *self._shared(chunks)))

    def shares(self, chunks: Tensor, chunk_mask: Tensor, label_ids: Tensor) -> Tensor:
        keys, *rest = self._shared(chunks)
        energy = ops.einsum("bld,bcnd->blcn", ops.take(self.queries, label_ids, axis=0), keys)
        within, across, _ = _attend(ops.swapaxes(energy, 1, 2), chunk_mask, *rest)
        return ops.swapaxes(within, 1, 2) * across[..., None]

    def _shared(self, chunks: Tensor) -> list[Tensor]:
        """What all labels read: keys, values, S and t."""
        second_level = (ops.cast(x, chunks.dtype) for x in (self.chunk_kernel, self.chunk_query))
        return [ops.tanh(ops.matmul(chunks, self.key_kernel)), chunks, *second_level]


def _attend(
    energy: Tensor, mask: Tensor, chunks: Tensor, kernel: Tensor, query: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Attention within chunks (b, c, l, n), across them (b, l, c), and contexts (b, c, l, d)."""
    within = masked_softmax(energy, mask[:, :, None])
    contexts = ops.matmul(ops.cast(within, chunks.dtype), chunks)
    chunk_energy = ops.matmul(ops.tanh(ops.matmul(contexts, kernel)), query)[..., 0]
    return within, masked_softmax(ops.swapaxes(chunk_energy, 1, 2), mask[:, None, :, 0]), contexts
