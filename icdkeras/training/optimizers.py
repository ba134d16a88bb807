"""Each recipe's optimizer and learning-rate schedule."""

from typing import Any

import keras
from keras import ops

from icdkeras.backends import on_jax
from icdkeras.config import Config
from icdkeras.layers import Coder

WARMUP_SHARE = 0.1
MAX_WARMUP_STEPS = 2000


class FusedAdam(keras.optimizers.Adam):
    """Adam as TensorFlow's single kernel, which is three times as fast as its separate steps."""

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        import tensorflow as tf

        index = self._get_variable_index(variable)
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


def build_optimizer(config: Config, model: Coder, steps_per_epoch: int) -> keras.Optimizer:
    adam = keras.optimizers.Adam if on_jax() else FusedAdam
    optimizer = adam(
        schedule(config, steps_per_epoch), epsilon=1e-8, weight_decay=config.weight_decay or None
    )
    optimizer.exclude_from_weight_decay([v for v in model.trainable_variables if v.ndim < 2])
    if model.compute_dtype == "float16":
        optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
    optimizer.build(model.trainable_variables)
    return optimizer


def schedule(
    config: Config, steps_per_epoch: int
) -> keras.optimizers.schedules.LearningRateSchedule:
    rate = config.learning_rate
    if config.recipe == "paper":  # from a third of the rate to all of it, over five epochs
        return keras.optimizers.schedules.PiecewiseConstantDecay(
            [epoch * steps_per_epoch - 1 for epoch in range(1, 6)],
            [rate * (1 + 2 * epoch / 5) / 3 for epoch in range(6)],
        )
    total = config.epochs * steps_per_epoch
    warmup = max(1, min(round(WARMUP_SHARE * total), MAX_WARMUP_STEPS))
    return keras.optimizers.schedules.CosineDecay(
        rate / warmup, max(1, total - warmup), warmup_target=rate, warmup_steps=warmup
    )
