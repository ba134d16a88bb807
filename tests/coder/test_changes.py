"""Another year's codes, and coders' corrections."""

import csv
import zipfile

import pandas as pd
import pytest

import icdkeras
from icdkeras import InputError
from icdkeras.coder import editing
from icdkeras.coder.dictionary import Dictionary
from icdkeras.codes.icd10cm.cdc_files import read_release
from icdkeras.codes.lexicon import Lexicon
from icdkeras.codes.rules import COLUMNS, RuleRow
from icdkeras.codes.sheet_checks import check
from icdkeras.codes.tabular import built_in
from icdkeras.corpora import Document, Evidence, Label
from icdkeras.corpora.reading.abbreviations_file import read_abbreviations
from icdkeras.encounter_facts import EncounterFacts
from icdkeras.review.search.catalogue import Catalogue

# An invented release: R05.9 is split, M10.9 is retitled, and all but these categories are gone.
TABULAR = """<?xml version="1.0" encoding="utf-8"?>
<ICD10CM.tabular><version>2099</version><chapter><section>
<diag><name>I10</name><desc>Essential (primary) hypertension</desc></diag>
<diag><name>K21</name><desc>Gastro-esophageal reflux disease</desc>
  <diag><name>K21.9</name><desc>Gastro-esophageal reflux disease without esophagitis</desc></diag>
  <diag><name>K21.A</name><desc>Acid reflux</desc></diag></diag>
<diag><name>M10</name><desc>Gout</desc>
  <diag><name>M10.9</name><desc>Urate arthritis, unspecified</desc></diag></diag>
<diag><name>R05</name><desc>Cough</desc>
  <diag><name>R05.9</name><desc>Cough, unspecified</desc>
    <diag><name>R05.90</name><desc>Cough, unspecified</desc></diag>
    <diag><name>R05.91</name><desc>Nocturnal cough</desc></diag></diag></diag>
</section></chapter></ICD10CM.tabular>"""
INDEX = """<ICD10CM.index><letter><mainTerm><title>Illness, malady<nemod>(royal)</nemod></title>
<term level="1"><title>of kings</title><code>M10.-</code></term></mainTerm>
</letter></ICD10CM.index>"""


@pytest.fixture
def release(tmp_path):
    return write_release(tmp_path)


@pytest.fixture
def updated(made_once, cli):
    """The folder of `icd10cm` after `codes update`, and what the command printed."""

    def update(folder):
        arguments = ("icd10cm", write_release(folder), "--out", folder / "run")
        status, output, errors = cli("codes", "update", *arguments)
        assert status == 0, errors
        (folder / "output.txt").write_text(output)

    folder = made_once("updated", update)
    return folder / "run", (folder / "output.txt").read_text()


def write_release(folder):
    with zipfile.ZipFile(folder / "2099.zip", "w") as archive:
        archive.writestr("2099/icd10cm-tabular-2099.xml", TABULAR)
        archive.writestr("2099/icd10cm-index-2099.xml", INDEX)
        archive.writestr("2099/readme.pdf", "not XML")
    return folder / "2099.zip"


def codes_of(model, texts, facts=None):
    answers = model.predict(texts, facts=facts)
    return [" ".join(sorted(code.code for code in found.codes)) for found in answers]


def test_a_release_is_read_from_a_zip_or_from_its_xml(release, tmp_path):
    (tmp_path / "list.XML").write_text(TABULAR)
    zipped, plain = read_release(release), read_release(tmp_path / "list.XML")
    assert zipped.tabular == plain.tabular
    assert (zipped.tabular.release, plain.index_terms) == ("FY2099", [])
    assert zipped.index_terms == [("M10", "Illness (royal) of kings")]


def test_without_a_release_a_model_of_one_year_takes_the_built_in_ones():
    cells = dict(zip(COLUMNS, ["give", "", "I42.0", "I50", "", "", "Ours."], strict=False))
    labels, rules = [Label("I42.0", train_count=3)], [RuleRow.parse(cells, "icd10cm")]
    old = Dictionary(labels, ("icd10cm",), Lexicon(), built_in(), [], own_rules=rules)
    new = editing.updated(old, None, takes_all=True, takes_years=True)
    assert (new.tabular.release, new.years.first) == ("FY2027", 2016)
    assert {"I42.0", "R05", "I42.00"} <= set(new.codes)
    assert {"I42.0", "R05", "I42.00"} & set(new.label_ids) == {"I42.00"}
    assert [row.gift for row in new.own_rules] == ["I42.00"]


@pytest.mark.parametrize(("text", "cause"), [(INDEX, "holds 0"), (TABULAR[:300], "not whole")])
def test_a_wrong_release_is_refused(text, cause, tmp_path):
    (tmp_path / "file.xml").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_release(tmp_path / "file.xml")


@pytest.mark.parametrize(
    ("rows", "cause"), [("T.I.A.,stroke", "letters, digits"), ("x,a b\nx,c", "another meaning")]
)
def test_an_abbreviation_that_could_not_take_effect_is_refused(rows, cause, tmp_path):
    (tmp_path / "short.csv").write_text(f"abbreviation,words\n{rows}\n")
    with pytest.raises(InputError, match=cause):
        read_abbreviations(tmp_path / "short.csv")


@pytest.mark.slow
def test_an_updated_model_follows_the_release_and_then_learns_corrections(updated, tmp_path):
    folder, output = updated
    assert "Codes added: 3" in output
    with (folder / "code_changes.csv").open(encoding="utf-8-sig") as file:
        changes = {row["code"]: row["change"] for row in csv.DictReader(file)}
    assert [changes.get(x) for x in ("R05.91", "M10.9", "R05.9", "I10")] == [
        "added",
        "retitled",
        "retired",
        None,
    ]
    model = icdkeras.load(folder)
    assert model.release == "FY2099"
    expected = {"cough": "R05.90", "nocturnal cough": "R05.91", "gout": "M10.9", "HTN": "I10"}
    expected |= {"acid reflux": "K21.A", "the illness of kings": "M10.9", "asthma": ""}
    assert codes_of(model, expected) == list(expected.values())
    # The years before it keep their codes.
    earlier = ["nocturnal cough"] * 2, [EncounterFacts(date=f"{x}-03-01") for x in (2021, 2030)]
    assert codes_of(model, *earlier) == ["R05", "R05.9"]

    # Three notes each: a rejection, selected text, a mention that may go either way, a bare
    # addition, and an uncertain diagnosis.
    corrections = [
        ("Assessment: cough", (), ()),
        ("Assessment: hot toe", ("M10.9",), (Evidence("M10.9", ((12, 19),)),)),
        ("PMH: HTN\nAssessment: GERD", ("I10", "K21.9"), ()),
        ("Assessment: moonlight barking", ("R05.91",), ()),
        ("Assessment: likely urate arthritis", ("M10.9",), ()),
    ]
    notes = [
        Document(f"{row}-{day}", f"{text}\nVisit {row}{day}.", labels, evidence)
        for day in range(3)
        for row, (text, labels, evidence) in enumerate(corrections)
    ]
    fourth = [f"Seen on Friday.\n{text}" for text, *_ in corrections]
    before = codes_of(model, fourth)
    icdkeras.learn(model, notes, tmp_path / "taught", epochs=2)
    taught = icdkeras.load(tmp_path / "taught")
    after = codes_of(taught, fourth)
    assert after == [" ".join(labels) for _, labels, _ in corrections]
    assert {row for row, old in enumerate(before) if old == after[row]} <= {2}
    assert codes_of(model, fourth) == before
    # A correction holds for its own status only, and a mere acceptance settles nothing.
    assert codes_of(taught, ["Assessment: no urate arthritis"]) == [""]
    settled = pd.read_parquet(taught.path / "counts.parquet").query("corrections_present != 0")
    assert set(settled["code"]) - {"I10"} == {"R05.90", "M10.9", "R05.91"}
    assert codes_of(taught, *earlier) == ["R05", "R05.9"]
    with pytest.raises(InputError, match="already"):
        icdkeras.learn(taught, notes, tmp_path / "again")


@pytest.mark.slow
def test_a_hospitals_rules_and_words_reach_the_export_and_the_review_app(updated, tmp_path, cli):
    files = {
        "rules": "action,mode,codes,when,sentence\ngive,,K21.9,M10,Ours.\nremove,,I10,R05,Ours.",
        "terms": "code,title\nM10.9,Kingsway toe",
        "short": "abbreviation,words\nnhk,nocturnal cough",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    own = [tmp_path / "terms", "--rules", tmp_path / "rules", "--abbreviations", tmp_path / "short"]
    assert cli("add-codes", updated[0], *own, "--out", tmp_path / "ours")[0] == 0
    export = icdkeras.export_run(tmp_path / "ours", tmp_path / "export")

    for model in map(icdkeras.load, (tmp_path / "ours", export)):
        notes = ["Assessment: Kingsway toe", "Assessment: nhk. HTN", "Assessment: HTN"]
        assert codes_of(model, notes) == ["K21.9 M10.9", "R05.91", "I10"]
        (given,) = model.explain(notes[:1], codes=["K21.9"])[0].codes
        assert (given.rule, given.sequence) == ("own_rule", 2)
        assert [phrase.text for phrase in given.evidence] == ["Kingsway toe"]

        catalogue = Catalogue.for_model(model)
        assert [catalogue.ranked(x)[1][0].code for x in ("kingsway", "nhk")] == ["M10.9", "R05.91"]
        assert [finding.message for finding in check(catalogue.code_set, ["M10.9", "R05.9"])] == [
            "M10.9 needs K21.9. Ours.",
            "R05.9 is not billable. It needs more detail.",
        ]
