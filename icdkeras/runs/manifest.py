"""run.json, and the names of the other files in a run."""

import platform
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any, Self

from icdkeras import __version__
from icdkeras.config import Config
from icdkeras.corpora import Corpus
from icdkeras.errors import InputError
from icdkeras.metrics import Calibration
from icdkeras.models import Sizes
from icdkeras.storage import read_manifest, write_manifest

FORMAT_VERSION = 1
MANIFEST = "run.json"
LABELS = "labels.csv"
TOKENIZER = "tokenizer"
WEIGHTS = "model.weights.h5"
BASELINE = "tfidf"  # in the place of the tokenizer and the weights
HISTORY = "history.json"
METRICS = "metrics.json"
OUTCOMES = "test_outcomes.jsonl"
FINGERPRINTS = "training_notes.npy"
UNFINISHED = "unfinished"  # shards and the checkpoint, removed at the end


@dataclass(frozen=True)
class TrainingData:
    path: str
    name: str
    synthetic: bool
    code_systems: Sequence[str]
    content_hash: str
    counts: dict[str, int]

    @classmethod
    def of(cls, corpus: Corpus) -> Self:
        return cls(
            str(corpus.path.resolve()),
            corpus.name,
            corpus.synthetic,
            corpus.code_systems,
            corpus.content_hash,
            corpus.counts,
        )

    def open(self) -> Corpus:
        corpus = Corpus.open(self.path) if Path(self.path).is_dir() else None
        if corpus is None or corpus.content_hash != self.content_hash:
            raise InputError(
                f"The corpus that the run was trained on, {self.path}, has moved or changed. "
                "Name the corpus to use with --data."
            )
        return corpus


def package_versions() -> dict[str, str]:
    packages = ("keras", "tensorflow", "tensorflow-text", "jax", "gensim", "numpy", "scikit-learn")
    installed = {p: next(iter(metadata.distributions(name=p)), None) for p in packages}
    return {
        "icdkeras": __version__,
        "python": platform.python_version(),
        **{name: package.version for name, package in installed.items() if package},
    }


@dataclass(frozen=True)
class Manifest:
    preset: str
    config: Config
    data: TrainingData
    sizes: Sizes
    tokenizer: str
    finished: bool = False
    threshold: float = 0.5
    calibration: Calibration = field(default_factory=Calibration)
    versions: dict[str, str] = field(default_factory=package_versions)

    def write(self, folder: Path) -> None:
        write_manifest(folder / MANIFEST, FORMAT_VERSION, asdict(self))

    @classmethod
    def read_finished(cls, folder: Path) -> Self:
        manifest = cls.read(folder)
        if not manifest.finished:
            raise InputError(
                f"{folder} has no trained weights yet. Repeat its `icdkeras train` command to "
                "resume."
            )
        return manifest

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not (folder / MANIFEST).is_file():
            raise InputError(
                f"{folder} is not a run: it has no {MANIFEST}. Make one with `icdkeras train`."
            )
        stored: dict[str, Any] = read_manifest(folder / MANIFEST, FORMAT_VERSION)
        del stored["format_version"]
        try:
            parts = {
                "config": Config.from_dict(stored["config"]),
                "data": TrainingData(**stored["data"]),
                "sizes": Sizes(**stored["sizes"]),
                "calibration": Calibration(**stored["calibration"]),
            }
            return cls(**{**stored, **parts})
        except (KeyError, TypeError, AttributeError):
            raise InputError(f"{folder / MANIFEST} is damaged. Restore it.") from None
