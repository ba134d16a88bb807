"""Let the patient's age and sex choose between codes, rule out inferred ones, and flag the rest."""

import re
from collections.abc import Iterable

import keras
import numpy as np
from keras import ops

from icdkeras.coder.dictionary import Dictionary
from icdkeras.coder.fact_columns import FactColumns
from icdkeras.coder.labels import LabelIndex
from icdkeras.coder.rows import (
    NOWHERE,
    LookupLayer,
    as_float,
    as_int,
    greatest,
    is_among,
    is_any,
    take,
    true_rows,
)
from icdkeras.coder.scoring.candidates import Candidates
from icdkeras.coder.scoring.code_scorer import REMOVED
from icdkeras.coder.scoring.codes import LOWEST, Codes, Offered
from icdkeras.codes.mentions import Kind, Rule
from icdkeras.codes.patients import GROUPS, Conflict, Patients, limits, usual_ages
from icdkeras.codes.ranges import Ranges, code_ranges
from icdkeras.codes.terms import Term
from icdkeras.encounter_facts import SEXES
from icdkeras.layers.masking import Tensor

SURE = 3.0  # the log-odds of naming a code, above which other words than its terms state it
OLDEST = 1000.0  # years; a table holds no infinity
# A term with one of these says whose code it is, whatever the patient's age.
_NAMES_AN_AGE = re.compile(
    r"newborn|neonat|perinatal|congenital|child|infant|baby|juvenile|senile|age.related", re.I
)


@keras.saving.register_keras_serializable(package="icdkeras")
class Demographics(LookupLayer):
    """A row of patients has a sex as in `FactColumns`, the youngest age and the first too old.

    Its tables:
        groups: (groups, 3) the patients of each of `GROUPS`.
        row: (labels,) that of `siblings`, or 0. siblings: (rows, groups) a label, or `NOWHERE`.
        names_an_age: (terms,)
        allowed, usual: (labels,) a row of `patients`: those who may have the code, and those for
            whom it may be inferred. patients: (rows, 3)
        is_measurement: (labels,)
    """

    float_tables = ("groups", "patients")

    def chosen(self, found: Candidates, facts: FactColumns) -> Candidates:
        """Each candidate, or its sibling for the patient: C50.921 for a man's C50.911."""
        groups = ops.convert_to_tensor(self.tables["groups"])
        sex, youngest, too_old = ops.unstack(groups, axis=1)
        age, is_by_sex = facts.age[:, None], sex > 0
        belongs = ops.where(
            is_by_sex, as_float(facts.sex)[:, None] == sex, (youngest <= age) & (age < too_old)
        )
        siblings = self.look_up("siblings", self.look_up("row", found.label))
        is_said = (self.look_up("names_an_age", found.term) > 0) & (found.rule != Rule.MEANING)
        codes = (found.note, found.label)
        is_said = is_among(codes, take(codes, true_rows(is_said & found.stands)))
        applies = take(belongs, found.note) & (siblings >= 0) & (is_by_sex | ~is_said[:, None])
        group = greatest(ops.where(applies, ops.arange(len(GROUPS), dtype="int32"), NOWHERE), 1)
        sibling = ops.sum(siblings * ops.one_hot(group, len(GROUPS), dtype="int32"), axis=1)
        return found._replace(
            label=ops.where(group >= 0, sibling, found.label),
            rule=ops.where(group >= 0, int(Rule.AGE_OR_SEX), found.rule),
        )

    def ruled_out(self, found: Candidates, facts: FactColumns) -> tuple[Candidates, Tensor]:
        """Which candidates are only inferred and do not fit the patient. They count for nothing."""
        patients = self.look_up("patients", self.look_up("usual", found.label))
        conflict = _conflict(patients, *take((facts.age, facts.sex), found.note))
        is_stated = found.naming > ops.where(found.rule == Rule.MEANING, SURE, 0.0)
        is_stated &= ~is_any(found.rule, Rule.COMBINATION, Rule.GUIDELINE)
        is_stated &= self.look_up("is_measurement", found.label) == 0
        out = (conflict != Conflict.NONE) & ~is_stated
        return found._replace(
            named=found.named & ~out,
            available=found.available & ~out,
            policy=ops.where(out, LOWEST, found.policy),
            logit=ops.where(out, LOWEST, found.logit),
        ), out

    def enforced(self, codes: Codes, offered: Offered, ruled_out: Tensor) -> Codes:
        """Remove the codes that have no other candidates, whatever the scorer says."""
        out, rule = ~offered.any_candidate(~ruled_out), int(Rule.AGE_OR_SEX)
        return codes._replace(
            logit=ops.where(out, ops.minimum(codes.logit, REMOVED), codes.logit),
            given_by=ops.where(out, rule, codes.given_by),
            removed_by=ops.where(out, rule, codes.removed_by),
        )

    def conflicts(self, facts: FactColumns) -> Tensor:
        """(batch, labels): the `Conflict` of each code with the patient."""
        patients = ops.convert_to_tensor(self.tables["patients"])
        by_row = _conflict(patients, facts.age[:, None], facts.sex[:, None])
        return ops.take(by_row, self.tables["allowed"], axis=1)


def _conflict(patients: Tensor, age: Tensor, sex: Tensor) -> Tensor:
    """As `Patients.conflict` gives it."""
    wanted, youngest, too_old = ops.unstack(patients, axis=-1)
    by_age = (age >= 0) & ((age < youngest) | (age >= too_old))
    by_sex = (sex > 0) & (wanted > 0) & (as_float(sex) != wanted)
    return ops.where(by_sex, int(Conflict.SEX), int(Conflict.AGE) * as_int(by_age))


def demographic_tables(dictionary: Dictionary, labels: LabelIndex) -> dict[str, np.ndarray]:
    """A model that follows its corpus only flags."""
    code_set, decides = labels.code_set, not dictionary.follows_corpus
    allowed = _narrowed(labels, limits(code_set))
    usual = _narrowed(labels, [*limits(code_set), *usual_ages(code_set)] if decides else [])
    patients, numbers = np.unique(np.concatenate([allowed, usual]), axis=0, return_inverse=True)

    rows = [x for x in labels.facts.get("siblings", ()) if decides and x["instead"] in labels.ids]

    def column(group: str) -> np.ndarray:
        own = (row for row in rows if row["patient"] == group)
        pairs = ((labels.ids[row["instead"]], code_ranges(row["codes"])) for row in own)
        return labels.marked(pairs, NOWHERE)

    siblings = np.stack([column(group) for group in GROUPS], axis=1)
    siblings[siblings == np.arange(len(siblings))[:, None]] = NOWHERE
    none = np.full((1, len(GROUPS)), NOWHERE)
    siblings, row = np.unique(np.concatenate([none, siblings]), axis=0, return_inverse=True)
    named = [names_an_age(term) for term in dictionary.terms]
    return {
        "groups": np.array([_as_row(group) for group in GROUPS.values()]),
        "row": row.ravel()[1:],
        "siblings": siblings,
        "names_an_age": np.array(named or [False]),
        **dict(zip(("allowed", "usual"), numbers.reshape(2, -1), strict=True)),
        "patients": patients,
        "is_measurement": labels.kinds() == Kind.MEASUREMENT,
    }


def names_an_age(term: Term) -> bool:
    """Among its needed words. Its whole text is searched first, as that is quicker."""
    return bool(_NAMES_AN_AGE.search(term.text) and _NAMES_AN_AGE.search(term.parts[0]))


def _narrowed(labels: LabelIndex, bounds: Iterable[tuple[Patients, Ranges]]) -> np.ndarray:
    """(labels, 3): the patients who are within all of each label's bounds."""
    table = np.tile(_as_row(Patients()), (len(labels.codes), 1))
    for patients, ranges in bounds:
        rows, bound = labels.marked([(1, ranges)]) > 0, _as_row(patients)
        table[rows, :2] = np.maximum(table[rows, :2], bound[:2])
        table[rows, 2] = np.minimum(table[rows, 2], bound[2])
    return table


def _as_row(patients: Patients) -> list[float]:
    return [(None, *SEXES).index(patients.sex), patients.youngest, min(patients.too_old, OLDEST)]
