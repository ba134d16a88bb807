"""TF-IDF over words, a classifier on it, and their files."""

import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from icdkeras.baselines.linear import Linear, fit_svm
from icdkeras.baselines.ml_knn import MlKnn
from icdkeras.baselines.rank_svm import fit_rank_svm
from icdkeras.config import Config
from icdkeras.errors import InputError
from icdkeras.storage import read_json, write_json

MOST_TERMS = 200_000
TERMS = "terms.json"


@dataclass(frozen=True)
class Baseline:
    """Its notes are lists of words."""

    vectorizer: TfidfVectorizer
    classifier: Linear | MlKnn

    @classmethod
    def fit(cls, config: Config, notes: Iterable[Sequence[str]], targets: np.ndarray) -> Self:
        vectorizer = _vectorizer(config, min_df=config.min_count, max_features=MOST_TERMS)
        try:
            features = sparse.csr_array(vectorizer.fit_transform(notes))
        except InputError:
            raise
        except ValueError:
            raise InputError(
                f"No word occurs in {config.min_count} of the training notes. Check the corpus's "
                "text column, or lower min_count."
            ) from None
        if config.head == "ml_knn":
            return cls(vectorizer, MlKnn.fit(features, targets, config.neighbors))
        if config.head == "rank_svm":
            return cls(vectorizer, fit_rank_svm(features, targets, config.cost))
        return cls(vectorizer, fit_svm(features, targets, config.cost, config.seed))

    def logits(self, notes: Iterable[Sequence[str]]) -> np.ndarray:
        return self.classifier.logits(sparse.csr_array(self.vectorizer.transform(notes)))

    def save(self, folder: Path) -> None:
        folder.mkdir()
        terms = self.vectorizer.get_feature_names_out().tolist()
        write_json(folder / TERMS, dict(zip(terms, self.vectorizer.idf_.tolist(), strict=True)))
        for name, array in vars(self.classifier).items():
            (sparse.save_npz if sparse.issparse(array) else np.savez)(folder / f"{name}.npz", array)

    @classmethod
    def load(cls, folder: Path, config: Config) -> Self:
        kind = MlKnn if config.head == "ml_knn" else Linear
        terms = read_json(folder / TERMS)
        try:
            vectorizer = _vectorizer(config, vocabulary=list(terms))
            vectorizer.idf_ = np.array(list(terms.values()), np.float32)
            return cls(vectorizer, kind(*(_read(folder / f"{x.name}.npz") for x in fields(kind))))
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            raise InputError(
                f"{folder} is damaged. Restore it, or train again with --overwrite."
            ) from None


def _vectorizer(config: Config, **options: object) -> TfidfVectorizer:
    return TfidfVectorizer(
        tokenizer=list,
        token_pattern=None,
        lowercase=False,
        ngram_range=(1, config.ngrams),
        sublinear_tf=True,
        dtype=np.float32,
        **options,
    )


def _read(path: Path) -> np.ndarray | sparse.csr_array:
    with np.load(path) as arrays:
        return arrays["arr_0"] if "arr_0" in arrays else sparse.csr_array(sparse.load_npz(path))
