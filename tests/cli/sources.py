"""The least that each source of `prepare` takes. Each function returns the command's arguments."""

import base64
import json

from tests import tiny
from tests.corpora.files import write_rows
from tests.corpora.sources import test_codiesp, test_mdace, test_mimic, test_semeval

PEOPLE = range(1, 21)


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def demo(folder):
    return ["--size", 20]


def table(folder):
    return [write_lines(folder / "notes.jsonl", tiny.notes(12))]


def codiesp(folder):
    return [test_codiesp.write_zip(folder / "codiesp.zip")]


def mimic3(folder):
    return [test_mimic.write_mimic3(folder)]


def mimic4(folder):
    return test_mimic.write_mimic4(folder, [(stay, "I10", 10) for stay in test_mimic.STAYS])


def mdace(folder):
    return test_mdace.write_mdace(folder)


def semeval(folder):
    for name, ids in [("Train", PEOPLE), ("Test_Gold", "ab")]:
        xml = f"<sentences>{''.join(map(test_semeval.sentence, ids))}</sentences>"
        (folder / f"Restaurants_{name}.xml").write_text(xml)
    return [folder]


def ccks(folder):
    entities = [{"label_type": "手术", "start_pos": 0, "end_pos": 3}]
    for name in ("training_part1.txt", "training_part2.txt", "test_set_with_answer.json"):
        records = ({"originalText": f"胃切除{name}{n}", "entities": entities} for n in PEOPLE)
        write_lines(folder / f"subtask1_{name}", records)
    return [folder]


def omop(folder):
    visit = ("person_id", "visit_occurrence_id")
    notes = [(n, n, n, "2026-03-01", f"Gout, visit {n}.") for n in PEOPLE]
    write_rows(folder / "NOTE.csv", [("note_id", *visit, "note_date", "note_text"), *notes])
    conditions = [(*visit, "condition_source_value"), *((n, n, "M10.9") for n in PEOPLE)]
    write_rows(folder / "CONDITION_OCCURRENCE.csv", conditions)
    return [folder]


def fhir(folder):
    notes, conditions = [], []
    code = {"coding": [{"system": "http://hl7.org/fhir/sid/icd-10-cm", "code": "M10.9"}]}
    for n in PEOPLE:
        about = {"id": str(n), "subject": {"reference": f"Patient/{n}"}}
        visit = {"reference": f"Encounter/{n}"}
        data = base64.b64encode(f"Gout, visit {n}.".encode()).decode()
        content = [{"attachment": {"contentType": "text/plain", "data": data}}]
        note = {"status": "current", "context": {"encounter": [visit]}, "content": content}
        notes.append({"resourceType": "DocumentReference", **about, **note})
        conditions.append({"resourceType": "Condition", **about, "encounter": visit, "code": code})
    write_lines(folder / "DocumentReference.ndjson", notes)
    write_lines(folder / "Condition.ndjson", conditions)
    return [folder]


SOURCES = (demo, table, codiesp, mimic3, mimic4, mdace, semeval, ccks, omop, fhir)
