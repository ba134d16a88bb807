"""Classical classifiers on TF-IDF, to stand beside the Keras models."""

from icdkeras.baselines.baseline import Baseline

__all__ = ["Baseline"]
