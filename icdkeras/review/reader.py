"""Has a model read encounters, for all that their sheets start from."""

from collections.abc import Sequence
from functools import cache, partial
from typing import TYPE_CHECKING

from icdkeras.auditing import Auditor, Finding
from icdkeras.auditing.auditor import CODES_CONSIDERED
from icdkeras.claims.building import assigned_codes, facts_as_coded, is_procedure, makes_claims
from icdkeras.claims.queries import queries_about
from icdkeras.corpora import Document
from icdkeras.review.faults import log_fault
from icdkeras.review.store.reading import AuditFinding, EncounterReading

if TYPE_CHECKING:
    from icdkeras.runs import Predictor
    from icdkeras.runs.results import Prediction

CODES_LISTED = 30
MAX_ALTERNATIVES = 6  # codes that were not assigned, and are shown as also considered
LEAST_SHARE_OF_THRESHOLD = 0.3  # that such a code's probability must reach


class Reader:
    def __init__(self, predictor: "Predictor") -> None:
        self._predictor = predictor
        self._auditor = cache(partial(Auditor, predictor))
        self.warm_up = cache(predictor.warm_up)

    def read(self, notes: Sequence[Document]) -> Sequence[EncounterReading | None]:
        """A note that the model fails on gets None, and does not hold up the others."""
        try:
            is_audit = any(note.labels for note in notes)
            return self._read(notes, CODES_CONSIDERED if is_audit else CODES_LISTED)
        except Exception as error:
            if len(notes) > 1:
                return [self.read([note])[0] for note in notes]
            log_fault("Coding a note", error)
            return [None]

    def _read(self, notes: Sequence[Document], top_k: int | None) -> list[EncounterReading]:
        model = self._predictor
        texts, facts = [note.text for note in notes], [note.facts for note in notes]
        predictions = model.predict(
            texts, top_k, evidence=True, mentions=model.finds_mentions, facts=facts
        )
        readings = []
        for note, prediction in zip(notes, predictions, strict=True):
            if len(prediction.codes) == top_k and prediction.codes[-1].assigned:
                readings += self._read([note], top_k=None)  # more may be assigned than listed
            else:
                readings.append(self._reading(note, prediction))
        return readings

    def _reading(self, note: Document, prediction: "Prediction") -> EncounterReading:
        model, reading = self._predictor, EncounterReading.of(prediction)
        if makes_claims(model):
            inpatient = facts_as_coded(model, note, prediction).is_inpatient
            diagnoses, _ = assigned_codes(prediction)
            reading.queries += queries_about(note, prediction, diagnoses, model.code_set, inpatient)
        if note.labels:
            auditor = self._auditor(has_procedures=any(map(is_procedure, note.labels)))
            audited = auditor.audit_one(auditor.read(note, prediction), note.labels)
            reading.billed = {code: audited.titles[code] for code in note.labels}
            # The sheet's own warnings are the edits, and follow each decision.
            reading.findings = [_shown(x) for x in audited.findings if x.kind != "edit"]

        wanted = {*reading.billed, *(finding.suggested for finding in reading.findings)}
        least = LEAST_SHARE_OF_THRESHOLD * model.threshold
        likely = [x.code for x in reading.codes if not x.assigned and x.probability >= least]
        wanted.update(likely[:MAX_ALTERNATIVES])
        reading.codes = [code for code in reading.codes if code.assigned or code.code in wanted]
        return reading


def _shown(finding: Finding) -> AuditFinding:
    effect = finding.effect
    matters = effect and (effect.changes_drg or effect.changes_hccs)
    return AuditFinding(
        kind=finding.kind,
        code=finding.code or "",
        suggested=finding.suggested,
        message=finding.reason + (f" Effect: {effect}." if matters else ""),
        evidence=finding.evidence,
    )
