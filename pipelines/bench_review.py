"""Time the coders' app over HTTP, with many notes in its store.

python -m pipelines.bench_review [--notes 100000] [--model icd10cm] [--wait]

The notes are copies of the invented examples. Unless --wait is given, the model is still coding
them in the background while the requests are timed, which is the app at its busiest.
"""

import argparse
import csv
import http.client
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

EXAMPLES = Path(__file__).parents[1] / "docs" / "example_notes.csv"
NUM_OPENED = 100
# Each is timed at every keystroke, as the app asks for it.
CODE_SEARCHES = (
    "t2dm",
    "ckd stage 3",
    "right knee pain",
    "hip fracture left",
    "hypertensoin",
    "S72.0",
)
NOTE_SEARCHES = ("ankle sprain", "E11.22", "copy-4711")


class Client:
    def __init__(self, link: str) -> None:
        parts = urlsplit(link)
        self._connection = http.client.HTTPConnection(parts.netloc)
        self._headers = {
            "Authorization": f"Bearer {parts.fragment}",
            "Content-Type": "application/json",
        }
        self.milliseconds: dict[str, list[float]] = {}

    def ask(self, measure: str | None, path: str, **body: object) -> Any:
        """Post `body`, or get `path` if there is none, and record the time under `measure`."""
        method, content = ("POST", json.dumps(body)) if body else ("GET", None)
        start = time.perf_counter()
        self._connection.request(method, f"/api/{path}", content, self._headers)
        response = self._connection.getresponse()
        answer = json.load(response)
        if response.status != http.HTTPStatus.OK:
            sys.exit(f"{path} answered {response.status}: {answer}")
        if measure:
            self.milliseconds.setdefault(measure, []).append(1000 * (time.perf_counter() - start))
        return answer


def write_notes(path: Path, count: int) -> None:
    with EXAMPLES.open(encoding="utf-8", newline="") as file:
        examples = list(csv.DictReader(file))
    with path.open("w", encoding="utf-8") as file:
        for number, example in zip(range(count), cycle(examples)):
            file.write(json.dumps(example | {"id": f"copy-{number}"}) + "\n")


@contextmanager
def running_app(model: str, notes: Path, *options: str) -> Iterator[Client]:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "icdkeras", "review", model, str(notes)]
        flags = ["--store", str(Path(folder, "reviews.db")), "--port", "0", *options]
        with subprocess.Popen([*command, *flags], stdout=subprocess.PIPE, text=True) as app:
            try:
                link = next((line.split()[-1] for line in app.stdout or () if "#" in line), None)
                yield Client(link or sys.exit("The app did not start."))
            finally:
                app.terminate()


def keystrokes(searches: tuple[str, ...]) -> list[str]:
    return [search[:length] for search in searches for length in range(1, len(search) + 1)]


def measure(client: Client, count: int) -> None:
    for key in range(count, 0, -max(1, count // NUM_OPENED)):
        client.ask("Open a note that the model has yet to code", f"encounters/{key}")
        opened = client.ask("Open a note that is coded", f"encounters/{key}")
        decision = {"revision": opened["revision"], "action": "finish"}
        client.ask("Save a decision", f"encounters/{key}/decisions", **decision)
        client.ask("List the least sure", "worklist", order="least_sure", statuses=["new"])
    for search in keystrokes(CODE_SEARCHES):
        client.ask("Search the codes", "codes", search=search)
    for search in keystrokes(NOTE_SEARCHES):
        client.ask("Search the worklist", "worklist", search=search)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--notes", type=int, default=100_000)
    parser.add_argument("--model", default="icd10cm")
    parser.add_argument("--wait", action="store_true", help="let the model code every note first")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_notes(notes := Path(folder, "notes.jsonl"), args.notes)
        with running_app(args.model, notes) as client:
            while args.wait and client.ask(None, "worklist", limit=1)["waiting"]:
                time.sleep(1)
            measure(client, args.notes)
    print(f"| With {args.notes:,} notes | Median | 95th percentile |", "|---|---|---|", sep="\n")
    for name, times in client.milliseconds.items():
        slow = statistics.quantiles(times, n=20, method="inclusive")[-1]
        print(f"| {name} | {statistics.median(times):.0f} ms | {slow:.0f} ms |")


if __name__ == "__main__":
    main()
