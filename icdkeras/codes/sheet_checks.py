"""What a code set's rows have against a list of codes that a person has chosen."""

import re
from collections.abc import Iterator, Sequence
from os.path import commonprefix
from typing import Literal, NamedTuple

from icdkeras.codes.code_set import CodeSet
from icdkeras.codes.instructions import HEADINGS, instruction_rows, needs_any_cause
from icdkeras.codes.ranges import Ranges, covered
from icdkeras.codes.rules import RuleRow
from icdkeras.codes.spelling import Code

Fault = Literal["not_billable", "not_listed", "excludes1", "remove", "companion", "order"]
_SYMPTOMS = "R"
_VAGUE = re.compile(r"unspecified|not specified|classified elsewhere", re.IGNORECASE)


class Finding(NamedTuple):
    """A warning about `code`. `search` is what to look for in order to settle it.

    For the order, `other` belongs before `code`.
    """

    kind: Fault
    code: str
    message: str
    other: str | None = None
    search: str | None = None


def check(code_set: CodeSet, codes: Sequence[str]) -> list[Finding]:
    """The warnings for `codes`, which are in sequence. A hospital's own rows have the last word."""
    if not code_set.tabular.entries:
        return []
    tabular = code_set.tabular
    listed = [row for x in codes for kind in HEADINGS for row in instruction_rows(tabular, x, kind)]
    sheet = _Sheet(codes)
    findings = [
        *(finding for code in codes for finding in _unusable(code_set, code)),
        *sheet.findings(code_set.own_rules),
        *sheet.findings([*listed, *code_set.rules_about(codes)], code_set.own_rules),
        *_without_cause(code_set, codes, listed),
    ]
    distinct: dict[tuple[object, ...], Finding] = {}
    for finding in findings:
        finding = _against_the_vaguer(code_set, finding)
        about = finding.other if finding.kind in ("excludes1", "order") else finding.search
        distinct.setdefault((finding.kind, finding.code, about), finding)
    return sorted(distinct.values(), key=lambda finding: codes.index(finding.code))


def shared_start(codes: Sequence[str]) -> str:
    """What all of `codes` start with."""
    return commonprefix(codes)  # noqa: RUF071  (these are codes, and not paths)


def _against_the_vaguer(code_set: CodeSet, finding: Finding) -> Finding:
    """Of two codes that exclude each other, the one that says less is at fault."""

    def vagueness(code: str) -> tuple[bool, bool]:
        return code.startswith(_SYMPTOMS), bool(_VAGUE.search(code_set.title(code)))

    other = finding.other
    if finding.kind == "excludes1" and other and vagueness(other) > vagueness(finding.code):
        return finding._replace(code=other, other=finding.code)
    return finding


def _unusable(code_set: CodeSet, code: str) -> Iterator[Finding]:
    if code in code_set.tabular.entries:
        if not code_set.tabular.is_billable(code):
            yield Finding("not_billable", code, f"{code} is not billable. It needs more detail.")
    elif Code.match(code_set.system, code) == (code_set.system, code):  # and so is no procedure
        yield Finding("not_listed", code, f"{code} is not in {code_set.name}.")


def _without_cause(
    code_set: CodeSet, codes: Sequence[str], listed: Sequence[RuleRow]
) -> Iterator[Finding]:
    """A manifestation cannot lead. If its cause is further down, the order's warning says so."""
    if codes and needs_any_cause(code_set.tabular, first := codes[0]):
        causes = (
            row.when[0] for row in listed if row.mode == "after" and covered(first, row.codes)
        )
        if not any(covered(other, ranges) for ranges in causes for other in codes[1:]):
            message = f"{first} needs a code before it: its underlying condition."
            yield Finding("companion", first, message, search="")


class _Sheet:
    def __init__(self, codes: Sequence[str]) -> None:
        self.codes = codes

    def findings(
        self, rows: Sequence[RuleRow], higher: Sequence[RuleRow] = ()
    ) -> Iterator[Finding]:
        """Those of `rows`, but for any whose remedy one of the `higher` rows forbids."""
        rows = [row for row in rows if row.required and self._applies(row)]
        # I13.0 takes the place of I11.0, so a sheet that needs the one does not need the other.
        larger = [row for row in rows if row.action == "replace"]
        # Nor does it need a code that a row would remove: A41.9 beside another sepsis.
        removed = tuple(run for row in rows if row.kind == ("remove", "") for run in row.codes)
        leaders = tuple(run for row in rows if row.mode == "first" for run in row.codes)
        for row in rows:
            if row.gift and any(
                x.gift != row.gift and covered(row.gift, x.replaces) for x in larger
            ):
                continue
            if row.gift and row.action == "give" and covered(row.gift, removed):
                continue
            for finding in self._against(row, leaders):
                if not (higher and self._remedy_breaks(finding, row, higher)):
                    source = f" ({row.section})" if row.section else ""
                    yield finding._replace(message=f"{finding.message} {row.sentence}{source}")

    def _remedy_breaks(self, finding: Finding, row: RuleRow, rows: Sequence[RuleRow]) -> bool:
        remedied = list(self.codes)
        if finding.kind != "companion":
            remedied.remove(
                finding.other if finding.kind == "order" and finding.other else finding.code
            )
        if finding.kind == "order" and finding.other:
            remedied.insert(remedied.index(finding.code), finding.other)
        elif finding.kind == "companion" and row.gift:
            remedied.append(row.gift)
        now, then = ({*_Sheet(codes).findings(rows)} for codes in (self.codes, remedied))
        return any(new.kind != "order" or finding.kind == "order" for new in then - now)

    def _applies(self, row: RuleRow) -> bool:
        """A combination code takes the place of its parts, however it came onto the sheet."""
        return row.gift in self.codes or all(map(self._among, row.when))

    def _among(self, ranges: Ranges, but: str = "") -> list[str]:
        return [code for code in self.codes if code != but and covered(code, ranges)]

    def _against(self, row: RuleRow, leaders: Ranges) -> Iterator[Finding]:
        if row.action in ("give", "replace"):
            yield from self._missing(row)
        for code in self._among(row.codes):
            others = self._among(row.when[0], but=code) if row.when else []
            if row.action == "replace":
                for other in self._among(row.replaces, but=code):
                    yield Finding("remove", other, f"{code} takes the place of {other}.", code)
            elif row.action == "remove":
                yield from self._forbidden(row, code, others)
            elif row.mode == "secondary":
                if code == self.codes[0]:
                    yield from self._misplaced(row, code, self._outside(row.codes)[:1])
            elif row.action == "order":
                peers = leaders if row.mode == "first" else row.codes
                yield from self._misplaced(row, code, others if row.when else self._outside(peers))

    def _outside(self, ranges: Ranges) -> list[str]:
        return [code for code in self.codes if not covered(code, ranges)]

    def _missing(self, row: RuleRow) -> Iterator[Finding]:
        if self._among(row.codes):
            return
        causes = list(dict.fromkeys(self._among(condition)[0] for condition in row.when))
        message = f"{' with '.join(causes)} needs {row.gift or 'another code'}."
        stem = shared_start([edge for run in row.codes for edge in run]).rstrip(".")
        yield Finding("companion", causes[0], message, search=stem)

    def _forbidden(self, row: RuleRow, code: str, others: Sequence[str]) -> Iterator[Finding]:
        if row.mode in ("weaker", "lower"):
            others = [x for x in self._among(row.codes)[:1] if x != code]
        elif row.mode == "always":
            yield Finding("remove", code, f"{code} is not coded.")
        for other in others:
            message = f"{code} is not coded with {other}."
            if row.mode == "either":
                earlier, later = sorted((code, other), key=self.codes.index)
                yield Finding("excludes1", later, message, earlier)
            else:
                yield Finding("remove", code, message, other)

    def _misplaced(self, row: RuleRow, code: str, others: Sequence[str]) -> Iterator[Finding]:
        leads, place = row.mode in ("before", "first"), self.codes.index
        pairs = [(code, other) if leads else (other, code) for other in others]
        wrong = [(ahead, behind) for ahead, behind in pairs if place(ahead) > place(behind)]
        for ahead, behind in wrong if row.when else wrong[:1]:
            yield Finding("order", behind, f"Code {ahead} first, before {behind}.", ahead)
