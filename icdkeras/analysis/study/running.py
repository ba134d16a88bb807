"""Train a study's runs, and write the report that compares them.

Finished runs are skipped, cut-off ones resume, and a failed one does not stop the rest. Several
processes may work on one study at once.
"""

import logging
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from icdkeras import manifest as files
from icdkeras.analysis.comparison import compare
from icdkeras.analysis.comparison.groups import SEED_FOLDER
from icdkeras.analysis.study.file import REPORT, Study, Table, Trial
from icdkeras.backends import call_on_tensorflow
from icdkeras.config import PARTS
from icdkeras.errors import InputError
from icdkeras.families import needs_tensorflow
from icdkeras.own_classes import is_path, module_of
from icdkeras.presets import kept_settings
from icdkeras.training.run_folder import stored_config
from icdkeras.training.train import train

logger = logging.getLogger(__name__)

CORPORA = Path("data", "studies")
METRICS = ("micro_f1", "map")

Scores = dict[str, float]


@dataclass(frozen=True)
class Folders:
    """Where a study reads and writes."""

    out: Path
    cache: Path  # for the word and title vectors that runs share
    source: Path | None = None  # the files for `icdkeras prepare`

    def of(self, trial: Trial) -> Path:
        return self.out / trial.title / SEED_FOLDER.format(trial.seed)


def train_all(
    study: Study, trials: Sequence[Trial], folders: Folders
) -> list[tuple[Trial, Scores]]:
    """Train the `trials`, and return those that finished, with their scores."""
    wanted = dict.fromkeys(trial.prepare for trial in trials)
    corpora = {prepare: _corpus_for(prepare, folders.source) for prepare in wanted}
    finished = []
    for number, trial in enumerate(trials, start=1):
        logger.info("Run %d of %d: %s", number, len(trials), trial)
        try:
            job = partial(_train, trial, corpora[trial.prepare], study, folders)
            scores = call_on_tensorflow(job) if needs_tensorflow(trial.model) else job()
        except Exception as error:
            # Only a fault that the user cannot fix in the file needs its traceback.
            unexpected = not isinstance(error, InputError | OSError)
            logger.warning("%s, failed: %s", trial, error, exc_info=unexpected)
            continue
        finished.append((trial, scores))
    return finished


def _train(trial: Trial, corpus: Path, study: Study, folders: Folders) -> Scores:
    run = train(
        trial.model,
        corpus,
        folders.of(trial),
        score_test=study.split == "test",
        cache=folders.cache,
        **_settings(trial, study, folders),
    )
    if study.split not in run.metrics:
        raise InputError('The corpus has no test notes. Write split = "validation".')
    return {metric: run.metrics[study.split][metric] for metric in METRICS}


def summary(finished: Sequence[tuple[Trial, Mapping[str, float]]]) -> str:
    """Each model's mean and standard deviation over its seeds, as a table."""
    rows = pd.DataFrame({"run": trial.title, **scores} for trial, scores in finished)
    table = rows.groupby("run", sort=False).agg(["mean", "std", "count"])
    return table.to_string(float_format="%.3f", na_rep="")


def write_report(study: Study, trials: Sequence[Trial], folders: Folders) -> Path | None:
    """Compare those of the `trials` that have test scores, if the study has one test set."""
    if study.split != "test" or len({trial.prepare for trial in study.trials}) > 1:
        return None
    runs = [run for run in map(folders.of, trials) if (run / files.OUTCOMES).exists()]
    named = (trial.settings.get(part) for trial in trials for part in PARTS)
    trusted = {module_of(name) for name in named if isinstance(name, str) and is_path(name)}
    job = partial(compare, runs, folders.out / REPORT, allow_import=trusted)
    return call_on_tensorflow(job) if any(needs_tensorflow(x.model) for x in trials) else job()


def _settings(trial: Trial, study: Study, folders: Folders) -> Table:
    """A new seed takes the defaults with which its model's other seeds began, to be like them."""
    given = {**trial.settings, "seed": trial.seed}
    siblings = (other for other in study.trials if other.title == trial.title)
    for folder in map(folders.of, [trial, *siblings]):
        if stored := stored_config(folder, trial.model, given):
            is_new = folder != folders.of(trial)
            return given | kept_settings(trial.model, given, stored) if is_new else given
    return given


def _corpus_for(prepare: str, source: Path | None) -> Path:
    """`prepare` is a prepared folder, or the arguments of `icdkeras prepare` but for its paths."""
    if (given := Path(prepare).expanduser()).joinpath("corpus.json").is_file():
        return given
    name, *flags = prepare.split()
    if not name.isalnum():
        raise InputError(f"{prepare} is not a prepared corpus. Make one with `icdkeras prepare`.")
    words = (Path(flag).name.lstrip("-") for flag in flags)
    folder = CORPORA / "-".join([name, *words])
    if not (folder / "corpus.json").exists():
        arguments = ["prepare", name, *([str(source)] if source else []), *flags, f"--out={folder}"]
        if subprocess.run([sys.executable, "-m", "icdkeras", *arguments]).returncode:
            raise InputError(
                f"{prepare} is not a prepared corpus, and `icdkeras {shlex.join(arguments)}` "
                "failed. If it lacks its files, name them with --source (with make, SOURCE=)."
            )
    return folder
