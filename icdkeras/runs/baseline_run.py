"""A finished run of a classifier on TF-IDF."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from icdkeras.baselines import Baseline
from icdkeras.runs import manifest as files
from icdkeras.runs.manifest import Manifest
from icdkeras.runs.run import RawScores, Run
from icdkeras.tokenizers.words import WordReader


class BaselineRun(Run):
    """It predicts and can be scored, but has neither evidence nor an export."""

    explains = False

    def __init__(self, path: Path, manifest: Manifest) -> None:
        super().__init__(path, manifest)
        self._baseline = Baseline.load(path / files.BASELINE, self.config)
        self._reader = WordReader(self.config.max_tokens)

    def _raw_scores(self, texts: Sequence[str]) -> RawScores:
        notes, truncated = self._reader.read_batch(texts)
        return RawScores(self._baseline.logits(notes), np.array([*map(len, notes)]), truncated)
