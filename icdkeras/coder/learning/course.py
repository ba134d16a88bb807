"""The notes that a model goes on to learn from, and what it made of them before."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from icdkeras.coder.assembly import Assembled
from icdkeras.coder.candidates.term_matcher import RADIUS
from icdkeras.coder.dictionary import Dictionary, label_terms
from icdkeras.coder.learning.corrections import Corrections
from icdkeras.coder.learning.counting import Tally
from icdkeras.coder.learning.dated import Opinions, in_newest_codes
from icdkeras.coder.learning.lessons import without_retracted
from icdkeras.coder.learning.new_terms import (
    LEAST_NOTES,
    Taught,
    Tokenize,
    marked_terms,
    mined_terms,
)
from icdkeras.coder.learning.notes import Batch, Notes
from icdkeras.coder.learning.ordinary import CommonWords, Ordinary
from icdkeras.coder.learning.teaching import Trainee
from icdkeras.corpora import Document, Label
from icdkeras.corpora.labels import completed
from icdkeras.errors import InputError


class Material(NamedTuple):
    """What a model learns from.

    Attributes:
        notes: Those that it has not seen, or whose codes have changed since.
        held_out: More of them, which a trial model does without.
        earlier: The changed ones among `notes`, as they were coded when it saw them.
        retracted: The marks that those had, and that no note has now.
        others: Notes of the user's that are not learnt from.
    """

    notes: Sequence[Document]
    held_out: Sequence[Document] = ()
    earlier: Sequence[Document] = ()
    retracted: Set[str] = frozenset()
    others: Sequence[Document] = ()


class Course:
    """The notes to learn from, and what the old model makes of them."""

    def __init__(self, old: Assembled, opinions: Opinions, material: Material) -> None:
        self._documents, self._earlier = (
            in_newest_codes(x, old.dictionary, opinions)
            for x in ([*material.notes, *material.held_out], material.earlier)
        )
        self.old_codes = [label.code for label in old.dictionary.labels]
        dictionary = without_retracted(old.dictionary, self._earlier, material.retracted)
        labels = _labels_after(dictionary, self._documents, self._earlier)
        self._codes = [label.code for label in labels]
        dictionary = replace(dictionary, labels=labels)
        self.dictionary = dictionary.with_terms(label_terms(labels[len(self.old_codes) :]))
        self.ordinary = Ordinary.of(material.others, dictionary.lexicon.language)
        self.notes = self.first(len(self._documents))
        self._tokenizer = old.tokenizer
        self._suggested: dict[str, set[int]] = {}
        self._named: dict[str, set[int]] = {}
        for note, opinion in zip(self._documents, opinions(self._documents, "Coding"), strict=True):
            self._suggested[note.text], self._named[note.text] = opinion

    def first(self, count: int) -> Notes:
        return Notes(lambda: self._documents[:count], count, self.dictionary.label_ids)

    def new_terms(self, notes: Notes) -> Taught:
        taught = marked_terms(notes)
        wanted = Counter(x for note in notes.read() for x in self._unexplained(note))
        if max(wanted.values(), default=0) < LEAST_NOTES:
            return taught

        def unexplained(batch: Batch) -> list[list[int]]:
            return [self._unexplained(note) for note in batch.documents]

        mined = mined_terms(notes, self._codes, self._tokenize, unexplained, self.ordinary)
        known = (x.text for x in self.ordinary.reference)
        common = CommonWords((x.text for x in (*notes.read(), *self.ordinary.own)), known)
        return taught | {term: folds for term, folds in mined.items() if common.has_only(term.text)}

    def counts_before(self, trainee: Trainee) -> pd.DataFrame:
        """The old model's counts, without those of the decisions that have changed."""
        counts = self.dictionary.counts
        if not self._earlier:
            return counts
        trainee.know(counts, ())
        notes = Notes(lambda: self._earlier, len(self._earlier), self.dictionary.label_ids)
        return trainee.count(notes).taken_from(counts)

    def counts_after(
        self, trainee: Trainee, notes: Notes, before: pd.DataFrame, taught: Taught
    ) -> tuple[Tally, pd.DataFrame]:
        decided = {note.text: self._ids(note.labels) for note in self._earlier}
        corrections = Corrections(self._suggested, decided, self._codes)
        trainee.know(before, taught)
        counted = trainee.count(notes, corrections.watch)
        return counted, corrections.added_to(counted.counts(before))

    def backing(self) -> Mapping[tuple[int, bool], int]:
        """By label, and by whether it was added: the notes where coders overruled the model."""
        overruled: Counter[tuple[int, bool]] = Counter()
        for note in self._documents:
            suggested, right = self._suggested[note.text], self._ids(note.labels)
            overruled.update((label, True) for label in right - suggested)
            overruled.update((x, False) for x in suggested - right - self._ids(note.optional))
        return overruled

    def best_by_chance(self, notes: Notes) -> float:
        ids = self.dictionary.label_ids
        return _best_by_chance(
            [
                (self._suggested[x.text] - self._ids(x.optional), {ids.get(y, y) for y in x.labels})
                for x in notes.read()
            ]
        )

    @cached_property
    def _tokenize(self) -> Tokenize:
        return self._tokenizer.compiled()

    def _unexplained(self, note: Document) -> list[int]:
        """Its codes that no coder marked, and that the old model finds no words for."""
        return list(self._ids(note.labels) - self._named[note.text] - self._ids(_marked(note)))

    def _ids(self, codes: Iterable[str]) -> set[int]:
        ids = self.dictionary.label_ids
        return {ids[code] for code in codes if code in ids}


def _best_by_chance(answers: Sequence[tuple[Set[object], Set[object]]]) -> float:
    """The micro-F1 of (assigned, right) pairs, plus two standard errors.

    Scorers that do no better have learned only the quirks of these notes, and would do harm.
    """
    size = max(sum(len(assigned) + len(right) for assigned, right in answers) / 2, 1)
    micro_f1 = sum(len(assigned & right) for assigned, right in answers) / size
    return micro_f1 + 2 * math.sqrt(micro_f1 * (1 - micro_f1) / size)


def _marked(document: Document) -> set[str]:
    """The codes for which a coder selected few enough words to make a term that can match."""
    return {
        evidence.code
        for evidence in document.evidence
        if sum(len(document.text[start:end].split()) for start, end in evidence.spans) <= RADIUS
    }


def _labels_after(
    dictionary: Dictionary, notes: Sequence[Document], earlier: Sequence[Document]
) -> list[Label]:
    """Its labels, and then the notes' other codes, with `notes` counted and `earlier` not."""
    labels, code_systems = dictionary.labels, dictionary.code_systems
    counts = Counter(code for note in notes for code in set(note.labels))
    new = []
    for code in sorted(counts.keys() - {label.code for label in labels}):
        try:
            label = completed(Label(code), code_systems)
        except InputError:
            continue  # it is no code of the model's systems, and `learn` will say so
        if label.code == code:
            new.append(label)
    counts.subtract(code for note in earlier for code in set(note.labels))
    return [
        replace(x, train_count=max(x.train_count + counts[x.code], 0)) if x.code in counts else x
        for x in [*labels, *new]
    ]
