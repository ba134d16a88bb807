"""The whole state of a fit in one file, so that it is replaced in one step."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import keras
import numpy as np
import safetensors
import safetensors.numpy

from icdkeras.errors import InputError
from icdkeras.storage import atomic_file

CHECKPOINT = "checkpoint.safetensors"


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
        f"{group}/{index}": np.asarray(keras.ops.convert_to_numpy(value), order="C")
        for group, values in groups.items()
        for index, value in enumerate(values)
    }
    with atomic_file(path) as scratch:
        safetensors.numpy.save_file(tensors, scratch, {"progress": json.dumps(asdict(progress))})


def load_checkpoint(path: Path) -> tuple[Progress, dict[str, list[np.ndarray]]]:
    groups: dict[str, list[np.ndarray]] = {}
    try:
        with safetensors.safe_open(path, "np") as file:
            for name in sorted(file.keys(), key=lambda name: int(name.partition("/")[2])):
                groups.setdefault(name.partition("/")[0], []).append(file.get_tensor(name))
            return Progress(**json.loads(file.metadata()["progress"])), groups
    except (OSError, safetensors.SafetensorError):
        raise InputError(f"{path} is missing or damaged. Start again with --overwrite.") from None


def assign(variables: Sequence[keras.Variable], values: Sequence[np.ndarray]) -> None:
    if [tuple(v.shape) for v in variables] != [value.shape for value in values]:
        raise InputError(
            "The run was begun with another precision, backend or Keras version, and its "
            "checkpoint does not fit this one. Resume it there, or start again with --overwrite."
        )
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)
