"""The `icdkeras` command. Each subcommand parses, calls one function and prints."""

import argparse
import io
import logging
import os
import sys
from collections.abc import Sequence

from icdkeras import __version__
from icdkeras.cli import evaluate, export, predict, prepare, study, train
from icdkeras.errors import InputError


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label may not fit the locale
    logger = logging.getLogger("icdkeras")
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has all it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, OSError) as error:
        print(f"icdkeras: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\nicdkeras: interrupted", file=sys.stderr)
        return 130
    finally:
        logger.removeHandler(handler)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="icdkeras", description="Assign ICD codes to clinical notes, and show why."
    )
    parser.add_argument("--version", action="version", version=f"icdkeras {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in (prepare, train, evaluate, predict, export, study):
        command.add_parser(commands)
    return parser


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        return prefix + record.getMessage()
