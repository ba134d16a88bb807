"""Time a model on many notes, and the command on one. The notes are cut from the invented ones."""

import io
import json
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from icdkeras.runs import Predictor
from pipelines.measuring import seconds

NOTE_WORDS = 450
WARM_UP_NOTES, TIMED_NOTES = 64, 1024
COLD_STARTS = 3
CHECKOUT, RELEASE = Path(__file__).parents[2], "2f4da15"  # the last without a network
_TIMED = """
import json, sys, time, icdkeras
model, texts = icdkeras.load(sys.argv[1]), json.load(open(sys.argv[2]))
model.predict(texts * 2)
began = time.perf_counter()
model.predict(texts * 4)
print(4 * len(texts) / (time.perf_counter() - began))
"""


def many_notes(model: Predictor, texts: Sequence[str], evidence: bool = False) -> str:
    notes = _notes(texts, TIMED_NOTES)
    model.warm_up()
    model.predict(notes[:WARM_UP_NOTES], evidence=evidence)
    taken = seconds(lambda: model.predict(notes, evidence=evidence))
    return f"{len(notes) / taken:.0f} notes of {NOTE_WORDS} words a second"


def beside_release(name: str, texts: Sequence[str]) -> str:
    """This checkout and `RELEASE` take turns, each in a new process, and the faster turn counts."""
    with tempfile.TemporaryDirectory() as folder:
        old, notes = Path(folder, "release"), Path(folder, "notes.json")
        notes.write_text(json.dumps(texts))
        archive = subprocess.check_output(["git", "-C", CHECKOUT, "archive", RELEASE, "icdkeras"])
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(old, filter="data")

        def rate(checkout: Path, model: str) -> float:
            command = [sys.executable, "-c", _TIMED, model, str(notes)]
            return float(subprocess.check_output(command, cwd=checkout, stderr=subprocess.DEVNULL))

        model = str(Path(name).resolve()) if Path(name).exists() else name
        ours, theirs = np.max([[rate(CHECKOUT, model), rate(old, "icd10cm")] for _ in range(2)], 0)
    return f"{ours:.0f} reports a second, {ours / theirs:.2f} times {RELEASE} ({theirs:.0f})"


def cold_start(name: str, texts: Sequence[str]) -> str:
    """A new process each time. The two commands take turns, and each one's fastest run counts."""
    with tempfile.TemporaryDirectory() as folder:
        note = Path(folder, "note.txt")
        note.write_text(_notes(texts, 1)[0], "utf-8")
        commands = [["-m", "icdkeras", "predict", name, str(note)], ["-c", "import tensorflow"]]
        runs = [[seconds(partial(_python, x)) for x in commands] for _ in range(COLD_STARTS)]
    ours, bare = np.min(runs, axis=0)
    return f"{ours:.1f} s for one note, {ours / bare:.2f} times `import tensorflow` ({bare:.1f} s)"


def _notes(texts: Sequence[str], count: int) -> list[str]:
    words = " ".join(texts).split(" ")
    starts = np.random.default_rng(0).integers(len(words) - NOTE_WORDS, size=count)
    return [" ".join(words[start : start + NOTE_WORDS]) for start in starts]


def _python(arguments: Sequence[str]) -> None:
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
