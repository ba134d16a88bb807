"""Answer in the codes of each encounter's day. All earlier stages work in the newest year's."""

from datetime import date
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from icdkeras.coder.dictionary import Dictionary
from icdkeras.coder.fact_columns import FactColumns, day_number
from icdkeras.coder.labels import LabelIndex
from icdkeras.coder.rows import (
    BEYOND,
    NOWHERE,
    LookupLayer,
    as_int,
    best_in_group,
    count,
    joined,
    row_numbers,
    take,
    true_rows,
)
from icdkeras.coder.scoring.candidates import Candidates
from icdkeras.coder.scoring.codes import LOWEST, Codes
from icdkeras.codes.mentions import Rule
from icdkeras.codes.successors import Successors
from icdkeras.codes.years import first_day, fiscal_year, last_day, year_of
from icdkeras.layers.masking import Tensor

MOST_CODES = 2  # that stand for one: a right and a left, before there was a code for both
_YEAR = 10_000  # in a day that is written YYYYMMDD
# A fiscal year's first and last day, less so many of those years.
_FIRST_DAY, _LAST_DAY = (
    day_number(x(2000).isoformat()) - 2000 * _YEAR for x in (first_day, last_day)
)


def coding_day(facts: FactColumns) -> Tensor:
    """The day whose codes each encounter gets, as in `Years.day_of`. `BEYOND` if nothing says."""
    first, last = (facts.release * _YEAR + day for day in (_FIRST_DAY, _LAST_DAY))
    overrides = (facts.release > 0) & ((facts.day < first) | (facts.day > last))
    return ops.where(overrides, last, ops.where(facts.day > 0, facts.day, BEYOND))


class Answers(NamedTuple):
    """All that speaks of a label."""

    logits: Tensor  # (batch, labels), as `poa` is
    poa: Tensor
    candidates: Candidates
    codes: Codes


@keras.saving.register_keras_serializable(package="icdkeras")
class YearChooser(LookupLayer):
    """Turns R05.9 into R05 for a visit in March 2021, and drops a code that had no forerunner.

    Its tables:
        days, releases: (periods,) the first day of each list of codes, and its fiscal year.
        row: (labels,) that of `instead`, or 0 for a label that is the same on every day.
        instead: (rows, periods + 1, MOST_CODES) the labels to give, or `NOWHERE`. The last period
            is that of an encounter with no day and no release.
    """

    def release(self, facts: FactColumns) -> Tensor:
        """The fiscal year of each encounter's codes, or 0 if the labels are of none."""
        return self.look_up("releases", self._period(facts))

    def apply(self, answers: Answers, facts: FactColumns, threshold: Tensor = 0.5) -> Answers:
        if self.shapes["instead"][0] == 1:
            return answers
        logits, poa, found, codes = answers
        is_dated = (facts.day > 0) | (facts.release > 0)
        period = ops.where(is_dated, self._period(facts), self.shapes["days"][0])

        row, label, _ = self._converted(found.note, found.label, period)
        found = take(found, row)._replace(label=label)

        old_cells = ops.stack([codes.note, codes.label], axis=1)
        row, label, is_void = self._converted(codes.note, codes.label, period)
        logit = ops.where(is_void, LOWEST, take(tf.gather_nd(logits, old_cells), row))
        codes = take(codes, row)._replace(label=label)
        codes = codes._replace(
            removed_by=ops.where(is_void, int(Rule.OTHER_YEAR), codes.removed_by)
        )

        # Of the codes that have become one, the likeliest speaks for it, and the first places it.
        best, group = best_in_group(codes.note * self.shapes["row"][0] + label, logit)
        counts = (ops.sigmoid(logit) >= threshold) | (take(best, group) == row_numbers(group))
        order = -ops.segment_max(ops.where(counts, -codes.order, -BEYOND), group, count(best))
        codes = take(codes, best)._replace(order=order)
        cells = ops.stack([codes.note, codes.label], axis=1)
        cleared = ops.scatter_update(
            logits, old_cells, ops.full_like(old_cells[:, 0], LOWEST, "float32")
        )
        logits = ops.scatter_update(cleared, cells, take(logit, best))
        poa = ops.scatter_update(poa, cells, take(tf.gather_nd(poa, old_cells), take(row, best)))
        return Answers(logits, poa, found, codes)

    def _period(self, facts: FactColumns) -> Tensor:
        day = coding_day(facts)
        return ops.maximum(ops.sum(as_int(self.tables["days"] <= day[:, None]), axis=1) - 1, 0)

    def _converted(self, note: Tensor, label: Tensor, period: Tensor) -> tuple[Tensor, ...]:
        """Each row in its place, and then again if it has two codes: its number and its label.

        A row that has no code on its day keeps its label, and is void.
        """
        row = self.look_up("row", label)
        places = ops.stack([row, take(period, note)], axis=1)
        first, second = ops.unstack(tf.gather_nd(self.tables["instead"].value, places), axis=1)
        twice = true_rows(second >= 0)
        rows = joined(row_numbers(label), twice)
        labels = joined(ops.where(first >= 0, first, label), take(second, twice))
        return rows, labels, take((row > 0) & (first < 0), rows)


def year_tables(dictionary: Dictionary, labels: LabelIndex) -> dict[str, np.ndarray]:
    row = np.zeros(len(labels.codes), int)
    if (years := dictionary.years) is None:
        release = year_of(labels.tabular.release) or 0
        nothing = np.full((1, 1, MOST_CODES), NOWHERE)
        return {
            "days": np.zeros(1),
            "releases": np.array([release]),
            "row": row,
            "instead": nothing,
        }

    def ids_on(code: str, day: date) -> list[int]:
        ids = [labels.ids[x] for x in years.on(code, day) if x in labels.ids]
        return [*ids, *[NOWHERE] * MOST_CODES][:MOST_CODES]

    days, carry = years.days, Successors(labels.tabular, labels.tabular, years)
    instead = [[[NOWHERE] * MOST_CODES] * (len(days) + 1)]
    for label, code in enumerate(labels.codes):
        # Notes may have taught a heading that was never billable.
        is_heading = code in labels.tabular.entries and not labels.tabular.is_billable(code)
        if code in years.changed or is_heading:
            dated = [ids_on(code if code in years.changed else carry.of(code), x) for x in days]
            row[label] = len(instead)
            instead.append([*dated, dated[-1]])
    tables = {
        "days": np.array([day_number(day.isoformat()) for day in days]),
        "releases": np.array([fiscal_year(day) for day in days]),
        "row": row,
        "instead": np.array(instead),
    }
    return as_taught(tables, dictionary)


def as_taught(tables: dict[str, np.ndarray], dictionary: Dictionary) -> dict[str, np.ndarray]:
    """With no date, a code that notes have taught stays as it is. Any other is the newest day's."""
    instead = tables["instead"].copy()
    instead[:, -1] = instead[:, -2]
    for label in np.flatnonzero([label.train_count for label in dictionary.labels]):
        if (row := tables["row"][label]) > 0:
            instead[row, -1] = [label, NOWHERE]
    return tables | {"instead": instead}
