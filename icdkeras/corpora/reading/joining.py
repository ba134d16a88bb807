"""Rows to documents: a note's lines are joined, and then an encounter's notes.

The rows of a document may lie anywhere in a file, so they wait on disk until all are read.
"""

import hashlib
import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby, pairwise
from typing import NamedTuple

from icdkeras.corpora.document import Document
from icdkeras.corpora.reading.note_rows import NO_LINE_NUMBER, NoteRow, NoteRowReader
from icdkeras.corpora.reading.options import LINE_SEPARATORS
from icdkeras.corpora.reading.text_spool import TextSpool, Ticket, open_spool
from icdkeras.encounter_facts import BETWEEN_NOTES, note_spans_of
from icdkeras.files.dates import instant
from icdkeras.files.report import shown_id
from icdkeras.files.row import RowError, too_long
from icdkeras.files.scratch import open_scratch_database
from icdkeras.files.text_files import MAX_LINE_CHARACTERS, MAX_NOTE_CHARACTERS
from icdkeras.storage import PathLike

_IN_ORDER_OF_FIRST_ROW = """
    SELECT document_id, fields FROM notes
    ORDER BY MIN(rowid) OVER (PARTITION BY document_id), rowid
"""


class _Parked(NamedTuple):
    """A row whose text is in the spool. `row.text` is empty."""

    row: NoteRow
    ticket: Ticket
    characters: int
    digest: str
    blank: bool


class JoinedDocument(NamedTuple):
    """A document whose text is still in the spool. `document.text` is empty."""

    document: Document
    tickets: tuple[Ticket, ...]
    blank: bool


class Joiner:
    """Collects rows in any order, and gives their documents in the order of their first rows."""

    def __init__(
        self, reader: NoteRowReader, spool: TextSpool, database: sqlite3.Connection
    ) -> None:
        self._reader = reader
        self._options = reader.options
        self._report = reader.report
        self._spool = spool
        self._database = database
        self._last: _Parked | None = None
        database.execute("CREATE TABLE notes (document_id TEXT, fields TEXT)")

    def add(self, row: NoteRow) -> None:
        fields = json.dumps(self._park(row))
        self._database.execute("INSERT INTO notes VALUES (?, ?)", (row.document_id, fields))

    def documents(self) -> Iterator[JoinedDocument]:
        """The documents, less those that have a bad row: a part of one would mislead."""
        records = self._database.execute(_IN_ORDER_OF_FIRST_ROW)
        for id, group in groupby(records, key=lambda record: record[0]):
            if id in self._report.rejected_ids:
                continue
            try:
                notes = self._whole_notes([_from_json(fields) for _, fields in group])
                joined = self._join(id, notes) if notes else None
            except RowError as error:
                self._report.reject(error, id)
                continue
            if joined:
                yield joined

    def with_text(self, joined: JoinedDocument) -> Document:
        text = BETWEEN_NOTES.join(map(self._spool.get, joined.tickets))
        return replace(joined.document, text=text)

    def _park(self, row: NoteRow) -> _Parked:
        digest = hashlib.blake2b(row.text.encode(), digest_size=16).hexdigest()
        # A table with one row a code repeats each text, which needs to be stored only once.
        last = self._last
        ticket = last.ticket if last and last.digest == digest else self._spool.put(row.text)
        blank = not row.text or row.text.isspace()
        self._last = _Parked(row._replace(text=""), ticket, len(row.text), digest, blank)
        return self._last

    def _whole_notes(self, rows: list[_Parked]) -> list[_Parked]:
        if rows[0].row.line is None:
            return rows
        by_note = defaultdict(list)
        for parked in rows:
            if (parked.row.document_id, parked.row.id) not in self._reader.withdrawn:
                by_note[parked.row.id].append(parked)
        typed = [(lines, _first(lines, "type")) for lines in by_note.values()]
        return [self._join_lines(lines) for lines, type in typed if self._reader.is_wanted(type)]

    def _join_lines(self, rows: list[_Parked]) -> _Parked:
        if any(parked.row.line == NO_LINE_NUMBER for parked in rows):
            # The column holds something else, such as a service line, or else is damaged.
            rows = [_only_text(rows)]
        by_number: dict[int, _Parked] = {}
        for parked in rows:
            if by_number.setdefault(parked.row.line or 0, parked).digest != parked.digest:
                raise RowError(
                    parked.row.place,
                    f"the note has two lines numbered {parked.row.line}, with different texts. "
                    "Keep one version of each note.",
                )
        lines, numbers = [by_number[n] for n in sorted(by_number)], sorted(by_number)
        first = lines[0].row
        _one_patient(rows)
        if not self._options.line_column and len({line.digest for line in lines}) == 1:
            # Here the column counts something else, such as the file's rows or a note's codes.
            lines, numbers = lines[:1], [1]
        if (characters := sum(line.characters for line in lines)) > MAX_LINE_CHARACTERS:
            raise RowError(first.place, too_long("note", characters))
        if numbers[0] > 1 or numbers[-1] - numbers[0] >= len(numbers):
            self._doubt(
                first.place,
                "line numbers have a gap, so a part of it may be missing",
                "With --line-column, the lines that are there are joined.",
            )
        pieces = [self._spool.get(line.ticket) for line in lines]
        source = LINE_SEPARATORS[self._options.line_separator or "none"].join(pieces)
        text = self._reader.plain_text(source, first.place)
        if text == source and self._options.line_separator is None:
            self._check_joints(pieces, first.place)
        known = {name: _first(lines, name) for name in ("patient", "date", "type", "setting")}
        facts = {
            role: x for line in lines[::-1] for role, x in line.row.facts.items() if x is not None
        }
        return self._park(first._replace(text=text, facts=facts, **known))  # type: ignore[arg-type]

    def _check_joints(self, pieces: list[str], place: str) -> None:
        if any(a[-1:].strip() and b[:1].strip() for a, b in pairwise(pieces)):
            self._doubt(
                place,
                "rows meet with no space between them",
                "With --line-column they are joined as they are, which is right if the export cut "
                "them inside words. If not, add --line-separator space or newline.",
            )

    def _doubt(self, place: str, problem: str, fix: str) -> None:
        """Lines that may not make a whole note are joined only if the user has asked for it."""
        if not self._options.line_column:
            raise RowError(place, f"the note is cut over rows, and its {problem}. {fix}")
        self._report.warn_once(problem, f"{place}: this is the first note whose {problem}. {fix}")

    def _join(self, id: str, notes: list[_Parked]) -> JoinedDocument:
        settings = {note.row.setting for note in notes}
        setting = _first(notes, "setting") or self._options.setting
        document = Document(
            id,
            "",
            # A stay that began in the emergency room is coded as an inpatient's.
            setting="inpatient" if "inpatient" in settings else setting,
            patient=_one_patient(notes),
            numbered=any(note.row.numbered for note in notes),
        )
        document = self._reader.with_facts(document, [note.row for note in _by_date(notes)])
        if self._options.encounter_column:
            notes = self._in_date_order(self._distinct(notes))
            spans = note_spans_of((x.row.id, x.characters, x.row.date, x.row.type) for x in notes)
            document = replace(document, notes=spans)
        else:
            document = replace(document, note_type=_first(notes, "type"))
            notes = [_only_text(notes)]
        characters = document.notes[-1].end if document.notes else notes[0].characters
        if characters > MAX_NOTE_CHARACTERS:
            what = "encounter" if document.notes else "note"
            raise RowError(notes[0].row.place, too_long(what, characters))
        return JoinedDocument(
            replace(document, date=_first(notes[::-1], "date")),
            tuple(note.ticket for note in notes),
            all(note.blank for note in notes),
        )

    def _distinct(self, notes: list[_Parked]) -> list[_Parked]:
        """An encounter's notes without repeats of a text, and without empty ones."""
        by_text: dict[str, _Parked] = {}
        ids = set()
        for note in notes:
            if note.digest in by_text:
                self._report.dropped["repeats of a note in one encounter"] += 1
            elif note.row.id in ids and note.row.id != note.row.document_id:
                self._report.warn_once(
                    "repeated note ids",
                    f"{note.row.place}: this is the first note that has the id of another in its "
                    "encounter. Both are kept. If they are lines of one note, pass --line-column.",
                )
            by_text.setdefault(note.digest, note)
            ids.add(note.row.id)
        return [note for note in by_text.values() if not note.blank] or notes[:1]

    def _in_date_order(self, notes: list[_Parked]) -> list[_Parked]:
        undated = [note for note in notes if not note.row.date]
        if undated and len(notes) > 1:
            self._report.warn_once(
                "no date",
                f"{undated[0].row.place}: this is the first note with no date. Such notes come "
                "last in their encounter, in the file's order. --date-column names the dates.",
            )
        return _by_date(notes)


@contextmanager
def open_joiner(reader: NoteRowReader, beside: PathLike | None = None) -> Iterator[Joiner]:
    """A joiner whose texts wait on the disk of `beside`, or else in the temporary folder."""
    with open_spool(beside) as spool, open_scratch_database() as database:
        yield Joiner(reader, spool, database)


def repeated_id(id: str, place: str, earlier_place: str) -> RowError:
    """The error for a second note with one id."""
    earlier = earlier_place.rpartition(", ")[2]
    return RowError(
        place,
        f"the id{shown_id(id)} is repeated from {earlier}. Give each note an id of its own. If "
        "the rows are lines of one note, pass --line-column, and if they are notes of one "
        "encounter, pass --encounter-column.",
    )


def _by_date(notes: list[_Parked]) -> list[_Parked]:
    """Those with no date come last."""
    dated = sorted((x for x in notes if x.row.date), key=lambda x: instant(x.row.date or ""))
    return dated + [note for note in notes if not note.row.date]


def _only_text(rows: list[_Parked]) -> _Parked:
    """The note of rows that share an id, as they do in a table with one row a code."""
    first, *others = [parked for parked in rows if not parked.blank] or rows[:1]
    for other in others:
        if other.digest != first.digest:
            raise repeated_id(first.row.id, other.row.place, first.row.place)
    return first


def _one_patient(notes: list[_Parked]) -> str | None:
    patient = _first(notes, "patient")
    for note in notes:
        if patient and note.row.patient and note.row.patient.casefold() != patient.casefold():
            raise RowError(
                note.row.place,
                "this row has another patient than an earlier row of its note or encounter. "
                "Give ids that no two patients share.",
            )
    return patient


def _first(notes: Sequence[_Parked], field: str) -> str | None:
    return next(filter(None, (getattr(note.row, field) for note in notes)), None)


def _from_json(fields: str) -> _Parked:
    row, ticket, *others = json.loads(fields)
    return _Parked(NoteRow(*row), Ticket(*ticket), *others)
