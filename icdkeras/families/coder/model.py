"""The coder in memory."""

import threading
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from keras import ops

from icdkeras import manifest as files
from icdkeras.coder.assembly import Assembled
from icdkeras.coder.dictionary import Dictionary
from icdkeras.coder.evidence import SupportingMentions, explain, supporting_mentions
from icdkeras.coder.fact_columns import FactColumns
from icdkeras.coder.findings import (
    code_findings,
    encounter_findings,
    mention_findings,
    stay_findings,
)
from icdkeras.coder.pipeline import Coded, PhraseCoder
from icdkeras.coder.running import OnTexts, on_arrays, on_encounters
from icdkeras.coder.stay.reading import read_encounters
from icdkeras.coder.text import ClinicalTokenizer
from icdkeras.coder.text.tokenizer import MAX_TOKENS
from icdkeras.codes.code_set import CodeSet
from icdkeras.encounter_facts import EncounterFacts
from icdkeras.errors import reading_stored
from icdkeras.families.keras_model import KerasModel, Reading, Tensor
from icdkeras.families.loaded import Attended, Policy, RawScores, StoredRun, by_note
from icdkeras.tokenizers.base import Tokens

MOST_TOKENS_A_CHARACTER = 20  # even in a note of nothing but abbreviations
LEARNED_WARNING = (
    "A model that has learned from notes holds words and short phrases from them, which may be "
    "names or other identifiers. Protect such an export as you protect those notes."
)


class _Scored(NamedTuple):
    """The batch that was scored last, with what `attend` needs of it."""

    texts: tuple[str, ...]
    facts: tuple[EncounterFacts, ...]
    tokens: Tokens
    evidence: SupportingMentions


class PhraseModel(KerasModel):
    model: PhraseCoder
    tokenizer: ClinicalTokenizer
    finds_mentions = True
    privacy_warning = LEARNED_WARNING
    batches_at_once = 2  # its many small steps leave a core idle

    def __init__(self, run: StoredRun) -> None:
        sizes = run.manifest.sizes
        with tf.device("CPU"):
            with reading_stored(run.folder / files.MANIFEST):
                model, self.release = (
                    PhraseCoder(sizes["shapes"], sizes["network_sizes"]),
                    sizes["release"],
                )
            with reading_stored(run.folder / files.TOKENIZER) as folder:
                tokenizer = ClinicalTokenizer.load(folder)
            super().__init__(run, model, tokenizer)
            self.load_weights()
        self._thread = threading.local()  # holds the batch that each has scored last

    @cached_property
    def dictionary(self) -> Dictionary:
        """What the tables were made from. Only a change to the model needs it."""
        run = self.run
        return Dictionary.load(
            run.folder, run.labels, run.manifest.code_systems, self.tokenizer.lexicon
        )

    @property
    def assembled(self) -> Assembled:
        return Assembled(self.dictionary, self.tokenizer, self.model)

    def forward(self, inputs: Mapping[str, Tensor]) -> tuple[Tensor, Coded]:
        coded = self.model.code(inputs)
        return coded.logits, coded

    def read(self, text: tf.Tensor, facts: FactColumns, policy: Policy) -> Reading:
        tokens, inputs = read_encounters(self.tokenizer, text, facts)
        return Reading(
            tokens, *self.forward({**inputs, "threshold": tf.constant(policy.threshold)})
        )

    def explain(self, states: Coded, label_ids: Tensor) -> tuple[Tensor, Tensor]:
        return explain(supporting_mentions(states), states.padding_mask, label_ids)

    def findings(self, reading: Reading, assigned: Tensor) -> dict[str, Tensor]:
        tokens, _, coded = reading
        procedures = self.model.procedures
        return {
            **code_findings(coded, assigned),
            **stay_findings(coded, assigned, self.model.stay),
            **encounter_findings(self.model, coded),
            **mention_findings(coded, assigned, tokens.starts, tokens.ends),
            **(procedures.findings(tokens, coded.cued, coded.facts) if procedures else {}),
        }

    def code_set(self) -> CodeSet:
        return self.dictionary.code_set

    def billable(self) -> np.ndarray:
        return np.asarray(self.model.rules.tables["billable"])

    def expect(self, batches: int) -> None:
        self._graph.expect(batches)

    def score(self, texts: Sequence[str], policy: Policy) -> RawScores:
        return self._score(texts, policy)[0]

    def truncated(self, texts: Sequence[str]) -> np.ndarray:
        limit = min(self.tokenizer.max_tokens, MAX_TOKENS) // MOST_TOKENS_A_CHARACTER
        may_be = np.array([len(text) >= limit for text in texts], bool)
        if may_be.any():
            may_be[may_be] = super().truncated(list(compress(texts, may_be)))
        return may_be

    def attend(self, texts: Sequence[str], label_ids: np.ndarray, policy: Policy) -> Attended:
        """Evidence is asked for right after the scores, so the notes are seldom read again."""
        last: _Scored | None = getattr(self._thread, "last", None)
        if last is None or (last.texts, last.facts) != (tuple(texts), tuple(policy.facts)):
            last = self._score(texts, policy)[1]
        tokens = last.tokens
        energy, attention = on_arrays(explain, last.evidence, tokens.padding_mask, label_ids)
        return Attended(energy, attention, tokens.starts, tokens.ends, tokens.padding_mask)

    def opinions(self, texts: Sequence[str], facts: FactColumns) -> list[tuple[set[int], set[int]]]:
        """For each note, the labels that are assigned, and those that are assigned or named."""
        threshold, opinions = np.float32(self.run.manifest.threshold), []
        for note in by_note(self._graph(texts, facts, threshold)[1]):
            assigned = set(np.flatnonzero(note["sequence"]).tolist())
            named = note["mention_labels"][note["mention_probabilities"] > 0.5].tolist()
            opinions.append((assigned, assigned.union(named)))
        return opinions

    def _score(self, texts: Sequence[str], policy: Policy) -> tuple[RawScores, _Scored]:
        facts = FactColumns.of(policy.facts or [EncounterFacts()] * len(texts))
        threshold = np.float32(policy.threshold)
        logits, findings, tokens, evidence = self._graph(texts, facts, threshold)
        self._thread.last = last = _Scored(tuple(texts), tuple(policy.facts), tokens, evidence)
        num_tokens = (tokens.ends > tokens.starts).sum(axis=1)
        return RawScores(logits, num_tokens, tokens.truncated, by_note(findings)), last

    @cached_property
    def _graph(self) -> OnTexts:
        def run(tokens: Tokens, inputs: Mapping[str, Tensor], threshold: Tensor) -> Any:
            reading = Reading(tokens, *self.forward({**inputs, "threshold": threshold}))
            findings = self.findings(reading, ops.sigmoid(reading.logits) >= threshold)
            return reading.logits, findings, tokens, supporting_mentions(reading.states)

        return on_encounters(self.tokenizer, run, tf.TensorSpec([], tf.float32))
