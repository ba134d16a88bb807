"""`icdkeras predict`."""

import argparse
import json
import logging

from icdkeras.cli.arguments import Commands, add_command, add_notes, positive

logger = logging.getLogger(__name__)


def add_parser(commands: Commands) -> None:
    parser = add_command(commands, "predict", "Print each note's codes as a JSON line.", _predict)
    add_notes(parser)
    parser.add_argument(
        "--top-k", type=positive, metavar="N", help="list N codes (default: those assigned)"
    )
    parser.add_argument("--evidence", action="store_true", help="add each code's key phrases")


def _predict(args: argparse.Namespace) -> None:
    from icdkeras.corpora import read_notes
    from icdkeras.runs import load
    from icdkeras.runs.evaluation import in_chunks

    notes = read_notes(args.file, args.id_column, args.text_column)
    model = load(args.model)
    if model.synthetic:
        logger.warning("This model was trained on synthetic notes. Do not rely on its codes.")
    for chunk in in_chunks(notes, "Predicting"):
        predictions = model.predict([note.text for note in chunk], args.top_k, args.evidence)
        for note, prediction in zip(chunk, predictions, strict=True):
            print(json.dumps({"id": note.id, **prediction.to_dict()}))
