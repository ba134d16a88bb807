"""Each recipe's optimizer and learning-rate schedule."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from icdkeras.backends import on_jax
from icdkeras.config import Config
from icdkeras.layers import Coder, LabelAttention, WordEncoder

WARMUP_SHARE = 0.1
MAX_WARMUP_STEPS = 2000
PAPER_WARMUP_EPOCHS = 5
# Several heads put a second matrix after each projection. At the full rate their steps compound,
# and training falls apart. So those matrices get this share of it.
HEAD_KERNEL_SHARE = 0.05


class Adam(keras.optimizers.Adam):
    """Adam with a rate for each variable: the schedule's, times its entry in `rate_factors`.

    On TensorFlow a step is one kernel, which is three times as fast as its separate operations.
    """

    def __init__(self, rate_factors: Sequence[float], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rate_factors = tuple(rate_factors)

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        index = self._get_variable_index(variable)
        learning_rate = learning_rate * self.rate_factors[index]
        if on_jax():
            super().update_step(gradient, variable, learning_rate)
            return
        import tensorflow as tf

        step = ops.cast(self.iterations + 1, "float32")
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[index].handle,
            v=self._velocities[index].handle,
            beta1_power=self.beta_1**step,
            beta2_power=self.beta_2**step,
            lr=learning_rate,
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=gradient,
        )


def build_optimizer(
    config: Config, model: Coder, steps_per_epoch: int, scheduled: bool = True
) -> keras.Optimizer:
    """Unless it is `scheduled`, the rate is a variable that a callback can set."""
    optimizer = Adam(
        _rate_factors(config, model),
        learning_rate=schedule(config, steps_per_epoch) if scheduled else config.learning_rate,
        epsilon=1e-8,
        weight_decay=config.weight_decay or None,
    )
    optimizer.exclude_from_weight_decay([v for v in model.trainable_variables if v.ndim < 2])
    if model.compute_dtype == "float16":
        optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
    optimizer.build(model.trainable_variables)
    return optimizer


def _rate_factors(config: Config, model: Coder) -> list[float]:
    """Each trainable variable's learning rate, as a multiple of `config.learning_rate`."""
    head, head_rate = model.head, config.head_learning_rate
    head_factor = 1.0 if head_rate is None else head_rate / config.learning_rate
    factors = dict.fromkeys(map(id, head.trainable_variables), head_factor)
    if isinstance(head, LabelAttention) and head.query_dim:
        for variable in _shared_weights(model):
            factors[id(variable)] = config.shared_rate * factors.get(id(variable), 1.0)
    if config.recipe == "tuned" and isinstance(head, LabelAttention):
        for kernel in head.projections.head_kernels:
            factors[id(kernel)] = HEAD_KERNEL_SHARE * head_factor
    return [factors.get(id(variable), 1.0) for variable in model.trainable_variables]


def _shared_weights(model: Coder) -> list[keras.Variable]:
    """Those that act on every word and every label, in a label attention with aligned queries."""
    encoder, head = model.encoder, model.head
    words = {*map(id, encoder.embedding.weights)} if isinstance(encoder, WordEncoder) else set()
    layers = (encoder, head.projections, head.alignment)
    return [weight for layer in layers for weight in layer.weights if id(weight) not in words]


def schedule(
    config: Config, steps_per_epoch: int
) -> keras.optimizers.schedules.LearningRateSchedule:
    rate = config.learning_rate
    if config.recipe == "paper":
        # The rate rises in equal steps, one an epoch, from a third of its value to all of it.
        epochs = range(PAPER_WARMUP_EPOCHS + 1)
        return keras.optimizers.schedules.PiecewiseConstantDecay(
            [epoch * steps_per_epoch - 1 for epoch in epochs[1:]],
            [rate * (1 + 2 * epoch / PAPER_WARMUP_EPOCHS) / 3 for epoch in epochs],
        )
    total = config.epochs * steps_per_epoch
    warmup = max(1, min(round(WARMUP_SHARE * total), MAX_WARMUP_STEPS))
    return keras.optimizers.schedules.CosineDecay(
        rate / warmup, max(1, total - warmup), warmup_target=rate, warmup_steps=warmup
    )
