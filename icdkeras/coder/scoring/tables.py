"""The tables of the scoring layers."""

import numpy as np
import pandas as pd

from icdkeras.coder.dictionary import CORRECTIONS, RIGHT, WRONG, Dictionary
from icdkeras.coder.labels import LabelIndex
from icdkeras.coder.rows import NOWHERE
from icdkeras.coder.scoring.term_counts import pair_key
from icdkeras.codes.mentions import Source
from icdkeras.codes.ranges import code_ranges


def status_tables(labels: LabelIndex) -> dict[str, np.ndarray]:
    rows = sorted(labels.facts["history"], key=lambda row: -labels.size(row["codes"]))

    def history(whose: str) -> np.ndarray:
        ids = ((labels.ids.get(row[whose], NOWHERE), code_ranges(row["codes"])) for row in rows)
        return labels.marked(ids, NOWHERE)

    return {
        "after_operation": labels.marked(
            (1, code_ranges(row["codes"])) for row in labels.facts["after_operation"]
        ),
        "personal_history": history("personal"),
        "family_history": history("family"),
    }


def mention_tables(dictionary: Dictionary, labels: LabelIndex) -> dict[str, np.ndarray]:
    """Those of `MentionScorer` that have a row for each label."""
    own_codes = [
        x.code
        for x in dictionary.terms
        if x.source == Source.OWN and x.code not in labels.tabular.entries
    ]
    return {
        "kind": labels.kinds(),
        "category": labels.category(),
        "vagueness": labels.vagueness(),
        "billable": (labels.billable() != 0) | np.isin(labels.codes, own_codes),
        "length": np.array([len(code) * bool(dictionary.code_systems) for code in labels.codes]),
    }


def term_count_tables(
    dictionary: Dictionary,
    counts: pd.DataFrame,
    code_notes: np.ndarray,
    category: np.ndarray,
    capacity: int,
) -> dict[str, np.ndarray]:
    """`counts` has the columns of `Dictionary.counts`. The arrays have a row for each label."""
    label = np.array([dictionary.label_ids.get(code, -1) for code in counts["code"].tolist()], int)
    keys = pair_key(counts["term"].to_numpy(), label)
    rows = np.flatnonzero(label >= 0)[np.argsort(keys[label >= 0], kind="stable")]

    def column(values: np.ndarray) -> np.ndarray:
        """In the keys' order, after at least one row that stands for no pair."""
        spare = max(1, capacity - len(rows))
        return np.concatenate([np.full((spare, *values.shape[1:]), -1), values[rows]])

    return {
        "keys": column(keys),
        "right": column(counts[RIGHT].to_numpy()).clip(0),
        "wrong": column(counts[WRONG].to_numpy()).clip(0),
        "corrections": column(counts[CORRECTIONS].to_numpy()),
        "code_notes": code_notes,
        "category_notes": np.bincount(category, code_notes).astype(int)[category],
    }
