"""A trained model in memory, as its family hands it to a run."""

import abc
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from icdkeras.codes.code_set import CodeSet
from icdkeras.codes.tabular import billable_flags
from icdkeras.corpora import Label
from icdkeras.encounter_facts import EncounterFacts
from icdkeras.manifest import Manifest

# Notes. More are likely to follow a full batch, so at its first a model prepares all that it has
# put off. A caller that must not wait later can send one as a warm-up.
MAX_BATCH = 32


class StoredRun(NamedTuple):
    """A run's folder, with the two files that are the same for every family."""

    folder: Path
    manifest: Manifest
    labels: list[Label]
    bfloat16: bool = False  # whether an encoder with a head is to compute in that type


class Policy(NamedTuple):
    """How notes are to be scored."""

    # A model that finds mentions needs these two, to say which are coded.
    facts: Sequence[EncounterFacts] = ()  # of each note, or of none if nothing is known
    threshold: float = 0.5
    survivors: int = 0  # if above 0, a model that `can_prune` scores only this many labels


# One note's share of the arrays that `KerasModel.findings` describes.
Findings = Mapping[str, np.ndarray]


def by_note(findings: Mapping[str, np.ndarray]) -> list[Findings]:
    return [dict(zip(findings, row, strict=True)) for row in zip(*findings.values(), strict=True)]


class RawScores(NamedTuple):
    logits: np.ndarray  # (batch, labels), before calibration
    num_tokens: np.ndarray
    truncated: np.ndarray
    findings: Sequence[Findings] = ()  # if the model finds mentions

    def masked_logits(self) -> np.ndarray:
        """The logits, with minus infinity for a note that has no token."""
        return np.where(self.num_tokens[:, None] > 0, self.logits, -np.inf)


class Attended(NamedTuple):
    energy: np.ndarray  # (batch, n, heads, tokens)
    attention: np.ndarray
    token_starts: np.ndarray  # (batch, tokens)
    token_ends: np.ndarray
    padding_mask: np.ndarray


class LoadedModel(abc.ABC):
    """Gives the logits of raw notes and, if it `explains`, each token's part in them."""

    explains = False
    finds_mentions = False
    batches_at_once = 1  # each in a thread of its own
    bfloat16 = False  # whether it computes in that type
    can_prune = False  # whether it heeds `Policy.survivors`
    phrase_sizes: Sequence[int] = ()  # the lengths of a key phrase, in tokens
    release: str | None = None  # of ICD-10-CM, if the model holds a tabular list of its own

    def __init__(self, run: StoredRun) -> None:
        self.run = run

    @abc.abstractmethod
    def score(self, texts: Sequence[str], policy: Policy) -> RawScores:
        """The logits of one batch of notes."""

    def expect(self, batches: int) -> None:  # noqa: B027
        """So many batches are about to be scored, for which it may be worth getting ready."""

    def billable(self) -> np.ndarray:
        """For each label: 1 or 0 if it is an ICD-10-CM code, and -1 if it is not."""
        return billable_flags(
            [label.code for label in self.run.labels], self.run.manifest.code_systems
        )

    def code_set(self) -> CodeSet | None:
        """The code set that it follows, if it holds one."""
        return None

    def truncated(self, texts: Sequence[str]) -> np.ndarray:
        """Whether each note of one batch is longer than what the model reads."""
        return self.score(texts, Policy()).truncated

    def attend(self, texts: Sequence[str], label_ids: np.ndarray, policy: Policy) -> Attended:
        """Energy and attention for the labels (batch, n) that are chosen for each note."""
        raise NotImplementedError
