"""`icdkeras export`."""

import argparse

from icdkeras.cli.arguments import Commands, add_command, positive


def add_parser(commands: Commands) -> None:
    parser = add_command(commands, "export", "Write a run as a SavedModel.", _export)
    parser.add_argument("model", metavar="RUN")
    parser.add_argument("--out", required=True, metavar="FOLDER", help="gets the next version")
    for flag, default, signature in (
        ("--top-k", 50, "serving_default"),
        ("--explain-k", 15, "explain"),
    ):
        text = f"the codes that `{signature}` returns (default: %(default)s)"
        parser.add_argument(flag, type=positive, default=default, metavar="N", help=text)


def _export(args: argparse.Namespace) -> None:
    from icdkeras.export.saved_model import export_run

    print(export_run(args.model, args.out, args.top_k, args.explain_k))
