"""Add terms to the tables of a dictionary, without reading its other terms again."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from icdkeras.coder.candidates.options import Options
from icdkeras.coder.candidates.tables import (
    OPTION_COLUMNS,
    ROOT_COLUMNS,
    CandidateTables,
    Others,
    candidate_tables,
    key_tables,
)
from icdkeras.coder.candidates.term_matcher import KEY_WORDS
from icdkeras.coder.dictionary import Dictionary
from icdkeras.coder.text.wordings import Wordings
from icdkeras.codes.terms import Term

Columns = dict[str, np.ndarray]


def appended(
    old: CandidateTables, dictionary: Dictionary, num_old: int, wordings: Wordings
) -> CandidateTables:
    """The tables of `dictionary`, given those of its first `num_old` terms.

    The later ones must have been taken from notes. Old terms with the same words are ranked again.
    Any other keeps the weights of its words, although these have become slightly commoner.
    """
    new = dictionary.terms[num_old:]
    roots = np.r_[0, old.matcher["roots"]].astype(np.int64)
    needed = np.where(old.matcher["weights"] > 0, roots[old.matcher["words"]], 0)
    twins = _twins(needed, new, wordings)
    needed[twins] = 0
    others = Others(Counter(needed[needed > 0].tolist()), int(needed.any(axis=1).sum()))
    terms = [*(dictionary.terms[number] for number in twins), *new]
    options = Options(dictionary, wordings, {term.code for term in terms})
    added = candidate_tables(terms, wordings, options, others)
    return _joined(old, added, twins, num_old)


def _twins(needed: np.ndarray, new: Sequence[Term], wordings: Wordings) -> np.ndarray:
    """The old terms that may have a new one's very words, and so be ranked against it."""
    sums = [sum(wording.needed) for wording in wordings.of([term.parts for term in new])]
    return np.flatnonzero(np.isin(needed.sum(axis=1), sums) & needed.any(axis=1))


def _joined(
    old: CandidateTables, new: CandidateTables, twins: np.ndarray, num_old: int
) -> CandidateTables:
    """Those of `old`, and those of `new`, whose first terms take the places of the `twins`."""
    roots = np.union1d(old.matcher["roots"], new.matcher["roots"])
    (old_matcher, old_details), (matcher, details) = (_with_ids(x, roots) for x in (old, new))
    details["first_option"] = details["first_option"] + len(old_details["label"])

    def by_term(ours: Columns, theirs: Columns, *names: str) -> Columns:
        joined = {x: np.concatenate([ours[x][:num_old], theirs[x][len(twins) :]]) for x in names}
        for name, column in joined.items():
            column[twins] = theirs[name][: len(twins)]
        return joined

    numbers = np.r_[twins, num_old : num_old + len(matcher["words"]) - len(twins)]
    old_keys, (ids, keyed) = old_matcher["keys"], matcher["keys"].T
    keys = np.r_[
        old_keys[~np.isin(old_keys[:, 1] // KEY_WORDS, twins)],
        np.c_[ids, KEY_WORDS * numbers[keyed // KEY_WORDS] + keyed % KEY_WORDS],
    ]
    return CandidateTables(
        by_term(old_matcher, matcher, "words", "forms", "weights")
        | key_tables(keys, len(roots))
        | {"roots": roots},
        old_details
        | by_term(old_details, details, "first_option", "num_options")
        | {x: np.concatenate([old_details[x], details[x]]) for x in OPTION_COLUMNS}
        | {x: np.maximum(old_details[x], details[x]) for x in ROOT_COLUMNS},
        old.of_terms | by_term(old.of_terms, new.of_terms, *new.of_terms),
    )


def _with_ids(tables: CandidateTables, roots: np.ndarray) -> tuple[Columns, Columns]:
    """The matcher's and the details' tables, with each word's id among `roots`."""
    matcher, details, _ = tables
    ids = np.r_[0, roots.searchsorted(matcher["roots"]) + 1]

    def renumbered(column: np.ndarray) -> np.ndarray:
        return np.where(column > 0, ids[column], column)

    starts = matcher["key_starts"]
    keys = np.c_[np.repeat(ids, np.diff(starts)), matcher["keyed_terms"][starts[0] :]]
    return (
        matcher | {"words": renumbered(matcher["words"]), "keys": keys},
        details | {name: renumbered(details[name]) for name in ("words", *ROOT_COLUMNS)},
    )
