"""Scoring, explaining and shortlist training for every head that reduces to `Factors`."""

from typing import Any

from keras import ops

from icdkeras.layers.factors import Factors, dense_scores, energies
from icdkeras.layers.head import Head
from icdkeras.layers.masking import Tensor, masked_softmax
from icdkeras.layers.shortlist import choose_labels
from icdkeras.layers.tiled_scores import tiled_scores


class FactoredHead(Head):
    """A head with a query and an output row for each label.

    With a `shortlist`, `training_loss` reaches only a note's true codes and that many of its
    hardest negatives. `max_true_labels` bounds the true codes of a note, which keeps shapes fixed.
    """

    def __init__(
        self, num_labels: int, shortlist: int = 0, max_true_labels: int = 64, **kwargs: Any
    ) -> None:
        super().__init__(num_labels, **kwargs)
        self.shortlist = shortlist
        self.max_true_labels = max_true_labels

    def factors(self, states: Tensor, padding_mask: Tensor) -> Factors:
        raise NotImplementedError

    def call(self, states: Tensor, padding_mask: Tensor, training: bool | None = None) -> Tensor:
        return self.finish(tiled_scores(self.factors(states, padding_mask), training))

    def explain(
        self, states: Tensor, padding_mask: Tensor, label_ids: Tensor
    ) -> tuple[Tensor, Tensor]:
        energy = ops.swapaxes(energies(self.factors(states, padding_mask), label_ids), 1, 2)
        mask = padding_mask[:, None, None, :]
        return ops.where(mask, energy, 0.0), masked_softmax(energy, mask)

    def training_loss(self, states: Tensor, padding_mask: Tensor, targets: Tensor) -> Tensor:
        size = self.shortlist + self.max_true_labels
        if not self.shortlist or size >= self.num_labels:
            return super().training_loss(states, padding_mask, targets)
        factors = self.factors(states, padding_mask)
        label_ids = choose_labels(factors, self.bias, padding_mask, targets, size)
        logits = dense_scores(factors, label_ids) + ops.take(self.bias, label_ids)
        chosen = ops.take_along_axis(targets, label_ids, axis=1)
        losses = ops.binary_crossentropy(chosen, logits, from_logits=True)
        wanted = ops.sum(targets, axis=1, keepdims=True) + self.shortlist
        kept = ops.arange(size, dtype="float32") < wanted
        return ops.sum(ops.where(kept, losses, 0.0), axis=1) / self.num_labels

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "shortlist": self.shortlist,
            "max_true_labels": self.max_true_labels,
        }
