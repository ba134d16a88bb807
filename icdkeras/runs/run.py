"""A finished training run."""

import abc
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from icdkeras.corpora import Corpus, read_labels
from icdkeras.errors import InputError
from icdkeras.runs import manifest as files
from icdkeras.runs.manifest import Manifest
from icdkeras.runs.predictor import Predictor, Scored, batches
from icdkeras.storage import PathLike, read_json


class RawScores(NamedTuple):
    logits: np.ndarray  # (batch, labels)
    num_tokens: np.ndarray
    truncated: np.ndarray

    def masked_logits(self) -> np.ndarray:
        return np.where(self.num_tokens[:, None] > 0, self.logits, -np.inf)


class Run(Predictor):
    """A trained model, and the record of how it was made."""

    def __init__(self, path: Path, manifest: Manifest) -> None:
        self.path = path
        self.manifest = manifest
        self.preset = manifest.preset
        self.config = manifest.config
        self.threshold = manifest.threshold
        self.synthetic = manifest.data.synthetic
        self.labels = read_labels(path / files.LABELS)
        if len(self.labels) != manifest.sizes.num_labels:
            raise InputError(
                f"{path / files.LABELS} has {len(self.labels)} labels, and the model has "
                f"{manifest.sizes.num_labels}. Restore the file."
            )

    @abc.abstractmethod
    def _raw_scores(self, texts: Sequence[str]) -> RawScores: ...

    @property
    def metrics(self) -> dict[str, Any]:
        """The metrics that training recorded, by split."""
        return read_json(self.path / files.METRICS)

    @property
    def history(self) -> dict[str, Any]:
        return read_json(self.path / files.HISTORY)

    def corpus(self, data: PathLike | None = None) -> Corpus:
        """The corpus at `data`, or else the one that the run was trained on."""
        return self.manifest.data.open() if data is None else Corpus.open(data)

    def logits(self, texts: Sequence[str]) -> np.ndarray:
        """(notes, labels) before calibration; minus infinity for a note without a token."""
        logits = np.empty((len(texts), len(self.labels)), np.float32)
        for rows in batches(texts):
            logits[rows] = self._raw_scores([texts[row] for row in rows]).masked_logits()
        return logits

    def _score(self, texts: Sequence[str]) -> Scored:
        raw = self._raw_scores(texts)
        probabilities = self.manifest.calibration.probabilities(raw.masked_logits())
        return Scored(probabilities, raw.num_tokens, raw.truncated)
