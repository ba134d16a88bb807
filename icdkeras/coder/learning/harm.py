"""What the lessons change in notes that they were not learnt from, and which do too much."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from icdkeras.coder.dictionary import Dictionary
from icdkeras.coder.learning.dated import Opinions
from icdkeras.coder.learning.lessons import Pair, lessons_in
from icdkeras.coder.learning.notes import Notes
from icdkeras.coder.learning.teaching import Trainee
from icdkeras.corpora import Document
from icdkeras.corrections import Lesson

# Of the sample, a code may come or go in so many notes, or come in so many that are unrelated:
# the old model found nothing of its category there.
MOST_CHANGED, MOST_UNRELATED = 0.1, 0.04
FEWEST_TO_BE_MANY = 3  # notes, however small the sample
# Coders made the same change in so many notes. It then wins on notes that did not teach it.
NOTES_THAT_MAKE_A_POLICY = 10


class Change(NamedTuple):
    """A code that one note has gained or lost, and the terms that speak for it there."""

    note: int
    label: int
    code: str
    gained: bool
    terms: frozenset[int]

    def without_terms(self, dropped: Set[int]) -> Self:
        """With the numbers that its terms have once the `dropped` ones are gone."""
        moved = (term - sum(x < term for x in dropped) for term in self.terms - dropped)
        return self._replace(terms=frozenset(moved))


class Sample(NamedTuple):
    """Other notes, with the labels that the old model assigned and the categories that it named."""

    notes: Notes
    assigned: list[set[int]]
    categories: list[set[str]]

    @classmethod
    def of(cls, documents: Sequence[Document], dictionary: Dictionary, opinions: Opinions) -> Self:
        newest = dictionary.years.newest if dictionary.years else None
        # Notes of one length make batches with little padding.
        listed = sorted((replace(x, release=newest) for x in documents), key=lambda x: len(x.text))
        notes = Notes(lambda: listed, len(listed), {})
        read = opinions(listed, "Comparing")
        categories = [{dictionary.codes[label][:3] for label in named} for _, named in read]
        return cls(notes, [assigned for assigned, _ in read], categories)

    def effects(self, trainee: Trainee, threshold: float) -> list[Change]:
        changes, first = [], 0
        read = self.notes.through(lambda x: trainee.read(x.texts, x.facts, threshold), "Comparing")
        for _, (coded, assigned) in read:
            found = coded.candidates
            supports = np.asarray(found.supports)
            for row, now in enumerate(assigned):
                for label in self.assigned[first + row] ^ set(np.flatnonzero(now).tolist()):
                    terms = found.term[supports & (found.note == row) & (found.label == label)]
                    code = trainee.dictionary.labels[label].code
                    changes.append(
                        Change(first + row, label, code, now[label], frozenset(terms.tolist()))
                    )
            first += len(assigned)
        return changes


def harmful(
    changes: Sequence[Change], sample: Sample, backing: Mapping[tuple[int, bool], int]
) -> dict[Pair, list[Change]]:
    """The terms and codes through which a code changes in many notes, and what each changes."""
    by_code = defaultdict(list)
    for change in changes:
        by_code[change.label, change.gained].append(change)
    culprits: dict[Pair, list[Change]] = {}
    for (label, gained), own in by_code.items():
        unrelated = [x for x in own if gained and x.code[:3] not in sample.categories[x.note]]
        limits = [(own, MOST_CHANGED), (unrelated, MOST_UNRELATED)]
        is_many = any(
            len(x) >= max(share * sample.notes.count, FEWEST_TO_BE_MANY) for x, share in limits
        )
        if is_many and backing.get((label, gained), 0) < NOTES_THAT_MAKE_A_POLICY:
            for change in own:
                for term in change.terms:
                    culprits.setdefault((term, change.code), []).append(change)
    return culprits


def undone(counts: pd.DataFrame, before: pd.DataFrame, pairs: Collection[Pair]) -> pd.DataFrame:
    """`counts`, with those of `pairs` as they were `before`."""

    def is_among(table: pd.DataFrame) -> np.ndarray:
        return np.array([x in pairs for x in zip(table["term"], table["code"], strict=True)], bool)

    return pd.concat([counts[~is_among(counts)], before[is_among(before)]]) if pairs else counts


def refusals(culprits: Mapping[Pair, Sequence[Change]], trainee: Trainee) -> list[dict[str, Any]]:
    """For each code, the wording through which it changed most."""
    worst: dict[str, dict[str, Any]] = {}
    for (number, code), changes in sorted(culprits.items(), key=lambda item: len(item[1])):
        words = trainee.dictionary.terms[number].text
        lesson = Lesson("added" if changes[0].gained else "rejected", code, words)
        worst[code] = {**lesson.to_dict(), "notes_changed": len(changes)}
    return list(worst.values())


def report(
    changes: Sequence[Change], sample: Sample, new: Dictionary, old: Dictionary
) -> dict[str, Any]:
    """The new lessons, each with the number of the sample's notes that it changed."""
    notes_by_pair, notes_by_term = defaultdict(set), defaultdict(set)
    for change in changes:
        for term in change.terms:
            notes_by_pair[term, change.code].add(change.note)
            notes_by_term[term].add(change.note)
    before, now, lessons = lessons_in(old), lessons_in(new), []
    for lesson, pairs in now.items():
        if lesson not in before:
            # A term gives the side and the stage that its note has, and so more than one code.
            is_term = lesson.kind in ("selected", "mined")
            found = (notes_by_term[pair[0]] if is_term else notes_by_pair[pair] for pair in pairs)
            lessons.append({**lesson.to_dict(), "notes_changed": len(set().union(*found))})
    return {
        "notes_compared": sample.notes.count,
        "notes_changed": len({change.note for change in changes}),
        "lessons": sorted(lessons, key=lambda lesson: -lesson["notes_changed"]),
        "forgotten": [lesson.to_dict() for lesson in before if lesson not in now],
    }
