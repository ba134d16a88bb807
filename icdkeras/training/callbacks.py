"""Keras callbacks in the training loop, and the one that writes for TensorBoard."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from icdkeras.errors import InputError
from icdkeras.layers import Coder
from icdkeras.storage import file_mode, make_folder
from icdkeras.training.engine import Engine

Callbacks = Sequence[keras.callbacks.Callback]

STEPS_BETWEEN_POINTS = 10
_RATE_SETTERS = (keras.callbacks.LearningRateScheduler, keras.callbacks.ReduceLROnPlateau)


def checked(callbacks: Any) -> list[keras.callbacks.Callback]:
    """A user's one callback or several, as a list."""
    listed = keras.tree.flatten(callbacks or [])
    if wrong := [x for x in listed if not isinstance(x, keras.callbacks.Callback)]:
        raise InputError(
            "callbacks must be instances of keras.callbacks.Callback, such as "
            f"[keras.callbacks.CSVLogger('log.csv')]. Received a {type(wrong[0]).__name__}."
        )
    return listed


def sets_the_rate(callbacks: Callbacks) -> bool:
    """Whether one of them takes the place of the recipe's schedule."""
    return any(isinstance(callback, _RATE_SETTERS) for callback in callbacks)


def as_keras_logs(record: Mapping[str, float | None]) -> dict[str, float]:
    """An epoch of the history, under the names that callbacks watch, such as `val_loss`."""
    figures = {k: x for k, x in record.items() if k not in ("epoch", "seconds") and x is not None}
    return {name.replace("validation_", "val_"): value for name, value in figures.items()}


class Hooks:
    """Calls the callbacks' methods as Keras's own `fit` would."""

    def __init__(self, callbacks: Callbacks, engine: Engine, model: Coder, steps: int) -> None:
        self._engine, self._model = engine, model
        self._callbacks = keras.callbacks.CallbackList(
            list(callbacks), model=model, epochs=engine.config.epochs, steps=steps, verbose=0
        )
        model.stop_training = False

    def __bool__(self) -> bool:
        return bool(self._callbacks.callbacks)

    @property
    def ask_to_stop(self) -> bool:
        return bool(self._model.stop_training)

    def __call__(self, method: str, *arguments: Any) -> None:
        """The callbacks see the present weights, and what they change takes effect."""
        if self:
            self._engine.flush()
            for callback in self._callbacks.callbacks:
                getattr(callback, method)(*arguments)
            self._engine.reload()


class TensorBoardLog(keras.callbacks.Callback):
    """Unlike Keras's own, it needs no further package, and its steps go on in a resumed run."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder

    def on_train_begin(self, logs: Any = None) -> None:
        make_folder(self.folder)
        self._writer = tf.summary.create_file_writer(str(self.folder))
        for file in self.folder.iterdir():
            file.chmod(file_mode())

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._steps_before = epoch * self.params["steps"]

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if batch % STEPS_BETWEEN_POINTS == 0:
            rate = float(self.model.optimizer.learning_rate)
            self._write("step", self._steps_before + batch + 1, {**logs, "learning_rate": rate})

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._write("epoch", epoch + 1, logs)

    def on_train_end(self, logs: Any = None) -> None:
        self._writer.close()

    def _write(self, group: str, step: int, figures: Mapping[str, float]) -> None:
        summary = tf.compat.v1.Summary()
        for name, value in figures.items():
            summary.value.add(tag=f"{group}/{name}", simple_value=value)
        with self._writer.as_default():
            tf.summary.experimental.write_raw_pb(summary.SerializeToString(), step)
        self._writer.flush()
