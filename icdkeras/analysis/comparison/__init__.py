"""Compare runs that were scored on one test set."""

from icdkeras.analysis.comparison.report import compare

__all__ = ["compare"]
