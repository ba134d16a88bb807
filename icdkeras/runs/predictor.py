"""Predictions and explanations, the same from a run and from an export."""

import abc
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from icdkeras.corpora import Label
from icdkeras.errors import InputError
from icdkeras.metrics import top_labels
from icdkeras.runs.phrases import key_phrases
from icdkeras.runs.results import Explanation, Prediction, Suggestion

MAX_BATCH = 32
BATCH_CHARACTERS = 200_000


class Scored(NamedTuple):
    probabilities: np.ndarray  # (batch, labels); zeros for a note without a token
    num_tokens: np.ndarray
    truncated: np.ndarray


class Attended(NamedTuple):
    energy: np.ndarray  # (batch, n, heads, tokens)
    attention: np.ndarray
    token_starts: np.ndarray  # (batch, tokens)
    token_ends: np.ndarray
    padding_mask: np.ndarray


class Predictor(abc.ABC):
    """A trained model that reads raw notes. `icdkeras.load` returns one."""

    path: Path
    preset: str
    labels: list[Label]
    threshold: float
    synthetic: bool  # whether it was trained on synthetic notes
    explains: bool
    phrase_sizes: Sequence[int]

    @abc.abstractmethod
    def _score(self, texts: Sequence[str]) -> Scored: ...

    def _attend(self, texts: Sequence[str], label_ids: np.ndarray) -> Attended:
        raise NotImplementedError  # only where `explains` is false

    @cached_property
    def codes(self) -> list[str]:
        return [label.code for label in self.labels]

    def probabilities(self, texts: Iterable[str]) -> np.ndarray:
        """(notes, labels), in the order of `labels`."""
        texts = _as_notes(texts)
        probabilities = np.empty((len(texts), len(self.labels)), np.float32)
        for rows, _, scored in self._scored_batches(texts):
            probabilities[rows] = scored.probabilities
        return probabilities

    def predict(
        self, texts: Iterable[str], top_k: int | None = None, evidence: bool = False
    ) -> list[Prediction]:
        """Each note's assigned codes, or its `top_k` most probable, with key phrases if asked."""
        texts = _as_notes(texts)
        _check_top_k(top_k)
        if evidence:
            self._check_explains()
        results: dict[int, Prediction] = {}
        for rows, batch, scored in self._scored_batches(texts):
            chosen = [self._choose(probabilities, top_k) for probabilities in scored.probabilities]
            found: Sequence[Prediction] = self._predictions(scored, chosen)
            if evidence:
                found = self._explanations(batch, found, chosen)
            for row, result in zip(rows, found, strict=True):
                results[row] = Prediction(result.codes, result.num_tokens, result.truncated)
        return [results[row] for row in range(len(texts))]

    def explain(
        self, texts: Iterable[str], top_k: int | None = 15, codes: Sequence[str] | None = None
    ) -> list[Explanation]:
        """Predictions with key phrases and each token's energy and attention.

        They cover `codes` in the order given, or else the `top_k` most probable, or with
        `top_k=None` the assigned ones.
        """
        texts = _as_notes(texts)
        _check_top_k(top_k)
        self._check_explains()
        given = None if codes is None else self._label_ids(codes)
        results: dict[int, Explanation] = {}
        for rows, batch, scored in self._scored_batches(texts):
            chosen = [
                self._choose(probabilities, top_k) if given is None else given
                for probabilities in scored.probabilities
            ]
            found = self._explanations(batch, self._predictions(scored, chosen), chosen)
            results.update(zip(rows, found, strict=True))
        return [results[row] for row in range(len(texts))]

    def _scored_batches(
        self, texts: Sequence[str]
    ) -> Iterator[tuple[list[int], list[str], Scored]]:
        for rows in batches(texts):
            batch = [texts[row] for row in rows]
            yield rows, batch, self._score(batch)

    def _choose(self, probabilities: np.ndarray, top_k: int | None) -> np.ndarray:
        assigned = int(np.count_nonzero(probabilities >= self.threshold))
        return top_labels(probabilities, assigned if top_k is None else top_k)

    def _predictions(self, scored: Scored, chosen: Sequence[np.ndarray]) -> list[Prediction]:
        def suggest(label_id: int, probability: np.float32) -> Suggestion:
            label = self.labels[label_id]
            assigned = bool(probability >= self.threshold)
            return Suggestion(label.code, label.title, float(probability), assigned)

        return [
            Prediction(tuple(map(suggest, ids, row[ids])), int(num_tokens), bool(truncated))
            for ids, row, num_tokens, truncated in zip(chosen, *scored, strict=True)
        ]

    def _explanations(
        self, texts: Sequence[str], predictions: Sequence[Prediction], chosen: Sequence[np.ndarray]
    ) -> list[Explanation]:
        width = max(1, *map(len, chosen))
        label_ids = np.array([np.pad(ids, (0, width - len(ids))) for ids in chosen], np.int32)
        explanations = []
        for text, prediction, *row in zip(
            texts, predictions, *self._attend(texts, label_ids), strict=True
        ):
            note = Attended(*row)
            length, count = note.padding_mask.sum(), len(prediction.codes)
            starts, ends = note.token_starts[:length], note.token_ends[:length]
            energy, attention = note.energy[:count, :, :length], note.attention[:count, :, :length]
            codes = tuple(
                replace(code, evidence=key_phrases(text, starts, ends, scores, self.phrase_sizes))
                for code, scores in zip(prediction.codes, energy, strict=True)
            )
            facts = (prediction.num_tokens, prediction.truncated)
            explanations.append(Explanation(codes, *facts, starts, ends, energy, attention))
        return explanations

    @cached_property
    def _label_index(self) -> dict[str, int]:
        return {code: index for index, code in enumerate(self.codes)}

    def _label_ids(self, codes: Sequence[str]) -> np.ndarray:
        codes = [codes] if isinstance(codes, str) else codes
        if unknown := [code for code in codes if code not in self._label_index]:
            raise InputError(
                f"{self.path} has no code {unknown[0]!r}. Its codes are spelled like "
                f"{self.codes[0]!r}, and labels.csv lists them."
            )
        return np.array([self._label_index[code] for code in codes], np.int32)

    def _check_explains(self) -> None:
        if not self.explains:
            raise InputError(
                f"{self.preset} has no attention, so it has no evidence to show. "
                "Train a model that has, such as cnn_p."
            )


def batches(texts: Sequence[str]) -> Iterator[list[int]]:
    """Indices into `texts`, in groups of similar length and bounded size."""
    rows: list[int] = []
    for row in sorted(range(len(texts)), key=lambda row: len(texts[row])):
        size = min(len(texts[row]), BATCH_CHARACTERS // 8)  # the rest is seldom read
        if len(rows) == MAX_BATCH or (len(rows) + 1) * size > BATCH_CHARACTERS:
            yield rows
            rows = []
        rows.append(row)
    if rows:
        yield rows


def _as_notes(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str | bytes):
        raise InputError("texts must be a list of notes. For one note, pass [text].")
    notes = list(texts)
    for index, note in enumerate(notes):
        if not isinstance(note, str):
            raise InputError(f"A note must be a str, but note {index} is {type(note).__name__}.")
    return notes


def _check_top_k(top_k: int | None) -> None:
    if top_k is not None and top_k < 1:
        raise InputError(f"top_k must be at least 1. Received: {top_k}")
