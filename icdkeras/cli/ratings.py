"""`icdkeras ratings`: an expert rates the models' key phrases."""

import argparse

from icdkeras.cli.arguments import Commands, add_allow_import, add_command, positive
from icdkeras.quiet import import_tensorflow


def add_parser(commands: Commands) -> None:
    description = "Have an expert rate the models' key phrases."
    ratings = commands.add_parser("ratings", help=description, description=description)
    steps = ratings.add_subparsers(title="steps", metavar="STEP", required=True)

    sheet = add_command(steps, "sheet", "Write a sheet of phrases, sampled by quartile.", _sheet)
    sheet.add_argument("runs", nargs="+", metavar="RUN", help="a run, or a folder of runs")
    sheet.add_argument("--out", required=True, metavar="FOLDER")
    sheet.add_argument("--data", metavar="CORPUS", help="(default: the one they were trained on)")
    sheet.add_argument(
        "--per-quartile", type=positive, default=4, metavar="N", help="codes (default: 4)"
    )
    add_allow_import(sheet)

    tally = add_command(steps, "tally", "Count the ratings by model and quartile.", _tally)
    tally.add_argument("folder", metavar="FOLDER", help="what `ratings sheet` wrote")
    tally.add_argument(
        "sheets", nargs="*", metavar="SHEET", help="one a rater (default: FOLDER/sheet.csv)"
    )


def _sheet(args: argparse.Namespace) -> None:
    import_tensorflow()
    from icdkeras.analysis.ratings import write_sheet

    options = {name: getattr(args, name) for name in ("data", "per_quartile", "allow_import")}
    print(write_sheet(args.runs, args.out, **options))


def _tally(args: argparse.Namespace) -> None:
    import_tensorflow()
    from icdkeras.analysis.ratings import tally

    totals = tally(args.folder, args.sheets)[0]
    print(f"{totals.title}\n\n{totals.text()}")
