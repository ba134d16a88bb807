"""The lessons that a dictionary holds, and the dictionary without some of them."""

from collections.abc import Collection, Sequence, Set
from dataclasses import replace

import numpy as np

from icdkeras.coder.dictionary import CORRECTIONS, Dictionary
from icdkeras.coder.learning.new_terms import LEAST_NOTES
from icdkeras.coder.scoring.code_scorer import SETTLING_NOTES
from icdkeras.codes.mentions import Source, Status
from icdkeras.codes.terms import Term
from icdkeras.corpora import Document
from icdkeras.corrections import Kind, Lesson, mark_of

_KINDS: dict[Source, Kind] = {Source.EVIDENCE: "selected", Source.MINED: "mined"}

Pair = tuple[int, str]  # a term's number, and a code


def lessons_in(dictionary: Dictionary) -> dict[Lesson, list[Pair]]:
    """Each with the pairs that it rests on. A learnt term stands for its own corrections too."""
    terms = dictionary.terms
    lessons = {
        Lesson(_KINDS[term.source], term.code, term.text): [(number, term.code)]
        for number, term in enumerate(terms[dictionary.num_packaged :], dictionary.num_packaged)
        if term.source in _KINDS
    }
    totals = dictionary.counts[CORRECTIONS].to_numpy()
    for row, case in zip(*np.nonzero(abs(totals) >= SETTLING_NOTES), strict=True):
        number, code = dictionary.counts[["term", "code"]].iloc[row]
        term, is_added = terms[number], totals[row, case] > 0
        if not (is_added and term.source in _KINDS):
            words, status = term.text.lower(), Status.names()[case]
            lesson = Lesson("added" if is_added else "rejected", code, words, status)
            lessons.setdefault(lesson, []).append((int(number), code))
    return lessons


def without_lessons(dictionary: Dictionary, unwanted: Collection[Lesson]) -> Dictionary:
    """A correction takes all that was counted of its wording and its code with it."""
    lessons = lessons_in(dictionary)
    pairs = {pair for lesson in unwanted for pair in lessons[lesson]}
    counts = dictionary.counts
    kept = [pair not in pairs for pair in zip(counts["term"], counts["code"], strict=True)]
    terms = {lessons[x][0][0] for x in unwanted if x.kind in _KINDS.values()}
    return without_terms(replace(dictionary, counts=counts[np.array(kept, bool)]), terms)


def without_retracted(
    dictionary: Dictionary, earlier: Sequence[Document], retracted: Set[str]
) -> Dictionary:
    """Without the terms that rested on decisions which have changed.

    `earlier` are the notes as they were once coded, and `retracted` the marks that no note has now.
    """
    right = dictionary.counts.groupby("term")["right_matched"].max()
    texts = [(" ".join(x.text.casefold().split()), x.labels) for x in earlier]

    def has_lost_its_grounds(number: int, term: Term) -> bool:
        if term.source != Source.MINED:
            return term.source == Source.EVIDENCE and mark_of(term.code, term.text) in retracted
        lost = sum(term.code in labels and term.text.casefold() in text for text, labels in texts)
        return lost > 0 and right.get(number, 0) - lost < LEAST_NOTES

    own = enumerate(dictionary.terms[dictionary.num_packaged :], dictionary.num_packaged)
    return without_terms(dictionary, {n for n, term in own if has_lost_its_grounds(n, term)})


def without_terms(dictionary: Dictionary, unwanted: Set[int]) -> Dictionary:
    """The terms are given by their numbers. Those after them move up, with their counts."""
    if not unwanted:
        return dictionary
    kept = np.isin(np.arange(len(dictionary.terms)), list(unwanted), invert=True)
    counts = dictionary.counts[kept[dictionary.counts["term"]]]
    return replace(
        dictionary,
        terms=[term for term, stays in zip(dictionary.terms, kept, strict=True) if stays],
        counts=counts.assign(term=(np.cumsum(kept) - 1)[counts["term"]]),
    )
