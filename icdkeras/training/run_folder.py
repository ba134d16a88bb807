"""Decide what to do with the folder that a run is to be trained into, without losing anything.

A run that replaces another is trained in a hidden folder inside it. Its files take the place of
the old ones only once it is finished, and the user's own files are never touched.
"""

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from icdkeras import manifest as files
from icdkeras import presets
from icdkeras.config import REPORTING, Config
from icdkeras.corpora import Corpus
from icdkeras.errors import InputError
from icdkeras.families.base import Settings
from icdkeras.hashes import files_in
from icdkeras.migrate import manifests
from icdkeras.storage import clear_partial, is_vacant, replace_file

REPLACEMENT = ".replacement"


class Request(NamedTuple):
    """The run that the user asks for."""

    preset: str
    config: Config
    corpus: Corpus

    def differences(self, folder: Path) -> list[str]:
        """How the run in `folder` differs from this one, in words."""
        earlier = manifests.read(folder)
        if earlier.preset != self.preset:
            return [f"the model was {earlier.preset} and is now {self.preset}"]
        if earlier.made_from:
            return [f"it was made from {earlier.made_from}, and not by `icdkeras train`"]
        changes = [
            f"{key} was {before} and is now {now}"
            for key, (before, now) in earlier.config.differences(self.config).items()
            if key not in REPORTING
        ]
        if earlier.data is None or earlier.data.content_hash != self.corpus.content_hash:
            changes.append("the corpus differs")
        return changes


def stored_config(out: Path, preset: str, settings: Settings) -> Config | None:
    """The config of the run of `preset` in `out`, if there is one.

    If a replacement was begun there too, it is the config of the one that is more like the request.
    """
    folders = [folder for folder in (out / REPLACEMENT, out) if (folder / files.MANIFEST).is_file()]
    configs = [run.config for run in map(manifests.read, folders) if run.preset == preset]

    def distance(stored: Config) -> tuple[bool, int]:
        is_contradicted = presets.resolve(preset, settings, stored) != stored
        return is_contradicted, len(presets.kept_settings(preset, settings, stored))

    return min(configs, key=distance, default=None)


def folder_to_start(out: Path, request: Request, overwrite: bool) -> Path | None:
    """Where to start the run afresh, or None if it is there already, finished or not."""
    if not (out / files.MANIFEST).is_file():
        if not is_vacant(out):
            raise InputError(f"{out} exists and is not a run. Name a new or empty folder.")
        return out
    if overwrite:
        return out / REPLACEMENT
    folder = working_folder(out, request)
    manifests.check_resumable(folder)
    if changes := request.differences(folder):
        state = "a finished" if manifests.read(folder).finished else "an unfinished"
        raise InputError(
            f"{out} holds {state} run with other settings: {'; '.join(changes)}. Name another "
            "folder, or replace the run with --overwrite (with make, OVERWRITE=1)."
        )
    clear_partial(folder)
    clear_partial(folder / files.UNFINISHED)
    return None


def working_folder(out: Path, request: Request) -> Path:
    """The replacement inside `out` if that is the requested run, or else `out` itself."""
    replacement = out / REPLACEMENT
    begun = (replacement / files.MANIFEST).is_file() and not request.differences(replacement)
    return replacement if begun else out


def install_replacement(out: Path) -> None:
    """Put the finished replacement in the old run's place. If cut off, this can be repeated."""
    replacement = out / REPLACEMENT
    shutil.rmtree(replacement / files.UNFINISHED, ignore_errors=True)
    shutil.rmtree(out / files.UNFINISHED, ignore_errors=True)
    kept = {*manifests.read(replacement).hashes, files.MANIFEST, files.HISTORY, files.METRICS}
    _remove(out, _own_files(out) - kept)
    # The manifest goes last, so that it still marks the replacement if this is cut off.
    for name in [*files_in(replacement, leave_out=[files.MANIFEST]), files.MANIFEST]:
        replace_file(replacement / name, out / name)
    shutil.rmtree(replacement)


def discard(folder: Path) -> None:
    """Remove an unfinished run's own files, so that another run can start in its place."""
    shutil.rmtree(folder / files.UNFINISHED, ignore_errors=True)
    _remove(folder, {*_own_files(folder), files.MANIFEST})
    if folder.name == REPLACEMENT:
        shutil.rmtree(folder)


def _remove(run: Path, names: Iterable[str]) -> None:
    """Remove these files, and any subfolder that this leaves empty."""
    for name in names:
        (run / name).unlink()
        if (folder := (run / name).parent) != run and is_vacant(folder):
            folder.rmdir()


def _own_files(run: Path) -> set[str]:
    """The files in `run` that icdkeras wrote."""
    try:
        hashed = list(manifests.read(run).hashes)
    except InputError:
        hashed = []
    names = [*(hashed or manifests.FORMAT_1_FILES), files.WEIGHTS, files.OUTCOMES, files.LEARNING]
    # A name comes from a file on disk, and must not lead out of the run.
    return {x for x in files_in(run) if x in names or x.startswith(f"{files.TENSORBOARD}/events.")}
