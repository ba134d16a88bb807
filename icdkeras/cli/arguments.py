"""What the subcommands' parsers share."""

import argparse
from collections.abc import Callable
from typing import TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_command(
    commands: Commands, name: str, description: str, run: Callable[[argparse.Namespace], int | None]
) -> argparse.ArgumentParser:
    """`run` may return the exit status, which is otherwise 0."""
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


def add_allow_import(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--allow-import",
        action="append",
        default=[],
        metavar="MODULE",
        help="let a run import its own head or encoder from this module; may be repeated",
    )


def add_exact(parser: argparse.ArgumentParser, default: bool | None = None) -> None:
    usual = "yes" if default else "prune them if training found that safe"
    parser.add_argument(
        "--exact",
        action=argparse.BooleanOptionalAction,
        default=default,
        help=f"score every label of a model that has thousands (default: {usual})",
    )


def add_bfloat16(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--bfloat16",
        action="store_true",
        help="compute in bfloat16, which is faster only on a processor that has it",
    )


def add_claim(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--claim", action="store_true", help="add the DRG, edits, risk categories and queries"
    )
    parser.add_argument(
        "--drg-weights", metavar="FILE", help="a table of DRGs and their weights, for --claim"
    )


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number above 0, not {text!r}")
    return int(text)


def listed(text: str) -> list[str]:
    if not (entries := [entry.strip() for entry in text.split(",") if entry.strip()]):
        raise argparse.ArgumentTypeError("must be a list with commas, of at least one entry")
    return entries
