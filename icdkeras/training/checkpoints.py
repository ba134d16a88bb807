"""The state of a fit on disk. Neither saving nor loading holds a second copy of it in memory.

All that the next step needs is in one file, so that it is replaced at once. The best epoch's
weights are in a file named after that epoch. It is written before the checkpoint that names it,
and outlives that checkpoint.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import keras
import numpy as np
import safetensors
import safetensors.numpy

from icdkeras.errors import InputError
from icdkeras.migrate.checkpoints import best_weights_inside
from icdkeras.storage import atomic_file

CHECKPOINT = "checkpoint.safetensors"
BEST_WEIGHTS = "best-{epoch}.safetensors"


@dataclass
class Progress:
    epochs: list[dict[str, float | None]] = field(default_factory=list)  # those finished
    best_epoch: int = 0  # counting from 1
    step: int = 0  # batches done in the epoch under way
    loss_sum: float = 0.0  # over those batches
    seconds: float = 0.0  # spent on them
    stopped: str | None = None  # why, once the fit is over


def save_checkpoint(path: Path, progress: Progress, groups: Mapping[str, Sequence[Any]]) -> None:
    """`groups` are lists of variables or arrays, by name."""
    tensors = {
        f"{group}/{index}": np.asarray(_tensor(part), order="C")
        for group, parts in groups.items()
        for index, part in enumerate(parts)
    }
    with atomic_file(path) as scratch:
        safetensors.numpy.save_file(tensors, scratch, {"progress": json.dumps(asdict(progress))})


def save_first_checkpoint(work: Path, model: keras.Model) -> None:
    """Write the checkpoint from which the loop takes its first step."""
    save_checkpoint(work / CHECKPOINT, Progress(), {"model": model.variables})


def save_fit(
    work: Path, progress: Progress, model: keras.Model, optimizer: keras.Optimizer
) -> None:
    """Write the checkpoint, and the best weights too if the best epoch has just ended."""
    best = _best_path(work, progress)
    if progress.best_epoch == len(progress.epochs) > 0 and not progress.step:
        save_checkpoint(best, progress, {"best": model.weights})
    groups = {"model": model.variables, "optimizer": optimizer.variables}
    save_checkpoint(work / CHECKPOINT, progress, groups)
    for outdone in set(work.glob(BEST_WEIGHTS.format(epoch="*"))) - {best}:
        outdone.unlink()


def restore_fit(work: Path, model: keras.Model, optimizer: keras.Optimizer) -> Progress:
    """Fill the model and the optimizer from the checkpoint, and return how far the fit had come."""
    saved = _Saved(work / CHECKPOINT)
    saved.assign("model", model.variables)
    if saved.shapes("optimizer"):
        saved.assign("optimizer", optimizer.variables)
    best = _best_path(work, saved.progress)
    if not best.exists() and (inside := best_weights_inside(work / CHECKPOINT)):
        save_checkpoint(best, saved.progress, {"best": inside})
    return saved.progress


def restore_best(work: Path, progress: Progress, model: keras.Model) -> None:
    """Fill the model with the best epoch's weights."""
    _Saved(_best_path(work, progress)).assign("best", model.weights)


def _best_path(work: Path, progress: Progress) -> Path:
    return work / BEST_WEIGHTS.format(epoch=progress.best_epoch)


def _tensor(part: Any) -> Any:
    """A variable's present value, which NumPy can view on a CPU. It would copy the variable."""
    return keras.ops.reshape(part, part.shape) if isinstance(part, keras.Variable) else part


class _Saved:
    """A file that `save_checkpoint` wrote, read one tensor at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as file:
            self.progress = Progress(**json.loads(file.metadata()["progress"]))
            names = file.keys()
            self._shapes = {name: tuple(file.get_slice(name).get_shape()) for name in names}

    def shapes(self, group: str) -> list[tuple[int, ...]]:
        count = sum(name.startswith(f"{group}/") for name in self._shapes)
        return [self._shapes[f"{group}/{index}"] for index in range(count)]

    def read(self, group: str) -> Iterator[np.ndarray]:
        for index in range(len(self.shapes(group))):
            # Opened anew each time, so that the pages already read do not stay in memory.
            with self._open() as file:
                tensor = file.get_tensor(f"{group}/{index}")
            yield tensor

    def assign(self, group: str, variables: Sequence[keras.Variable]) -> None:
        if [tuple(variable.shape) for variable in variables] != self.shapes(group):
            raise InputError(
                "The run was begun with another precision, backend, Keras version or callback for "
                "the rate, and its checkpoint does not fit. Resume it as it began, or start again "
                "with --overwrite."
            )
        for variable, value in zip(variables, self.read(group), strict=True):
            variable.assign(value)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        try:
            with safetensors.safe_open(self.path, "np") as file:
                yield file
        except (OSError, safetensors.SafetensorError):
            raise InputError(
                f"{self.path} is missing or damaged. Start again with --overwrite."
            ) from None
