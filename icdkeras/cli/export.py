"""`icdkeras export` and `icdkeras serve`."""

import argparse
from pathlib import Path

from icdkeras.cli.arguments import Commands, add_command, positive
from icdkeras.cli.quiet import import_tensorflow
from icdkeras.serving import IMAGE, serve


def add_parser(commands: Commands) -> None:
    parser = add_command(commands, "export", "Write a run as a SavedModel.", _export)
    parser.add_argument("model", metavar="RUN")
    parser.add_argument("--out", required=True, metavar="FOLDER", help="gets the next version")
    for flag, default, signature in (
        ("--top-k", 50, "serving_default"),
        ("--explain-k", 15, "explain"),
    ):
        text = f"the codes that `{signature}` returns (default: %(default)s)"
        parser.add_argument(flag, type=positive, default=default, metavar="N", help=text)

    parser = add_command(commands, "serve", "Start TF Serving on an export.", _serve)
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="holds the numbered versions")
    parser.add_argument("--rest-port", type=positive, default=8501, help="(default: 8501)")
    parser.add_argument("--grpc-port", type=positive, default=8500, help="(default: 8500)")
    parser.add_argument("--image", default=IMAGE, help="for Docker (default: %(default)s)")


def _serve(args: argparse.Namespace) -> None:
    serve(args.folder, args.rest_port, args.grpc_port, args.image)


def _export(args: argparse.Namespace) -> None:
    import_tensorflow()
    from icdkeras.export.saved_model import export_run

    print(export_run(args.model, args.out, args.top_k, args.explain_k))
