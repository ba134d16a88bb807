"""The codes that a coder can choose: their titles, their siblings, and a search over them."""

import copy
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date
from functools import lru_cache, partial
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from icdkeras.codes.code_set import CodeSet
from icdkeras.codes.mentions import Source
from icdkeras.codes.poa import exempt_ranges, seventh_letter
from icdkeras.codes.ranges import code_ranges, covered
from icdkeras.codes.sheet_checks import shared_start
from icdkeras.codes.words import words_of
from icdkeras.corpora import Label
from icdkeras.encounter_facts import EncounterFacts
from icdkeras.review.search.term_index import Match, TermIndex, content_words

if TYPE_CHECKING:
    from icdkeras.runs import Predictor

MAX_CHOICES = 30
MAX_QUERY_WORDS = 16
_FAVOURED = {Source.OWN: 2, Source.NEW_TITLE: 1}
_WHOSE_HISTORY = {"historical": "personal", "family": "family"}  # from a status to a column
SIDES = {"right": "1", "left": "2", "bilateral": "3"}  # and the character that a code has for each


class Choice(NamedTuple):
    """`billable` is None outside ICD-10-CM. `term` is the wording found, if not the title."""

    code: str
    title: str
    billable: bool | None
    term: str | None = None


class Catalogue:
    """A model's own labels, and every code of its code set, by the model's own words."""

    def __init__(self, labels: Sequence[Label], code_set: CodeSet) -> None:
        self._list(labels, code_set)
        entries = code_set.tabular.entries
        self._labels = labels
        self._by_day: dict[date, Catalogue] = {}
        self._standing_for: Callable[[str], Sequence[str]] = lambda code: (code,)
        self._parents = {label.code: label.parent for label in labels}
        self._expansions: dict[str, list[str]] = {}
        reversed_equivalents = [(word, variant) for variant, word in code_set.equivalents]
        for typed, meaning in [
            *code_set.abbreviations,
            *code_set.equivalents,
            *reversed_equivalents,
        ]:
            self._expansions.setdefault("".join(words_of(typed)), []).append(meaning)
        wordings = [
            *self.titles.items(),
            *((code, term) for code, entry in entries.items() for term in entry.terms),
            *((x.code, term) for x in labels for term in (x.title, *x.synonyms)),
            *((term.code, term.text) for term in code_set.terms if term.code in self.titles),
        ]
        self._favoured = {
            x[:2]: _FAVOURED[x.source] for x in code_set.terms if x.source in _FAVOURED
        }
        self._wordings = Counter(x.code for x in code_set.terms if x.source == Source.LEXICON)
        self._exempt = exempt_ranges(code_set.facts.get("poa_exempt", []))
        rows = code_set.facts.get("history", ())
        self._histories = sorted(  # the narrowest first
            ((run, row) for row in rows for run in code_ranges(row["codes"])),
            key=lambda pair: (-len(shared_start(pair[0])), pair[0].last),
        )
        self._index = TermIndex(wordings)

    def _list(self, labels: Iterable[Label], code_set: CodeSet) -> None:
        self.code_set = code_set
        self.tabular = code_set.tabular if code_set.tabular.entries else None
        entries = code_set.tabular.entries
        self.titles = {code: entry.title for code, entry in entries.items()}
        self.titles |= {label.code: label.title for label in labels if label.code not in entries}
        self._numbers = sorted((_number(code), code) for code in self.titles)

    def for_encounter(self, facts: EncounterFacts) -> "Catalogue":
        """The codes of the encounter's year. A wording finds the code that stood for it then."""
        if (years := self.code_set.years) is None:
            return self
        wanted = years.day_of(facts.coding_date, facts.release)
        day = max(start for start in years.days if start <= wanted)
        if day not in self._by_day:
            dated = copy.copy(self)  # which shares the index of wordings
            steady = (label for label in self._labels if label.code not in years.changed)
            dated._list(steady, self.code_set.on(day))
            dated._standing_for = partial(years.on, day=day)
            self._by_day[day] = dated
        return self._by_day[day]

    @classmethod
    def for_model(cls, model: "Predictor") -> "Catalogue":
        return cls._shared(tuple(model.labels), model.code_set)

    @classmethod
    @lru_cache(maxsize=1)  # a learned model has its parent's words, and an index takes seconds
    def _shared(cls, labels: tuple[Label, ...], code_set: CodeSet) -> "Catalogue":
        return cls(labels, code_set)

    def choice(self, code: str, term: str | None = None) -> Choice:
        title = self.titles.get(code, "")
        entry = self.tabular.entries.get(code) if self.tabular else None
        return Choice(
            code, title, entry.billable if entry else None, None if term == title else term
        )

    def ranked(
        self, query: str, preferred: Sequence[str] = ()
    ) -> tuple[list[Choice], list[Choice]]:
        """The codes that are surely meant, and then the rest, the nearest first.

        Surely meant are any of `preferred` whose title has every word of the query, and those
        whose number it starts.
        """
        words = words_of(query)[:MAX_QUERY_WORDS]
        sure = [code for code in preferred if _has_all(self.titles[code], words)]
        by_number = list(islice(self._starting_with(query), MAX_CHOICES))
        if any(character.isdigit() for character in query):
            sure += [code for code in by_number if code not in sure]
        found: dict[str, str | None] = {}
        if not (by_number and "." in query):
            for match in self._matches(words):
                found.setdefault(match.code, match.term)
        found |= {code: None for code in by_number if code not in found}
        rest = (self.choice(code, term) for code, term in found.items() if code not in sure)
        return [self.choice(code) for code in sure], list(islice(rest, MAX_CHOICES))

    def history_of(self, code: str, status: str) -> Choice | None:
        """The code for a past or a relative's condition, by the narrowest row that covers it."""
        if (whose := _WHOSE_HISTORY.get(status)) is None:
            return None
        if any(code == row[whose] for _, row in self._histories):
            return self.choice(code) if code in self.titles else None
        row = next((row for run, row in self._histories if run.covers(code)), None)
        histories = self._standing_for(row[whose]) if row else ()
        return next((self.choice(x) for x in histories if x in self.titles), None)

    def is_exempt(self, code: str) -> bool:
        """Whether the code takes no indicator of being present on admission."""
        return covered(code, self._exempt.get(seventh_letter(code), ()))

    def children(self, code: str) -> list[Choice]:
        entry = self.tabular.entries.get(code) if self.tabular else None
        return [self.choice(child) for child in entry.children] if entry else []

    def siblings(self, code: str) -> list[Choice]:
        """What `code` may be swapped for: another side, stage or type. The most alike is first."""
        if children := self.children(code):
            return children
        own_words = content_words(self.titles.get(code, ""))

        def distance(other: str) -> tuple[int, int, str]:
            other_words = content_words(self.titles[other])
            differences = (own_words - other_words, other_words - own_words)
            unlike = max(len(words.difference(SIDES)) for words in differences)
            shared = len(shared_start([code, other]))
            if shared == len("A00.000"):  # only the seventh character differs
                unlike = 1
            return unlike + _characters_apart(code, other), -shared, other

        relatives = {x for x in self._relatives(code) if self.choice(x).billable is not False}
        nearest = sorted(relatives - {code}, key=distance)[:MAX_CHOICES]
        return [self.choice(other) for other in nearest]

    def _matches(self, words: Sequence[str]) -> list[Match]:
        """The wordings that fit `words`, the nearest first."""
        wanted = [[word, *self._expansions.get(word, ())] for word in words]
        matches = self._found(wanted)
        # Clinical wordings leave the side out: "hip fracture" is the code for an unspecified side.
        for side in SIDES:
            if (rest := [forms for forms in wanted if side not in forms]) != wanted:
                matches += [
                    match._replace(code=code)
                    for match in self._found(rest)
                    for code in self._on_side(match.code, side)
                ]
        return sorted(matches, key=lambda match: (match.distance, *self._preference(match)))

    def _found(self, wanted: list[list[str]]) -> list[Match]:
        return [
            match._replace(code=code)
            for match in self._index.search(wanted)
            for code in self._standing_for(match.code)
            if code in self.titles
        ]

    def _on_side(self, code: str, side: str) -> Iterator[str]:
        """The code for one side, if `code` is that for an unspecified side."""
        for place in range(len("A00."), len(code)):
            other = code[:place] + SIDES[side] + code[place + 1 :]
            if code[place] in "09" and side in self.titles.get(other, ""):
                yield other

    def _relatives(self, code: str) -> Iterator[str]:
        category, dot, detail = code.partition(".")
        if not any(character.isdigit() for character in category):
            parent = self._parents.get(code)
            yield from (other for other, its in self._parents.items() if its == parent)
            return
        in_category = list(self._starting_with(category))
        yield from in_category if len(in_category) > 1 else self._starting_with(category[:-1])
        # Another type is often another category: E11.22 is for type 2 what E10.22 is for type 1.
        own_words = content_words(self.titles.get(code, ""))
        for digit in "0123456789":
            other = f"{category[:-1]}{digit}{dot}{detail}"
            if 2 * len(own_words & content_words(self.titles.get(other, ""))) > len(own_words):
                yield other

    def _starting_with(self, typed: str) -> Iterator[str]:
        number = _number(typed)
        first, end = (bisect_left(self._numbers, (edge,)) for edge in (number, number + "\uffff"))
        return (code for _, code in self._numbers[first:end]) if number else iter(())

    def _preference(self, match: Match) -> tuple[int, bool, int, bool, str]:
        """Between equal matches, the hospital's own term wins, then a later year's title, a
        billable code, one that clinicians have many wordings for, and then the default one."""
        code, favour = match.code, self._favoured.get((match.code, match.term), 0)
        is_default = "unspecified" in self.titles[code].lower()
        wordings = self._wordings[code]
        return -favour, self.choice(code).billable is False, -wordings, not is_default, code


def _has_all(title: str, beginnings: Iterable[str]) -> bool:
    words = words_of(title)
    return all(any(word.startswith(start) for word in words) for start in beginnings)


def _number(code: str) -> str:
    return code.strip().replace(".", "").casefold()


def _characters_apart(code: str, other: str) -> int:
    return sum(a != b for a, b in zip(code, other, strict=False)) + (len(code) != len(other))
