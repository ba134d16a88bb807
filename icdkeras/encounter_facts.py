"""What is known of an encounter beside its notes."""

import datetime
import re
from collections.abc import Iterable
from dataclasses import dataclass, fields
from numbers import Real

from icdkeras.codes import SETTINGS
from icdkeras.errors import InputError, check_choice
from icdkeras.files.demographics import OLDEST_AGE

BETWEEN_NOTES = "\n\n"  # in an encounter's text
SEXES = ("F", "M")
_DISPOSITION = re.compile(r"[0-9]{2}")
_RELEASE = re.compile(r"(?:FY ?)?(20[0-9]{2})", re.IGNORECASE)

ReleaseName = str | int | None  # a fiscal year as a user names it: "FY2026", "2026" or 2026


@dataclass(frozen=True)
class NoteSpan:
    """Where one note lies in the text of its encounter: `text[start:end]`."""

    id: str
    start: int
    end: int
    date: str | None = None
    type: str | None = None


def note_spans_of(notes: Iterable[tuple[str, int, str | None, str | None]]) -> tuple[NoteSpan, ...]:
    """Where notes lie once they are joined. Each is given as its id, length, date and type."""
    spans, start = [], 0
    for id, length, date, type in notes:
        spans.append(NoteSpan(id, start, start + length, date, type))
        start += length + len(BETWEEN_NOTES)
    return tuple(spans)


@dataclass(frozen=True, kw_only=True)
class EncounterFacts:
    """The facts that can decide an encounter's codes. One that is not known is None.

    A `Document` has every field of this class. So a field that is added here, and filled in by
    the readers, reaches the model from every command, and is kept by corpora and review stores.

    Attributes:
        setting: "outpatient" or "inpatient".
        date: The date in ISO 8601. An encounter of several notes has its last note's.
        age: The patient's age in years at admission, or else on `date`. An infant's is a fraction.
        sex: "F" or "M".
        admitted: The date of admission, in ISO 8601.
        discharged: The date of discharge, in ISO 8601.
        disposition: Where the patient went, as the two digits of the UB-04, such as "01" for home.
        release: A fiscal year, such as 2026, whose codes are given whatever the dates say.
        note_type: The type of a text that is a single note, such as "Discharge summary".
        notes: For an encounter, where each of its notes lies. For a single note it is empty.

    Example:
        >>> from icdkeras.corpora import EncounterFacts
        >>> stay = EncounterFacts(age=78, admitted="2026-09-28", discharged="2026-10-02")
        >>> stay.is_inpatient, stay.coding_date
        (True, datetime.date(2026, 10, 2))
    """

    setting: str | None = None
    date: str | None = None
    age: float | None = None
    sex: str | None = None
    admitted: str | None = None
    discharged: str | None = None
    disposition: str | None = None
    release: int | None = None
    note_type: str | None = None
    notes: tuple[NoteSpan, ...] = ()

    def __post_init__(self) -> None:
        check_choice("setting", self.setting, SETTINGS)
        check_choice("sex", self.sex, SEXES)
        if self.disposition is not None and not _DISPOSITION.fullmatch(str(self.disposition)):
            raise InputError('disposition must be the two digits of the UB-04, such as "01".')
        checked = {name: _iso(name, getattr(self, name)) for name in _DATES} | {
            "age": _years(self.age),
            "disposition": self.disposition and str(self.disposition),
            "release": fiscal_year_named(self.release),
            "notes": tuple(self.notes),
        }
        for name, fact in checked.items():
            object.__setattr__(self, name, fact)
        if (self.length_of_stay or 0) < 0:
            raise InputError("the discharge is before the admission. Correct one of the dates.")

    @property
    def length_of_stay(self) -> int | None:
        """The nights between admission and discharge."""
        if self.admitted and self.discharged:
            return (day_of(self.discharged) - day_of(self.admitted)).days
        return None

    @property
    def is_inpatient(self) -> bool:
        """With no setting, a patient who stayed a night is taken for an inpatient."""
        return self.setting == "inpatient" if self.setting else bool(self.length_of_stay)

    @property
    def coding_date(self) -> datetime.date | None:
        """The day whose codes are in force: an inpatient's discharge, and otherwise the date."""
        if self.is_inpatient:
            known = self.discharged or self.date or self.admitted
        else:
            known = self.date or self.admitted or self.discharged
        return day_of(known) if known else None

    def note_spans(self, text: str, id: str = "") -> tuple[NoteSpan, ...]:
        """The notes within `text`. A single note has the whole of it, and the given `id`."""
        return self.notes or (NoteSpan(id, 0, len(text), self.date, self.note_type),)


FACT_NAMES = tuple(field.name for field in fields(EncounterFacts))
# The columns from which the facts of the patient and the stay are read.
FACT_ROLES = ("age", "birth_date", "sex", "admitted", "discharged", "disposition")
_DATES = ("date", "admitted", "discharged")


def day_of(iso: str) -> datetime.date:
    """The day of a date in ISO 8601, which may have a time."""
    return datetime.datetime.fromisoformat(iso).date()


def fiscal_year_named(release: ReleaseName) -> int | None:
    """The year that a `ReleaseName` names."""
    if release is None:
        return None
    if named := _RELEASE.fullmatch(str(release).strip()):
        return int(named[1])
    raise InputError(f"A release is a fiscal year, such as FY2026 or 2026, and not {release!r}.")


def _iso(name: str, date: str | datetime.date | None) -> str | None:
    if isinstance(date, datetime.date):
        return date.isoformat()
    try:
        if date:
            day_of(date)
    except (TypeError, ValueError):
        raise InputError(f'{name} must be a date in ISO 8601, such as "2026-12-31".') from None
    return date or None


def _years(age: float | None) -> float | None:
    if age is not None and not (isinstance(age, Real) and 0 <= age < OLDEST_AGE + 1):
        raise InputError(f"age must be a number of years from 0 to {OLDEST_AGE}.")
    return None if age is None else float(age)
