"""Fit the scorers, which are small enough to need neither checkpoints nor an accelerator."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from icdkeras.coder.learning.notes import Batch
from icdkeras.coder.pipeline import Coded
from icdkeras.coder.running import without_grappler
from icdkeras.coder.scoring.priors import NAMING
from icdkeras.coder.scoring.scorer import Scorer, both
from icdkeras.codes.mentions import Rule
from icdkeras.config import Config
from icdkeras.errors import InputError
from icdkeras.layers.masking import MASKED, Tensor

CANDIDATES_A_CODE = 6
LEAST_STEPS = 100  # in an epoch, however few the notes
# A weight for each feature gets as far in a quarter of those, at twice the rate.
LEAST_LINEAR_STEPS, LINEAR_PACE = 25, 2
# The weights are pulled toward where they started. The pull is fixed, so more notes outweigh it.
PULL = 4.0
_NOT_BILLABLE = list(NAMING).index("not_billable")


def mention_rows(batch: Batch, coded: Coded) -> np.ndarray:
    """(codes, CANDIDATES_A_CODE, columns): a candidate's features, 1, and if it is right."""
    found = coded.candidates
    rows = np.flatnonzero(_teaches(batch, coded) & (found.rule != Rule.COMBINATION))
    rows = rows[np.lexsort((-found.logit[rows], found.label[rows], found.note[rows]))]
    keys = found.note[rows].astype(np.int64) * coded.logits.shape[1] + found.label[rows]
    _, firsts, code = np.unique(keys, return_index=True, return_inverse=True)
    rank = np.arange(len(rows)) - firsts[code]
    right = batch.has(found.note, found.label)
    columns = np.column_stack(
        [found.naming_features, found.policy_features, np.ones(len(right)), right]
    )
    table = np.zeros((len(firsts), CANDIDATES_A_CODE, columns.shape[1]), np.float32)
    kept = rank < CANDIDATES_A_CODE
    table[code[kept], rank[kept]] = columns[rows[kept]]
    return table


def code_rows(batch: Batch, coded: Coded) -> np.ndarray:
    """(codes, columns): each code's features, and whether it is right."""
    codes = coded.codes
    return np.column_stack([codes.features, batch.has(codes.note, codes.label)])[
        _teaches(batch, coded)[codes.best]
    ]


def fit_mentions(
    naming: Scorer, policy: Scorer, rows: np.ndarray, notes: int, config: Config
) -> list[float]:
    """The loss of each epoch."""

    def batch(codes: np.ndarray) -> tuple[Any, np.ndarray]:
        """Most codes have only one or two candidates, and the empty places need no scores."""
        chosen = np.asarray(rows[codes])
        real = chosen[..., -2] > 0
        return (real, chosen[real][:, :-2]), chosen[:, 0, -1]

    def logits(inputs: tuple[Tensor, Tensor]) -> Tensor:
        real, features = inputs
        features = tf.split(features, [len(naming.names), len(policy.names)], axis=1)
        each = both(naming(features[0]), policy(features[1]))
        each = tf.scatter_nd(tf.where(real), each, tf.shape(real, tf.int64))
        return ops.logsumexp(ops.where(real, each, MASKED), axis=1)

    return _fit([naming, policy], logits, batch, len(rows), notes, config)


def fit_codes(scorer: Scorer, rows: np.ndarray, notes: int, config: Config) -> list[float]:
    """The loss of each epoch."""

    def batch(codes: np.ndarray) -> tuple[Any, np.ndarray]:
        chosen = rows[codes]
        return chosen[:, :-1], chosen[:, -1]

    return _fit([scorer], scorer, batch, len(rows), notes, config)


def _teaches(batch: Batch, coded: Coded) -> np.ndarray:
    """A code that is not billable is a label only because some note had it, which gives it away."""
    found = coded.candidates
    is_billable = found.naming_features[:, _NOT_BILLABLE] == 0
    # A mention that the stay has set aside says nothing of mentions like it.
    is_heard = ~np.isin(found.rule, [Rule.SUPERSEDED, Rule.NOT_DIAGNOSED])
    return is_billable & is_heard & ~batch.is_optional(found.note, found.label)


class _Pulled(keras.Model):
    """Its loss includes the distance of the scorers' output weights from their starting values."""

    def __init__(
        self, scorers: Sequence[Scorer], logits: Callable[[Tensor], Tensor], pull: float
    ) -> None:
        super().__init__(name="scorers")
        self.scorers, self.logits, self.pull = list(scorers), logits, pull
        self.starts = [np.array(weight) for weight in self.trainable_weights]
        self.built = True

    def call(self, inputs: Any) -> Tensor:
        pairs = zip(self.trainable_weights, self.starts, strict=True)
        self.add_loss(self.pull * sum(ops.sum(ops.square(now - start)) for now, start in pairs))
        return self.logits(inputs)[:, None]


def _fit(
    scorers: Sequence[Scorer],
    logits: Callable[[Tensor], Tensor],
    batch_of: Callable[[np.ndarray], tuple[Any, np.ndarray]],
    num_rows: int,
    notes: int,
    config: Config,
) -> list[float]:
    """`batch_of` gives the inputs of some rows, and whether each is right."""
    if not num_rows:
        return [0.0] * config.epochs
    notes_a_step = config.batch_size * config.accumulation_steps
    is_linear = not any(scorer.hidden.trainable for scorer in scorers)
    least, pace = (LEAST_LINEAR_STEPS, LINEAR_PACE) if is_linear else (LEAST_STEPS, 1)
    size, steps = math.ceil(num_rows / notes * notes_a_step), max(notes // notes_a_step, least)
    random = np.random.default_rng(config.seed)

    def batches() -> Iterator[tuple[Any, Any]]:
        while True:
            inputs, truth = batch_of(np.sort(random.integers(num_rows, size=size)))
            yield inputs, truth[:, None]

    model = _Pulled(scorers, logits, PULL / num_rows)
    rate = keras.optimizers.schedules.CosineDecay(
        pace * config.learning_rate, steps * config.epochs
    )
    optimizer = keras.optimizers.AdamW(rate, weight_decay=config.weight_decay)
    optimizer.build(model.trainable_weights)  # or else the step is traced twice
    loss = keras.losses.BinaryCrossentropy(from_logits=True)
    model.compile(optimizer, loss, jit_compile=False, steps_per_execution=steps)
    with without_grappler():
        history = model.fit(
            batches(), epochs=config.epochs, steps_per_epoch=steps, shuffle=False, verbose=0
        )
    if not np.isfinite(history.history["loss"]).all():
        raise InputError(
            "The loss was not finite, so there are no good weights. Lower learning_rate."
        )
    for scorer in scorers:
        scorer.fitted.assign(1.0)
    return [loss * num_rows / notes for loss in history.history["loss"]]
