"""`icdkeras tune` and `compare`."""

import argparse
import shlex

from icdkeras.cli.arguments import (
    Commands,
    add_allow_import,
    add_command,
    add_settings,
    listed,
    positive,
)
from icdkeras.config import as_arguments, parse_settings
from icdkeras.presets import resolve
from icdkeras.quiet import import_tensorflow


def add_parser(commands: Commands) -> None:
    tune = add_command(commands, "tune", "Search for settings by hill climbing.", _tune)
    tune.add_argument("model", metavar="MODEL", help="a preset, such as cnn_p")
    tune.add_argument("--data", required=True, metavar="CORPUS")
    tune.add_argument("--out", required=True, metavar="FOLDER")
    tune.add_argument(
        "--try",
        action="append",
        default=[],
        dest="space",
        metavar="KEY=A,B,C",
        help="values to search, in order; may be repeated (default: the paper's Table II)",
    )
    add_settings(tune)
    tune.add_argument("--metric", default="micro_f1", help="on validation (default: micro_f1)")
    tune.add_argument("--max-trials", type=positive, metavar="N")

    compare = add_command(commands, "compare", "Write a report that compares runs.", _compare)
    compare.add_argument("runs", nargs="+", metavar="RUN", help="a run, or a folder of runs")
    compare.add_argument("--out", required=True, metavar="FOLDER")
    compare.add_argument("--data", metavar="CORPUS", help="(default: the one they were trained on)")
    compare.add_argument(
        "--skip-evidence",
        action="store_true",
        help="leave out energies and key phrases, so that the report quotes no note",
    )
    evidence = compare.add_argument_group("for energies and key phrases")
    evidence.add_argument(
        "--notes", metavar="FILE|all", help="your own, or all test notes (default: 100 of those)"
    )
    evidence.add_argument(
        "--codes", type=codes, metavar="A,B|all", help="(default: the 20 commonest in test)"
    )
    evidence.add_argument(
        "--seeds", type=seeds, metavar="0,1|all", help="(default: each model's first)"
    )
    add_allow_import(compare)


def codes(text: str) -> list[str] | str:
    return text if text == "all" else listed(text)


def seeds(text: str) -> list[int] | str:
    return text if text == "all" else [int(seed) for seed in listed(text)]


def _tune(args: argparse.Namespace) -> None:
    settings = parse_settings(args.settings)
    resolve(args.model, settings)  # a mistyped name need not wait for TensorFlow
    space = {
        key: [value.strip() for value in values.split(",") if value.strip()]
        for key, values in parse_settings(args.space).items()
    }
    import_tensorflow()
    from icdkeras.analysis.tune import tune

    best = tune(
        args.model,
        args.data,
        args.out,
        space=space or None,
        metric=args.metric,
        max_trials=args.max_trials,
        **settings,
    )
    print(f"Best validation {args.metric}: {best.score:.3f}, with", *as_arguments(best.settings))
    command = ["icdkeras", "train", args.model, "--data", args.data, "--out", str(best.run)]
    command += [f"--set={setting}" for setting in as_arguments({**settings, **best.settings})]
    print(f"To score that run on test:\n  {shlex.join(command)}")


def _compare(args: argparse.Namespace) -> None:
    import_tensorflow()
    from icdkeras.analysis.comparison import compare

    options = {x: getattr(args, x) for x in ("data", "notes", "codes", "seeds", "allow_import")}
    print(compare(args.runs, args.out, evidence=not args.skip_evidence, **options))
