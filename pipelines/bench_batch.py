"""Check `icdkeras batch` on synthetic notes: its answers, its speed and its memory.

python -m pipelines.bench_batch icd10cm [answers] [speed] [memory]

It exits with status 1 if a target is missed. `answers` needs PySpark and Java.
"""

import argparse
import json
import math
import random
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from icdkeras.batch import code_file
from icdkeras.corpora import prepare_demo
from pipelines.measuring import measure_family

TWO_EXECUTORS = "local-cluster[2,1,1024]"
TOLERANCE = 1e-5  # of a probability
LEAST_SPEED_UP = 1.7
MOST_MEMORY_GROWTH = 1.1
NIGHT_NOTES, NIGHT_HOURS = 2_000_000, 8
SHORT_WORDS = 8  # in the notes of `memory`, which needs many
NUM_PARTS = 20  # in the jobs of `answers` and `speed`
TRIAL_NOTES = 32
COMMAND = (sys.executable, "-m", "icdkeras")


class Benchmark:
    def __init__(self, model: str, folder: Path) -> None:
        self.model, self.folder = model, folder
        texts = (note.text for note in prepare_demo(folder / "demo").documents("train"))
        self.sentences = [line for text in texts for line in re.split(r"(?<=\.)\s+", text)]

    def write_notes(self, count: int, words: int) -> Path:
        """Notes of at least `words` words, drawn from the demo corpus's sentences."""
        generator = random.Random(0)

        def sentences() -> Iterator[str]:
            length = 0
            while length < words:
                yield (sentence := generator.choice(self.sentences))
                length += len(sentence.split())

        path = self.folder / f"{count}-notes-of-{words}.jsonl"
        with path.open("w", encoding="utf-8") as file:
            for number in range(count):
                file.write(json.dumps({"id": f"n{number}", "text": " ".join(sentences())}) + "\n")
        return path

    def answers(self, count: int, words: int) -> bool:
        """Two workers, and two Spark executors, beside `predict`."""
        notes, expected = self.write_notes(count, words), self.folder / "predicted.parquet"
        _run("predict", self.model, notes, "--out", expected)
        is_met = True
        for name, flag in (("2 workers", "--workers=2"), ("Spark", f"--spark={TWO_EXECUTORS}")):
            out = self.folder / name
            _run("batch", self.model, notes, "--out", out, flag, f"--part-size={_part(count)}")
            ours, theirs = (
                pd.read_parquet(path).sort_values(["id", "code"], ignore_index=True)
                for path in (out, expected)
            )
            is_same = ours.drop(columns="probability").equals(theirs.drop(columns="probability"))
            gap = (ours["probability"] - theirs["probability"]).abs().max()
            print(
                f"{name} beside predict, over {len(theirs):,} rows: the largest gap in probability "
                f"is {gap:.1g}, and the other columns are {'equal' if is_same else 'NOT equal'}."
            )
            is_met &= is_same and gap <= TOLERANCE
        return is_met

    def speed(self, seconds: int, words: int) -> bool:
        """Notes a second once the model is loaded, and how long the rest of the job takes."""
        # A short trial finds how many notes keep one worker busy for that many seconds.
        trial_notes = self.write_notes(TRIAL_NOTES, words)
        trial = code_file(self.model, trial_notes, self.folder / "trial", workers=1)
        count = NUM_PARTS * math.ceil(seconds * TRIAL_NOTES / trial.seconds / NUM_PARTS)
        notes, speeds = self.write_notes(count, words), []
        print(f"| Workers | Notes of {words} words a second | Start-up |\n|---|---|---|")
        for workers in (1, 2):
            started, out = time.perf_counter(), self.folder / f"speed-{workers}"
            job = code_file(self.model, notes, out, workers=workers, part_size=_part(count))
            speeds.append(count / job.seconds)
            start_up = time.perf_counter() - started - job.seconds
            print(f"| {workers} | {speeds[-1]:.1f} | {start_up:.0f} s |", flush=True)
        cores = math.ceil(NIGHT_NOTES / (NIGHT_HOURS * 3600) / (speeds[1] / 2))
        print(
            f"Two workers are {speeds[1] / speeds[0]:.2f} times as fast as one. Cores for "
            f"{NIGHT_NOTES:,} such notes in {NIGHT_HOURS} hours, at the speed of two: {cores}."
        )
        return speeds[1] / speeds[0] >= LEAST_SPEED_UP

    def memory(self, counts: list[int]) -> bool:
        """The peak of the job and its two workers together."""
        peaks = []
        print("| Short notes | Peak memory, with two workers | Time |\n|---|---|---|")
        for count in counts:
            notes, out = self.write_notes(count, SHORT_WORDS), self.folder / f"memory-{count}"
            started = time.perf_counter()
            peaks.append(_run("batch", self.model, notes, "--out", out, "--workers=2"))
            seconds = time.perf_counter() - started
            print(f"| {count:,} | {peaks[-1] / 1e9:.2f} GB | {seconds:.0f} s |", flush=True)
        return peaks[-1] <= MOST_MEMORY_GROWTH * peaks[0]


def _part(count: int) -> int:
    return math.ceil(count / NUM_PARTS)


def _run(*arguments: object) -> int:
    """Run the command, and return the most bytes that its processes held at one time."""
    return measure_family(*COMMAND, *arguments)[1]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a run, an export or icd10cm")
    parser.add_argument("cases", nargs="*", help="answers, speed or memory (default: all)")
    parser.add_argument("--words", type=int, default=500, help="in a note (default: 500)")
    parser.add_argument("--answers-notes", type=int, default=100, metavar="N")
    parser.add_argument("--speed-seconds", type=int, default=240, help="for one worker")
    parser.add_argument("--memory-notes", type=int, nargs=2, default=[10_000, 100_000], metavar="N")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        benchmark = Benchmark(args.model, Path(folder))
        cases = {
            "answers": lambda: benchmark.answers(args.answers_notes, args.words),
            "speed": lambda: benchmark.speed(args.speed_seconds, args.words),
            "memory": lambda: benchmark.memory(args.memory_notes),
        }
        if unknown := set(args.cases) - set(cases):
            parser.error(f"the cases are {', '.join(cases)}, and not {unknown.pop()}")
        missed = [name for name in args.cases or cases if not cases[name]()]
    print(f"Targets missed: {', '.join(missed)}." if missed else "Every target was met.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
