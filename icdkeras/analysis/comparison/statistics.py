"""Intervals over seeds, the paired bootstrap, and scores by label."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from icdkeras.analysis.comparison.groups import Group, Outcome

RESAMPLES = 2000


class Estimate(NamedTuple):
    value: float
    low: float | None = None  # the 95% interval, if there is one
    high: float | None = None


class Difference(NamedTuple):
    estimate: Estimate
    p_value: float  # two-sided


def over_seeds(values: Iterable[float | None]) -> Estimate | None:
    """The mean with Student's t interval. None if the metric is undefined."""
    known = [value for value in values if value is not None]
    if len(known) < 2:
        return Estimate(known[0]) if known else None
    mean = float(np.mean(known))
    margin = float(stats.t.ppf(0.975, len(known) - 1) * stats.sem(known))
    return Estimate(mean, mean - margin, mean + margin)


class Bootstrap:
    """Draws notes with replacement, the same ones for every model, and each model's seeds too."""

    METRICS = ("micro_f1", "map")

    def __init__(self, groups: Sequence[Group]) -> None:
        generator = np.random.default_rng(0)
        notes = len(groups[0].records[0].outcomes)
        weights = np.ones(
            (1 + RESAMPLES, notes), np.float32
        )  # the first row is the test set itself
        for row in weights[1:]:
            row[:] = np.bincount(generator.integers(notes, size=notes), minlength=notes)
        self._draws: dict[Group, np.ndarray] = {}
        for group in groups:
            seeds = len(group.records)
            shares = generator.multinomial(seeds, [1 / seeds] * seeds, 1 + RESAMPLES) / seeds
            shares[0] = 1 / seeds
            scores = np.array([_scores(record.outcomes, weights) for record in group.records])
            self._draws[group] = np.einsum("srm,rs->mr", scores, shares)

    def difference(self, group: Group, other: Group, metric: str = "micro_f1") -> Difference:
        """How far `group` is above `other`."""
        gaps = (self._draws[group] - self._draws[other])[self.METRICS.index(metric)].round(12)
        observed, drawn = gaps[0], gaps[1:]
        tail = min(np.sum(drawn <= 0), np.sum(drawn >= 0))
        estimate = Estimate(float(observed), *np.percentile(drawn, [2.5, 97.5]).tolist())
        return Difference(estimate, min(1.0, float(2 * (tail + 1) / (len(drawn) + 1))))


def _scores(outcomes: Sequence[Outcome], weights: np.ndarray) -> np.ndarray:
    """Micro-F1 and MAP for each row of note weights."""
    parts = [
        (
            2 * len({*x.gold} & {*x.assigned}),
            x.average_precision or 0,
            len(x.gold) + len(x.assigned),
            x.average_precision is not None,
        )
        for x in outcomes
    ]
    totals = (weights @ np.array(parts, np.float32)).astype(float)
    return totals[:, :2] / np.maximum(totals[:, 2:], 1)


class LabelScores:
    """One group's F1 over chosen codes."""

    def __init__(self, group: Group) -> None:
        self._tallies = [
            (
                Counter(code for x in record.outcomes for code in {*x.gold} & {*x.assigned}),
                Counter(code for x in record.outcomes for code in (*x.gold, *x.assigned)),
            )
            for record in group.records
        ]

    def micro_f1(self, codes: Sequence[str]) -> Estimate | None:
        counts = ([sum(tally[c] for c in codes) for tally in pair] for pair in self._tallies)
        return over_seeds(2 * hits / total if total else None for hits, total in counts)

    def macro_f1(self, codes: Sequence[str]) -> float:
        """The mean over the codes and the seeds."""
        f1 = [2 * hits[c] / max(totals[c], 1) for hits, totals in self._tallies for c in codes]
        return sum(f1) / len(f1)


def quartiles(counts: Mapping[str, int]) -> dict[str, list[str]]:
    """Codes by their number of notes, under names such as "Q2 (3–5)". One on a cut goes up."""
    cuts = np.percentile(list(counts.values()), [25, 50, 75])
    members: dict[int, list[str]] = {}
    for code in sorted(counts, key=counts.__getitem__):
        members.setdefault(1 + int(cuts.searchsorted(counts[code], "right")), []).append(code)
    return {f"Q{n} ({counts[x[0]]:,}–{counts[x[-1]]:,})": x for n, x in members.items()}
