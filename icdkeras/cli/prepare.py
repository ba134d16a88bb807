"""`icdkeras prepare`: one subcommand a source. Each flag is an argument of `prepare_<source>`."""

import argparse
from pathlib import Path


def add_parser(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    description = "Turn a source of coded notes into a corpus folder."
    prepare = commands.add_parser("prepare", help=description, description=description)
    sources = prepare.add_subparsers(title="sources", metavar="SOURCE", required=True)

    def add_source(name: str, description: str) -> argparse.ArgumentParser:
        parser = sources.add_parser(name, help=description, description=description)
        parser.add_argument(
            "--out", type=Path, required=True, metavar="CORPUS", help="the folder to write"
        )
        parser.set_defaults(run=lambda args: _run(f"prepare_{name}", args))
        return parser

    _demo_flags(add_source("demo", "Synthetic notes with 50 real ICD-9 codes."))
    _codiesp_flags(add_source("codiesp", "CodiEsp: 1,000 clinical cases with ICD-10 codes."))


def _run(function: str, args: argparse.Namespace) -> None:
    import inspect

    from icdkeras import corpora

    prepare = getattr(corpora, function)
    arguments = {name: getattr(args, name) for name in inspect.signature(prepare).parameters}
    print(prepare(**arguments).summary())


def _demo_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, help="(default: %(default)s)")
    parser.add_argument("--size", type=int, default=1200, help="notes (default: %(default)s)")


def _codiesp_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", nargs="?", type=Path, metavar="ZIP_OR_FOLDER", help="(default: download it)"
    )
    parser.add_argument(
        "--language",
        choices=["es", "en"],
        default="es",
        help="Spanish (the default), or its machine translation",
    )
    parser.add_argument(
        "--codes",
        choices=["diagnoses", "procedures", "all"],
        default="diagnoses",
        help="(default: %(default)s)",
    )
    parser.add_argument("--top", type=int, metavar="N", help="keep the N commonest training codes")
