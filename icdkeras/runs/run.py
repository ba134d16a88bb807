"""A finished training run."""

import os
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import keras
import numpy as np

from icdkeras import manifest as files
from icdkeras.coder.stamp import current_stamp
from icdkeras.codes.code_set import CodeSet
from icdkeras.corpora import Corpus, read_labels
from icdkeras.encounter_facts import EncounterFacts
from icdkeras.errors import InputError, is_out_of_memory
from icdkeras.families.keras_model import KerasModel
from icdkeras.families.loaded import Attended, LoadedModel, Policy, RawScores, StoredRun
from icdkeras.hashes import check_hashes
from icdkeras.manifest import Manifest
from icdkeras.migrate import coder_runs, format_1_labels, manifests
from icdkeras.runs.predictor import Facts, Predictor, Scored, Setting
from icdkeras.runs.version import model_version
from icdkeras.storage import PathLike, read_json
from icdkeras.tokenizers.base import Tokenizer


class Run(Predictor):
    """A trained model of any family, and the record of how it was made."""

    def __init__(
        self, path: Path, manifest: Manifest, bfloat16: bool = False, checked: bool = False
    ) -> None:
        """`checked` says that the files have just been held to the manifest's hashes."""
        if not checked:
            check_hashes(path, manifest.hashes)
        self.path = path
        self.manifest = manifest
        self.preset = manifest.preset
        self.config = manifest.config
        self.code_systems = manifest.code_systems
        self.threshold = manifest.threshold
        self.max_tokens = manifest.config.max_tokens
        self.survivors = manifest.survivors
        self.synthetic = manifest.data is not None and manifest.data.synthetic
        self.labels = read_labels(path / files.LABELS)
        if len(self.labels) != manifest.num_labels:
            raise InputError(
                f"{path / files.LABELS} has {len(self.labels)} labels, and the model has "
                f"{manifest.num_labels}. Restore the file."
            )
        self.family = manifests.family_for(manifest)
        stored = StoredRun(path, manifest, self.labels, bfloat16)
        format_1_labels.check_labels(stored)
        if coder_runs.is_outdated(manifest):
            stored = coder_runs.on_current_coder(stored)
        self.loaded: LoadedModel = self.family.load(stored)
        self.explains = self.loaded.explains
        self.bfloat16 = self.loaded.bfloat16
        self.phrase_sizes = self.loaded.phrase_sizes
        self.finds_mentions = self.loaded.finds_mentions
        self.release = self.loaded.release
        if os.environ.get("TF_NUM_INTEROP_THREADS") != "1":  # as a batch job's workers have it
            self.batches_at_once = self.loaded.batches_at_once

    @cached_property
    def version(self) -> str:  # type: ignore[override]
        if coder_runs.is_outdated(self.manifest):  # its answers are now the current coder's
            return model_version(self.preset, {}, self.stored_version, current_stamp())
        return self.stored_version

    @cached_property
    def stored_version(self) -> str:
        manifest = self.manifest
        hashes = manifests.file_hashes(self.path, manifest)
        return model_version(self.preset, hashes, self.threshold, asdict(manifest.calibration))

    @property
    def graph(self) -> KerasModel | None:
        """The loaded model if it can run inside a TensorFlow graph, as an export needs."""
        return self.loaded if isinstance(self.loaded, KerasModel) else None

    @property
    def model(self) -> keras.Model:
        """The Keras model. A classical baseline has none."""
        return self._keras_part("model")

    @property
    def tokenizer(self) -> Tokenizer:
        """The Keras model's tokenizer."""
        return self._keras_part("tokenizer")

    @property
    def metrics(self) -> dict[str, Any]:
        """The metrics that training recorded, by split. A model without a corpus has none."""
        return self._record(files.METRICS, {})

    @property
    def history(self) -> dict[str, Any]:
        """The figures of each epoch, under "epochs"."""
        return self._record(files.HISTORY, {"epochs": []})

    def corpus(self, data: PathLike | None = None) -> Corpus:
        """The corpus at `data`, or else the one that the run was trained on."""
        return self.manifest.trained_on.open() if data is None else Corpus.open(data)

    def truncated(self, texts: Sequence[str]) -> np.ndarray:
        return self.loaded.truncated(texts)  # without running the model

    def logits(
        self, texts: Sequence[str], setting: Setting = None, *, facts: Facts = None
    ) -> np.ndarray:
        """(notes, labels) before calibration; minus infinity for a note without a token."""
        rows = self._by_batch(
            lambda batch: self._raw_scores(batch.texts, batch.facts).masked_logits(),
            texts,
            setting,
            facts,
        )
        return np.array(rows, np.float32).reshape(len(texts), len(self.labels))

    def _score_survivors(self, texts: Sequence[str], facts: Sequence[EncounterFacts]) -> Scored:
        return self._score(texts, facts, self.survivors)

    def _score(
        self, texts: Sequence[str], facts: Sequence[EncounterFacts], survivors: int = 0
    ) -> Scored:
        raw = self._raw_scores(texts, facts, survivors)
        probabilities = self.manifest.calibration.probabilities(raw.masked_logits())
        return Scored(probabilities, raw.num_tokens, raw.truncated, raw.findings)

    def _expect(self, batches: int) -> None:
        self.loaded.expect(batches)

    def _own_code_set(self) -> CodeSet | None:
        return self.loaded.code_set()

    def _billable(self) -> np.ndarray:
        return self.loaded.billable()

    def _raw_scores(
        self, texts: Sequence[str], facts: Sequence[EncounterFacts], survivors: int = 0
    ) -> RawScores:
        """A batch that does not fit in memory is scored in halves."""
        try:
            return self.loaded.score(texts, Policy(facts, self.threshold, survivors))
        except Exception as error:
            if len(texts) == 1 or not is_out_of_memory(error):
                raise
        middle = len(texts) // 2
        parts = (slice(middle), slice(middle, None))
        halves = [self._raw_scores(texts[part], facts[part], survivors) for part in parts]
        return RawScores._make(map(np.concatenate, zip(*halves, strict=True)))

    def _attend(
        self, texts: Sequence[str], label_ids: np.ndarray, facts: Sequence[EncounterFacts]
    ) -> Attended:
        return self.loaded.attend(texts, label_ids, Policy(facts, self.threshold))

    def _keras_part(self, name: str) -> Any:
        if self.graph is None:
            raise AttributeError(f"{self.preset} is not a Keras model, so its run has no {name}.")
        return getattr(self.graph, name)

    def _record(self, name: str, without_corpus: dict[str, Any]) -> dict[str, Any]:
        if self.manifest.data is None and not (self.path / name).exists():
            return without_corpus
        return read_json(self.path / name)
