"""Linear classifiers on TF-IDF, for labels that no few phrases can pin down."""

import warnings
from collections.abc import Sequence

import numpy as np
from keras import ops
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from icdkeras.layers import SpellingEncoder
from icdkeras.layers.spelling_encoder import term_counts
from icdkeras.tokenizers.base import Tokenizer, as_tensor

LOGIT_PER_MARGIN = 4.0  # puts a support-vector margin on roughly the scale of a logit


def fit(
    encoder: SpellingEncoder, tokenizer: Tokenizer, texts: Sequence[str], targets: np.ndarray
) -> None:
    """Fill the encoder's classifiers, one for each column of `targets`."""
    counts = []
    for first in range(0, len(texts), 64):
        tokens = tokenizer(as_tensor(texts[first : first + 64]))
        batch = np.asarray(term_counts(*(ops.array(part.numpy()) for part in tokens[:2])))
        counts.append(sparse.csr_matrix(batch.reshape(len(batch), -1)))
    shape = encoder.rarities.shape
    seen = sparse.vstack(counts).getnnz(axis=0).reshape(shape)
    encoder.rarities.assign((1 + np.log((len(texts) + 1) / (seen + 1))) * (seen > 0))
    bags = (encoder.weigh(ops.array(batch.toarray().reshape(-1, *shape))) for batch in counts)
    features = sparse.vstack([sparse.csr_matrix(np.asarray(bag), dtype=float) for bag in bags])

    kernel, bias = np.zeros(encoder.margin_kernel.shape), np.where(targets[0], 1.0, -1.0)
    for index, column in enumerate(targets.T):
        if column.any() and not column.all():
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                machine = LinearSVC(tol=0.01, random_state=0).fit(features, column)
            kernel[:, index], bias[index] = machine.coef_[0], machine.intercept_[0]
    encoder.margin_kernel.assign(LOGIT_PER_MARGIN * kernel)
    encoder.margin_bias.assign(LOGIT_PER_MARGIN * bias)
