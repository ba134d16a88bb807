"""What the subcommands' parsers share."""

import argparse
from collections.abc import Callable
from typing import TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_command(
    commands: Commands, name: str, description: str, run: Callable[[argparse.Namespace], None]
) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=description, description=description)
    parser.set_defaults(run=run)
    return parser


def add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        dest="settings",
        metavar="KEY=VALUE",
        help="change a setting, such as epochs=5; may be repeated",
    )


def add_notes(parser: argparse.ArgumentParser) -> None:
    """The model to use, and the notes to use it on."""
    parser.add_argument("model", metavar="RUN_OR_EXPORT")
    parser.add_argument("file", metavar="FILE", help="a table, a .txt note or a folder of them")
    parser.add_argument("--id-column", metavar="NAME", help="(default: id)")
    parser.add_argument("--text-column", metavar="NAME", help="(default: text)")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number above 0, not {text!r}")
    return int(text)
