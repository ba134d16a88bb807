"""From raw notes to the columns that the later stages read."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import tensorflow as tf

from icdkeras.coder.text.columns import SHAPES
from icdkeras.coder.text.cue_finder import CueFinder
from icdkeras.coder.text.layout import Splitter
from icdkeras.coder.text.pieces import Pieces, Spellings, is_shouted, looks_like, shifted
from icdkeras.coder.text.senses import SenseChooser
from icdkeras.coder.text.spelling import (
    HASH_BUCKETS,
    Speller,
    hashed,
    root,
    root_of_singular,
    singular,
    string_table,
)
from icdkeras.coder.text.spine import level_readings
from icdkeras.coder.text.word_parts import word_parts
from icdkeras.codes.cues import Mark
from icdkeras.codes.lexicon import Lexicon
from icdkeras.files.text_files import MAX_NOTE_CHARACTERS
from icdkeras.storage import read_json, write_json
from icdkeras.tokenizers.base import Tokenizer, Tokens, as_tensor, readable_text

# No note of prose has so many within the limit on characters. It bounds the memory that one takes.
MAX_TOKENS = 400_000
FILE = "clinical.json"
_GESTATION = r"^(\d\d)w(?:\dd?)?$"  # "30w2d"
_NUMERALS = {
    **{name: str(n) for n, name in enumerate(["i", "ii", "iii", "iv", "v"], start=1)},
    **{name: str(n) for n, name in enumerate(["one", "two", "three", "four", "five"], start=1)},
}


class Rewritten(NamedTuple):
    """Tokens after rewriting, in one flat run. An abbreviation gives one for each of its words."""

    piece: tf.Tensor  # which of the `Pieces` it comes from
    mark: tf.Tensor
    corrected: tf.Tensor
    spelling: tf.Tensor  # an index into `spellings`
    spellings: tf.Tensor


class FlatTokens(NamedTuple):
    """A batch's tokens in one flat run, before they are cut to length and padded."""

    columns: tf.Tensor  # (tokens, columns), as `TokenColumns` names them
    note: tf.Tensor
    starts: tf.Tensor
    ends: tf.Tensor


class TermWords(NamedTuple):
    """The first four have a row for each token of each text."""

    text: np.ndarray
    mark: np.ndarray
    root: np.ndarray
    form: np.ndarray
    typed: np.ndarray  # every token before rewriting, folded
    root_spellings: np.ndarray  # every root, as bytes


class ClinicalTokenizer(Tokenizer):
    """Expands abbreviations, mends misspellings, and marks cues, headings and punctuation.

    `token_ids` has a last axis, whose columns `TokenColumns` names. Words are
    hashed, so there is no vocabulary to fall outside of. `spellings` are the words that a
    misspelling may be mended to, and `known_roots` those of the words that need no mending.
    """

    kind = "clinical"
    phrase_sizes = ()
    vocabulary_size = HASH_BUCKETS

    def __init__(
        self,
        lexicon: Lexicon,
        max_tokens: int = MAX_NOTE_CHARACTERS,
        spellings: Sequence[str] = (),
        known_roots: Sequence[str] = (),
    ) -> None:
        super().__init__()
        self.max_tokens = max_tokens
        self.lexicon = lexicon
        # As one text each, since a module would wrap and track every entry of a list.
        self._spellings, self._known_roots = " ".join(spellings), " ".join(known_roots)
        self.splitter = Splitter(lexicon)
        self.cue_finder = CueFinder(lexicon)
        self.speller = Speller(spellings, known_roots)
        self.abbreviations = string_table(level_readings() | lexicon.abbreviations, "")
        # In a note in capitals, "PVCs" is written "PVCS".
        mixed = {k.upper(): x for k, x in lexicon.abbreviations.items() if not k.islower()}
        self.in_capitals = string_table(level_readings() | mixed | lexicon.abbreviations, "")
        self.senses = SenseChooser(lexicon)
        self.equivalents = string_table(lexicon.equivalents, "")
        self.numbered = string_table(dict.fromkeys(lexicon.words("numbered"), 1), 0)
        self.numerals = string_table(_NUMERALS, "")

    @property
    def spellings(self) -> list[str]:
        return self._spellings.split()

    @property
    def known_roots(self) -> list[str]:
        return self._known_roots.split()

    def __call__(self, texts: tf.Tensor) -> Tokens:
        texts, was_cut = readable_text(texts, MAX_NOTE_CHARACTERS)
        return self.padded(self.flat(texts), was_cut)

    def flat(self, texts: tf.Tensor) -> FlatTokens:
        """The tokens of texts that are valid UTF-8."""
        pieces, spellings = self.splitter(texts)
        cue, heading, scopes = self.cue_finder(pieces, spellings)
        words = self.rewrite(pieces, spellings, self._readings(pieces, spellings))
        forms = singular(words.spellings)
        roots = root_of_singular(forms)
        roots, forms, parts = (
            tf.gather(x, words.spelling)
            for x in (hashed(roots), hashed(forms), word_parts(forms, roots))
        )
        shape, typed = (
            tf.gather(x, tf.gather(pieces.spelling, words.piece))
            for x in (_shapes(spellings.typed), hashed(spellings.folded))
        )
        cue, heading, note, starts, ends = (
            tf.gather(x, words.piece) for x in (cue, heading, pieces.note, pieces.start, pieces.end)
        )
        scopes = tf.gather(scopes, words.piece)
        roots = tf.where(heading > 0, 0, roots)
        columns = [roots, forms, words.corrected, words.mark, cue, heading, scopes, shape, typed]
        return FlatTokens(tf.concat([tf.stack(columns, axis=1), parts], axis=1), note, starts, ends)

    def padded(self, tokens: FlatTokens, was_cut: tf.Tensor) -> Tokens:
        """A row for each text. `was_cut` says of each whether it has lost characters already."""
        (columns, note, starts, ends), size = tokens, tf.size(was_cut)

        def by_note(values: tf.Tensor) -> tf.RaggedTensor:
            return tf.RaggedTensor.from_value_rowids(values, note, size, validate=False)

        # Every note keeps the paragraph mark that ends it, even if it is cut.
        place = tf.ragged.range(by_note(note).row_lengths()).flat_values
        last = shifted(place, 1) == 0
        dropped = (place >= min(self.max_tokens, MAX_TOKENS)) & ~last
        truncated = was_cut | tf.reduce_any(by_note(dropped & (ends > starts)), axis=1)
        rows = tf.ragged.boolean_mask(by_note(tf.range(tf.size(note)) + 1), by_note(~dropped))
        numbers = Tokens.from_ragged(rows, rows, rows, truncated)
        token_ids, starts, ends = (
            tf.gather(tf.concat([tf.zeros_like(x[:1]), x], axis=0), numbers.token_ids)
            for x in (columns, starts, ends)
        )
        return Tokens(token_ids, numbers.padding_mask, starts, ends, truncated)

    def term_words(self, texts: Sequence[str]) -> TermWords:
        """The words of a dictionary's terms, rewritten as a note's would be."""
        pieces, spellings = self.splitter.of_terms(as_tensor(texts))
        words = self.rewrite(pieces, spellings, pieces.spelling)
        roots = root(words.spellings)
        columns = [tf.gather(hashed(x), words.spelling) for x in (roots, singular(words.spellings))]
        rows = [tf.gather(pieces.note, words.piece), words.mark, *columns]
        typed = tf.gather(spellings.folded, pieces.spelling)
        return TermWords(*(column.numpy() for column in [*rows, typed, roots]))

    def _readings(self, pieces: Pieces, spellings: Spellings) -> tf.Tensor:
        """Each token's row among the readings: as typed, in any case, in capitals, by sense."""
        shouted = is_shouted(pieces, spellings)
        everyday = _is_everyday(pieces, spellings, shouted, self.splitter.patterns.everyday)
        sense, size = self.senses(pieces, spellings, everyday), tf.size(spellings.typed)
        way = tf.where(everyday, 1, 2 * tf.cast(shouted, tf.int32))
        return tf.where(sense > 0, 3 * size + sense, way * size + pieces.spelling)

    def rewrite(self, pieces: Pieces, spellings: Spellings, reading: tf.Tensor) -> Rewritten:
        """The words that notes and terms are compared by. See `_readings` for `reading`."""
        mended = self.speller(spellings.folded)
        any_case = _looked_up(self.abbreviations, mended)
        any_case = tf.strings.regex_replace(any_case, _GESTATION, r"\1 weeks gestation")
        typed, capitals = (
            tf.where(found == "", any_case, found)
            for found in (x.lookup(spellings.typed) for x in (self.abbreviations, self.in_capitals))
        )
        used, reading = tf.unique(reading)
        readings = tf.gather(tf.concat([typed, any_case, capitals, self.senses.readings], 0), used)

        expanded = tf.strings.split(readings, " ")
        equal = tf.strings.split(_looked_up(self.equivalents, expanded.flat_values), " ")
        parts = expanded.with_flat_values(equal).merge_dims(1, 2)
        numbers = tf.gather(parts.with_flat_values(tf.range(tf.size(parts.flat_values))), reading)
        piece, number = tf.cast(numbers.value_rowids(), tf.int32), numbers.flat_values

        # "Type II" and "hepatitis A" bind their second word, which alone could be anything.
        numeral = self.numerals.lookup(parts.flat_values)
        qualifier = tf.where(numeral == "", parts.flat_values, numeral)
        qualifies = tf.gather(tf.strings.regex_full_match(qualifier, r"\d\w{0,2}|\pL\d*"), number)
        numbered = tf.gather(self.numbered.lookup(parts.flat_values), number) > 0
        rows = tf.where(qualifies & shifted(numbered, -1))
        names = tf.gather(parts.flat_values, tf.gather_nd(shifted(number, -1), rows))
        joined = names + " " + tf.gather(qualifier, tf.gather_nd(number, rows)) + "_"
        number = tf.tensor_scatter_nd_update(
            number, rows, tf.size(qualifier) + tf.range(tf.size(joined))
        )

        # The words of an expansion may be fillers too: "shortness of breath".
        spelled = tf.concat([parts.flat_values, joined], axis=0)
        mark = tf.gather(pieces.mark, piece)
        own_mark = tf.gather(self.splitter.marks.lookup(spelled), number)
        mark = tf.where(mark <= Mark.NARRATIVE, tf.minimum(own_mark, int(Mark.OR)), mark)
        corrected = tf.gather(mended != spellings.folded, tf.gather(pieces.spelling, piece))
        distinct, spelling = tf.unique(spelled)
        return Rewritten(
            piece, mark, tf.cast(corrected, tf.int32), tf.gather(spelling, number), distinct
        )

    def save(self, folder: Path) -> None:
        lists = {"spellings": self._spellings, "known_roots": self._known_roots}
        settings = {"lexicon": asdict(self.lexicon), "max_tokens": self.max_tokens, **lists}
        write_json(folder / FILE, settings)

    @classmethod
    def load(cls, folder: Path) -> Self:
        settings = read_json(folder / FILE)
        lists = (settings[name].split() for name in ("spellings", "known_roots"))
        return cls(Lexicon(**settings["lexicon"]), settings["max_tokens"], *lists)


def _shapes(typed: tf.Tensor) -> tf.Tensor:
    shapes = tf.zeros_like(typed, tf.int32)
    for number, pattern in reversed(list(enumerate(SHAPES, start=1))):
        shapes = tf.where(tf.strings.regex_full_match(typed, pattern), number, shapes)
    return shapes


def _looked_up(table: tf.Module, words: tf.Tensor) -> tf.Tensor:
    """What `table` has for each word, or for its singular, or else the word itself."""
    words, spelling = tf.unique(words)
    found = table.lookup(words)
    for form in (tf.strings.regex_replace(words, r"^(...+)s$", r"\1"), singular(words)):
        found = tf.where(found == "", table.lookup(form), found)
    return tf.gather(tf.where(found == "", words, found), spelling)


def _is_everyday(
    pieces: Pieces, spellings: Spellings, shouted: tf.Tensor, everyday: str
) -> tf.Tensor:
    """For each token: is it an everyday word among capitals, as in "ALL MEDICATIONS"?

    One that is a list's whole item is not. "MS." is a title where it has lost its dot.
    """
    capitals = looks_like(pieces, spellings.typed, r"\p{Lu}{5,}|AND|ARE|FOR|HER|HIS|OF|THE")
    among_capitals = shouted | shifted(capitals, -1) | shifted(capitals, 1)
    before, after = shifted(pieces.mark, -1), shifted(pieces.mark, 1)
    is_item = (before >= Mark.COMMA) & (after >= Mark.COMMA) & (after != Mark.COLON)
    is_title = looks_like(pieces, spellings.typed, "M[RS]") & (after == Mark.WORD)
    is_title &= shouted & (shifted(pieces.start, 1) > pieces.end + 1)
    return is_title | (among_capitals & ~is_item & looks_like(pieces, spellings.folded, everyday))
