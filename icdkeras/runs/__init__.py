"""A run or an export on disk: load it, predict with it, score it."""

from pathlib import Path

from icdkeras.errors import InputError
from icdkeras.runs.baseline_run import BaselineRun
from icdkeras.runs.exported import Export, find_export
from icdkeras.runs.keras_run import KerasRun
from icdkeras.runs.manifest import MANIFEST, Manifest
from icdkeras.runs.predictor import Predictor
from icdkeras.runs.run import Run
from icdkeras.storage import PathLike

__all__ = ["Export", "KerasRun", "Predictor", "Run", "load", "open_run", "run_from"]


def load(path: PathLike) -> Predictor:
    """Open a run, an export, or the newest export in a folder of numbered versions."""
    path = Path(path)
    if (path / MANIFEST).is_file():
        return open_run(path)
    if export := find_export(path):
        return Export(export)
    raise InputError(
        f"{path} is neither a run nor an export. Make one with `icdkeras train` or "
        "`icdkeras export`."
    )


def open_run(run: Run | PathLike) -> Run:
    return run if isinstance(run, Run) else run_from(Path(run), Manifest.read_finished(Path(run)))


def run_from(path: Path, manifest: Manifest) -> Run:
    return (BaselineRun if manifest.config.encoder == "tfidf" else KerasRun)(path, manifest)
