"""The notes and their annotations are invented. The files' formats are MDACE's and PhysioNet's."""

import json
import shutil

import pytest

import icdkeras
from icdkeras import InputError
from icdkeras.corpora import prepare_mdace
from tests.corpora.files import write_rows
from tests.corpora.sources.test_mimic import NOTES3

SUMMARY = "Admission Date: [**2101-1-1**]\n\nDischarge diagnosis:\nHypertension\nHad a colonoscopy."
REPORT = "IMPRESSION:\nLeft pleural effusion."
STAYS = (101, 102, 103)


def marked(text, words, code, system="ICD-10-CM"):
    begin = text.index(words)
    return {"begin": begin, "end": begin + len(words), "code": code, "code_system": system}


def chart(stay):
    in_summary = [
        marked(SUMMARY, "Hypertension", "I10"),
        marked(SUMMARY, "colonoscopy", "0DJD8ZZ", "ICD-10-PCS"),
        marked(SUMMARY, "colonoscopy", "45378", "CPT"),
    ]
    in_report = [marked(REPORT, "pleural effusion", "j90")]
    notes = [
        {"note_id": stay * 10, "category": "Discharge summary", "annotations": in_summary},
        {"note_id": stay * 10 + 1, "category": "Radiology", "annotations": in_report},
    ]
    return {"hadm_id": stay, "comment": "", "notes": notes}


def write_mdace(folder, line_break="\n"):
    """The arguments `source` and `mimic`."""
    rows = [NOTES3.split(","), (1, 1, "", "2101-01-01", "", "", "ECG", "Report", "", "", "Other.")]
    for stay in STAYS:
        notes = [("", "Discharge summary", SUMMARY), ("2101-01-09 08:00:00", "Radiology", REPORT)]
        rows += [
            (stay * 10 + n, 1, stay, "2101-01-09", time, "", kind, "", "", "", text)
            for n, (time, kind, lines) in enumerate(notes)
            for text in [lines.replace("\n", line_break) + f" Stay {stay}."]
        ]
    write_rows(folder / "mimic/NOTEEVENTS.csv.gz", rows)
    others = ["data/Inpatient/ICD-9/1.0", "data/Profee/ICD-10/1.0", "predictions/Inpatient/ICD-10"]
    for place in ["data/Inpatient/ICD-10/1.0", *others]:
        (folder / "MDACE" / place).mkdir(parents=True)
        for stay in STAYS[:1] if place in others else STAYS:
            (folder / "MDACE" / place / f"{stay}-ICD.json").write_text(json.dumps(chart(stay)))
    for stay, split in zip(STAYS, ("train", "val", "test"), strict=True):
        write_rows(folder / f"MDACE/splits/Inpatient/MDace-ev-{split}.csv", [[stay]])
        write_rows(folder / f"MDACE/splits/Inpatient/MDace-code-ev-{split}.csv", [STAYS])
    return [folder / "MDACE", folder / "mimic"]


def quoted(document):
    return {x.code: document.text[slice(*x.spans[0])] for x in document.evidence}


@pytest.mark.parametrize("line_break", ["\n", "\r\n"])
@pytest.mark.parametrize("zipped", [False, True])
def test_a_stay_is_its_notes_in_order_with_the_coders_spans(tmp_path, out, line_break, zipped):
    source, mimic = write_mdace(tmp_path, line_break)
    source = shutil.make_archive(tmp_path / "main", "zip", tmp_path, "MDACE") if zipped else source
    corpus = prepare_mdace(source, mimic, out)
    assert corpus.counts == {"train": 1, "validation": 1, "test": 1}
    (stay,) = corpus.documents("test")
    assert (stay.id, stay.labels, stay.setting) == ("103", ("J90", "I10"), "inpatient")
    assert [(note.type, note.date) for note in stay.notes] == [
        ("Radiology", None),
        ("Discharge summary", None),
    ]
    assert quoted(stay) == {"J90": "pleural effusion", "I10": "Hypertension"}
    assert corpus.dropped == {"annotations in other code systems": 6}


@pytest.mark.parametrize("above", ["icd9", "predictions/profee"])
def test_the_folders_above_the_repository_mean_nothing(tmp_path, out, above):
    source, mimic = write_mdace(tmp_path / above)
    for given in (source, shutil.make_archive(source, "zip", source.parent, "MDACE")):
        assert prepare_mdace(given, mimic, out).counts == {"train": 1, "validation": 1, "test": 1}


def test_the_charts_codes_and_notes_can_be_chosen(tmp_path, out):
    source, mimic = write_mdace(tmp_path)
    chosen = {"codes": "all", "categories": ["discharge Summary"], "all_test": True}
    stays = list(prepare_mdace(source, mimic, out, **chosen).documents("test"))
    assert [quoted(x) for x in stays] == [{"I10": "Hypertension", "0DJD8ZZ": "colonoscopy"}] * 3
    (visit,) = prepare_mdace(source, mimic, out, charts="profee").documents("test")
    assert visit.setting == "outpatient"
    with pytest.raises(InputError, match="Choose from Discharge summary, Radiology"):
        prepare_mdace(source, mimic, out, categories=["Nursing"])
    with pytest.raises(InputError, match="chosen --charts"):
        prepare_mdace(source / "data/Profee/ICD-10/1.0", mimic, out)
    with pytest.raises(InputError, match="has no icd9 diagnoses"):
        prepare_mdace(source, mimic, out, code_system="icd9")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"note_id": 1010', '"note_id": 77', "lacks 1 of the 6 annotated notes"),
        ('"note_id": 1010', '"note_id": 1020', "is not the one that was annotated"),
        ('"end": ', '"end": 9', "is not the one that was annotated"),
        ('"begin"', '"start"', r"notes\.0\.annotations\.0\.begin is missing"),
        ('"I10"', '"she has it"', "a value of 10 characters is not an ICD-10-CM"),
        ('"hadm_id": 101', '"hadm_id": 102', "are of one stay"),
        ("}]}]}", "", "the JSON is missing or damaged"),
    ],
)
def test_annotations_that_do_not_fit_are_refused(tmp_path, out, old, new, message):
    source, mimic = write_mdace(tmp_path)
    file = source / "data/Inpatient/ICD-10/1.0/101-ICD.json"
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        prepare_mdace(source, mimic, out)
    assert not out.exists()


@pytest.mark.slow
def test_the_built_in_coder_is_scored_against_the_codes_and_the_evidence(tmp_path, out, icd10cm):
    prepare_mdace(*write_mdace(tmp_path), out)
    report = icdkeras.evaluate(icd10cm, out, evidence=True)
    hits = {row["code"]: row["hits"] for row in report["by_code"]}
    assert hits["I10"] == report["evidence"]["gold_spans"]["overlap"] == 1
