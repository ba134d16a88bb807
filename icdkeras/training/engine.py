"""What the training loop asks of a backend."""

import abc
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

import keras
import numpy as np

from icdkeras.config import Config
from icdkeras.families import family_of
from icdkeras.layers import Coder

Batch = Mapping[str, Any]  # see `datasets.Batches`


class Engine(abc.ABC):
    """Finds the devices, then runs a model's steps on them.

    `batch_size` counts the notes of all devices together, so their number does not change a result.
    """

    accelerator: str  # "CPU", "GPU" or "TPU"
    num_replicas: int
    is_chief = True  # only the chief writes files
    compiles: bool  # whether XLA is on, so that each new shape is slow once
    best_precision: str  # for these devices

    def __init__(self, config: Config) -> None:
        self.config = config
        self.stepping = family_of(config).stepping(config)

    @property
    def precision(self) -> str:
        return self.best_precision if self.config.precision == "auto" else self.config.precision

    def describe(self) -> str:
        devices = f"{self.num_replicas} {self.accelerator} device{'s' * (self.num_replicas > 1)}"
        xla = "on" if self.compiles else "off"
        return f"{keras.backend.backend()} on {devices}, {self.precision}, XLA {xla}"

    @abc.abstractmethod
    def scope(self) -> AbstractContextManager[Any]:
        """Make the model and the optimizer inside this."""

    @abc.abstractmethod
    def attach(self, model: Coder, optimizer: keras.Optimizer) -> None:
        """Take over the variables. They are stale until `flush`."""

    @abc.abstractmethod
    def detach(self) -> None:
        """Let go of the model, the optimizer and the compiled steps, to free their memory."""

    @abc.abstractmethod
    def step(self, batch: Batch, update: bool = True) -> Any:
        """Add the batch's gradient to those waiting and, if `update`, apply them.

        Returns the sum of the notes' losses as a device scalar, without waiting for it.
        """

    @abc.abstractmethod
    def logits(self, batch: Batch) -> np.ndarray: ...

    def flush(self) -> None:  # noqa: B027
        """Bring the Keras variables up to date."""

    def reload(self) -> None:  # noqa: B027
        """Go on from the Keras variables, which may have been changed since `flush`."""

    def wait_for_all(self) -> None:  # noqa: B027
        """Return once every worker has come this far."""

    def losses(self, model: Coder, optimizer: keras.Optimizer, batch: Batch) -> tuple[Any, Any]:
        """What to differentiate, and what `step` returns, for one replica's notes."""
        total = keras.ops.sum(model.training_loss(batch, batch["targets"]) * batch["real"])
        notes = self.config.batch_size * self.config.accumulation_steps
        return optimizer.scale_loss(total / notes), total


def model_inputs(batch: Batch) -> dict[str, Any]:
    return {name: batch[name] for name in ("token_ids", "padding_mask")}


def gpu_precision(compute_capability: float) -> str:
    if compute_capability >= 8:
        return "mixed_bfloat16"
    return "mixed_float16" if compute_capability >= 7 else "float32"
