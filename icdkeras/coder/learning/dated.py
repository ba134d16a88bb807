"""Notes that were coded in an earlier year, in the codes in which the coder reads and learns."""

from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import replace

from icdkeras.coder.dictionary import Dictionary
from icdkeras.coder.fact_columns import FactColumns
from icdkeras.coder.learning.notes import Notes
from icdkeras.codes.years import Years, last_day
from icdkeras.corpora import Document, EncounterFacts

Opinion = tuple[set[int], set[int]]  # the labels that are assigned, and those assigned or named


class Opinions:
    """What a model makes of notes. It reads each only once.

    Args:
        read: From texts and their encounters' facts to an `Opinion` of each.
    """

    def __init__(self, read: Callable[[Sequence[str], FactColumns], list[Opinion]]) -> None:
        self._read = read
        self._known: dict[tuple[str, EncounterFacts], Opinion] = {}

    def __call__(self, documents: Iterable[Document], description: str) -> list[Opinion]:
        keyed = [((x.text, x.facts), x) for x in documents]
        unread = {key: document for key, document in keyed if key not in self._known}
        # Notes of one length make batches with little padding.
        ordered = sorted(unread.values(), key=lambda document: len(document.text))
        notes = Notes(lambda: ordered, len(ordered), {})
        for batch, found in notes.through(lambda x: self._read(x.texts, x.facts), description):
            self._known |= zip(((x.text, x.facts) for x in batch.documents), found, strict=True)
        return [self._known[key] for key, _ in keyed]


def in_newest_codes(
    documents: Sequence[Document], dictionary: Dictionary, opinions: Opinions
) -> Sequence[Document]:
    """A note with no date and no release stays as it is, and so teaches its own codes.

    Otherwise F32.9 for "depression" in 2020 would teach that F32.A is wrong today.
    """
    if (years := dictionary.years) is None:
        return documents
    earlier = {
        number: replace(x, release=years.newest)
        for number, x in enumerate(documents)
        if years.day_of(x.coding_date, x.release) < years.days[-1]
    }
    read = opinions(earlier.values(), "Dating")
    converted = {
        number: _converted(documents[number], {dictionary.codes[x] for x in assigned}, years)
        for number, (assigned, _) in zip(earlier, read, strict=True)
    }
    return [converted.get(number, x) for number, x in enumerate(documents)]


def _converted(document: Document, assigned: Set[str], years: Years) -> Document:
    """Each code becomes those of the `assigned` ones that it stood for, or else its successor."""
    day, today = years.day_of(document.coding_date, document.release), last_day(years.newest)

    def heirs(code: str) -> Sequence[str]:
        return sorted(x for x in assigned if code in years.on(x, day)) or years.on(code, today)

    def carried(codes: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(heir for code in codes for heir in heirs(code)))

    return replace(
        document,
        release=years.newest,
        labels=carried(document.labels),
        optional=carried(document.optional),
        evidence=tuple(replace(x, code=y) for x in document.evidence for y in heirs(x.code)[:1]),
    )
