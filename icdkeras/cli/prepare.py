"""`icdkeras prepare`: one subcommand a source. Each flag is an argument of `prepare_<source>`."""

import argparse
from pathlib import Path

from icdkeras.cli.reading import (
    add_encoding_flag,
    add_label_flags,
    add_note_flags,
    add_reading_flags,
    reading_options,
)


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
    _mimic3_flags(add_source("mimic3", "MIMIC-III discharge summaries, from PhysioNet's files."))
    _mimic4_flags(add_source("mimic4", "MIMIC-IV discharge summaries, from PhysioNet's files."))
    _mdace_flags(add_source("mdace", "MDACE: coders' codes and evidence for MIMIC-III's notes."))
    _semeval_flags(add_source("semeval", "SemEval-2014 restaurant sentences with aspects."))
    _ccks_flags(add_source("ccks", "CCKS 2019 Chinese medical records with entity types."))
    _table_flags(add_source("table", "Your own CSV, TSV, JSON Lines, Parquet or xlsx file."))
    _export_flags(add_source("omop", "OMOP's NOTE and CONDITION_OCCURRENCE tables."))
    _export_flags(add_source("fhir", "A FHIR R4 bulk export of DocumentReference and Condition."))


def _run(function: str, args: argparse.Namespace) -> None:
    import inspect

    from icdkeras import corpora

    prepare = getattr(corpora, function)
    names = inspect.signature(prepare).parameters
    arguments = {name: getattr(args, name) for name in names if name in args}
    print(prepare(**{**arguments, **reading_options(args)}).summary())


def _demo_flags(parser: argparse.ArgumentParser) -> None:
    _seed_flag(parser)
    parser.add_argument("--size", type=int, default=800, help="notes (default: %(default)s)")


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
    _codes_flag(parser)
    parser.add_argument("--top", type=int, metavar="N", help="keep the N commonest training codes")
    add_encoding_flag(parser)


def _mimic3_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="FOLDER", help="the tables, gzipped or not")
    _benchmark_flags(parser, ["full", "50", "clean"], "v1.4")


def _mimic4_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources", type=Path, nargs="+", metavar="FOLDER", help="MIMIC-IV and MIMIC-IV-Note"
    )
    _benchmark_flags(parser, ["icd9", "icd10"], "v2.2")


def _benchmark_flags(parser: argparse.ArgumentParser, benchmarks: list[str], version: str) -> None:
    parser.add_argument(
        "--benchmark",
        choices=benchmarks,
        help=f"published splits, made on {version} (default: every coded stay, split by patient)",
    )
    parser.add_argument(
        "--splits", type=Path, metavar="FOLDER", help="the benchmark's lists (default: download)"
    )
    add_encoding_flag(parser)
    _seed_flag(parser)


def _mdace_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="ZIP_OR_FOLDER", help="MDACE's repository")
    parser.add_argument("mimic", type=Path, metavar="MIMIC", help="NOTEEVENTS, or its folder")
    for flag, choices in [
        ("--charts", ["inpatient", "profee"]),
        ("--code-system", ["icd10", "icd9"]),
    ]:
        parser.add_argument(
            flag, choices=choices, default=choices[0], help="(default: %(default)s)"
        )
    _codes_flag(parser)
    parser.add_argument(
        "--category",
        action="append",
        default=[],
        dest="categories",
        metavar="NAME",
        help='keep only such notes, as in "Discharge summary"; may be repeated',
    )
    parser.add_argument("--all-test", action="store_true", help="put every stay in the test split")
    add_encoding_flag(parser)


def _codes_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--codes",
        choices=["diagnoses", "procedures", "all"],
        default="diagnoses",
        help="(default: %(default)s)",
    )


def _semeval_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="FOLDER", help="the Restaurants XML files")
    parser.add_argument(
        "--drop-conflict", action="store_true", help='leave out labels whose polarity is "conflict"'
    )
    _seed_flag(parser)


def _ccks_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="FOLDER", help="the subtask 1 files")
    add_encoding_flag(parser)
    _seed_flag(parser)


def _table_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", type=Path, metavar="FILE", help="a table of notes and their labels"
    )
    parser.add_argument(
        "--code-system",
        type=str.lower,
        choices=["icd9", "icd10", "icd9cm", "icd9pcs", "icd10cm", "icd10pcs"],
        help="cm is diagnoses only, and pcs procedures only (default: any labels, kept as typed)",
    )
    parser.add_argument("--titles", type=Path, metavar="FILE", help="columns code, title[, parent]")
    add_label_flags(parser)
    _extract_flags(parser)
    add_reading_flags(parser)


def _export_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="FOLDER", help="the exported files")
    _extract_flags(parser)
    add_note_flags(parser)


def _extract_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--conversion-table",
        type=Path,
        metavar="FILE",
        help="the CDC's table, to carry retired ICD-10-CM codes forward",
    )
    parser.add_argument(
        "--unknown-codes",
        choices=["keep", "drop", "refuse"],
        default="keep",
        help="what to do with a code that is in no known release (default: keep it, and warn)",
    )
    parser.add_argument(
        "--drop-uncoded", action="store_true", help="leave out notes or encounters with no code"
    )
    splits = parser.add_argument_group("splits (default: by patient)")
    splits.add_argument(
        "--split-by-date",
        action="store_true",
        help="test is the latest tenth, and validation the tenth before it",
    )
    splits.add_argument("--test-from", metavar="DAY", help="test starts then, as in 2024-07-01")
    splits.add_argument("--validation-from", metavar="DAY", help="with --test-from")
    _seed_flag(splits)


def _seed_flag(parser: "argparse._ActionsContainer") -> None:
    parser.add_argument("--seed", type=int, default=0, help="for random choices (default: 0)")
