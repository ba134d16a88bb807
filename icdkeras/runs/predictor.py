"""Predictions and explanations, the same from a run and from an export."""

import abc
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from icdkeras.codes import SETTINGS
from icdkeras.codes.code_set import CodeSet
from icdkeras.codes.tabular import billable_flags
from icdkeras.corpora import Label
from icdkeras.encounter_facts import EncounterFacts, ReleaseName, fiscal_year_named
from icdkeras.errors import InputError
from icdkeras.families.loaded import MAX_BATCH, Attended, Findings
from icdkeras.metrics import top_labels
from icdkeras.runs.code_sets import code_set_for
from icdkeras.runs.mentions import mention_phrases, mentions_in, patient_in, procedures_in, reasons
from icdkeras.runs.phrases import key_phrases
from icdkeras.runs.release_checks import check_release, release_used, release_warning
from icdkeras.runs.results import Explanation, Phrase, Prediction, Suggestion

logger = logging.getLogger(__name__)

BATCH_CHARACTERS = 200_000
MANY_BATCHES = 1000

# "outpatient" or "inpatient", for all notes or for each. None is the model's own.
Setting = str | Sequence[str | None] | None
# For all notes or for each.
Facts = EncounterFacts | Sequence[EncounterFacts] | None
Result = TypeVar("Result")


class Scored(NamedTuple):
    probabilities: np.ndarray  # (batch, labels); zeros for a note without a token
    num_tokens: np.ndarray
    truncated: np.ndarray
    findings: Sequence[Findings] = ()


class NoteScores(NamedTuple):
    """All that scoring needs of a model's answers."""

    probabilities: np.ndarray  # (notes, labels)
    truncated: np.ndarray
    firsts: list[str | None]  # the code with sequence 1, or else the most probable


class _Batch(NamedTuple):
    rows: list[int]  # of the caller's texts
    texts: list[str]
    facts: list[EncounterFacts]


class Predictor(abc.ABC):
    """A trained model that reads raw notes. `icdkeras.load` returns one."""

    path: Path
    preset: str
    version: str  # changes whenever the weights or the threshold do
    code_systems: Sequence[str]  # empty for labels that are not ICD codes
    labels: list[Label]
    threshold: float
    max_tokens: int
    synthetic: bool  # whether it was trained on synthetic notes
    explains: bool
    phrase_sizes: Sequence[int]
    finds_mentions: bool = False  # whether it gives mentions, statuses, rules and a sequence
    release: str | None = None  # its newest of ICD-10-CM, if it has a tabular list of its own
    bfloat16: bool = False  # whether it computes in that type, and not in float32
    survivors: int = 0  # if above 0, `predict` and `explain` score only this many labels a note
    settings: Sequence[str] = SETTINGS  # those that it can code for, its own first
    batches_at_once: int = 1

    @abc.abstractmethod
    def _score(self, texts: Sequence[str], facts: Sequence[EncounterFacts]) -> Scored: ...

    def _score_survivors(self, texts: Sequence[str], facts: Sequence[EncounterFacts]) -> Scored:
        raise NotImplementedError  # only where `survivors` is 0

    def _expect(self, batches: int) -> None:  # noqa: B027
        """So many are about to be scored."""

    def _billable(self) -> np.ndarray:
        return billable_flags(self.codes, self.code_systems)

    @cached_property
    def stored_version(self) -> str:
        """`version` as it was when the model was written, before any migration."""
        return self.version

    def _own_code_set(self) -> CodeSet | None:
        return None

    def _attend(
        self, texts: Sequence[str], label_ids: np.ndarray, facts: Sequence[EncounterFacts]
    ) -> Attended:
        raise NotImplementedError  # only where `explains` is false

    @cached_property
    def codes(self) -> list[str]:
        return [label.code for label in self.labels]

    @cached_property
    def billable(self) -> list[bool | None]:
        """For each label, whether it is a billable ICD-10-CM code. None for any other label."""
        return [None if flag < 0 else bool(flag) for flag in self._billable().tolist()]

    @cached_property
    def code_set(self) -> CodeSet:
        """The tree, rules, terms and abbreviations that go with its labels."""
        return code_set_for(self.labels, self.billable, self.release, self._own_code_set())

    def probabilities(
        self,
        texts: Iterable[str],
        setting: Setting = None,
        exact: bool = True,
        *,
        facts: Facts = None,
        release: ReleaseName = None,
    ) -> np.ndarray:
        """(notes, labels), in the order of `labels`. Unless `exact`, a pruned label gets 0."""
        return self.note_scores(texts, setting, exact, facts=facts, release=release).probabilities

    def note_scores(
        self,
        texts: Iterable[str],
        setting: Setting = None,
        exact: bool = True,
        *,
        facts: Facts = None,
        release: ReleaseName = None,
    ) -> NoteScores:
        """As `probabilities`, with whether each note was cut and its first-listed code."""
        texts = _as_notes(texts)
        probabilities = np.empty((len(texts), len(self.labels)), np.float32)
        truncated = np.empty(len(texts), bool)

        def score(batch: _Batch) -> list[str | None]:
            scored = self._score_batch(batch, exact)
            probabilities[batch.rows] = scored.probabilities
            truncated[batch.rows] = scored.truncated
            return [self._first_listed(scored, note) for note in range(len(batch.rows))]

        firsts = self._by_batch(score, texts, setting, facts, release)
        return NoteScores(probabilities, truncated, firsts)

    def warm_up(self) -> None:
        """Do now what makes every later call faster, for a program that will make many."""
        self._expect(MANY_BATCHES)
        self.predict([""])

    def truncated(self, texts: Sequence[str]) -> np.ndarray:
        """For each note, whether it is longer than the model reads."""
        return self.note_scores(texts).truncated

    def predict(
        self,
        texts: Iterable[str],
        top_k: int | None = None,
        evidence: bool = False,
        mentions: bool = False,
        setting: Setting = None,
        *,
        facts: Facts = None,
        release: ReleaseName = None,
    ) -> list[Prediction]:
        """Each note's assigned codes, or its `top_k` most probable.

        Args:
            evidence: Add the words that speak for each code.
            mentions: Add every condition that the note names, coded or not.
            setting: "outpatient" or "inpatient", or one of them for each note. It decides whether
                an uncertain diagnosis is coded. Only a model that `finds_mentions` heeds it.
            facts: The `EncounterFacts` of all the notes or of each, such as `Document.facts`.
                `setting` is then for those that have none.
            release: The year whose codes are given, such as 2026 or "FY2026". By default it is
                that of each note's date, or with no date the newest.
        """
        texts = _as_notes(texts)
        _check_top_k(top_k)
        if evidence:
            self._check_explains()
        if mentions and not self.finds_mentions:
            raise InputError(f"{self.path} finds no mentions. Use icd10cm, or train a cnn_tied.")

        def predict(batch: _Batch) -> list[Prediction]:
            scored = self._score_batch(batch, exact=(top_k or 0) > self.survivors)
            chosen = [self._choose(probabilities, top_k) for probabilities in scored.probabilities]
            found = self._predictions(batch, scored, chosen, mentions, evidence)
            if evidence:
                explained = zip(found, self._explanations(batch, found, chosen), strict=True)
                found = [replace(plain, codes=x.codes) for plain, x in explained]
            return found

        return self._by_batch(predict, texts, setting, facts, release)

    def explain(
        self,
        texts: Iterable[str],
        top_k: int | None = 15,
        codes: Sequence[str] | None = None,
        setting: Setting = None,
        *,
        facts: Facts = None,
        release: ReleaseName = None,
    ) -> list[Explanation]:
        """Predictions with evidence, any mentions, and each token's energy and attention.

        They cover `codes` in the order given, or else the `top_k` most probable, or with
        `top_k=None` the assigned ones.
        """
        texts = _as_notes(texts)
        _check_top_k(top_k)
        self._check_explains()
        given = None if codes is None else self._label_ids(codes)

        def explain(batch: _Batch) -> list[Explanation]:
            scored = self._score_batch(batch, given is not None or (top_k or 0) > self.survivors)
            chosen = [
                self._choose(probabilities, top_k) if given is None else given
                for probabilities in scored.probabilities
            ]
            predictions = self._predictions(batch, scored, chosen, self.finds_mentions, True)
            return self._explanations(batch, predictions, chosen)

        return self._by_batch(explain, texts, setting, facts, release)

    def _score_batch(self, batch: _Batch, exact: bool) -> Scored:
        score = self._score if exact or not self.survivors else self._score_survivors
        scored = score(batch.texts, batch.facts)
        for note, facts in enumerate(batch.facts):
            used = self._release_used(scored, note)
            check_release(self.path, facts, used)
            if warning := release_warning(facts, used):
                self._warn_once(f"For one note or more, coded in {used}: {warning}")
            elif facts.release and not used:
                self._warn_once(f"{self.preset} follows no release, so naming one changes nothing.")
        return scored

    def _release_used(self, scored: Scored, note: int) -> str | None:
        return release_used(scored.findings[note] if self.finds_mentions else {}, self.release)

    @cached_property
    def _warned(self) -> set[str]:
        return set()

    def _warn_once(self, warning: str) -> None:
        if warning not in self._warned:
            self._warned.add(warning)
            logger.warning(warning)

    def _by_batch(
        self,
        work: Callable[[_Batch], Iterable[Result]],
        texts: Sequence[str],
        setting: Setting,
        facts: Facts,
        release: ReleaseName = None,
    ) -> list[Result]:
        """What `work` makes of each note, in the order of `texts`."""
        each = self._facts_of_each(len(texts), setting, facts)
        if year := fiscal_year_named(release):
            each = [replace(own, release=year) for own in each]
        waiting = [
            _Batch(rows, [texts[row] for row in rows], [each[row] for row in rows])
            for rows in batches(texts)
        ]
        self._expect(len(waiting))
        # The first batch may build the graph, and a very long note takes much memory.
        shared = [x for x in waiting[1:] if len(x.texts[-1]) <= BATCH_CHARACTERS]
        shared = shared if self.batches_at_once > 1 else []
        with ThreadPoolExecutor(self.batches_at_once) as threads:
            done = [*map(work, waiting[:1]), *threads.map(work, shared)]
        done += map(work, waiting[len(done) :])
        results = dict(zip(chain(*(x.rows for x in waiting)), chain(*done), strict=True))
        return [results[row] for row in range(len(texts))]

    def _facts_of_each(self, count: int, setting: Setting, facts: Facts) -> list[EncounterFacts]:
        """Each note's facts, with a setting that this model can code for."""
        settings = [setting] * count if setting is None or isinstance(setting, str) else setting
        if len(settings) != count or not set(settings) <= {None, *SETTINGS}:
            raise InputError(
                "setting must be outpatient or inpatient, or a list with one for each note."
            )
        given = (
            facts
            if isinstance(facts, Sequence)
            else [EncounterFacts() if facts is None else facts] * count
        )
        if len(given) != count or not all(isinstance(x, EncounterFacts) for x in given):
            raise InputError("facts must be an EncounterFacts, or a list with one for each note.")
        each = [
            replace(own, setting=own.setting or default or self._usual_setting(own))
            for own, default in zip(given, settings, strict=True)
        ]
        other = {own.setting for own in each}.difference(self.settings)
        if other and self.finds_mentions:
            raise InputError(
                f"{self.path} was exported for {self.settings[0]} notes, and some of these are "
                f"{other.pop()}. Use the run, or export it again: a new export serves both."
            )
        return each

    def _usual_setting(self, facts: EncounterFacts) -> str:
        may_infer = facts.is_inpatient and "inpatient" in self.settings
        return "inpatient" if may_infer else self.settings[0]

    def _first_listed(self, scored: Scored, note: int) -> str | None:
        if self.finds_mentions:
            claims = scored.findings[note]["sequence"] == 1
        else:
            claims = scored.probabilities[note]
        return self.codes[claims.argmax()] if claims.any() else None

    def _choose(self, probabilities: np.ndarray, top_k: int | None) -> np.ndarray:
        assigned = int(np.count_nonzero(probabilities >= self.threshold))
        return top_labels(probabilities, assigned if top_k is None else top_k)

    def _predictions(
        self,
        batch: _Batch,
        scored: Scored,
        chosen: Sequence[np.ndarray],
        mentions: bool,
        evidence: bool,
    ) -> list[Prediction]:
        def suggest(note: int, label_id: int) -> Suggestion:
            label, probability = self.labels[label_id], scored.probabilities[note, label_id]
            return Suggestion(
                code=label.code,
                title=label.title,
                probability=float(probability),
                assigned=bool(probability >= self.threshold),
                billable=self.billable[label_id],
                **(reasons(scored.findings[note], label_id) if self.finds_mentions else {}),
            )

        def predict(note: int, text: str, facts: EncounterFacts) -> Prediction:
            findings = scored.findings[note] if self.finds_mentions else {}
            release = self._release_used(scored, note)
            return Prediction(
                tuple(suggest(note, label_id) for label_id in chosen[note]),
                int(scored.num_tokens[note]),
                bool(scored.truncated[note]),
                mentions=mentions_in(text, findings, self.labels) if mentions else None,
                release=release,
                release_warning=release_warning(facts, release),
                procedures=procedures_in(text, findings, evidence) if facts.is_inpatient else None,
                **patient_in(findings),
            )

        return list(map(predict, range(len(batch.texts)), batch.texts, batch.facts))

    def _explanations(
        self, batch: _Batch, predictions: Sequence[Prediction], chosen: Sequence[np.ndarray]
    ) -> list[Explanation]:
        width = max(1, *map(len, chosen))
        label_ids = np.array([np.pad(ids, (0, width - len(ids))) for ids in chosen], np.int32)
        explanations = []
        for text, prediction, *row in zip(
            batch.texts,
            predictions,
            *self._attend(batch.texts, label_ids, batch.facts),
            strict=True,
        ):
            note = Attended(*row)
            length, count = note.padding_mask.sum(), len(prediction.codes)
            starts, ends = note.token_starts[:length], note.token_ends[:length]
            energy, attention = note.energy[:count, :, :length], note.attention[:count, :, :length]
            codes = tuple(
                replace(code, evidence=self._evidence(text, starts, ends, scores))
                for code, scores in zip(prediction.codes, energy, strict=True)
            )
            explanations.append(
                Explanation(
                    **(vars(prediction) | {"codes": codes}),
                    token_starts=starts,
                    token_ends=ends,
                    energy=energy,
                    attention=attention,
                )
            )
        return explanations

    def _evidence(
        self, text: str, starts: np.ndarray, ends: np.ndarray, energy: np.ndarray
    ) -> tuple[Phrase, ...]:
        if self.finds_mentions:
            return mention_phrases(text, starts, ends, energy)
        return key_phrases(text, starts, ends, energy, self.phrase_sizes)

    @cached_property
    def _label_index(self) -> dict[str, int]:
        return {code: index for index, code in enumerate(self.codes)}

    def _label_ids(self, codes: Sequence[str]) -> np.ndarray:
        codes = [codes] if isinstance(codes, str) else codes
        if unknown := [code for code in codes if code not in self._label_index]:
            raise InputError(
                f"{self.path} has no code {unknown[0]!r}. Its codes are spelled like "
                f"{self.codes[0]!r}, and labels.csv lists them."
            )
        return np.array([self._label_index[code] for code in codes], np.int32)

    def _check_explains(self) -> None:
        if not self.explains:
            raise InputError(
                f"{self.preset} has no attention, so it has no evidence to show. "
                "Train a model that has, such as cnn_p."
            )


def batches(texts: Sequence[str]) -> Iterator[list[int]]:
    """Indices into `texts`, in groups of similar length and bounded size."""
    rows: list[int] = []
    for row in sorted(range(len(texts)), key=lambda row: len(texts[row])):
        size = (len(rows) + 1) * len(texts[row])
        if len(rows) == MAX_BATCH or (rows and size > BATCH_CHARACTERS):
            yield rows
            rows = []
        rows.append(row)
    if rows:
        yield rows


def _as_notes(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str | bytes):
        raise InputError("texts must be a list of notes. For one note, pass [text].")
    notes = list(texts)
    for index, note in enumerate(notes):
        if not isinstance(note, str):
            raise InputError(f"A note must be a str, but note {index} is {type(note).__name__}.")
    return notes


def _check_top_k(top_k: int | None) -> None:
    if top_k is not None and top_k < 1:
        raise InputError(f"top_k must be at least 1. Received: {top_k}")
