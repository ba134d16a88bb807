"""The tables that have a row for each term, or for each of its options."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from icdkeras.coder.candidates.details import DETAIL_WORDS
from icdkeras.coder.candidates.options import Option, Options
from icdkeras.coder.candidates.term_matcher import KEY_WORDS, LEAST_SHARE, TERM_WORDS
from icdkeras.coder.labels import LabelIndex
from icdkeras.coder.rows import NOWHERE
from icdkeras.coder.text.wordings import Wording, Wordings
from icdkeras.codes.mentions import Rule, Source
from icdkeras.codes.terms import AS_WRITTEN, Term, is_encounter, vagueness
from icdkeras.errors import InputError

LIGHTEST, HEAVIEST = 4, 10  # a word weighs by its inverse frequency among terms, within these
USUAL_TERMS = 100_000  # a smaller dictionary's frequencies are taken as if from one of this size
# Of the details' tables: those with a row for each option, and those that list words' ids.
OPTION_COLUMNS = ("label", "rule", "assumed", "sided", "words")
ROOT_COLUMNS = ("sides", "qualifiers", "stages")


class CandidateTables(NamedTuple):
    matcher: dict[str, np.ndarray]
    details: dict[str, np.ndarray]
    of_terms: dict[str, np.ndarray]  # what the mention scorer needs to know of each term


class Others(NamedTuple):
    """The terms of a dictionary that are in its tables already."""

    frequency: Counter[int]  # how many of them need each root
    number: int


def candidate_tables(
    terms: Sequence[Term], wordings: Wordings, options: Options, others: Others | None = None
) -> CandidateTables:
    others = others or Others(Counter(), 0)
    usable = [bool(options.of(term.code)) for term in terms]
    worded = wordings.of([t.parts if ok else ("", "") for t, ok in zip(terms, usable, strict=True)])
    for number, term in enumerate(terms):
        if term.official:
            worded[number] = wordings.relaxed(worded[number])
    if wordless := [
        t for t, x in zip(terms, worded, strict=True) if t.source == Source.OWN and not x.needed
    ]:
        raise InputError(f"A title of {wordless[0].code} has no word that could name a condition.")
    everyday = wordings.everyday if options.tabular else None
    loose = {
        n
        for n, pair in enumerate(zip(terms, worded, strict=True))
        if everyday and _is_too_loose(*pair, everyday)
    }
    kept, outranked = _rank(terms, worded, options, loose)

    by_code = {code: options.of(code) for code in dict.fromkeys(term.code for term in terms)}
    listed = [Option(0, Rule.TERM), *(option for run in by_code.values() for option in run)]
    firsts = dict(zip(by_code, np.cumsum([1, *map(len, by_code.values())]).tolist(), strict=False))

    frequency = Counter(word for number in kept for word in worded[number].needed)
    optional = (word for number in kept for word in worded[number].optional)
    roots = sorted({*frequency, *optional, *options.sides, *(w for x in listed for w in x.words)})
    ids = {root: number for number, root in enumerate(roots, start=1)}
    matcher = _matcher_tables(worded, kept, frequency + others.frequency, others.number, ids)

    def column(values: Iterable[int]) -> np.ndarray:
        return np.array([*values] or [0], np.int32)

    details = {
        "first_option": column(firsts[term.code] for term in terms),
        "num_options": column(len(by_code[term.code]) for term in terms),
        "label": column(option.label for option in listed),
        "rule": column(option.rule for option in listed),
        "assumed": column(option.assumed for option in listed),
        "sided": column(option.sided for option in listed),
        "words": _padded([[ids[word] for word in option.words] for option in listed], DETAIL_WORDS),
        "sides": column(ids[side] for side in options.sides),
        "qualifiers": column(ids.get(root, NOWHERE) for root in wordings.qualifiers),
        "stages": column(ids.get(root, NOWHERE) for root in wordings.stages),
    }
    of_terms = {
        "source": column(term.source for term in terms),
        "outranked": column(number in outranked for number in range(len(terms))),
        "residual": column(term.residual for term in terms),
        "breaks": column(wording.breaks for wording in worded),
    }
    return CandidateTables(matcher | {"roots": column(roots)}, details, of_terms)


def _is_too_loose(term: Term, wording: Wording, everyday: set[int]) -> bool:
    """An official term of one everyday word or one acronym, such as "Growth NOS" or "PCP"."""
    return (
        term.official
        and len(wording.needed) == 1
        and (term.parts[0].isupper() or wording.needed.keys() <= everyday)
    )


def _rank(
    terms: Sequence[Term], worded: Sequence[Wording], options: Options, loose: set[int]
) -> tuple[list[int], set[int]]:
    """The terms to look for, and those of them whose words a better term gives to another code.

    The `loose` ones rank last, and count as outranked.
    """
    by_words: defaultdict[frozenset[int], list[int]] = defaultdict(list)
    for number, wording in enumerate(worded):
        if wording.needed:
            by_words[frozenset(wording.needed)].append(number)

    def merit(number: int) -> tuple[int, ...]:
        term = terms[number]
        # What notes taught is judged by its counts, and takes no code from another term.
        source = Source.MINED + term.source if term.source in AS_WRITTEN else term.source
        age = -number if term.source == Source.NEW_TITLE else 0  # a later release's title wins
        is_poor = term.residual + 2 * (number in loose)
        return is_poor, source, len(worded[number].optional), -vagueness(term.text), age

    kept, outranked = [], set(loose)
    for numbers in by_words.values():
        numbers.sort(key=merit)
        best = terms[numbers[0]]
        seen: dict[str, int] = {}
        for number in numbers:
            term = terms[number]
            code = options.default(term.code)
            if code in seen and not (term.source in AS_WRITTEN and seen[code] in outranked):
                continue
            # A list may give two codes for the same words on purpose: "E. coli cystitis".
            deliberate = term.source == best.source and term.source in (Source.OWN, Source.LEXICON)
            if seen and not deliberate and term.source not in AS_WRITTEN:
                outranked.add(number)
            seen[code] = number
            kept.append(number)
    return sorted(kept), outranked


def _matcher_tables(
    worded: Sequence[Wording],
    kept: Sequence[int],
    frequency: Counter[int],
    num_others: int,
    ids: dict[int, int],
) -> dict[str, np.ndarray]:
    total = max(len(kept) + num_others, USUAL_TERMS)
    weight = {
        root: min(max(round(math.log(total / (frequency[root] + 1))), LIGHTEST), HEAVIEST)
        for root in ids
    }
    words, forms, weights = (
        np.zeros((max(len(worded), 1), TERM_WORDS), np.int32) for _ in range(3)
    )
    keys = []
    for number in kept:
        needed, optional, _ = worded[number]
        rarest = sorted(needed, key=lambda root: (frequency[root], root))[:TERM_WORDS]
        roots = [*rarest, *optional][:TERM_WORDS]
        words[number, : len(roots)] = [ids[root] for root in roots]
        forms[number, : len(rarest)] = [needed[root] for root in rarest]
        weights[number, : len(roots)] = [weight[x] if x in needed else -weight[x] for x in roots]
        keys.append((ids[rarest[0]], KEY_WORDS * number))
        # A second key is of use only to a term that can match without its first.
        if weight[rarest[0]] <= (1 - LEAST_SHARE) * sum(weight[root] for root in rarest):
            keys.append((ids[rarest[1]], KEY_WORDS * number + 1))
    tables = {"words": words, "forms": forms, "weights": weights}
    return tables | key_tables(np.array(keys).reshape(-1, 2), len(ids))


def key_tables(keys: np.ndarray, num_roots: int) -> dict[str, np.ndarray]:
    """`keys` has a row for each word's id with a term that is looked for by it."""
    keys = np.concatenate([[[0, 0]], keys]).astype(np.int32)  # or the table could be empty
    key_ids, keyed_terms = keys[np.lexsort(keys.T[::-1])].T
    starts = key_ids.searchsorted(np.arange(num_roots + 2)).astype(np.int32)
    starts[0] = starts[1]
    return {"key_starts": starts, "keyed_terms": keyed_terms}


def _padded(rows: Sequence[Sequence[int]], width: int) -> np.ndarray:
    return np.array([[*row, *[0] * (width - len(row))] for row in rows], np.int32)


def seventh_tables(labels: LabelIndex) -> dict[str, np.ndarray]:
    """Those of the details that have a row for each label."""
    rows = labels.facts["seventh_characters"]
    return {row["cue"]: _with_seventh(labels, row["character"]) for row in rows}


def _with_seventh(labels: LabelIndex, character: str) -> np.ndarray:
    """For each code of an initial encounter, its sibling with `character`."""
    column = np.arange(len(labels.codes))
    for label, code in enumerate(labels.codes):
        if code[-1] == "A" and (entry := labels.tabular.entries.get(code)) and is_encounter(entry):
            column[label] = labels.ids.get(code[:-1] + character, label)
    return column
