"""`icdkeras evaluate`."""

import argparse
import json

from icdkeras.cli.arguments import Commands, add_command
from icdkeras.cli.quiet import import_tensorflow
from icdkeras.cli.report import format_report


def add_parser(commands: Commands) -> None:
    parser = add_command(commands, "evaluate", "Score a run on a split of a corpus.", _evaluate)
    parser.add_argument("model", metavar="RUN")
    parser.add_argument("--data", metavar="CORPUS", help="(default: the one it was trained on)")
    parser.add_argument("--split", choices=["train", "validation", "test"], default="test")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--evidence", action="store_true", help="score the key phrases too")
    parser.add_argument(
        "--precision",
        type=share,
        help="such as 0.95: find the cut above which codes can be accepted unseen",
    )
    parser.add_argument(
        "--plot", metavar="FILE", help="write a reliability plot (.png, .svg, .pdf)"
    )


def share(text: str) -> float:
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


def _evaluate(args: argparse.Namespace) -> None:
    import_tensorflow()
    from icdkeras.analysis.evaluate import evaluate

    extras = {"evidence": args.evidence, "precision": args.precision, "plot": args.plot}
    report = evaluate(args.model, args.data, args.split, **extras)
    print(json.dumps(report) if args.json else format_report(report))
