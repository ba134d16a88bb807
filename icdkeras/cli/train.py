"""`icdkeras models`, `train` and `add-codes`."""

import argparse

from icdkeras.cli.arguments import Commands, add_command, add_settings
from icdkeras.cli.quiet import import_tensorflow
from icdkeras.cli.report import format_report
from icdkeras.config import parse_settings
from icdkeras.presets import PRESETS, resolve


def add_parser(commands: Commands) -> None:
    models = add_command(commands, "models", "List the presets, or one's settings.", _models)
    models.add_argument("model", nargs="?", metavar="MODEL")
    add_settings(models)

    train = add_command(commands, "train", "Train a model, or resume its training.", _train)
    train.add_argument("model", metavar="MODEL", help="a preset, such as cnn_p")
    train.add_argument("--data", required=True, metavar="CORPUS")
    train.add_argument("--out", required=True, metavar="RUN")
    add_settings(train)
    train.add_argument("--overwrite", action="store_true", help="replace the run in --out")
    train.add_argument("--skip-test", action="store_true", help="score validation only")
    train.add_argument("--cache", metavar="FOLDER", help="share word vectors between runs")

    add = add_command(commands, "add-codes", "Copy a cnn_tied run, with more codes.", _add_codes)
    add.add_argument("model", metavar="RUN")
    add.add_argument("titles", metavar="TITLES", help="a table of code, title and optional parent")
    add.add_argument("--out", required=True, metavar="NEW_RUN")


def _models(args: argparse.Namespace) -> None:
    if args.model:
        lines = resolve(args.model, parse_settings(args.settings)).to_dict()
    else:
        lines = {name: preset.description for name, preset in PRESETS.items()}
    width = max(map(len, lines))
    for name, value in lines.items():
        print(f"{name:{width}}  {value}")


def _train(args: argparse.Namespace) -> None:
    settings = parse_settings(args.settings)
    resolve(args.model, settings)  # a mistyped name need not wait for TensorFlow
    import_tensorflow()
    from icdkeras.training.train import train

    run = train(
        args.model,
        args.data,
        args.out,
        overwrite=args.overwrite,
        score_test=not args.skip_test,
        cache=args.cache,
        **settings,
    )
    recorded = run.metrics
    print(format_report(recorded["validation"] if args.skip_test else [*recorded.values()][-1]))


def _add_codes(args: argparse.Namespace) -> None:
    import_tensorflow()
    from icdkeras.training.add_codes import add_codes

    print(add_codes(args.model, args.titles, args.out).path)
