"""`icdkeras predict`, `explain` and `phrases`: a trained model reads the user's notes."""

import argparse
import json
import logging
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from icdkeras.cli.arguments import Commands, add_command, positive
from icdkeras.cli.quiet import import_tensorflow
from icdkeras.errors import InputError

if TYPE_CHECKING:
    from icdkeras.corpora import Document
    from icdkeras.runs import Predictor

logger = logging.getLogger(__name__)


def add_parser(commands: Commands) -> None:
    predict = add_command(commands, "predict", "Print each note's codes as a JSON line.", _predict)
    _add_inputs(predict, None, "list N codes (default: those assigned)")
    predict.add_argument("--evidence", action="store_true", help="add each code's key phrases")

    explain = add_command(commands, "explain", "Write a page that shows the evidence.", _explain)
    _add_inputs(explain, 15, "list at least N codes (default: 15)")
    explain.add_argument("--out", required=True, metavar="PAGE.html")

    phrases = add_command(commands, "phrases", "List each code's best key phrases.", _phrases)
    _add_inputs(phrases, 3, "list N phrases a code (default: 3)")
    phrases.add_argument("--out", metavar="FILE.csv", help="(default: print JSON lines)")


def _add_inputs(parser: argparse.ArgumentParser, top_k: int | None, top_k_help: str) -> None:
    parser.add_argument("model", metavar="RUN_OR_EXPORT")
    parser.add_argument("file", metavar="FILE", help="a table, a .txt note or a folder of them")
    parser.add_argument("--id-column", metavar="NAME", help="(default: id)")
    parser.add_argument("--text-column", metavar="NAME", help="(default: text)")
    parser.add_argument("--top-k", type=positive, default=top_k, metavar="N", help=top_k_help)


def _open(args: argparse.Namespace) -> tuple["Predictor", Iterator["Document"]]:
    from icdkeras.corpora import read_notes

    if (out := vars(args).get("out")) and Path(out).resolve() == Path(args.file).resolve():
        raise InputError(f"--out would overwrite the notes in {args.file}. Name another file.")
    notes = read_notes(args.file, args.id_column, args.text_column)
    first = list(islice(notes, 1))  # a wrong file need not wait for the model
    import_tensorflow()
    from icdkeras.runs import load

    model = load(args.model)
    if model.synthetic:
        logger.warning("This model was trained on synthetic notes. Do not rely on its codes.")
    return model, chain(first, notes)


def _predict(args: argparse.Namespace) -> None:
    model, notes = _open(args)
    from icdkeras.runs.evaluation import in_chunks

    for chunk in in_chunks(notes, "Predicting"):
        predictions = model.predict([note.text for note in chunk], args.top_k, args.evidence)
        for note, prediction in zip(chunk, predictions, strict=True):
            print(json.dumps({"id": note.id, **prediction.to_dict()}))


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
