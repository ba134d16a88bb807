"""A finished training run."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import tensorflow as tf

from icdkeras.backends import compile_inference, leave_accelerators_to_jax
from icdkeras.corpora import Corpus, read_labels
from icdkeras.errors import InputError
from icdkeras.models import build_model
from icdkeras.runs import manifest as files
from icdkeras.runs.manifest import Manifest
from icdkeras.runs.predictor import Attended, Predictor, Scored, batches
from icdkeras.storage import PathLike, read_json
from icdkeras.tokenizers.base import Tokens, as_tensor
from icdkeras.tokenizers.loading import load_tokenizer


class Run(Predictor):
    """The Keras `model`, its `tokenizer`, and the record of how they were made."""

    def __init__(self, path: Path, manifest: Manifest) -> None:
        leave_accelerators_to_jax()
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
        self.tokenizer = load_tokenizer(manifest.tokenizer, path / files.TOKENIZER)
        self.phrase_sizes = self.tokenizer.phrase_sizes
        self.model = build_model(self.config, manifest.sizes)
        self.explains = self.model.head.explains
        try:
            self.model.load_weights(path / files.WEIGHTS)
        except (OSError, ValueError, KeyError):
            raise InputError(
                f"{path / files.WEIGHTS} is missing or damaged, so the run has no trained weights. "
                "Restore it, or train again with --overwrite."
            ) from None

    @classmethod
    def open(cls, path: PathLike) -> Self:
        path = Path(path)
        manifest = Manifest.read(path)
        if not manifest.finished:
            raise InputError(
                f"{path} has no trained weights yet. Repeat its `icdkeras train` command to resume."
            )
        return cls(path, manifest)

    @property
    def metrics(self) -> dict[str, Any]:
        """The metrics that training recorded, by split."""
        return read_json(self.path / files.METRICS)

    @property
    def history(self) -> dict[str, Any]:
        return read_json(self.path / files.HISTORY)

    def corpus(self, data: PathLike | None = None) -> Corpus:
        """The corpus at `data`, or else the one that the run was trained on."""
        if data is not None:
            return Corpus.open(data)
        trained_on = self.manifest.data
        corpus = Corpus.open(trained_on.path) if Path(trained_on.path).is_dir() else None
        if corpus is None or corpus.content_hash != trained_on.content_hash:
            raise InputError(
                f"The corpus that {self.path} was trained on, {trained_on.path}, has moved or "
                "changed. Name the corpus to use with --data."
            )
        return corpus

    def logits(self, texts: Sequence[str]) -> np.ndarray:
        """(notes, labels) before calibration; minus infinity for a note without a token."""
        logits = np.empty((len(texts), len(self.labels)), np.float32)
        for rows in batches(texts):
            logits[rows] = self._logits(self._tokenize([texts[row] for row in rows]))
        return logits

    def _score(self, texts: Sequence[str]) -> Scored:
        tokens = self._tokenize(texts)
        probabilities = self.manifest.calibration.probabilities(self._logits(tokens))
        return Scored(probabilities, _num_tokens(tokens), tokens.truncated)

    def _attend(self, texts: Sequence[str], label_ids: np.ndarray) -> Attended:
        tokens = self._tokenize(texts)
        energy, attention = self._compiled_explain({**_inputs(tokens), "label_ids": label_ids})
        rows = len(texts)
        offsets = (tokens.starts, tokens.ends, tokens.padding_mask)
        return Attended(energy[:rows], attention[:rows], *offsets)

    def _logits(self, tokens: Tokens) -> np.ndarray:
        logits = self._compiled_call(_inputs(tokens))[: len(tokens.token_ids)]
        return np.where(_num_tokens(tokens)[:, None] > 0, logits, -np.inf)

    def _tokenize(self, texts: Sequence[str]) -> Tokens:
        return Tokens(*(part.numpy() for part in self._compiled_tokenizer(as_tensor(texts))))

    @cached_property
    def _compiled_tokenizer(self) -> Any:
        signature = [tf.TensorSpec([None], tf.string)]
        return tf.function(self.tokenizer.__call__, input_signature=signature, autograph=False)

    @cached_property
    def _compiled_call(self) -> Any:
        return compile_inference(self.model, lambda x: self.model(x), self.config.max_tokens)

    @cached_property
    def _compiled_explain(self) -> Any:
        def explain(inputs: dict[str, Any]) -> Any:
            states = self.model.encode(inputs)
            return self.model.head.explain(states, inputs["padding_mask"], inputs["label_ids"])

        return compile_inference(self.model, explain, self.config.max_tokens)


def _inputs(tokens: Tokens) -> dict[str, np.ndarray]:
    return {"token_ids": tokens.token_ids, "padding_mask": tokens.padding_mask}


def _num_tokens(tokens: Tokens) -> np.ndarray:
    return (tokens.ends > tokens.starts).sum(axis=1)
