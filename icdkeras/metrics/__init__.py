"""Multi-label metrics, thresholds and calibration, in NumPy."""

from icdkeras.metrics.calibration import Calibration, calibration_error, reliability
from icdkeras.metrics.scores import Scores
from icdkeras.metrics.summary import (
    average_precisions,
    mean_average_precision,
    summarize,
    top_labels,
)
from icdkeras.metrics.thresholds import accept_cut, best_threshold, review

__all__ = [
    "Calibration",
    "Scores",
    "accept_cut",
    "average_precisions",
    "best_threshold",
    "calibration_error",
    "mean_average_precision",
    "reliability",
    "review",
    "summarize",
    "top_labels",
]
