"""Find the pairs of a note's codes that a rule ties together, without trying every pair."""

from collections.abc import Callable
from typing import NamedTuple

from keras import ops

from icdkeras.coder.rows import (
    any_in_group,
    as_int,
    count,
    expand,
    falling,
    greatest,
    places_among,
    take,
    true_rows,
)
from icdkeras.layers.masking import Tensor


class Runs(NamedTuple):
    """A row for each run of codes, in the order of the tabular list, that a label's rule names."""

    owner: Tensor  # a row of the labels that were asked about
    first: Tensor
    end: Tensor


RunsOf = Callable[[Tensor], Runs]


class Pairs(NamedTuple):
    """A row for a code and another of its note that has odds above even. A pair may repeat."""

    row: Tensor
    other: Tensor


class PairFinder(NamedTuple):
    """Each column has a row for each code. `of` makes one.

    A note has candidates for hundreds of codes, and a rule ties each to few others. So the codes
    are sorted, and each run is found among them by its two ends.
    """

    note: Tensor
    label: Tensor
    logit: Tensor
    start: Tensor  # of its note's keys, which lie apart from those of other notes
    key: Tensor  # `start`, plus its position in the tabular list
    by_key: Tensor  # the rows, by rising key

    @classmethod
    def of(
        cls, note: Tensor, label: Tensor, logit: Tensor, position: Tensor, num_labels: int
    ) -> "PairFinder":
        start = note * (num_labels + 1)  # the spare key is for a label that has no position
        return cls(note, label, logit, start, start + position, falling(-start - position))

    def naming(self, runs_of: RunsOf) -> Pairs:
        """The pairs in which the code's runs hold the other code."""
        runs, likely = runs_of(self.label), self._likely()
        run, found = self._in_runs(likely, take(self.start, runs.owner), runs)
        return _distinct(take(runs.owner, run), found)

    def named_by(self, runs_of: RunsOf) -> Pairs:
        """The pairs in which the other code's runs hold the code."""
        likely = self._likely()
        runs = runs_of(take(self.label, likely))
        owner = take(likely, runs.owner)
        run, found = self._in_runs(self.by_key, take(self.start, owner), runs)
        return _distinct(found, take(owner, run))

    def sharing(self, group: Tensor) -> Pairs:
        """The pairs whose codes have the same `group`, which is `NOWHERE` for a code in none."""
        keys, likely = self.note * (greatest(group) + 2) + group, self._likely()
        likely = take(likely, falling(-take(keys, likely)))
        row, found = _between(take(keys, likely), keys, keys + as_int(group >= 0))
        return _distinct(row, take(likely, found))

    def is_behind(self, pairs: Pairs) -> Tensor:
        """Whether each pair's code is less likely than the other. Of equals, the earlier is."""
        ours, theirs = take(self.logit, pairs.row), take(self.logit, pairs.other)
        return (ours < theirs) | ((ours == theirs) & (pairs.row < pairs.other))

    def in_any(self, pairs: Pairs, flags: Tensor | None = None) -> Tensor:
        """For each code, whether it has one of `pairs`, or one for which `flags` is set."""
        flags = ops.ones_like(pairs.row) if flags is None else flags
        return any_in_group(flags, pairs.row, count(self.label))

    def _likely(self) -> Tensor:
        return take(self.by_key, true_rows(take(self.logit, self.by_key) > 0))

    def _in_runs(self, rows: Tensor, start: Tensor, runs: Runs) -> tuple[Tensor, Tensor]:
        run, found = _between(take(self.key, rows), start + runs.first, start + runs.end)
        return run, take(rows, found)


def _between(rising: Tensor, first: Tensor, end: Tensor) -> tuple[Tensor, Tensor]:
    """For each of the `rising` values in each range: the range's row, and the value's."""
    low, high = (places_among(rising, bound) for bound in (first, end))
    row, number = expand(high - low)
    return row, take(low, row) + number


def _distinct(row: Tensor, other: Tensor) -> Pairs:
    return take(Pairs(row, other), true_rows(row != other))
