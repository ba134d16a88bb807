"""The figures that `evaluate` prints. `docs/training.md` defines each."""

import numpy as np

from icdkeras.metrics.calibration import calibration_error
from icdkeras.metrics.scores import Scores


def summarize(scores: Scores, threshold: float) -> dict[str, float | None]:
    """Every metric by name. One that these notes leave undefined is None."""
    return {
        **_set_metrics(scores, threshold),
        "map": mean_average_precision(scores),
        **_areas(scores),
        **_precisions_at(scores, (5, 8, 15)),
        "calibration_error": calibration_error(scores),
        "threshold": threshold,
        "num_notes": len(scores.truth),
    }


def average_precisions(scores: Scores) -> np.ndarray:
    """Each note's average precision over all its gold codes, or NaN if it has none.

    Tied codes all take the last of their ranks, as in scikit-learn.
    """
    totals = np.zeros(len(scores.truth))
    for note, (row, truth) in enumerate(zip(scores.probabilities, scores.truth, strict=True)):
        gold = row[truth, None]
        totals[note] = np.sum((gold <= gold.T).sum(axis=1) / (row >= gold).sum(axis=1))
    counts = scores.truth.sum(axis=1) + scores.unreachable.sum(axis=1)
    return totals / np.where(counts, counts, np.nan)


def mean_average_precision(scores: Scores) -> float | None:
    return float(np.nanmean(average_precisions(scores))) if scores.num_gold else None


def _set_metrics(scores: Scores, threshold: float) -> dict[str, float | None]:
    assigned = scores.probabilities >= threshold
    lacking = (0, scores.unreachable.shape[1])
    hits = np.pad((assigned & scores.truth).sum(axis=0), lacking)
    predicted = np.pad(assigned.sum(axis=0), lacking)
    gold = np.concatenate([scores.truth.sum(axis=0), scores.unreachable.sum(axis=0)])
    f1 = _ratio(2 * hits, predicted + gold)
    precision, recall = _ratio(hits, predicted).mean(), _ratio(hits, gold).mean()
    note_sizes = assigned.sum(axis=1) + scores.truth.sum(axis=1) + scores.unreachable.sum(axis=1)
    note_f1 = _ratio(2 * (assigned & scores.truth).sum(axis=1), note_sizes)
    return {
        "micro_f1": float(_ratio(2 * hits.sum(), predicted.sum() + gold.sum())),
        "micro_precision": float(_ratio(hits.sum(), predicted.sum())),
        "micro_recall": float(_ratio(hits.sum(), gold.sum())),
        "macro_f1": float(f1[gold > 0].mean()) if gold.any() else None,
        "macro_f1_all_codes": float(f1.mean()),
        "macro_f1_harmonic": float(_ratio(2 * precision * recall, precision + recall)),
        "macro_precision": float(precision),
        "macro_recall": float(recall),
        "example_f1": float(np.where(note_sizes, note_f1, 1.0).mean()),
    }


def _areas(scores: Scores) -> dict[str, float | None]:
    positives = scores.truth.sum(axis=0)
    usable = np.flatnonzero((positives > 0) & (positives < len(scores.truth)))
    areas = [_area(scores.probabilities[:, label], scores.truth[:, label]) for label in usable]
    mixed = 0 < positives.sum() < scores.truth.size
    return {
        "micro_auc": _area(scores.probabilities, scores.truth) if mixed else None,
        "macro_auc": float(np.mean(areas)) if areas else None,
        "macro_auc_skipped": len(positives) - len(areas),
    }


def _area(values: np.ndarray, truth: np.ndarray) -> float:
    """The exact area under the ROC curve: the share of pairs in order, a tie counting half."""
    positives, negatives = values[truth], values[~truth]
    negatives.sort()
    below = negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")
    return float(below.mean() / (2 * len(negatives)))


def _precisions_at(scores: Scores, ranks: tuple[int, ...]) -> dict[str, float | None]:
    hits = np.array(
        [
            truth[top_labels(row, max(ranks))]
            for row, truth in zip(scores.probabilities, scores.truth, strict=True)
        ]
    )
    return {f"precision_at_{k}": float(hits[:, :k].sum(axis=1).mean() / k) for k in ranks}


def top_labels(probabilities: np.ndarray, k: int) -> np.ndarray:
    """The indices of one note's `k` highest probabilities. Ties go to the lower index."""
    if not 0 < k < len(probabilities):
        return np.argsort(-probabilities, kind="stable")[:k]
    contenders = np.flatnonzero(probabilities >= np.partition(probabilities, -k)[-k])
    return contenders[np.argsort(-probabilities[contenders], kind="stable")[:k]]


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return numerator / np.where(denominator, denominator, 1)
