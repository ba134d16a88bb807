"""run.json, and the names of the other files in a run."""

import platform
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from importlib import metadata
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, TypeAdapter

from icdkeras import __version__
from icdkeras.config import Config
from icdkeras.corpora import Corpus
from icdkeras.errors import InputError, damaged
from icdkeras.hashes import files_in, hash_files
from icdkeras.metrics import Calibration
from icdkeras.storage import read_manifest, write_manifest

FORMAT_VERSION = 3
MANIFEST = "run.json"
LABELS = "labels.csv"
TOKENIZER = "tokenizer"
WEIGHTS = "model.weights.h5"
HISTORY = "history.json"
METRICS = "metrics.json"
OUTCOMES = "test_outcomes.jsonl"
LEARNING = "learning.json"
CODE_CHANGES = "code_changes.csv"
FINGERPRINTS = "training_notes.npy"
TENSORBOARD = "tensorboard"
UNFINISHED = "unfinished"  # tokenized notes and the checkpoint, removed when training ends
# These change after the model is written, and have no effect on its answers.
UNHASHED = (MANIFEST, HISTORY, METRICS, OUTCOMES, LEARNING, CODE_CHANGES, TENSORBOARD, UNFINISHED)


@dataclass(frozen=True)
class TrainingData:
    """The corpus on which a run was trained."""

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
    """What a run stores about its model, whatever the family."""

    preset: str
    config: Config
    num_labels: int
    sizes: dict[str, Any]  # what the family needs, beyond the config, to load the model
    code_systems: Sequence[str] = ()  # empty for labels that are not ICD codes
    data: TrainingData | None = None  # None for a model that was not trained on a corpus
    finished: bool = False
    threshold: Annotated[float, Field(gt=0, le=1)] = 0.5
    calibration: Calibration = field(default_factory=Calibration)
    survivors: Annotated[int, Field(ge=0)] = 0  # the labels that prediction keeps; 0 keeps all
    versions: dict[str, str] = field(default_factory=package_versions)
    made_from: str | None = None  # the name of the run that `learn` or `add_codes` started from
    hashes: dict[str, str] = field(default_factory=dict)  # by file

    @property
    def trained_on(self) -> TrainingData:
        """`data`, for a caller that cannot do without it."""
        if self.data is None:
            raise InputError(
                f"{self.preset} has no corpus and no scores of its own. Score it on a corpus with "
                "`icdkeras evaluate --data`."
            )
        return self.data

    def write(self, folder: Path) -> None:
        write_manifest(folder / MANIFEST, FORMAT_VERSION, asdict(self))

    def seal(self, folder: Path) -> None:
        """Write the manifest into a new `folder`, with the hashes of the model's files there."""
        replace(self, hashes=hash_files(folder, files_in(folder, UNHASHED))).write(folder)

    @classmethod
    def read(cls, folder: Path, upgrade: Callable[[dict[str, Any]], dict[str, Any]] = dict) -> Self:
        """A user's run may be in an earlier format, so read it with `migrate.manifests.read`."""
        if not (folder / MANIFEST).is_file():
            raise InputError(
                f"{folder} is not a run: it has no {MANIFEST}. Make one with `icdkeras train`."
            )
        stored = read_manifest(folder / MANIFEST, FORMAT_VERSION)
        try:
            stored = upgrade(stored)
            # A default would hide the loss of one of these.
            if not stored.keys() >= {"finished", "threshold", "calibration", "hashes"}:
                raise damaged(folder / MANIFEST)
            return TypeAdapter(cls).validate_python(stored)
        except (KeyError, TypeError, ValueError):
            raise damaged(folder / MANIFEST) from None
