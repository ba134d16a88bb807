"""The `icdkeras` command. Each subcommand parses, calls one function and prints."""

import argparse
import atexit
import gc
import io
import logging
import os
import sys
from collections.abc import Sequence

from icdkeras import __version__
from icdkeras.cli import (
    audit,
    batch,
    codes,
    compare,
    evaluate,
    export,
    learn,
    migrate,
    predict,
    prepare,
    ratings,
    review,
    serve,
    study,
    train,
)
from icdkeras.cli.backend import choose_backend
from icdkeras.errors import InputError, is_out_of_memory
from icdkeras.quiet import collect_seldom

_SMALLER_STEPS = "Lower --set batch_size, and raise --set accumulation_steps to make up for it."
_SMALLER_MODEL = (
    "Close other programs, or train the model with a lower --set max_tokens or with "
    "--set labels=train."
)
_FEWER_CODES = f"With evidence, a lower --top-k needs less. {_SMALLER_MODEL}"
# What helps each command when memory runs out.
_LESS_MEMORY = {
    **dict.fromkeys(("train", "tune"), f"{_SMALLER_STEPS} A lower --set max_tokens helps too."),
    "learn": _SMALLER_STEPS,
    **dict.fromkeys(("evaluate", "export", "phrases", "words"), _SMALLER_MODEL),
    **dict.fromkeys(("predict", "explain", "audit"), _FEWER_CODES),
}


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    collect_seldom()
    atexit.register(gc.freeze)  # so that no object is visited once more on the way out
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label may not fit the locale
    logger = logging.getLogger("icdkeras")
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    status = None
    try:
        choose_backend(args)
        status = args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has all it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception as error:
        if (message := _advice(error, args.command)) is None:
            raise
        print(f"icdkeras: {message}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\nicdkeras: interrupted", file=sys.stderr)
        return 130
    finally:
        logger.removeHandler(handler)
    return status or 0


def _advice(error: Exception, command: str) -> str | None:
    """What to tell the user about an error that they can fix. None means a fault in icdkeras."""
    if is_out_of_memory(error):
        remedy = _LESS_MEMORY.get(command, "Close other programs, or use a larger machine.")
        return f"There is not enough memory. {remedy}"
    return str(error) if isinstance(error, InputError | OSError) else None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="icdkeras", description="Assign ICD codes to clinical notes, and show why."
    )
    parser.add_argument("--version", action="version", version=f"icdkeras {__version__}")
    commands = parser.add_subparsers(
        title="commands", dest="command", metavar="COMMAND", required=True
    )
    for command in (
        prepare,
        train,
        learn,
        codes,
        migrate,
        evaluate,
        predict,
        batch,
        audit,
        review,
        export,
        serve,
        compare,
        ratings,
        study,
    ):
        command.add_parser(commands)
    return parser


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        return prefix + super().format(record)
