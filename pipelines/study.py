"""Train every run of a study, print their scores, and write a report that compares them.

    python -m pipelines.study NAME_OR_FILE [--source PATH] [--only TEXT] [--list]

Finished runs are skipped, cut-off ones resume, and a failed one does not stop the rest. Several
processes may work on one study at once.
"""

import argparse
import logging
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

import icdkeras
from icdkeras.cli.quiet import import_tensorflow
from pipelines.study_file import Study, Trial

CORPORA, RUNS = Path("data", "studies"), Path("runs", "studies")
METRICS = ("micro_f1", "map")


def corpus_for(prepare: str, source: Path | None) -> Path:
    """`prepare` is a prepared folder, or the arguments of `icdkeras prepare` but for its paths."""
    if Path(prepare, "corpus.json").is_file():
        return Path(prepare)
    name, *flags = prepare.split()
    words = (Path(flag).name.lstrip("-") for flag in flags)
    folder = CORPORA / "-".join([name, *words])
    if not (folder / "corpus.json").exists():
        arguments = [name, *([str(source)] if source else []), *flags, "--out", str(folder)]
        command = [sys.executable, "-m", "icdkeras", "prepare", *arguments]
        if subprocess.run(command).returncode:
            raise icdkeras.InputError(f"Preparing {prepare} failed. Name its files with SOURCE=.")
    return folder


def folder_for(study: Study, trial: Trial) -> Path:
    return RUNS / study.name / trial.title / f"seed-{trial.seed}"


def run_trials(study: Study, trials: Sequence[Trial], source: Path | None) -> pd.DataFrame:
    """A row for each finished run."""
    corpora = {name: corpus_for(name, source) for name in dict.fromkeys(x.prepare for x in trials)}
    rows: list[dict[str, Any]] = []
    for number, trial in enumerate(trials, start=1):
        print(f"Run {number} of {len(trials)}: {trial}", file=sys.stderr)
        try:
            run = icdkeras.train(
                trial.model,
                corpora[trial.prepare],
                folder_for(study, trial),
                score_test=study.split == "test",
                cache=RUNS / "vectors",
                seed=trial.seed,
                **trial.settings,
            )
        except Exception as error:
            print(f"{trial}, failed: {error}", file=sys.stderr)
            continue
        scores = {metric: run.metrics[study.split][metric] for metric in METRICS}
        rows.append({"run": trial.title, "trial": trial, **scores})
    return pd.DataFrame(rows)


def write_report(study: Study, done: Sequence[Trial], left_out: Sequence[Trial]) -> None:
    """Compare the runs in `done`, and those that `--only` left out but that were scored before."""
    if study.split == "test" and len({trial.prepare for trial in study.trials}) == 1:
        from icdkeras.runs.manifest import OUTCOMES  # it loads TensorFlow, which --list need not

        scored = (x for x in left_out if (folder_for(study, x) / OUTCOMES).exists())
        folders = [folder_for(study, trial) for trial in (*done, *scored)]
        print(icdkeras.compare(folders, RUNS / study.name / "report"))


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("study", help="a name in pipelines/studies, or a .toml file")
    parser.add_argument("--source", type=Path, help="the files for `icdkeras prepare`")
    parser.add_argument("--only", default="", help="only the runs with this in their name")
    parser.add_argument("--list", action="store_true", help="list the runs, and train none")
    args = parser.parse_args(argv)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("icdkeras").setLevel(logging.INFO)
    try:
        study = Study.read(args.study)
        trials = [trial for trial in study.trials if args.only in trial.title]
        if not trials:
            raise icdkeras.InputError(f"No run of {study.name} has {args.only!r} in its name.")
        if args.list:
            print(*trials, sep="\n")
            return 0
        import_tensorflow()
        results = run_trials(study, trials, args.source)
        if len(results):
            table = results.groupby("run", sort=False)[list(METRICS)].agg(["mean", "std", "count"])
            print(table.to_string(float_format="%.3f", na_rep=""))
            write_report(
                study, list(results["trial"]), [x for x in study.trials if x not in trials]
            )
    except icdkeras.InputError as error:
        print(error, file=sys.stderr)
        return 2
    if failed := len(trials) - len(results):
        print(
            f"{failed} of {len(trials)} runs failed. Repeat the command to retry.", file=sys.stderr
        )
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
