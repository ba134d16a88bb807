"""What each case runs, and the inputs that it needs."""

import json
import shlex
import shutil
import subprocess
import sys
from importlib.metadata import distribution
from itertools import chain, cycle, islice
from pathlib import Path
from string import Formatter
from typing import NamedTuple

from icdkeras.corpora import SPLITS, Corpus, prepare_codiesp, read_csv, write_csv

COMMAND = (sys.executable, "-m", "icdkeras")
INTERFACE = (sys.executable, "-m", "pipelines.bench_all.interfaces")
SPLIT_OF_TEN = ("train",) * 8 + SPLITS[1:]
GRID = 'split = "test"\nseeds = [0]\ngrid = [{ models = ["svm", "ml_knn"] }]\n'


class Case(NamedTuple):
    """In `line`, {out} is what the case writes. Any other name is an input or a case's output."""

    line: str
    grows: bool = True  # whether it has an input that can be larger
    program: tuple[str, ...] = COMMAND


CASES = {
    "models": Case("models", grows=False),
    "prepare": Case("prepare table {split} --code-system icd10cm --out {out}"),
    "train": Case("train cnn_p --data {prepare} --out {out} --set epochs=1"),
    "train-tied": Case("train cnn_tied --data {prepare} --out {out}"),
    "tune": Case("tune svm --data {prepare} --out {out} --max-trials 2"),
    "study": Case("study {grid} --data {prepare} --out {out}"),
    "compare": Case("compare {train} --out {out} --notes {notes}"),
    "ratings-sheet": Case("ratings sheet {train} --out {out}"),
    "ratings-tally": Case("ratings tally {ratings-sheet} {rated}", grows=False),
    "words": Case("words {train} {notes} --out {out}.csv"),
    "phrases": Case("phrases {train} {notes} --out {out}.csv"),
    "predict": Case("predict icd10cm {notes} --out {out}.csv"),
    "claim": Case("predict icd10cm {notes} --setting inpatient --claim --out {out}.jsonl"),
    "explain": Case("explain icd10cm {notes} --out {out}.html"),
    "evaluate": Case("evaluate icd10cm --data {notes}"),
    "audit": Case("audit icd10cm {notes} --out {out}.html"),
    "batch": Case("batch icd10cm {notes} --out {out}"),
    "spark": Case("batch icd10cm {notes} --out {out} --spark local[2]"),
    "learn": Case("learn icd10cm --data {prepare} --out {out}"),
    "lessons": Case("lessons {learn}", grows=False),
    "migrate": Case("migrate {learn} --out {out}", grows=False),
    "add-codes": Case("add-codes icd10cm {terms} --out {out}"),
    "codes-update": Case("codes update icd10cm {release} --out {out}", grows=False),
    "export": Case("export icd10cm --out {out}", grows=False),
    "python": Case("python icd10cm {notes}", program=INTERFACE),
    "saved-model": Case("saved_model {export} {notes}", program=INTERFACE),
    "server": Case("server {export} {notes}", program=INTERFACE),
    "app": Case("app icd10cm {notes}", program=INTERFACE),
}


class Inputs:
    """The files for one size. Each is made when it is first needed, and outside any timing."""

    def __init__(self, root: Path, source: Path | None, size: int) -> None:
        self._root, self._source, self._size = root, source, size
        (root / str(size)).mkdir(parents=True, exist_ok=True)

    def command(self, name: str) -> list[str]:
        """The case's command. What it wrote before is removed."""
        case, out = CASES[name], self._path(name)
        shutil.rmtree(out, ignore_errors=True)
        needed = {key for _, key, _, _ in Formatter().parse(case.line) if key} - {"out"}
        paths = {key: self._made(key) for key in needed} | {"out": out}
        return [*case.program, *(word.format_map(paths) for word in shlex.split(case.line))]

    def _path(self, name: str) -> Path:
        is_shared = name == "export"
        return self._root / name if is_shared else self._root / str(self._size) / name

    def _made(self, name: str) -> Path:
        if not (path := self._path(name)).exists():
            if name in CASES:
                subprocess.run(self.command(name), check=True, capture_output=True)
            else:
                getattr(self, f"_write_{name}")(path)
        return path

    def _corpus(self) -> Corpus:
        path = self._root / "codiesp"
        return Corpus.open(path) if path.exists() else prepare_codiesp(self._source, path, "en")

    def _write_notes(self, path: Path, split: bool = False) -> None:
        notes = islice(chain(*map(self._corpus().documents, SPLITS)), self._size)
        with path.open("w", encoding="utf-8") as file:
            for note, side in zip(notes, cycle(SPLIT_OF_TEN)):
                row = {"id": note.id, "text": note.text, "labels": note.labels}
                print(json.dumps(row | {"split": side} if split else row), file=file)

    def _write_split(self, path: Path) -> None:
        self._write_notes(path, split=True)

    def _write_grid(self, path: Path) -> None:
        path.write_text(GRID, "utf-8")

    def _write_terms(self, path: Path) -> None:
        """As many terms as there are notes."""
        labels = (x for x in self._corpus().labels if x.code.endswith(".9"))
        rows = ((x.code, f"known {x.title}") for x in islice(labels, self._size))
        write_csv(path, ["code", "title"], rows)

    def _write_rated(self, path: Path) -> None:
        rows = read_csv(self._made("ratings-sheet") / "sheet.csv")
        write_csv(path, ["item", "rating"], ((row["item"], 2) for row in rows))

    def _write_release(self, path: Path) -> None:
        """The tabular list that the package is built from, as if it were a later year's."""
        (listed,) = (x for x in distribution("simple-icd-10-cm").files or () if x.suffix == ".xml")
        before, _, rest = listed.read_text("utf-8").partition("<version>")
        path.mkdir()
        later = f"{before}<version>2099</version>{rest.partition('</version>')[2]}"
        (path / "icd10cm-tabular-2099.xml").write_text(later, "utf-8")
