"""A user's own table of notes and labels."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from icdkeras import codes
from icdkeras.corpora.columns import Column
from icdkeras.corpora.corpus import Corpus
from icdkeras.corpora.document import SPLITS, Document
from icdkeras.corpora.label_cells import (
    choose_separators,
    code_systems_named,
    spelled,
    split_labels,
    typed_labels,
)
from icdkeras.corpora.notes import ID, TEXT, note_id
from icdkeras.corpora.row import Row
from icdkeras.corpora.rows import read_rows
from icdkeras.corpora.splitting import hold_out
from icdkeras.corpora.spool import Spool, Ticket, open_spool
from icdkeras.corpora.summary import Report
from icdkeras.corpora.titles_file import read_titles
from icdkeras.corpora.writer import check_destination, write_corpus
from icdkeras.errors import InputError
from icdkeras.storage import PathLike

_LABELS = Column("labels", ("labels", "codes"), ("label", "code"), flag="--labels-column")
_SPLIT = Column("split", ("split",), (), False, "--split-column")
_PATIENT = Column("patient", ("patient",), ("patient_id", "subject_id"), False, "--patient-column")
_SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "development", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


@dataclass(slots=True)
class _Note:
    id: str
    number: int
    ticket: Ticket
    split: str
    patient: str
    labels: dict[str, None] = field(default_factory=dict)


class _LabelCell(NamedTuple):
    """Kept until the whole file is read, since the other cells say which separator is meant."""

    note: _Note
    source: str
    number: int
    typed: str | list[str]


def prepare_table(
    source: PathLike,
    out: PathLike,
    *,
    code_system: str | None = None,
    titles: PathLike | None = None,
    labels_file: PathLike | None = None,
    label_separator: str | None = None,
    id_column: str | None = None,
    text_column: str | None = None,
    labels_column: str | None = None,
    split_column: str | None = None,
    patient_column: str | None = None,
    seed: int = 0,
) -> Corpus:
    """Prepare a CSV, TSV, JSON Lines, Parquet or xlsx file with one note a row.

    Without `code_system`, labels are opaque and kept as typed. `labels_file` holds the labels
    instead, one row a code. Splits that the table lacks are taken from its training notes.
    """
    check_destination(out)
    source, report, systems = Path(source), Report(), code_systems_named(code_system)
    described = read_titles(titles, systems) if titles else []
    ids, labels = ID.named(id_column), _LABELS.named(labels_column)
    if labels_file:
        ids = replace(ids, required=True)
    columns = [
        ids,
        TEXT.named(text_column),
        _SPLIT.named(split_column),
        _PATIENT.named(patient_column),
        *([] if labels_file else [labels]),
    ]
    with open_spool(out) as spool:
        notes, cells = _read_notes(source, columns, spool, not systems, report)
        if labels_file:
            rows = read_rows(Path(labels_file), [ids, labels], report)
            cells = _join_labels(rows, notes, not systems, report)
        if label_separator is None:
            label_separator = ";,| \t\xa0" if systems else _separators(cells, report)
        _attach_labels(cells, label_separator, systems, report)
        _complete_splits(source, notes, seed, report)
        learnable = {label for note in notes if note.split == "train" for label in note.labels}
        _warn_of_twins(learnable, report)
        return write_corpus(
            out,
            source.name.partition(".")[0] or "table",
            ((n.split, Document(n.id, spool.get(n.ticket), tuple(n.labels))) for n in notes),
            report,
            code_systems=_systems_in_use(learnable | {t.code for t in described}, systems),
            titles=described,
        )


def _read_notes(
    source: Path, columns: Sequence[Column], spool: Spool, opaque: bool, report: Report
) -> tuple[list[_Note], list[_LabelCell]]:
    notes: dict[str, _Note] = {}
    cells, numbered, empty = [], False, 0
    for position, row in enumerate(read_rows(source, columns, report), start=1):
        id, text = note_id(row, position), row.text("text")
        if id in notes:
            shown = f" {id!r}" if re.fullmatch(r"\S{1,64}", id) else ""
            raise row.error(
                f"the id{shown} is repeated from {row.source.split()[-1]} {notes[id].number}. "
                "Give each note one row and an id of its own. Labels that take a row each go in "
                "a second file: --labels-file."
            )
        patient = normalize("NFKC", row.name("patient")).casefold()
        note = notes[id] = _Note(id, row.number, spool.put(text), _split(row), patient)
        if "labels" in row.cells:
            cells.append(_label_cell(note, row, opaque))
        numbered |= "id" not in row.cells
        empty += not text or text.isspace()
    if not notes:
        raise InputError(f"{source} has a header and no rows. Give each note a row.")
    if numbered:
        report.remarks.append("There is no id column, so the notes are numbered from 1.")
    if empty:
        report.warn(f"Notes with no text, which are kept: {empty:,}.")
    return list(notes.values()), cells


def _split(row: Row) -> str:
    if "split" not in row.cells:
        return ""
    typed = row.name("split")
    if typed.casefold() not in _SPLIT_NAMES:
        shown = repr(typed) if re.fullmatch(r"\S{0,16}", typed) else "something else"
        raise row.error(
            f"the split must be train, validation or test, and is {shown}. "
            "Correct it, or remove the column to have the notes split for you."
        )
    return _SPLIT_NAMES[typed.casefold()]


def _label_cell(note: _Note, row: Row, opaque: bool) -> _LabelCell:
    return _LabelCell(note, row.source, row.number, typed_labels(row, "labels", opaque))


def _join_labels(
    rows: Iterable[Row], notes: list[_Note], opaque: bool, report: Report
) -> list[_LabelCell]:
    by_id, cells, first_stray = {note.id: note for note in notes}, [], ""
    for row in rows:
        if note := by_id.get(row.required("id")):
            cells.append(_label_cell(note, row, opaque))
        else:
            report.dropped["label rows whose id has no note"] += 1
            first_stray = first_stray or f"{row.source} {row.number}"
    if first_stray:
        report.warn(f"{first_stray}: this is the first label row whose id has no note.")
    return cells


def _separators(cells: list[_LabelCell], report: Report) -> str:
    if len({cell.note.id for cell in cells}) < len(cells):
        return ""  # One row a label, so a comma is part of the label.
    texts = {cell.typed for cell in cells if isinstance(cell.typed, str)}
    separators = choose_separators(texts)
    if unused := [mark for mark in ";," if mark not in separators and mark in "".join(texts)]:
        report.warn(
            f"Labels are split at {separators!r}, and {unused[0]!r} is read as part of a label. "
            "--label-separator changes that."
        )
    return separators


def _attach_labels(
    cells: Iterable[_LabelCell], separators: str, systems: tuple[str, ...], report: Report
) -> None:
    for note, source, number, typed in cells:
        pieces = split_labels(typed, separators) if isinstance(typed, str) else typed
        try:
            given = [spelled(label, systems) for label in map(str.strip, pieces) if label]
        except InputError as error:
            raise InputError(f"{source} {number}: {error}") from None
        with_repeats = len(note.labels) + len(given)
        note.labels.update(dict.fromkeys(given))
        report.dropped["repeats of a label in one note"] += with_repeats - len(note.labels)


def _complete_splits(source: Path, notes: list[_Note], seed: int, report: Report) -> None:
    sides = defaultdict(set)
    for note in notes:
        note.split = note.split or "train"
        sides[note.patient].add(note.split)
    if shared := sum(len(splits) > 1 for patient, splits in sides.items() if patient):
        report.warn(
            f"Patients with notes in more than one split, which flatters scores: {shared:,}."
        )
    given = {note.split for note in notes}
    if "train" not in given:
        raise InputError(f"{source} has no row whose split is train. Mark the training notes.")
    if missing := [split for split in SPLITS if split not in given]:
        pool = [note for note in notes if note.split == "train"]
        # A note with no patient stands alone, under a key that no patient's name can equal.
        patients = [note.patient or index for index, note in enumerate(pool)]
        splits = hold_out([note.labels for note in pool], missing, seed, patients)
        for note, split in zip(pool, splits, strict=True):
            note.split = split
        report.held_out(missing, seed, by_patient=any(sides))


def _warn_of_twins(labels: set[str], report: Report) -> None:
    folded = {label: " ".join(normalize("NFKC", label).casefold().split()) for label in labels}
    counts = Counter(folded.values())
    if twins := sorted(label for label in labels if counts[folded[label]] > 1):
        report.warn(
            "Labels that differ from another only in case, spacing or Unicode form, and are kept "
            f"apart: {len(twins):,} (the first is {twins[0]!r}). For ICD codes, pass --code-system."
        )


def _systems_in_use(labels: set[str], systems: tuple[str, ...]) -> tuple[str, ...]:
    """A table of diagnoses alone should not bring every procedure into a model."""
    return tuple(
        s for s in systems if any(codes.parse_code(x, systems).system == s for x in labels)
    )
