"""Fit a classifier on TF-IDF. It has no epochs, so the whole fit is the start of its run."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from icdkeras.baselines import Baseline
from icdkeras.config import Config
from icdkeras.corpora import Corpus, Label
from icdkeras.metrics import Scores
from icdkeras.models import Sizes
from icdkeras.runs import manifest as files
from icdkeras.storage import write_json
from icdkeras.tokenizers.words import WordReader

logger = logging.getLogger(__name__)


def fit_baseline(folder: Path, config: Config, corpus: Corpus, labels: Sequence[Label]) -> Sizes:
    logger.info(
        "Fitting %s on %s%s: %s notes, %s labels.",
        *(config.head, corpus.name, " (synthetic)" * corpus.synthetic),
        *(f"{corpus.counts['train']:,}", f"{len(labels):,}"),
    )
    gold = [document.labels for document in corpus.documents("train")]
    targets = Scores.from_codes(np.empty(0), [label.code for label in labels], gold).truth
    texts = (document.text for document in corpus.documents("train"))
    baseline = Baseline.fit(config, WordReader(config.max_tokens).read(texts), targets)
    baseline.save(folder / files.BASELINE)
    write_json(folder / files.HISTORY, {"epochs": []})
    return Sizes(len(baseline.vectorizer.idf_), len(labels))
