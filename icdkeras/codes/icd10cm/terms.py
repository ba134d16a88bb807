"""The terms of ICD-10-CM's codes, and where they come from."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.resources import files

from icdkeras import codes
from icdkeras.codes.mentions import Source
from icdkeras.codes.packaged import entries_of, read_tables
from icdkeras.codes.tabular import Entry, Tabular
from icdkeras.codes.terms import Term, is_encounter, residuals, with_acronym
from icdkeras.codes.titles import packaged_lines

# Codes whose titles hold a run of numbers: the wording for one number, and the least and the most.
NUMBERED = {"Z68": ("body mass index {}", 10, 99), "Z3A": ("{} weeks gestation", 1, 45)}


def official_terms(entries: Iterable[Entry], titled: Source = Source.TITLE) -> Iterator[Term]:
    """Titles, inclusion terms and Includes notes."""
    for entry in entries:
        if is_encounter(entry):
            continue
        # "Other disorders of ear" heads a list of codes, and is no name of a condition.
        if entry.billable or not residuals(entry.title) or entry.children[0][-1] == "A":
            yield from with_acronym(Term(entry.code, entry.title, titled))
        synonym = Source.SYNONYM if titled == Source.TITLE else titled
        for text in entry.terms:
            if not re.search(r"\b[A-Z]\d\d|\bconditions?\b", text):  # "Any condition in I50.-"
                yield from with_acronym(Term(entry.code, text, synonym))
        yield from _numbered_terms(entry)
        if entry.code.startswith("E11."):  # diabetes is of type 2 unless a note says otherwise
            yield Term(entry.code, entry.title.removeprefix("Type 2 "), titled)


@cache
def written_terms() -> tuple[Term, ...]:
    """How clinicians write each code. Words in brackets may be left out."""
    by_code: defaultdict[str, list[str]] = defaultdict(list)
    for table in read_tables(files("icdkeras.codes.icd10cm") / "wordings").values():
        for row in table:
            by_code[row["code"]] += entries_of(row["terms"])
    return tuple(Term(code, text, Source.LEXICON) for code in by_code for text in by_code[code])


def built_in_terms(tabular: Tabular, synonyms: bool = True) -> list[Term]:
    """All that is known of ICD-10-CM's codes without a single note."""
    official = official_terms(tabular.entries.values())
    if not synonyms:
        return [term for term in official if term.source == Source.TITLE]
    return [*written_terms(), *official, *_icd9_terms()]


def numbers_of(entry: Entry) -> range:
    """Each whole number in a title such as "Body mass index 40.0-44.9"."""
    numbers = [int(float(number)) for number in re.findall(r"\d+(?:\.\d)?", entry.title)]
    if not (entry.billable and numbers) or "pediatric" in entry.title:
        return range(0)
    _, least, most = NUMBERED.get(entry.code[:3], NUMBERED["Z3A"])
    title = entry.title.lower()
    first = least if "less" in title else numbers[0] + title.startswith("greater")
    last = most if "greater" in title else numbers[-1] - ("less than" in title)
    return range(first, last + 1)


def _numbered_terms(entry: Entry) -> Iterator[Term]:
    if entry.code[:3] in NUMBERED:
        wording = NUMBERED[entry.code[:3]][0]
        yield from (Term(entry.code, wording.format(n), Source.LEXICON) for n in numbers_of(entry))


def icd9_equivalents() -> Iterator[tuple[codes.Code, codes.Code]]:
    """Each ICD-9 diagnosis that maps to exactly one code, with that code."""
    targets: defaultdict[str, list[str]] = defaultdict(list)
    for row in csv.DictReader(packaged_lines("icd9toicd10cmgem.csv")):
        targets[row["icd9cm"]].append(row["icd10cm"])
    for typed, (target, *others) in targets.items():
        old, new = codes.Code.match("icd9cm", typed), codes.Code.match("icd10cm", target)
        if old and new and not others:
            yield old, new


def _icd9_terms() -> Iterator[Term]:
    """Clinicians' older wording."""
    for old, new in icd9_equivalents():
        if (title := codes.title_of(old)) and not residuals(title):
            yield Term(new.text, title, Source.ICD9)
