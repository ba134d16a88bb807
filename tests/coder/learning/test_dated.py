"""Notes that were coded in an earlier year teach today's codes."""

import pytest

import icdkeras
from icdkeras.coder.dictionary import Dictionary
from icdkeras.coder.learning.dated import in_newest_codes
from icdkeras.codes.icd10cm.years import built_in_years
from icdkeras.codes.lexicon import Lexicon
from icdkeras.corpora import Document, Evidence, Label


def test_a_dated_notes_codes_become_those_that_they_stood_for():
    labels = [Label(code) for code in ("F32.9", "F32.A", "R05.9")]
    dictionary = Dictionary(labels, ("icd10cm",), Lexicon(), None, [], years=built_in_years())
    coded = ("Depression. Cough.", ("F32.9", "R05"), (Evidence("F32.9", ((0, 10),)),))
    days = (None, "2020-05-01", "2026-05-01")
    notes = [Document(str(day), *coded, date=day) for day in days]

    undated, old, recent = in_newest_codes(notes, dictionary, lambda x, _: [({1}, {1})] * len(x))
    assert undated is notes[0]
    assert (old.labels, old.evidence[0].code, old.release) == (("F32.A", "R05.9"), "F32.A", 2027)
    assert recent.labels == ("F32.9", "R05.9")  # F32.A was there to be chosen


@pytest.mark.slow
def test_undated_notes_teach_a_code_that_has_become_a_heading(icd10cm, tmp_path):
    days = ("two", "three", "four", "five")
    notes = [Document(x, f"Assessment: headache for {x} days.", ("R51",)) for x in days]
    icdkeras.learn(icd10cm, notes, tmp_path / "run")
    taught, note = icdkeras.load(tmp_path / "run"), ["Impression: headache."]
    assert [x.code for x in taught.predict(note)[0].codes] == ["R51"]
    assert [x.code for x in taught.predict(note, release=2026)[0].codes] == ["R51.9"]
