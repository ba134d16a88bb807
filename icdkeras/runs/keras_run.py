"""A finished run of a Keras model."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from icdkeras.backends import compile_inference, leave_accelerators_to_jax
from icdkeras.errors import InputError
from icdkeras.models import build_model
from icdkeras.runs import manifest as files
from icdkeras.runs.manifest import Manifest
from icdkeras.runs.predictor import Attended
from icdkeras.runs.run import RawScores, Run
from icdkeras.tokenizers.base import Tokens
from icdkeras.tokenizers.loading import load_tokenizer


class KerasRun(Run):
    """A run with its Keras `model` and its `tokenizer`."""

    def __init__(self, path: Path, manifest: Manifest) -> None:
        leave_accelerators_to_jax()
        super().__init__(path, manifest)
        self.tokenizer = load_tokenizer(manifest.tokenizer, path / files.TOKENIZER)
        self.phrase_sizes = self.tokenizer.phrase_sizes
        self.model = build_model(self.config, manifest.sizes)
        self.explains = self.model.head.explains
        self._tokenize = self.tokenizer.compiled()
        try:
            self.model.load_weights(path / files.WEIGHTS)
        except (OSError, ValueError, KeyError):
            raise InputError(
                f"{path / files.WEIGHTS} is missing or damaged, so the run has no trained weights. "
                "Restore it, or train again with --overwrite."
            ) from None

    def _raw_scores(self, texts: Sequence[str]) -> RawScores:
        tokens = self._tokenize(texts)
        logits = self._compiled_call(_inputs(tokens))[: len(texts)]
        return RawScores(logits, (tokens.ends > tokens.starts).sum(axis=1), tokens.truncated)

    def _attend(self, texts: Sequence[str], label_ids: np.ndarray) -> Attended:
        tokens = self._tokenize(texts)
        energy, attention = self._compiled_explain({**_inputs(tokens), "label_ids": label_ids})
        rows = len(texts)
        offsets = (tokens.starts, tokens.ends, tokens.padding_mask)
        return Attended(energy[:rows], attention[:rows], *offsets)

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
