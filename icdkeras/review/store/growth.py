"""An encounter that comes again in a later file: which notes it gains, and which are replaced."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

from icdkeras.corpora.document import Document
from icdkeras.encounter_facts import BETWEEN_NOTES, NoteSpan, note_spans_of
from icdkeras.errors import InputError
from icdkeras.files.dates import instant
from icdkeras.files.report import shown_id
from icdkeras.files.text_files import MAX_NOTE_CHARACTERS

# The facts that a file or a coder can change, with their names for people.
FACTS = {
    "setting": "setting",
    "date": "date",
    "age": "age",
    "sex": "sex",
    "admitted": "date of admission",
    "discharged": "date of discharge",
    "disposition": "disposition",
}
_KNOWN_LAST = ("discharged", "disposition")  # so a file of later notes alone may change them
_UNDATED = datetime.max.replace(tzinfo=UTC)


class _Note(NamedTuple):
    span: NoteSpan
    text: str
    has_id: bool  # other than its row's number

    @property
    def words(self) -> str:
        return " ".join(self.text.split())

    @property
    def version(self) -> tuple[str, str | None, str | None]:
        return self.words, self.span.date, self.span.type

    def __str__(self) -> str:
        day = self.span.date and f"of {self.span.date[:10]}"
        parts = (self.span.type or "Note", self.has_id and self.span.id, day)
        return " ".join(part for part in parts if part)


class Grown(NamedTuple):
    """An encounter as it stands afterwards, and a sentence for each change."""

    document: Document
    changes: list[str]


def share_a_note(one: Document, other: Document) -> bool:
    return not {x.words for x in _notes(one)}.isdisjoint(x.words for x in _notes(other))


def grown(
    stored: Document, given: Document, earlier: Sequence[Document], corrected: Mapping[str, Any]
) -> Grown:
    """`stored` with what is new in `given`. A note that `given` lacks stays.

    What an `earlier` state of the encounter had is not new, so an old file changes nothing back.
    The facts that a coder has `corrected` stay too.
    """
    notes, offered = _notes(stored), _notes(given)
    known = {x.version for document in (stored, *earlier) for x in _notes(document)}
    repeated = {note.version for note in offered}
    replaceable = [x for x in notes if x.version not in repeated]
    is_cumulative, changes = share_a_note(stored, given), []
    for note in (x for x in offered if x.version not in known):
        if old := next((x for x in replaceable if _replaces(note, x, is_cumulative)), None):
            replaceable.remove(old)
            notes[notes.index(old)] = note
            changes.append(f"{note} replaced an earlier version.")
        elif note.words and note.words not in (x.words for x in notes):
            notes.append(note)
            changes.append(f"{note} was added.")
    document = replace(stored, patient=stored.patient or given.patient)
    if changes:
        document = _with_notes(document, notes)

    facts = _facts_after(document, given, is_whole=not replaceable)
    states = (stored, *earlier)
    if not changes and any(all(getattr(x, y) == facts[y] for y in facts) for x in states):
        facts = {}
    document, of_facts = with_facts(document, {**facts, **corrected}, since=stored)
    if given.labels and all(given.labels != x.labels for x in states):
        document = replace(document, labels=given.labels)
        of_facts.append(f"The billed codes {'changed' if stored.labels else 'were added'}.")
    return Grown(document, changes + of_facts)


def with_facts(
    document: Document, facts: Mapping[str, Any], since: Document | None = None
) -> Grown:
    """The changes are told against `since`, which is the document itself unless given."""
    before = since or document
    after = replace(document, **facts)
    changes = [
        f"The {words} changed from {_shown(getattr(before, name))} to {_shown(new)}."
        for name, words in FACTS.items()
        if name in facts and (new := getattr(after, name)) != getattr(before, name)
    ]
    return Grown(after, changes)


def successors(old: Document, new: Document) -> dict[int, NoteSpan]:
    """By the start of each note of `old`, the same note or its later version in `new`."""
    heirs, later = {}, _notes(new)
    for note in _notes(old):
        same = [x for x in later if x.words == note.words]
        if found := same or [x for x in later if _replaces(x, note, is_cumulative=True)]:
            heirs[note.span.start] = found[0].span
    return heirs


def _notes(document: Document) -> list[_Note]:
    spans = document.note_spans(document.text)
    # With a column of lines and none of ids, every note has the id of its encounter.
    are_distinct = len({span.id for span in spans}) == len(spans)
    has_ids = are_distinct and not document.numbered
    return [_Note(span, document.text[span.start : span.end], has_ids) for span in spans]


def _replaces(new: _Note, old: _Note, is_cumulative: bool) -> bool:
    same_date, same_type = new.span.date == old.span.date, new.span.type == old.span.type
    if new.has_id and old.has_id:
        # Some exports number their rows afresh in each file, and call that an id.
        return new.span.id == old.span.id and (same_date or same_type)
    # A day can have two progress notes, so a file of later notes alone must give the time.
    is_exact = bool(new.span.date) and (is_cumulative or "T" in (new.span.date or ""))
    return same_date and same_type and is_exact


def _with_notes(document: Document, notes: list[_Note]) -> Document:
    notes.sort(key=lambda note: instant(note.span.date) if note.span.date else _UNDATED)
    spans = note_spans_of((x.span.id, len(x.text), x.span.date, x.span.type) for x in notes)
    if spans[-1].end > MAX_NOTE_CHARACTERS:
        raise InputError(
            f"With these notes, the encounter{shown_id(document.id)} would be over the limit of "
            f"{MAX_NOTE_CHARACTERS:,} characters. Leave some of them out."
        )
    return replace(
        document,
        text=BETWEEN_NOTES.join(note.text for note in notes),
        notes=spans if document.notes or len(spans) > 1 else (),
        date=next((span.date for span in spans[::-1] if span.date), document.date),
    )


def _facts_after(document: Document, given: Document, is_whole: bool) -> dict[str, Any]:
    """A file that has all the notes knows best. One with some of them mostly fills the gaps."""
    facts = {
        name: new
        for name in FACTS
        if name != "date" and (new := getattr(given, name)) is not None
        if is_whole or name in _KNOWN_LAST or getattr(document, name) is None or new == "inpatient"
    }
    try:
        replace(document, **facts)
    except InputError:  # its discharge lies before the stored admission
        facts["admitted"] = given.admitted
    return facts


def _shown(fact: object) -> str:
    return "none" if fact is None else f"{fact:.3g}" if isinstance(fact, float) else str(fact)
