"""Training steps on JAX, with Keras's data parallelism over all of one machine's devices."""

import contextlib
import functools
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import jax
import keras
import numpy as np

from icdkeras.config import Config
from icdkeras.layers import Coder
from icdkeras.training.engine import Batch, Engine, gpu_precision, model_inputs


class State(NamedTuple):
    trainable: list[Any]
    other: list[Any]  # frozen weights, and the seeds of dropout
    optimizer: list[Any]


class JaxEngine(Engine):
    compiles = True
    _state: State

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        device = jax.devices()[0]
        self.accelerator = device.platform.upper()
        self.num_replicas = jax.device_count()
        self.best_precision = (
            "mixed_bfloat16"
            if self.accelerator == "TPU"
            else gpu_precision(float(getattr(device, "compute_capability", 0)))
        )
        self._distribution = keras.distribution.DataParallel() if self.num_replicas > 1 else None

    def scope(self) -> AbstractContextManager[Any]:
        return self._distribution.scope() if self._distribution else contextlib.nullcontext()

    def attach(self, model: Coder, optimizer: keras.Optimizer) -> None:
        self.model, self.optimizer = model, optimizer
        self._variables = State(
            model.trainable_variables, model.non_trainable_variables, optimizer.variables
        )
        self.reload()
        self._waiting: list[Any] = []
        if self.config.accumulation_steps > 1:
            self._waiting = [jax.numpy.zeros_like(value) for value in self._state.trainable]
        self._step = jax.jit(self._pure_step, static_argnames="update", donate_argnums=(0, 1))
        self._logits = jax.jit(self._pure_logits)

    def detach(self) -> None:
        del self.model, self.optimizer, self._variables, self._state, self._waiting
        del self._step, self._logits

    def step(self, batch: Batch, update: bool = True) -> Any:
        self._state, self._waiting, loss = self._step(
            self._state, self._waiting, self._placed(batch), update=update
        )
        return loss

    def logits(self, batch: Batch) -> np.ndarray:
        return np.asarray(self._logits(self._state, self._placed(model_inputs(batch))))

    def flush(self) -> None:
        for variable, value in self._pairs(self._state):
            variable.assign(value)

    def reload(self) -> None:
        self._state = State(*([v.value for v in group] for group in self._variables))

    def _pure_step(
        self, state: State, waiting: list[Any], batch: Batch, update: bool
    ) -> tuple[State, list[Any], Any]:
        @functools.partial(jax.grad, has_aux=True)
        def differentiate(trainable: list[Any]) -> tuple[Any, Any]:
            with keras.StatelessScope(self._pairs(state._replace(trainable=trainable))) as scope:
                scaled, loss = self.losses(self.model, self.optimizer, batch)
            return scaled, (loss, [scope.get_current_value(v) for v in self._variables.other])

        gradients, (loss, other) = differentiate(state.trainable)
        if waiting:
            gradients = jax.tree.map(jax.numpy.add, waiting, gradients)
            waiting = jax.tree.map(jax.numpy.zeros_like, waiting) if update else gradients
        if not update:
            return state._replace(other=other), waiting, loss
        trainable, slots = self.optimizer.stateless_apply(
            state.optimizer, gradients, state.trainable
        )
        return State(list(trainable), other, list(slots)), waiting, loss

    def _pure_logits(self, state: State, inputs: Batch) -> Any:
        return self.model.stateless_call(state.trainable, state.other, inputs)[0]

    def _pairs(self, state: State) -> list[tuple[keras.Variable, Any]]:
        groups = zip(self._variables, state, strict=True)
        return [pair for group in groups for pair in zip(*group, strict=True)]

    def _placed(self, batch: Batch) -> Batch:
        arrays = {name: np.asarray(rows) for name, rows in batch.items()}
        if self._distribution is None:
            return arrays
        return {
            name: jax.device_put(
                rows, self._distribution.get_data_layout(rows.shape).backend_layout
            )
            for name, rows in arrays.items()
        }
