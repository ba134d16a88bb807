"""From a run of words, and the note around it, to a query that the codes' vectors answer."""

from typing import Any

import keras
import tensorflow as tf

from icdkeras.coder.network.encoder import STATE_SIZE
from icdkeras.coder.network.projection import Projection
from icdkeras.coder.network.tokens import TokenRows
from icdkeras.coder.network.vectors import HashedVectors
from icdkeras.coder.rows import (
    as_float,
    as_int,
    count,
    expand,
    last_true,
    mean_between,
    take,
)
from icdkeras.coder.text.spelling import hashed
from icdkeras.codes.cues import Mark
from icdkeras.layers.masking import Tensor

MEANING_SIZE = 128
SHARPNESS = 25.0  # log-odds for a cosine of 1
TITLE_WEIGHT = 3.0  # of a title's words, against the vectors of a code and its headings
REACH = 12  # tokens on either side, which may add a detail
KEY_SIZE = 16
NOTE_HEADS = 2
CLOSED = -3.0  # the log-odds of a gate, before training
_NEGATIONS = ("without", "no", "not")


@keras.saving.register_keras_serializable(package="icdkeras")
class Linker(keras.layers.Layer):
    """A wording is the sum of its words' vectors, and so is a code's title.

    A code and each heading above it may add a vector of their own, in which is all that the
    index and the training wordings say of them. A code of a later year has its title's alone.

    Args:
        num_parts: How many parts of words have a vector.
        num_codes: How many codes and headings have one.
    """

    def __init__(self, num_parts: int, num_codes: int, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.num_parts, self.num_codes = num_parts, num_codes
        self.parts, self.codes = (
            HashedVectors(size, MEANING_SIZE, trainable=self.trainable, name=name)
            for name, size in [("parts", num_parts), ("codes", num_codes)]
        )
        self.negated = self.add_weight((MEANING_SIZE,), "zeros", name="negated")
        self.negations = hashed(tf.constant(_NEGATIONS)).numpy().tolist()
        self.built = True

    def call(self, tokens: TokenRows, meanings: Tensor, first: Tensor, last: Tensor) -> Tensor:
        """The sum of each run of tokens. `meanings` are the `parts` of `tokens.distinct`.

        A word after a "without" of the same run counts otherwise.
        """
        run, step = expand(last - first + 1)
        rows = take(first, run) + step
        form, mark, spelling = take(
            (tokens.columns.form, tokens.columns.mark, tokens.spelling), rows
        )
        negates = tf.reduce_any(form[:, None] == self.negations, axis=1)
        ends = (mark == Mark.WITH) | (mark >= Mark.COMMA) | ((step == 0) & ~negates)
        is_negated = (last_true(negates) > last_true(ends)) & ~negates
        vectors = take(meanings, spelling)
        vectors = tf.where(is_negated[:, None], vectors * self.negated.value, vectors)
        return tf.math.unsorted_segment_sum(vectors, run, count(first))

    def sums_of_texts(self, tokens: TokenRows) -> Tensor:
        """The sum of each text of a batch, without the mark that ends it."""
        first = tokens.note_start
        return self(tokens, self.parts(tokens.distinct), first, first + tokens.note_length - 2)

    def of_texts(self, tokens: TokenRows) -> Tensor:
        """A unit vector for each text of a batch."""
        return tf.math.l2_normalize(self.sums_of_texts(tokens), axis=1)

    def of_codes(self, titles: TokenRows, lineage: Tensor) -> Tensor:
        """A unit vector for each code. `lineage` (codes, n) has its hash and its headings'."""
        sums = TITLE_WEIGHT * self.of_texts(titles) + self.codes(lineage)
        return tf.math.l2_normalize(sums, axis=1)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "num_parts": self.num_parts, "num_codes": self.num_codes}


@keras.saving.register_keras_serializable(package="icdkeras")
class DetailAttention(keras.layers.Layer):
    """Adds to a mention's words those elsewhere in the note that tell its site, type or cause.

        query = unit(own words + gated nearby words + gated attention over the note)

    So "synovitis" in a knee's operation is of the knee, and "lateral" in "medial and lateral
    meniscus tears" finds its "tears".
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.keys = Projection(STATE_SIZE, KEY_SIZE + 1 + NOTE_HEADS, gain=0.1, name="keys")
        self.queries = Projection(STATE_SIZE, KEY_SIZE + NOTE_HEADS, gain=0.1, name="queries")
        # By a token's distance before or after the mention, and whether it is in its clause.
        self.by_place = self.add_weight((2, 2 * REACH), "zeros", name="by_place")
        self.built = True

    def call(
        self,
        tokens: TokenRows,
        meanings: Tensor,
        states: Tensor,
        own: Tensor,
        first: Tensor,
        last: Tensor,
    ) -> Tensor:
        """`own` (mentions, MEANING_SIZE) sums the rows of `tokens` from `first` to `last`."""
        state, note = mean_between(states, first, last), take(tokens.note, first)
        keys, salience, energy = tf.split(self.keys(states), [KEY_SIZE, 1, NOTE_HEADS], axis=1)
        queries, wanted = tf.split(self.queries(state), [KEY_SIZE, NOTE_HEADS], axis=1)

        steps = tf.range(1, REACH + 1)
        near = tf.concat([first[:, None] - steps, last[:, None] + steps], axis=1)
        rows = tf.clip_by_value(near, 0, count(states) - 1)
        usable = (rows == near) & (take(tokens.note, rows) == note[:, None])
        together = take(tokens.clause, rows) == take(tokens.clause, first)[:, None]
        gates = tf.reduce_sum(take(keys, rows) * queries[:, None], axis=2) + CLOSED
        gates += take(salience[:, 0], rows) + tf.where(together, self.by_place[0], self.by_place[1])
        gates = tf.sigmoid(gates) * as_float(usable)
        nearby = tf.reduce_sum(gates[:, :, None] * take(meanings, take(tokens.spelling, rows)), 1)

        pooled = take(_attended(tokens, meanings, energy), note)
        elsewhere = tf.reduce_sum(tf.nn.softplus(wanted - 1)[:, :, None] * pooled, axis=1)
        return tf.math.l2_normalize(own + nearby + elsewhere, axis=1)


def _attended(tokens: TokenRows, meanings: Tensor, energy: Tensor) -> Tensor:
    """(batch, heads, MEANING_SIZE): each head's softmax over each note's tokens pools them."""
    notes = count(tokens.note_start)
    weights = tf.exp(tf.clip_by_value(energy, -20.0, 20.0))
    cells, cell = tf.unique(
        tf.cast(tokens.note, tf.int64) * 2**31 + tf.cast(tokens.spelling, tf.int64)
    )
    weights = tf.math.unsorted_segment_sum(weights, cell, count(cells))
    note, spelling = as_int(cells // 2**31), as_int(cells % 2**31)
    attention = weights / take(tf.math.unsorted_segment_sum(weights, note, notes), note)
    terms = attention[:, :, None] * take(meanings, spelling)[:, None]
    return tf.math.unsorted_segment_sum(terms, note, notes)
