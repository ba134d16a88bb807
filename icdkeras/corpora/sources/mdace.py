"""MDACE (Cheng et al. 2023): coders' codes and evidence for a user's own MIMIC-III notes."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pydantic import BaseModel, NonNegativeInt, ValidationError

from icdkeras.codes import VERSIONS, Code, not_a_code
from icdkeras.corpora.corpus import Corpus
from icdkeras.corpora.document import Document, Evidence
from icdkeras.corpora.sources.mimic_tables import MIMIC3, find_table, whole_number
from icdkeras.corpora.writer import check_destination, write_corpus
from icdkeras.encounter_facts import BETWEEN_NOTES, note_spans_of
from icdkeras.errors import InputError, check_choice
from icdkeras.files.archive import Member, open_archive
from icdkeras.files.columns import Column, fixed_columns
from icdkeras.files.report import Report
from icdkeras.files.rows import read_rows
from icdkeras.files.text_files import decode_lines
from icdkeras.storage import PathLike

# A physician's own bill follows the guidelines for outpatients, even during a stay.
SETTING_OF_CHARTS = {"inpatient": "inpatient", "profee": "outpatient"}
KINDS = {"diagnoses": ("cm",), "procedures": ("pcs",), "all": ("cm", "pcs")}
_SPLIT_LISTS = {"train": "mdaceevtrain", "validation": "mdaceevval", "test": "mdaceevtest"}
_DERIVED = ("predictions", "withtext")  # folders of files in the same format
_FOLDERS_OF_A_CHART = 3  # as in Inpatient/ICD-10/1.0
_NOTE_COLUMNS = [
    *fixed_columns("row_id", "hadm_id", "text"),
    Column("date", ("chartdate",), required=False),
    Column("time", ("charttime",), required=False),
]
_AGAIN = "Use MDACE's files as they came, and NOTEEVENTS of MIMIC-III v1.4."


class _Annotation(BaseModel):
    begin: NonNegativeInt
    end: NonNegativeInt
    code: str
    code_system: str


class _AnnotatedNote(BaseModel):
    note_id: int
    category: str
    annotations: list[_Annotation]


class _Chart(BaseModel):
    hadm_id: int
    notes: list[_AnnotatedNote]


class _MimicNote(NamedTuple):
    written: tuple[str, str]  # its day and time, by which a stay's notes are ordered
    hadm_id: int | None
    text: str


def prepare_mdace(
    source: PathLike,
    mimic: PathLike,
    out: PathLike,
    charts: str = "inpatient",
    code_system: str = "icd10",
    codes: str = "diagnoses",
    categories: Sequence[str] = (),
    all_test: bool = False,
    encoding: str | None = None,
) -> Corpus:
    """Make a corpus from MDACE's annotations and MIMIC-III. A document is one stay's notes.

    Args:
        source: MDACE's repository, as a folder or a zip archive, or one folder of its JSON files.
        mimic: The folder that holds NOTEEVENTS, gzipped or not, or that file.
        out: The folder to write. An earlier corpus there is replaced.
        charts: "inpatient", or "profee" for the charts that were coded for physicians' bills.
        code_system: "icd10", in which the coders worked, or "icd9", to which MDACE maps that.
        codes: "diagnoses", "procedures" or "all". CPT codes are always left out.
        categories: Keep only these kinds of note, such as "Discharge summary", and their codes.
        all_test: Put every stay in the test split, even if `source` has the published splits.
        encoding: The encoding of NOTEEVENTS. By default it is detected.

    Example:
        >>> import json
        >>> from pathlib import Path
        >>> from icdkeras.corpora import prepare_mdace
        >>> _ = Path("NOTEEVENTS.csv").write_text("ROW_ID,HADM_ID,TEXT\\n7,1,Has gout.")  # invented
        >>> gout = {"begin": 4, "end": 8, "code": "M10.9", "code_system": "ICD-10-CM"}
        >>> note = {"note_id": 7, "category": "Discharge summary", "annotations": [gout]}
        >>> Path("mdace").mkdir()
        >>> _ = Path("mdace/1.json").write_text(json.dumps({"hadm_id": 1, "notes": [note]}))
        >>> next(prepare_mdace("mdace", ".", "corpus").documents("test")).evidence
        (Evidence(code='M10.9', spans=((4, 8),)),)
    """
    check_choice("charts", charts, tuple(SETTING_OF_CHARTS))
    check_choice("code_system", code_system, tuple(VERSIONS))
    check_choice("codes", codes, tuple(KINDS))
    check_destination(out)
    table = (
        Path(mimic) if Path(mimic).is_file() else find_table(MIMIC3, [Path(mimic)], "NOTEEVENTS")
    )
    systems, report = tuple(code_system + kind for kind in KINDS[codes]), Report()
    # The notes take minutes, so all that can fail sooner is read first.
    with open_archive(Path(source)) as members:
        members = [x for x in members if _is_wanted(x.name, Path(source), charts, code_system)]
        annotated = _charts(members, source)
        splits = {} if all_test else _splits(members)
    annotated = _of_categories(annotated, categories, report)
    for where, chart in annotated.items():
        for note in chart.notes:
            note.annotations = list(_in_systems(note.annotations, systems, where, report))
    if not any(note.annotations for chart in annotated.values() for note in chart.notes):
        raise InputError(f"{source} has no {code_system} {codes} in its {charts} charts.")
    if splits:
        listed = {where: x for where, x in annotated.items() if str(x.hadm_id) in splits}
        report.dropped["stays that the published splits do not list"] = len(annotated) - len(listed)
        annotated = listed
    report.remarks.append(
        "The splits are MDACE's own. To score on every stay, add --all-test."
        if splits
        else "Every stay is in the test split."
    )
    wanted = {note.note_id for chart in annotated.values() for note in chart.notes}
    notes = _read_notes(table, wanted, encoding, report)
    documents = (
        _document(chart, notes, SETTING_OF_CHARTS[charts], where)
        for where, chart in sorted(annotated.items(), key=lambda item: item[1].hadm_id)
    )
    return write_corpus(
        out,
        f"mdace-{charts}-{code_system}-{codes}",
        ((splits.get(document.id, "test"), document) for document in documents),
        report,
        code_systems=systems,
        for_training=bool(splits),
    )


def _is_wanted(member: str, source: Path, charts: str, code_system: str) -> bool:
    """Its folders name its kind. So do the last of `source`, if that lies inside the repository."""
    folders = [_key(name) for name in member.split("/")[:-1]]
    if source.is_dir() and (missing := _FOLDERS_OF_A_CHART - len(folders)) > 0:
        above = [_key(name) for name in source.resolve().parts[-missing:]]
        folders += above if member.lower().endswith(".json") else []
    others = {*SETTING_OF_CHARTS, *VERSIONS, *_DERIVED} - {charts, code_system}
    return others.isdisjoint(folders)


def _key(name: str) -> str:
    """ "ICD-10-CM" is "icd10cm"."""
    return re.sub(r"[\W_]", "", name).lower()


def _text(member: Member) -> str:
    return "".join(decode_lines(BytesIO(member.read()), member.where, None))


def _charts(members: Sequence[Member], source: PathLike) -> dict[str, _Chart]:
    """By the file that each came from."""
    charts = {}
    places: dict[int, str] = {}
    for member in members:
        if not re.fullmatch(r"\d.*\.json", PurePosixPath(member.name).name, re.IGNORECASE):
            continue
        try:
            charts[member.where] = chart = _Chart.model_validate_json(_text(member))
        except ValidationError as error:  # its own message could quote a note
            fault = error.errors()[0]
            problem = ".".join(map(str, fault["loc"])) or "the JSON"
            raise InputError(f"{member.where}: {problem} is missing or damaged. {_AGAIN}") from None
        if places.setdefault(chart.hadm_id, member.where) != member.where:
            raise InputError(
                f"{places[chart.hadm_id]} and {member.where} are of one stay. Give the folder of "
                "one version of the annotations."
            )
    if not charts:
        raise InputError(
            f"{source} holds no annotations of the chosen --charts and --code-system. Give "
            "MDACE's repository, which has them in folders such as data/Inpatient/ICD-10/1.0."
        )
    return charts


def _splits(members: Sequence[Member]) -> dict[str, str]:
    """Each stay's split, if the published lists are there."""
    return {
        hadm_id: split
        for split, name in _SPLIT_LISTS.items()
        for member in members
        if _key(PurePosixPath(member.name).name) == f"{name}csv"
        for hadm_id in re.findall(r"\d+", _text(member))
    }


def _of_categories(
    charts: Mapping[str, _Chart], categories: Sequence[str], report: Report
) -> dict[str, _Chart]:
    categories = [categories] if isinstance(categories, str) else categories
    known = {_key(x.category): x.category.strip() for chart in charts.values() for x in chart.notes}
    if unknown := [category for category in categories if _key(category) not in known]:
        choices = ", ".join(sorted(known.values()))
        raise InputError(f"No note has the category {unknown[0]!r}. Choose from {choices}.")
    wanted, kept = {*map(_key, categories)} or known.keys(), {}
    for where, chart in charts.items():
        notes = [note for note in chart.notes if _key(note.category) in wanted]
        report.dropped["notes of other categories"] += len(chart.notes) - len(notes)
        report.dropped["stays with no note"] += not notes
        if notes:
            kept[where] = _Chart(hadm_id=chart.hadm_id, notes=notes)
    return kept


def _in_systems(
    annotations: Sequence[_Annotation], systems: Sequence[str], where: str, report: Report
) -> Iterator[_Annotation]:
    """Those of `systems`, with their codes spelled as a corpus spells them."""
    for annotation in annotations:
        if (system := _key(annotation.code_system)) not in systems:
            report.dropped["annotations in other code systems"] += 1
        elif code := Code.match(system, annotation.code):
            yield annotation.model_copy(update={"code": code.text})
        else:
            raise InputError(f"{where}: {not_a_code(annotation.code, [system])} {_AGAIN}")


def _read_notes(
    table: Path, wanted: Collection[int], encoding: str | None, report: Report
) -> dict[int, _MimicNote]:
    notes = {}
    for row in read_rows(table, _NOTE_COLUMNS, report, encoding):
        if (row_id := whole_number(row, "row_id")) in wanted:
            hadm_id = whole_number(row, "hadm_id") if row.optional("hadm_id") else None
            # MDACE's offsets count a line break as one character.
            text = re.sub(r"\r\n?", "\n", row.text("text"))
            # A discharge summary has no time, and comes last in its day.
            notes[row_id] = _MimicNote((row.name("date"), row.name("time") or "~"), hadm_id, text)
    if missing := sorted(set(wanted) - notes.keys()):
        raise InputError(
            f"{table} lacks {len(missing):,} of the {len(wanted):,} annotated notes, such as "
            f"ROW_ID {missing[0]}. Give the whole table of MIMIC-III v1.4, which needs credentials."
        )
    return notes


def _document(chart: _Chart, notes: Mapping[int, _MimicNote], setting: str, where: str) -> Document:
    """It has no dates, since MIMIC's are moved by a century and would choose the wrong codes."""
    ordered = sorted(chart.notes, key=lambda x: (notes[x.note_id].written, x.note_id))
    texts = [notes[note.note_id].text for note in ordered]
    spans = note_spans_of(
        (str(note.note_id), len(text), None, note.category.strip())
        for note, text in zip(ordered, texts, strict=True)
    )
    evidence = []
    for note, text, span in zip(ordered, texts, spans, strict=True):
        fits = all(x.begin <= x.end <= len(text) for x in note.annotations)
        if not fits or notes[note.note_id].hadm_id != chart.hadm_id:
            raise InputError(
                f"{where}: the note {note.note_id} is not the one that was annotated. {_AGAIN}"
            )
        evidence += [
            Evidence(x.code, ((span.start + x.begin, span.start + x.end),))
            for x in note.annotations
        ]
    return Document(
        str(chart.hadm_id),
        BETWEEN_NOTES.join(texts),
        tuple(dict.fromkeys(item.code for item in evidence)),
        tuple(item for item in dict.fromkeys(evidence) if item.spans[0][0] < item.spans[0][1]),
        setting=setting,
        notes=spans,
    )
