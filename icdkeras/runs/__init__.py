"""A run or an export on disk: load it, predict with it, score it."""

from pathlib import Path

from icdkeras.errors import InputError
from icdkeras.runs.exported import Export, find_export
from icdkeras.runs.manifest import MANIFEST
from icdkeras.runs.predictor import Predictor
from icdkeras.runs.run import Run
from icdkeras.storage import PathLike

__all__ = ["Export", "Predictor", "Run", "load"]


def load(path: PathLike) -> Predictor:
    """Open a run, an export, or the newest export in a folder of numbered versions."""
    path = Path(path)
    if (path / MANIFEST).is_file():
        return Run.open(path)
    if export := find_export(path):
        return Export(export)
    raise InputError(
        f"{path} is neither a run nor an export. Make one with `icdkeras train` or "
        "`icdkeras export`."
    )
