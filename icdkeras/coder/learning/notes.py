"""Coded notes as a stream that can be read again, in folds and in batches."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np
from tqdm import tqdm

from icdkeras.coder.fact_columns import FactColumns
from icdkeras.corpora import Document

# What a note teaches is worked out from the other folds, so that it looks like a new note.
FOLDS = 10
# Terms and counts come from all the notes. The scorers have few weights, and need only so many.
MOST_IN_FOLDS = 2500
BATCH_NOTES, BATCH_CHARACTERS = 64, 150_000
BATCHES_AT_ONCE = 2

Result = TypeVar("Result")


class Batch(NamedTuple):
    documents: list[Document]
    folds: np.ndarray
    labels: list[list[int]]
    optional: list[list[int]]  # neither right nor wrong

    @property
    def texts(self) -> list[str]:
        return [document.text for document in self.documents]

    @property
    def facts(self) -> FactColumns:
        return FactColumns.of(self.documents)

    def has(self, note: np.ndarray, label: np.ndarray) -> np.ndarray:
        """Whether each of the batch's notes has the label beside it."""
        return _is_among(self.labels, note, label)

    def is_optional(self, note: np.ndarray, label: np.ndarray) -> np.ndarray:
        """Whether the label beside each of the batch's notes is optional for it."""
        return _is_among(self.optional, note, label)


def _is_among(by_note: list[list[int]], note: np.ndarray, label: np.ndarray) -> np.ndarray:
    size = len(by_note)
    cells = [one * size + row for row, labels in enumerate(by_note) for one in labels]
    return np.isin(label.astype(np.int64) * size + note, cells)


@dataclass(frozen=True)
class Notes:
    read: Callable[[], Iterable[Document]]
    count: int
    label_ids: dict[str, int]

    @property
    def count_in_folds(self) -> int:
        return sum(len(range(fold, self.count, FOLDS * self._stride)) for fold in range(FOLDS))

    @property
    def _stride(self) -> int:
        return math.ceil(self.count / MOST_IN_FOLDS)

    def batches(self, description: str, fold: int | None = None) -> Iterator[Batch]:
        """All the notes, or an even sample of one fold's, with a progress bar."""
        first, step = (0, 1) if fold is None else (fold, FOLDS * self._stride)
        numbered = islice(enumerate(self.read()), first, None, step)
        total = len(range(first, self.count, step))
        waiting: list[tuple[int, Document]] = []
        longest = 0
        for number, document in tqdm(numbered, description, total, leave=False, disable=None):
            longest = max(longest, len(document.text))
            if waiting and (
                len(waiting) == BATCH_NOTES or longest * len(waiting) > BATCH_CHARACTERS
            ):
                yield self._batch(waiting)
                waiting, longest = [], len(document.text)
            waiting.append((number, document))
        if waiting:
            yield self._batch(waiting)

    def through(
        self, read: Callable[[Batch], Result], description: str, fold: int | None = None
    ) -> Iterator[tuple[Batch, Result]]:
        """Each of the `batches`, with what `read` makes of it. One alone leaves a core idle."""
        waiting: deque[tuple[Batch, Future[Result]]] = deque()
        with ThreadPoolExecutor(BATCHES_AT_ONCE) as threads:
            for number, batch in enumerate(self.batches(description, fold)):
                waiting.append((batch, threads.submit(read, batch)))
                if number == 0 or len(waiting) > BATCHES_AT_ONCE:  # the first may build the graph
                    batch, result = waiting.popleft()
                    yield batch, result.result()
            yield from ((batch, result.result()) for batch, result in waiting)

    def _batch(self, numbered: list[tuple[int, Document]]) -> Batch:
        documents = [document for _, document in numbered]
        return Batch(
            documents,
            np.array([number % FOLDS for number, _ in numbered]),
            [self._ids(document.labels) for document in documents],
            [self._ids(document.optional) for document in documents],
        )

    def _ids(self, codes: Iterable[str]) -> list[int]:
        return [self.label_ids[code] for code in codes if code in self.label_ids]
