"""`icdkeras predict`, `explain`, `phrases` and `words`: a trained model reads the user's notes."""

import argparse
import json
import logging
import sys
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from icdkeras.cli.arguments import (
    Commands,
    add_allow_import,
    add_bfloat16,
    add_claim,
    add_command,
    add_exact,
    listed,
    positive,
)
from icdkeras.cli.reading import add_reading_flags, reading_options
from icdkeras.errors import SYNTHETIC_WARNING, InputError
from icdkeras.quiet import import_tensorflow
from icdkeras.storage import atomic_file

if TYPE_CHECKING:
    from icdkeras.corpora import Document
    from icdkeras.runs import Predictor

logger = logging.getLogger(__name__)

FORMAT_BY_SUFFIX = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    ".csv": "csv",
    ".parquet": "parquet",
}


def add_parser(commands: Commands) -> None:
    predict = add_command(commands, "predict", "Give each note's codes.", _predict)
    _add_inputs(predict)
    _add_top_k(predict, None, "list N codes (default: those assigned)")
    predict.add_argument(
        "--evidence",
        action=argparse.BooleanOptionalAction,
        help="add each code's key phrases (default: in every format but jsonl)",
    )
    predict.add_argument(
        "--mentions",
        action="store_true",
        help="add every condition that a note names, coded or not",
    )
    add_claim(predict)
    predict.add_argument(
        "--format",
        choices=["jsonl", "csv", "parquet", "fhir", "omop", "text"],
        help="(default: the one that --out's ending names, or jsonl)",
    )
    predict.add_argument("--out", type=Path, metavar="FILE", help="(default: print the results)")

    explain = add_command(commands, "explain", "Write a page that shows the evidence.", _explain)
    _add_inputs(explain)
    _add_top_k(explain, 15, "list at least N codes (default: 15)")
    explain.add_argument("--out", required=True, metavar="PAGE.html")

    phrases = add_command(commands, "phrases", "List each code's best key phrases.", _phrases)
    _add_inputs(phrases)
    _add_top_k(phrases, 3, "list N phrases a code (default: 3)")
    phrases.add_argument("--out", metavar="FILE.csv", help="(default: print JSON lines)")

    words = add_command(commands, "words", "List each word's energy and attention.", _words)
    _add_inputs(words)
    words.add_argument("--codes", type=listed, metavar="A,B", help="(default: those assigned)")
    words.add_argument("--out", required=True, metavar="FILE.csv")


def _add_top_k(parser: argparse.ArgumentParser, default: int | None, help: str) -> None:
    parser.add_argument("--top-k", type=positive, default=default, metavar="N", help=help)


def _add_inputs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="icd10cm, a run or an export")
    parser.add_argument(
        "file",
        metavar="FILE",
        help="a table, a note (text, RTF, HTML, PDF, Word), HL7 v2, C-CDA, FHIR, or a folder",
    )
    add_exact(parser)
    add_bfloat16(parser)
    add_allow_import(parser)
    add_reading_flags(parser)


def _open(args: argparse.Namespace) -> tuple["Predictor", Iterator["Document"]]:
    from icdkeras.corpora import read_notes

    if (out := vars(args).get("out")) and Path(out).resolve() == Path(args.file).resolve():
        raise InputError(f"--out would overwrite the notes in {args.file}. Name another file.")
    notes = read_notes(args.file, **reading_options(args))
    first = list(islice(notes, 1))  # a wrong file need not wait for the model
    import_tensorflow()
    from icdkeras.runs import load

    model = load(
        args.model, exact=args.exact, bfloat16=args.bfloat16, allow_import=args.allow_import
    )
    if args.setting and not model.finds_mentions:
        logger.warning("%s codes all notes alike, so --setting changes nothing.", model.preset)
    if model.synthetic:
        logger.warning(SYNTHETIC_WARNING)
    return model, chain(first, notes)


def _predict(args: argparse.Namespace) -> None:
    from icdkeras.outputs import FORMATS, Claiming, code_notes

    name = _format_name(args)
    if args.top_k and not FORMATS[name].lists_unassigned:
        raise InputError(f"{FORMATS[name].title} holds only assigned codes. Leave --top-k out.")
    if args.mentions and not FORMATS[name].lists_mentions:
        raise InputError("Only --format jsonl and --format text can hold --mentions.")
    if args.claim and not FORMATS[name].holds_claim:
        raise InputError(f"{FORMATS[name].title} has no place for --claim. Choose another format.")
    claiming = Claiming.asked(args.claim, args.drg_weights)
    evidence = bool(args.evidence) if name == "jsonl" else args.evidence
    model, notes = _open(args)
    from icdkeras.runs.evaluation import in_chunks

    chunks = in_chunks(notes, "Predicting")
    coded = chain.from_iterable(
        code_notes(model, chunk, args.top_k, evidence, args.mentions, claiming) for chunk in chunks
    )
    if not args.out:
        FORMATS[name].write(coded, _standard_output())
        return
    with atomic_file(args.out) as scratch, scratch.open("wb") as file:
        FORMATS[name].write(coded, file)
    print(args.out)


def _standard_output() -> Any:
    """Standard output for bytes. In a notebook it takes only text."""
    as_text = SimpleNamespace(write=lambda data: sys.stdout.write(data.decode()))
    return getattr(sys.stdout, "buffer", as_text)


def _format_name(args: argparse.Namespace) -> str:
    if args.format == "parquet" and not args.out:
        raise InputError("Parquet is not text, and is not printed. Name a file with --out.")
    if args.format or not args.out:
        return args.format or "jsonl"
    if (suffix := args.out.suffix.lower()) not in FORMAT_BY_SUFFIX:
        raise InputError(
            f"The ending of {args.out} names no format. Add --format, or end it in one of "
            f"{', '.join(FORMAT_BY_SUFFIX)}."
        )
    return FORMAT_BY_SUFFIX[suffix]


def _explain(args: argparse.Namespace) -> None:
    model, notes = _open(args)
    from icdkeras.explain.page import write_page

    print(write_page(model, notes, args.out, args.top_k))


def _phrases(args: argparse.Namespace) -> None:
    model, notes = _open(args)
    from icdkeras.corpora import write_csv
    from icdkeras.explain.corpus_phrases import corpus_phrases

    rows = corpus_phrases(model, notes, args.top_k)
    if args.out:
        header = ["code", "title", "text", "energy", "id", "start", "end"]
        write_csv(args.out, header, ([row[column] for column in header] for row in rows))
        print(args.out)
        return
    for row in rows:
        print(json.dumps(row))


def _words(args: argparse.Namespace) -> None:
    model, notes = _open(args)
    from icdkeras.corpora import write_csv
    from icdkeras.explain.words import COLUMNS, word_rows

    write_csv(args.out, COLUMNS, word_rows(model, notes, args.codes))
    print(args.out)
