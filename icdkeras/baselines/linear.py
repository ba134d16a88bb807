"""One weight vector for each label: the one-vs-rest SVM, and the form that Rank-SVM ends in."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.svm import LinearSVC
from tqdm import tqdm

# Dense weights for MIMIC's 8,907 codes would take gigabytes, and most are next to nothing.
NEGLIGIBLE = 0.002  # of a label's largest weight


@dataclass(frozen=True)
class Linear:
    weights: sparse.csr_array  # (labels, features)
    bias: np.ndarray

    @classmethod
    def from_rows(cls, rows: Iterable[tuple[np.ndarray, float]]) -> Self:
        """Each row is a label's dense weights and its bias."""
        kept, biases = [], []
        for weights, bias in rows:
            large = np.abs(weights) >= NEGLIGIBLE * np.abs(weights).max()
            kept.append(sparse.csr_array((weights * large).astype(np.float32)[None]))
            biases.append(bias)
        return cls(sparse.vstack(kept, "csr"), np.array(biases, np.float32))

    def logits(self, features: sparse.csr_array) -> np.ndarray:
        return (self.weights @ features.T).T.toarray() + self.bias


def fit_svm(features: sparse.csr_array, targets: np.ndarray, cost: float, seed: int) -> Linear:
    """A linear SVM for each column of `targets`, with its two classes weighted equally."""
    features = features.astype(np.float64)  # or liblinear would copy them for each label

    def fit(column: np.ndarray) -> tuple[np.ndarray, float]:
        if column.all() or not column.any():
            return np.zeros(features.shape[1]), 2.0 if column.all() else -2.0
        svm = LinearSVC(C=cost, class_weight="balanced", max_iter=10_000, random_state=seed)
        svm.fit(features, column)
        return svm.coef_[0], svm.intercept_[0]

    columns = tqdm(targets.T, "Fitting", unit="label", leave=False, disable=None)
    return Linear.from_rows(map(fit, columns))
