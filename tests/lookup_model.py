"""A stand-in for a model that finds mentions. It looks words up, and needs no TensorFlow."""

import json
import re
from functools import cache
from pathlib import Path
from types import SimpleNamespace as Record

import numpy as np

from icdkeras.codes.icd10cm.building import built_in_code_set
from icdkeras.corpora import EncounterFacts, Label
from icdkeras.corrections import Lesson
from icdkeras.review.learning.learner import Teacher

TERMS = {
    "hypertension": ("I10", 0.98),
    "type 2 diabetes": ("E11.9", 0.95),
    "diabetic kidney disease": ("E11.22", 0.9),
    "type 1 diabetes": ("E10.9", 0.85),
    "pneumonia": ("J18.9", 0.8),
    "knee pain": ("M25.569", 0.7),
    "asthma": ("J45.909", 0.6),
    "fever": ("R50.9", 0.55),
    "tired": ("R53.83", 0.2),
    "osteoarthritis of the left knee": ("M17.12", 0.9),
    "osteoarthritis of the right knee": ("M17.11", 0.9),
    "obesity": ("E66.9", 0.9),
    "pancreatitis": ("K85.90", 0.9),
    "acute kidney injury": ("N17.9", 0.9),
    "hyponatremia": ("E87.1", 0.9),
    "heart failure": ("I50.9", 0.9),
}
CUES = {
    "no": "denied",
    "possible": "uncertain",
    "if": "hypothetical",
    "mother had": "family",
    "previous": "historical",
}
FAILS_ON = "unreadable"
_code_set = cache(built_in_code_set)


class LookupModel:
    """A folder with terms.json, as `learn` writes, has more terms. Any other source has `TERMS`."""

    preset = "lookup"
    threshold = 0.5
    code_systems = ("icd10cm",)
    settings = ("outpatient", "inpatient")
    release = None
    synthetic = False
    explains = finds_mentions = True

    def __init__(self, source=""):
        self.path, learned = Path(source), Path(source, "terms.json")
        self.terms = TERMS | (json.loads(learned.read_text()) if learned.exists() else {})
        self.version = self.stored_version = f"lookup-{len(self.terms)}"
        self.labels = [Label(code, f"Title of {code}") for code, _ in TERMS.values()]
        self.billable = [True] * len(self.labels)

    @property
    def code_set(self):
        return _code_set()

    def warm_up(self):
        pass

    def predict(self, texts, top_k=None, evidence=False, mentions=False, facts=None):
        facts = facts if isinstance(facts, list) else [facts or EncounterFacts()] * len(texts)
        settings = [own.setting for own in facts]
        return [self._read(text, top_k, own) for text, own in zip(texts, settings, strict=True)]

    explain = predict

    def _read(self, text, top_k, setting):
        if FAILS_ON in text:
            raise RuntimeError(f"cannot read {text}")
        pattern = rf"(?:\b({'|'.join(CUES)}) )?({'|'.join(map(re.escape, self.terms))})"
        mentions = [self._mention(found, setting) for found in re.finditer(pattern, text, re.I)]
        codes = {}
        for mention in mentions:
            if mention.coded or mention.status == "present":
                fields = {"assigned": mention.coded, "status": mention.status, "rule": mention.rule}
                fields |= {"poa": "Y" if setting == "inpatient" else None, "conflict": None}
                code = Record(**vars(mention.candidates[0]), **fields, evidence=[], billable=True)
                codes.setdefault(code.code, code).evidence.append(mention)
        assigned = [code for code in codes.values() if code.assigned]
        for code in codes.values():
            code.sequence = assigned.index(code) + 1 if code.assigned else None
        listed = sorted(codes.values() if top_k else assigned, key=lambda code: -code.probability)
        starts, ends = np.array([x.span() for x in re.finditer(r"\w+", text)], int).reshape(-1, 2).T
        attention = np.array(
            [
                [[any(x.start <= start < x.end for x in code.evidence) for start in starts]]
                for code in listed[:top_k]
            ],
            float,
        ).reshape(len(listed[:top_k]), 1, len(starts))
        return Record(
            codes=listed[:top_k],
            mentions=mentions,
            num_tokens=len(starts),
            truncated=False,
            **dict.fromkeys(("release", "release_warning", "procedures", "age", "sex")),
            token_starts=starts,
            token_ends=ends,
            energy=attention,
            attention=attention,
        )

    def _mention(self, found, setting):
        code, probability = self.terms[found[2].lower()]
        status = CUES.get((found[1] or "").lower(), "present")
        counts = status == "present" or (status, setting) == ("uncertain", "inpatient")
        coded = counts and probability >= self.threshold
        return Record(
            text=found[2],
            section="other",
            start=found.start(2),
            end=found.end(2),
            status=status,
            coded=coded,
            rule="term" if coded else "weak_match" if counts else status,
            candidates=[Record(code=code, title=f"Title of {code}", probability=probability)],
        )


def learn(model, documents, out, others):
    """Every selected text becomes a term. The report's figures are fixed, and mean nothing."""
    terms = model.terms | {
        document.text[slice(*evidence.spans[0])].lower(): (evidence.code, 0.99)
        for document in documents
        for evidence in document.evidence
    }
    out.mkdir()
    (out / "terms.json").write_text(json.dumps(terms))
    return {
        "notes_learnt": len(documents),
        "notes_held_out": 1,
        "old": {"micro_f1": 0.5, "micro_precision": 1.0, "micro_recall": 0.25},
        "new": {"micro_f1": 0.75, "micro_precision": 0.875, "micro_recall": 0.25},
        "unknown_codes": [],
    }


def lessons(model):
    learned = {words: code for words, (code, _) in model.terms.items() if words not in TERMS}
    return [Lesson("selected", code, words).to_dict() for words, code in learned.items()]


def forget(model, ids, out):
    forgotten = [lesson for lesson in lessons(model) if lesson["id"] in ids]
    words = {lesson["words"] for lesson in forgotten}
    out.mkdir()
    (out / "terms.json").write_text(
        json.dumps({x: model.terms[x] for x in model.terms.keys() - words})
    )
    return {"forgotten": forgotten}


TEACHER = Teacher(learn, lessons, forget)
