"""All that is known of one code system. The coder and the review app both ask it."""

import gzip
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from icdkeras.codes.instructions import HEADINGS
from icdkeras.codes.mentions import Source
from icdkeras.codes.packaged import Table
from icdkeras.codes.ranges import CodeRange, Ranges, code_ranges
from icdkeras.codes.rules import RuleRow
from icdkeras.codes.successors import Successors
from icdkeras.codes.tabular import Tabular
from icdkeras.codes.terms import Term
from icdkeras.codes.years import YEARS, Years, fiscal_year, year_of

_NAMES = {"icd10cm": "ICD-10-CM", "icd10pcs": "ICD-10-PCS"}
_TABULAR, _REST = "tabular.json.gz", "code_set.json.gz"


@dataclass(frozen=True)
class CodeSet:
    """A code system's tree and notes, its rules and facts, and the words for its codes.

    Labels of no known system have one too, whose `tabular` is empty and which has no rules.

    Attributes:
        system: A key of `codes.SYSTEMS`.
        tabular: The tree of codes, with the notes from which `codes.instructions` derives rows.
        rules: The rows that the tabular list does not state.
        own_rules: A hospital's rows, which act last.
        facts: Tables of what codes stand for, by name: `docs/rules.md` lists them.
        terms: Wordings of codes. None comes from a note.
        abbreviations, equivalents: Pairs of a word and what it stands for.
        years: The releases before `tabular`, which is the newest. None if it holds only that one.
    """

    system: str
    tabular: Tabular = field(hash=False, repr=False)
    rules: tuple[RuleRow, ...] = field(default=(), repr=False)
    own_rules: tuple[RuleRow, ...] = ()
    facts: Mapping[str, Table] = field(default_factory=dict, hash=False, repr=False)
    terms: tuple[Term, ...] = field(default=(), repr=False)
    abbreviations: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    equivalents: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    years: Years | None = field(default=None, hash=False, repr=False)

    @property
    def release(self) -> str:
        return self.tabular.release

    @property
    def name(self) -> str:
        return f"{_NAMES[self.system]} {self.release}"

    def codes_on(self, day: date) -> list[str] | None:
        """The billable codes of that day, or None if it lies outside the years that are held."""
        codes, year = self.tabular.billable_codes(), fiscal_year(day)
        if self.years is None:
            return codes if year == year_of(self.release) else None
        is_held = year == self.years.release_on(day)
        return sorted(self.years.codes_on(day, codes)) if is_held else None

    def is_valid(self, code: str, day: date) -> bool:
        """Whether `code` is billable on `day`, or in the nearest year that is held."""
        if self.years is None or code not in self.years.changed:
            return self.tabular.is_billable(code)
        return self.years.on(code, self.years.day_of(day)) == (code,)

    def title(self, code: str) -> str:
        """That of a code or heading of any year, or ""."""
        if entry := self.tabular.entries.get(code):
            return entry.title
        return self.years.titles.get(code, "") if self.years else ""

    def flagged(self, *flags: str) -> Ranges:
        """The codes that have any of these flags of the Medicare Code Editor."""
        rows = (row for row in self.facts.get("edits", ()) if row["flag"] in flags)
        return code_ranges(" ".join(row["codes"] for row in rows))

    def on(self, day: date) -> "CodeSet":
        """The codes and rules as they stood on `day`. The notes are those of the newest list."""
        if self.years is None:
            return self
        start = max(x for x in self.years.days if x <= self.years.day_of(day))
        if start == self.years.days[-1]:
            return self
        if start not in self._earlier:
            codes = self.years.codes_on(start, self.tabular.billable_codes())
            then = self.tabular.amended(f"FY{fiscal_year(start)}", codes, self.years.titles)
            carry = Successors(self.tabular, then, self.years, start)
            rules, own = (tuple(map(carry.row, rows)) for rows in (self.rules, self.own_rules))
            self._earlier[start] = replace(
                self, tabular=then, rules=rules, own_rules=own, years=None
            )
        return self._earlier[start]

    @cached_property
    def _earlier(self) -> dict[date, "CodeSet"]:
        return {}

    def rules_about(self, codes: Sequence[str]) -> list[RuleRow]:
        """Those of `rules` that give one of `codes`, or whose first condition they meet, if any."""
        rows, firsts, ends = self._triggers
        given = np.array(codes, str)[:, None]
        met = rows[((firsts <= given) & (given < ends)).any(axis=0)]
        return [self.rules[row] for row in np.unique(met).tolist()]

    @cached_property
    def _triggers(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each run of codes that can bring a row into play: that row, and the run's ends."""
        everything = CodeRange("", "")
        runs = [
            (number, run)
            for number, row in enumerate(self.rules)
            for run in (*(row.when[0] if row.when else [everything]), *row.codes[: bool(row.gift)])
        ]
        firsts, ends = (
            np.array([getattr(x, end) for _, x in runs], str) for end in ("first", "end")
        )
        return np.array([number for number, _ in runs], int), firsts, ends

    def instructions(self, code: str) -> dict[str, list[str]]:
        """All that the tabular list says beside `code`, under each heading."""
        notes = {heading: self.tabular.notes(code, kind) for kind, heading in HEADINGS.items()}
        return {heading: [x.text for x in notes[heading]] for heading in notes if notes[heading]}

    def save(self, folder: Path) -> None:
        folder.mkdir()
        self.tabular.save(folder / _TABULAR)
        if self.years:
            self.years.save(folder / YEARS)
        plain = ("system", "facts", "terms", "abbreviations", "equivalents")
        stored = {name: getattr(self, name) for name in plain}
        stored |= {
            name: [x.cells() for x in getattr(self, name)] for name in ("rules", "own_rules")
        }
        (folder / _REST).write_bytes(gzip.compress(json.dumps(stored).encode(), 1, mtime=0))

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = json.loads(gzip.decompress((folder / _REST).read_bytes()))
        for name in ("rules", "own_rules"):
            stored[name] = tuple(RuleRow.parse(cells, stored["system"]) for cells in stored[name])
        for name in ("abbreviations", "equivalents"):
            stored[name] = tuple(map(tuple, stored[name]))
        stored["terms"] = tuple(Term(code, text, Source(n)) for code, text, n in stored["terms"])
        stored["years"] = Years.load(folder / YEARS)
        return cls(tabular=Tabular.load(folder / _TABULAR), **stored)
