"""A user's whole job through each interface that is no command: `INTERFACE MODEL NOTES`."""

import http.client
import json
import socket
import subprocess
import sys
import time
from pathlib import Path

from icdkeras.quiet import import_tensorflow
from pipelines.bench_review import running_app

NOTES_A_REQUEST = 32
POLL_SECONDS = 0.2


def python(model: str, notes: Path) -> None:
    import_tensorflow()
    import icdkeras

    icdkeras.load(model).predict(_texts(notes), evidence=True)


def saved_model(export: str, notes: Path) -> None:
    """With TensorFlow alone."""
    import_tensorflow()
    import tensorflow as tf
    import tensorflow_text  # noqa: F401

    loaded, texts = tf.saved_model.load(f"{export}/1"), _texts(notes)
    for first in range(0, len(texts), NOTES_A_REQUEST):
        loaded.signatures["serving_default"](text=tf.constant(texts[first:][:NOTES_A_REQUEST]))


def server(export: str, notes: Path) -> None:
    """From starting the server to its reply to one request with all the notes."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "icdkeras", "serve", export, "--built-in"]
    with subprocess.Popen([*command, f"--rest-port={port}"], stderr=subprocess.PIPE) as process:
        try:
            next(line for line in process.stderr or () if b"REST: " in line)
            client = http.client.HTTPConnection("localhost", port)
            body = json.dumps({"instances": _texts(notes)})
            client.request("POST", f"/v1/models/{Path(export).name}:predict", body)
            if "predictions" not in json.load(client.getresponse()):
                sys.exit("The server refused the notes.")
        finally:
            process.terminate()


def app(model: str, notes: Path) -> None:
    """From starting the app until every note is coded, opened and finished."""
    with running_app(model, notes, "--labels-column=") as client:
        while client.ask(None, "worklist", limit=1)["waiting"]:
            time.sleep(POLL_SECONDS)
        for key in range(1, len(_texts(notes)) + 1):
            revision = client.ask(None, f"encounters/{key}")["revision"]
            client.ask(None, f"encounters/{key}/decisions", revision=revision, action="finish")


def _texts(notes: Path) -> list[str]:
    return [json.loads(line)["text"] for line in notes.read_text("utf-8").splitlines()]


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (python, saved_model, server, app)}
    jobs[sys.argv[1]](sys.argv[2], Path(sys.argv[3]))
