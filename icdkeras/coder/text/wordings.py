"""The words of terms and titles, as the tokenizer would give them in a note."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from spellchecker import SpellChecker

from icdkeras.coder.text import ClinicalTokenizer
from icdkeras.coder.text.spelling import LONGEST_CORRECTED, SHORTEST_CORRECTED, fold, root
from icdkeras.codes.cues import Mark
from icdkeras.codes.lexicon import Lexicon
from icdkeras.tokenizers.base import as_tensor

TEXTS_A_BATCH = 20_000
EVERYDAY_WORDS = 12_000
LEAST_WORDS = 2  # that must remain, for a title's assumed words to be left out
LEAST_ENGLISH = 0.6  # the share of the longer words that must be in an English dictionary
STAGES = range(1, 6)
_CORRECTABLE = re.compile(rf"[a-z]{{{SHORTEST_CORRECTED - 1},{LONGEST_CORRECTED}}}")


class Wording(NamedTuple):
    """A term's words. Each maps the hash of a root to the hash of its form."""

    needed: dict[int, int]
    optional: dict[int, int]
    breaks: int  # its commas and "and"s


class Wordings:
    """Splits terms, and remembers their words for the tokenizer's speller."""

    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon = lexicon
        self._plain = ClinicalTokenizer(lexicon)
        self._split: dict[str, tuple[dict[int, int], int]] = {}
        self._typed: Counter[bytes] = Counter()
        self._roots: set[bytes] = set()
        self.assumed = set(self.roots(lexicon.words("assumed")))
        self.qualifiers = self.roots(lexicon.words("qualifier"))
        stages = self.of([(f"stage {number}", "") for number in STAGES])
        self.stages = [list(wording.needed)[-1] for wording in stages]
        commonest = _ordinary_words("en")[:EVERYDAY_WORDS]
        self.everyday = set(self._plain.term_words(commonest).root.tolist())

    def roots(self, words: Sequence[str]) -> list[int]:
        return [next(iter(x.needed), 0) for x in self.of([(word, "") for word in words])]

    def of(self, parts: Sequence[tuple[str, str]]) -> list[Wording]:
        """The wording of each pair of needed and optional text."""
        self._read(text for pair in parts for text in pair)
        wordings = []
        for needed, optional in parts:
            words, breaks = self._split[needed]
            others = {
                key: form for key, form in self._split[optional][0].items() if key not in words
            }
            wordings.append(Wording(words, others, breaks))
        return wordings

    def tokens(self, texts: Sequence[str]) -> list[list[tuple[int, int]]]:
        """The form and the `Mark` of each token of each text, in order."""
        words = self._plain.term_words(texts)
        self._roots.update(words.root_spellings.tolist())  # so that no drug's name is "mended"
        tokens: list[list[tuple[int, int]]] = [[] for _ in texts]
        columns = (column.tolist() for column in (words.text, words.form, words.mark))
        for text, form, mark in zip(*columns, strict=True):
            tokens[text].append((form, mark))
        return tokens

    def relaxed(self, wording: Wording) -> Wording:
        """A title's wording, in which words such as "primary" and "closed" need not be said."""
        needed = {key: form for key, form in wording.needed.items() if key not in self.assumed}
        if len(needed) < LEAST_WORDS or len(needed) == len(wording.needed):
            return wording
        assumed = {key: form for key, form in wording.needed.items() if key in self.assumed}
        return Wording(needed, wording.optional | assumed, wording.breaks)

    def tokenizer(self, max_tokens: int, old: ClinicalTokenizer | None = None) -> ClinicalTokenizer:
        """One that mends misspellings of the words seen so far, and of those that `old` mends."""
        lexicon = self.lexicon
        cues = " ".join([*lexicon.cues, *lexicon.headings]).split()
        listed = [*lexicon.equivalents, *lexicon.abbreviations, *lexicon.senses, *cues]
        words = [word.decode() for word, _ in self._typed.most_common()] + list(lexicon.equivalents)
        known = {
            *(x.decode() for x in self._roots),
            *_roots_of([*words, *listed]),
            *(old.known_roots if old else _ordinary_roots(lexicon.language)),
        }
        words = [*old.spellings, *words] if old else words
        spellings = [word for word in dict.fromkeys(words) if _CORRECTABLE.fullmatch(word)]
        return ClinicalTokenizer(
            lexicon, max_tokens, spellings, sorted(x for x in known if x.isalpha())
        )

    def _read(self, texts: Iterable[str]) -> None:
        new = [text for text in dict.fromkeys(texts) if text not in self._split]
        for first in range(0, len(new), TEXTS_A_BATCH):
            batch = new[first : first + TEXTS_A_BATCH]
            tokens = self._plain.term_words(batch)
            self._typed.update(tokens.typed.tolist())
            self._roots.update(tokens.root_spellings.tolist())
            is_word, is_break = (
                tokens.mark == Mark.WORD,
                (tokens.mark >= Mark.NARRATIVE) & (tokens.mark < Mark.LINE),
            )
            breaks = np.bincount(tokens.text[is_break], minlength=len(batch)).tolist()
            ends = np.bincount(tokens.text[is_word], minlength=len(batch)).cumsum().tolist()
            pairs = list(
                zip(tokens.root[is_word].tolist(), tokens.form[is_word].tolist(), strict=True)
            )
            for text, start, end, count in zip(batch, [0, *ends], ends, breaks, strict=False):
                self._split[text] = dict(pairs[start:end]), count


def is_english(texts: Iterable[str]) -> bool:
    words = [word for text in texts for word in re.findall(r"[^\W\d_]{4,}", text.lower())]
    ordinary = set(_ordinary_words("en"))
    return sum(word in ordinary for word in words) > LEAST_ENGLISH * len(words)


def _roots_of(words: Sequence[str]) -> list[str]:
    return [word.decode() for word in root(fold(as_tensor(words))).numpy()]


@cache
def _ordinary_roots(language: str) -> list[str]:
    """Those of the language's everyday words, which must not be mended into medical ones."""
    return _roots_of(
        [word for word in _ordinary_words(language) if len(word) >= SHORTEST_CORRECTED]
    )


@cache
def _ordinary_words(language: str) -> list[str]:
    """The commonest first."""
    counts = Counter(SpellChecker(language).word_frequency.dictionary)
    return [word for word, _ in counts.most_common() if word.isalpha()]
