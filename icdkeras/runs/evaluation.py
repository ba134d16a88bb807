"""Score a run on a split of a corpus."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from icdkeras import metrics
from icdkeras.corpora import Corpus, Document, Label
from icdkeras.errors import InputError
from icdkeras.metrics import Scores
from icdkeras.runs.manifest import FINGERPRINTS
from icdkeras.runs.run import Run
from icdkeras.storage import atomic_file

logger = logging.getLogger(__name__)

CHUNK_CHARACTERS = 10_000_000
RARE = 5  # the most training notes that a rare code has


def in_chunks(
    documents: Iterable[Document], description: str, total: int | None = None, size: int = 512
) -> Iterator[list[Document]]:
    """Lists of documents, few enough to hold and enough to batch by length, with progress."""
    chunk: list[Document] = []
    characters = 0
    with tqdm(desc=description, total=total, unit="note", leave=False, disable=None) as progress:
        for document in documents:
            chunk.append(document)
            characters += len(document.text)
            if len(chunk) == size or characters > CHUNK_CHARACTERS:
                yield chunk
                progress.update(len(chunk))
                chunk, characters = [], 0
        if chunk:
            yield chunk


def score_split(
    score: Callable[[list[str]], np.ndarray], codes: Sequence[str], corpus: Corpus, split: str
) -> Scores:
    """Apply `score`, which gives a column for each of `codes`, to a whole split."""
    documents = corpus.documents(split)
    if not corpus.counts[split]:
        raise InputError(f"{corpus.path} has no {split} notes to score.")
    values = np.empty((corpus.counts[split], len(codes)), np.float32)
    gold: list[tuple[str, ...]] = []
    for chunk in in_chunks(documents, f"Scoring {split}", len(values)):
        values[len(gold) : len(gold) + len(chunk)] = score([document.text for document in chunk])
        gold += [document.labels for document in chunk]
    return Scores.from_codes(values, codes, gold)


def report(run: Run, corpus: Corpus, split: str, scores: Scores) -> dict[str, Any]:
    """The metrics, and what they were measured on."""
    seen = 0 if split == "train" else _count_training_notes(run.path, corpus.documents(split))
    if seen:
        logger.warning(
            "%d of the %d %s notes were in the run's training set, so its scores are too high.",
            *(seen, len(scores.truth), split),
        )
    if scores.num_gold and not scores.truth.any():
        logger.warning("None of the gold codes of %s is among the run's labels.", corpus.name)
    return {
        "model": run.preset,
        "corpus": corpus.name,
        "synthetic": corpus.synthetic,
        "split": split,
        **metrics.summarize(scores, run.threshold),
        "notes_seen_in_training": seen,
        "by_frequency": by_frequency(scores, run.labels, run.threshold),
    }


def by_frequency(scores: Scores, labels: Sequence[Label], threshold: float) -> dict[str, Any]:
    """Micro-F1 and MAP over the codes with many, few and no training notes."""
    counts = np.array([label.train_count for label in labels])
    groups = {"seen": counts > RARE, "rare": (counts > 0) & (counts <= RARE), "unseen": counts == 0}
    figures = {}
    for name, members in groups.items():
        unreachable = scores.unreachable if name == "unseen" else scores.unreachable[:, :0]
        part = Scores(scores.probabilities[:, members], scores.truth[:, members], unreachable)
        assigned = part.probabilities >= threshold
        total = int(assigned.sum()) + part.num_gold
        figures[name] = {
            "gold": part.num_gold,
            "micro_f1": 2 * int((assigned & part.truth).sum()) / total if total else None,
            "map": metrics.mean_average_precision(part),
        }
    return figures


def fingerprints(documents: Iterable[Document]) -> np.ndarray:
    """A 64-bit hash of each text, ignoring case and spacing."""
    texts = (" ".join(d.text.casefold().split()).encode(errors="replace") for d in documents)
    return np.frombuffer(b"".join(hashlib.blake2b(t, digest_size=8).digest() for t in texts), "<u8")


def write_outcomes(
    path: Path, documents: Iterable[Document], scores: Scores, codes: Sequence[str], cut: float
) -> None:
    """One line a note, without its text: all that a comparison of runs needs."""
    precisions = metrics.average_precisions(scores)
    with atomic_file(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        for document, row, precision in zip(
            documents, scores.probabilities, precisions, strict=True
        ):
            outcome = {
                "id": document.id,
                "fingerprint": f"{fingerprints([document])[0]:016x}",
                "labels": document.labels,
                "assigned": [codes[index] for index in np.flatnonzero(row >= cut).tolist()],
                "average_precision": None if np.isnan(precision) else precision,
            }
            file.write(json.dumps(outcome) + "\n")


def _count_training_notes(run: Path, documents: Iterable[Document]) -> int:
    return int(np.isin(fingerprints(documents), np.load(run / FINGERPRINTS)).sum())
