"""`icdkeras evaluate`."""

import argparse
import json

from icdkeras.cli.arguments import Commands, add_command
from icdkeras.cli.report import format_report


def add_parser(commands: Commands) -> None:
    parser = add_command(commands, "evaluate", "Score a run on a split of a corpus.", _evaluate)
    parser.add_argument("model", metavar="RUN")
    parser.add_argument("--data", metavar="CORPUS", help="(default: the one it was trained on)")
    parser.add_argument("--split", choices=["train", "validation", "test"], default="test")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def _evaluate(args: argparse.Namespace) -> None:
    from icdkeras.runs import Run, evaluation

    run = Run.open(args.model)
    corpus = run.corpus(args.data)
    scores = evaluation.score_split(run.probabilities, run.codes, corpus, args.split)
    report = evaluation.report(run, corpus, args.split, scores)
    print(json.dumps(report) if args.json else format_report(report))
