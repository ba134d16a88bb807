"""From a dictionary and coded notes to a model that has learned from them."""

import math
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import tensorflow as tf

from icdkeras.coder.assembly import Assembled, assemble, rebuilt, set_term_counts
from icdkeras.coder.compiling import compile_after, compile_dictionary
from icdkeras.coder.dictionary import Dictionary
from icdkeras.coder.fact_columns import FactColumns
from icdkeras.coder.learning import scorers as fitting
from icdkeras.coder.learning.counting import Tally, tally
from icdkeras.coder.learning.new_terms import Taught
from icdkeras.coder.learning.notes import FOLDS, Batch, Notes
from icdkeras.coder.learning.spool import Spool
from icdkeras.coder.pipeline import Coded, PhraseCoder
from icdkeras.coder.running import on_encounters
from icdkeras.coder.scoring import priors
from icdkeras.coder.weights import scorers
from icdkeras.codes.terms import Term
from icdkeras.config import Config

FEWEST_TO_FIT = 10  # notes; fewer change only the terms and their counts
# Codes in all the notes. With fewer, a scorer's network learns the quirks of these notes and loses
# what it knew of others, so a model that goes on learning fits only its weight for each feature.
FEWEST_FOR_NETWORKS = 1000
USUAL_PAIRS = 400_000  # room for counts that spares most corpora a second graph
# Few notes need less, which is quicker to fill. Reports give a pair for every 30 characters.
FEWEST_PAIRS, CHARACTERS_A_PAIR = 30_000, 4
THRESHOLD_WHILE_COUNTING = 0.5
SCORED_ROWS = 100_000
# The features that each value of `without` switches off.
PARTS = {
    "reliability": [name for name in priors.NAMING if "_when_" in name or name == "recall"],
    "rivalry": [*priors.RIVALRY, "behind_at_its_words", "ahead_at_its_words", "behind_in_category"],
    "context": [name for name in priors.STATUS | priors.PLACE if name != "always"],
}


class Fit(NamedTuple):
    losses: list[float]
    micro_f1: float | None  # on the notes themselves, each scored from the other folds


class Trainee:
    """A model with new terms, whose counts and scorers can change without a new graph.

    Args:
        dictionary: Its labels must count the notes to come already.
        taught: The new terms.
        config: The settings of the training.
        earlier: The model whose weights it starts from, if not the package's.
        characters: The length of all the notes that it will count, if that is known.
    """

    def __init__(
        self,
        dictionary: Dictionary,
        taught: Taught,
        config: Config,
        earlier: Assembled | None = None,
        characters: float = math.inf,
    ) -> None:
        self._config, self._earlier = config, earlier
        self.num_known = len(dictionary.terms)
        self.dictionary = dictionary = dictionary.with_terms(taught)
        if earlier:
            self.compiled = compile_after(dictionary, earlier.dictionary, earlier.compiled())
        else:
            self.compiled = compile_dictionary(dictionary, config.max_tokens)
        room = min(FEWEST_PAIRS + characters / CHARACTERS_A_PAIR, USUAL_PAIRS)
        self._start(len(dictionary.counts) + int(room))

    def read(
        self, texts: Sequence[str], facts: FactColumns, threshold: float
    ) -> tuple[Coded, np.ndarray]:
        """All that can learn, and whether each label is assigned in the end."""
        return self._graph(texts, facts, np.float32(threshold))

    def code(self, batch: Batch) -> Coded:
        return self.read(batch.texts, batch.facts, THRESHOLD_WHILE_COUNTING)[0]

    def count(self, notes: Notes, watch: Callable[[Batch, Coded], None] | None = None) -> Tally:
        """`watch` is shown each batch once."""

        def watched() -> Iterator[tuple[Batch, Coded]]:
            for batch, coded in notes.through(self.code, "Counting matches"):
                if watch:
                    watch(batch, coded)
                yield batch, coded

        return tally(watched(), self.dictionary)

    def know(
        self, counts: pd.DataFrame, terms: Collection[Term], less: np.ndarray | int = 0
    ) -> None:
        """Go by these counts and of the new terms only these. Each label has `less` notes."""
        if len(counts) >= self.model.term_counts.shapes["keys"][0]:
            self._start(len(counts) + 1)
        code_notes = np.array([label.train_count for label in self.dictionary.labels]) - less
        set_term_counts(self.model, self.dictionary, self.compiled, counts, code_notes)
        wanted = {term._replace(code=self.dictionary.bare(term.code)) for term in terms}
        options = self.compiled.tables["details"]["num_options"]
        shown = [term in wanted for term in self.dictionary.terms[self.num_known :]]
        kept = np.concatenate([np.ones(len(options) - len(shown), bool), shown])
        self.model.details.tables["num_options"].assign(options * kept.astype(bool))

    def fit(
        self,
        notes: Notes,
        counted: Tally,
        before: pd.DataFrame,
        taught: Taught,
        less: np.ndarray | int = 0,
    ) -> Fit:
        """Fit the scorers to `notes`, which gave `counted` and `taught`. It knows less afterwards.

        `before` are the counts from earlier notes, and `less` is as for `know`.
        """
        if notes.count < FEWEST_TO_FIT:
            return Fit([], None)
        self.know(counted.counts(before), taught, less)

        def rows_of(rows: Callable[[Batch, Coded], np.ndarray], path: Path) -> np.ndarray:
            """Every note's rows, from a model that has not seen the note's fold."""
            spool = Spool(path, np.float16)
            for fold in range(FOLDS):
                shown = [term for term, visible in taught.items() if visible[fold]]
                self.know(counted.counts(before, fold), shown, less + counted.code_notes[fold])
                for pair in notes.through(self.code, f"Matching, part {fold + 1} of {FOLDS}", fold):
                    spool.append(rows(*pair))
            return spool.rows()

        naming, policy, coding, _ = scorers(self.model)
        num_codes, num_notes, config = counted.code_notes.sum(), notes.count_in_folds, self._config
        fit_networks = self._earlier is None or bool(num_codes >= FEWEST_FOR_NETWORKS)
        for scorer in (naming, policy, coding):
            scorer.hidden.trainable = scorer.readout.trainable = fit_networks
        with tempfile.TemporaryDirectory() as scratch:
            rows = rows_of(fitting.mention_rows, Path(scratch, "mentions"))
            fitting.fit_mentions(naming, policy, rows, num_notes, config)
            rows = rows_of(fitting.code_rows, Path(scratch, "codes"))
            losses = fitting.fit_codes(coding, rows, num_notes, config)
            sample = np.array(rows[:: len(rows) // SCORED_ROWS + 1])
            gold = num_codes * num_notes / notes.count * len(sample) / max(len(rows), 1)
        logits = np.asarray(coding(sample[:, :-1].astype(np.float32)))
        hits = sample[np.argsort(-logits), -1].cumsum(dtype=float)
        micro_f1 = np.max(2 * hits / (np.arange(len(hits)) + 1 + gold), initial=0)
        return Fit(losses, float(micro_f1))

    def with_counts(self, counts: pd.DataFrame) -> Dictionary:
        return replace(self.dictionary, counts=counts)

    def _start(self, capacity: int) -> None:
        if earlier := self._earlier:
            codes = [label.code for label in earlier.dictionary.labels]
            made = rebuilt(self.dictionary, self.compiled, earlier.model, codes, capacity)
        else:
            made = assemble(self.dictionary, self.compiled, capacity=capacity)
        self.model = model = made.model
        switch_off(model, self._config)

        def read(_: Any, inputs: dict[str, tf.Tensor], threshold: tf.Tensor) -> Any:
            inputs = {**inputs, "threshold": threshold}
            coded = model.score(inputs)
            assigned = tf.sigmoid(model.finished(coded, inputs).logits) >= threshold
            return coded, assigned

        self._graph = on_encounters(made.tokenizer, read, tf.TensorSpec([], tf.float32)).expect()
        self._graph.trace()


def switch_off(model: PhraseCoder, config: Config) -> None:
    unused = [name for part in config.without for name in PARTS.get(part, ())]
    for scorer in scorers(model):
        names = [name.rpartition(".")[2] for name in scorer.names]  # also a best mention's
        scorer.in_use.assign(np.isin(names, unused, invert=True).astype(np.float32))
