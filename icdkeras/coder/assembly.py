"""From a dictionary to a model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from icdkeras.coder.compiling import Compiled
from icdkeras.coder.dictionary import Dictionary
from icdkeras.coder.network.network import TRAINED
from icdkeras.coder.pipeline import PhraseCoder
from icdkeras.coder.scoring.tables import term_count_tables
from icdkeras.coder.text import ClinicalTokenizer
from icdkeras.coder.weights import (
    SCORERS,
    Classifiers,
    Learned,
    read_scorers,
    scorers,
    set_scorer_weights,
)


class Assembled(NamedTuple):
    dictionary: Dictionary
    tokenizer: ClinicalTokenizer
    model: PhraseCoder

    def compiled(self) -> Compiled:
        """The tables that the model was made from, as it holds them."""
        tables = {
            name: {key: np.asarray(table) for key, table in layer.tables.items()}
            for name, layer in self.model.lookup_layers.items()
            if layer is not self.model.term_counts
        }
        return Compiled(tables, self.tokenizer, self.model.network)


def assemble(
    dictionary: Dictionary,
    compiled: Compiled,
    classifiers: Classifiers | None = None,
    capacity: int = 0,
) -> Assembled:
    """A model with the package's weights, and room for `classifiers` and for `capacity` counts."""
    code_notes = np.array([label.train_count for label in dictionary.labels])
    category = compiled.tables["mention_scorer"]["category"]
    term_counts = term_count_tables(dictionary, dictionary.counts, code_notes, category, capacity)
    tables = {**compiled.tables, "term_counts": term_counts}
    shapes = {layer: {name: x.shape for name, x in tables[layer].items()} for layer in tables}
    if classifiers is not None and len(classifiers.codes):
        shapes["classifier"] = classifiers.shapes
    model = PhraseCoder(shapes, compiled.network and compiled.network.sizes)
    if model.network is not None and compiled.network is not None:
        model.network.copy(compiled.network)
    if dictionary.has_network:
        set_scorer_weights(model, read_scorers(TRAINED / SCORERS))
    for name, layer in model.lookup_layers.items():
        layer.fill(tables[name])
    set_term_counts(model, dictionary, compiled, dictionary.counts, code_notes)
    return Assembled(dictionary, compiled.tokenizer, model)


def set_term_counts(
    model: PhraseCoder,
    dictionary: Dictionary,
    compiled: Compiled,
    counts: pd.DataFrame,
    code_notes: np.ndarray,
) -> None:
    scorer, (capacity,) = compiled.tables["mention_scorer"], model.term_counts.shapes["keys"]
    model.term_counts.fill(
        term_count_tables(dictionary, counts, code_notes, scorer["category"], capacity)
    )
    # A corpus may use a code that is not billable. Then so may the model.
    model.mention_scorer.tables["billable"].assign(
        (scorer["billable"] | (code_notes > 0)).astype(np.int32)
    )


def assemble_learned(
    dictionary: Dictionary, compiled: Compiled, learned: Learned, capacity: int = 0
) -> Assembled:
    """A model of `dictionary` with a user's weights. Labels are matched by their codes."""
    classifiers = learned.classifiers and learned.classifiers.among(dictionary.label_ids)
    new = assemble(dictionary, compiled, classifiers, capacity)
    learned.give_to(new.model, dictionary.label_ids)
    return new


def rebuilt(
    dictionary: Dictionary,
    compiled: Compiled,
    old: PhraseCoder,
    old_codes: Sequence[str],
    capacity: int = 0,
) -> Assembled:
    """A model of `dictionary` that has learned what `old` has."""
    new = assemble_learned(dictionary, compiled, Learned.of(old, old_codes), capacity)
    copy_scorers(new.model, old)  # also those that were never fitted, with what is switched off
    return new


def copy_scorers(new: PhraseCoder, old: PhraseCoder) -> None:
    for ours, theirs in zip(scorers(new), scorers(old), strict=True):
        ours.set_weights(theirs.get_weights())
