"""The PhysioNet tables of MIMIC-III and MIMIC-IV: where they are, and what their rows mean."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from icdkeras import codes
from icdkeras.corpora.reading.text_spool import TextSpool, Ticket
from icdkeras.errors import InputError
from icdkeras.files.columns import Column, fixed_columns
from icdkeras.files.report import Report
from icdkeras.files.row import Row
from icdkeras.files.rows import read_rows

# wget mirrors PhysioNet as physionet.org/files/mimiciv/2.2/hosp/, so tables can lie this deep.
_MAX_DEPTH = 6
_ENDINGS = (".csv", ".csv.gz")
_KINDS = ("diagnoses", "procedures")
_SYSTEMS = {
    (version.removeprefix("icd"), kind): system
    for version, systems in codes.VERSIONS.items()
    for kind, system in zip(_KINDS, systems, strict=True)
}


@dataclass(frozen=True)
class MimicRelease:
    name: str
    benchmark_version: str  # the one on which the benchmarks' splits were made
    notes_table: str
    note_columns: list[Column]
    code_columns: list[Column]
    hint: str


MIMIC3 = MimicRelease(
    "mimic3",
    "MIMIC-III v1.4",
    "NOTEEVENTS",
    [
        *fixed_columns("subject_id", "hadm_id", "category", "text"),
        Column("kind", ("description",)),
        Column("date", ("chartdate",), required=False),
        Column("sequence", ("row_id",), required=False),
        Column("iserror", ("iserror",), required=False),
    ],
    [Column("code", ("icd9_code",))],
    "Give the folder of MIMIC-III's tables.",
)
MIMIC4 = MimicRelease(
    "mimic4",
    "MIMIC-IV and MIMIC-IV-Note v2.2",
    "discharge",
    [
        *fixed_columns("subject_id", "hadm_id", "text"),
        Column("kind", ("note_type",), required=False),
        Column("sequence", ("note_seq",), required=False),
    ],
    [Column("code", ("icd_code",)), Column("version", ("icd_version",))],
    "Give the folders of both MIMIC-IV and MIMIC-IV-Note, which are separate downloads.",
)


class MimicNote(NamedTuple):
    """The fields are in reading order, so sorting puts a report before its addenda."""

    addendum: bool
    date: str
    sequence: int
    ticket: Ticket


@dataclass(slots=True)
class Stay:
    patient: str
    notes: dict[bytes, MimicNote] = field(default_factory=dict)

    def text(self, spool: TextSpool) -> str:
        return "\n\n".join(spool.get(note.ticket) for note in sorted(self.notes.values()))


def find_file(folders: Sequence[Path], name: str, endings: Sequence[str] = ("",)) -> Path | None:
    """The one file called `name` under `folders`, in either case and with any of `endings`."""
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder. Give the folder that holds {name}.")
    pattern = "".join(f"[{letter.lower()}{letter.upper()}]" for letter in name) + "*"
    names = [f"{name}{ending}".lower() for ending in endings]
    found = [
        path
        for folder in folders
        for depth in range(_MAX_DEPTH)
        for path in sorted(folder.glob("*/" * depth + pattern))
        if path.name.lower() in names and path.is_file()
    ]
    # A table beside its own gzip is one table. In two folders it may be two versions.
    places = list({path.parent.resolve(): path for path in found}.values())
    if len(places) > 1:
        raise InputError(f"{name} is both {places[0]} and {places[1]}. Give the folder of one.")
    return places[0] if places else None


class Tables:
    """One release's tables. All are looked for at once, so a missing one is reported at once."""

    def __init__(
        self, release: MimicRelease, folders: Sequence[Path], encoding: str | None, report: Report
    ) -> None:
        self.release = release
        self.folders = folders
        self.encoding = encoding
        self.report = report
        self.notes_path = find_table(release, folders, release.notes_table)
        self.code_paths = {kind: find_table(release, folders, f"{kind}_icd") for kind in _KINDS}

    def codes_by_stay(self) -> dict[str, list[codes.Code]]:
        columns = [*fixed_columns("hadm_id"), *self.release.code_columns]
        by_stay: dict[str, list[codes.Code]] = defaultdict(list)
        for kind, path in self.code_paths.items():
            for row in read_rows(path, columns, self.report, self.encoding):
                typed, assigned = row.name("code"), by_stay[stay_id(row)]
                # MIMIC-IV writes NoDx where there is no diagnosis.
                if not typed or typed.lower() == "nodx":
                    self.report.dropped["code rows with no code"] += 1
                elif (code := _match(_system(row, kind), typed)) is None:
                    raise row.error(
                        f"{codes.not_a_code(typed, [_system(row, kind)])} A spreadsheet may have "
                        "removed its leading zeros: use PhysioNet's file as it came."
                    )
                elif code in assigned:
                    self.report.dropped["repeats of a code in one stay"] += 1
                else:
                    assigned.append(code)
        return dict(by_stay)

    def titles(self) -> dict[codes.Code, str]:
        """The release's own titles, which include retired codes. Their tables are optional."""
        columns = [*fixed_columns("long_title"), *self.release.code_columns]
        return {
            code: row.name("long_title")
            for kind in _KINDS
            if (path := find_file(self.folders, f"d_icd_{kind}", _ENDINGS))
            for row in read_rows(path, columns, self.report, self.encoding)
            if (code := _match(_system(row, kind), row.name("code")))
        }

    def stays(self, spool: TextSpool) -> dict[str, Stay]:
        """Every stay that has a discharge summary, with its notes put in `spool`."""
        stays: dict[str, Stay] = {}
        for row in self._discharge_summaries():
            stay = stays.setdefault(stay_id(row), Stay(row.required("subject_id")))
            text = row.text("text")
            sequence = whole_number(row, "sequence") if row.name("sequence") else 0
            addendum = row.name("kind").lower() in ("addendum", "ad")
            note = MimicNote(addendum, row.name("date"), sequence, spool.put(text))
            fingerprint = hashlib.sha256(text.encode()).digest()
            self.report.dropped["repeats of a note in one stay"] += fingerprint in stay.notes
            stay.notes[fingerprint] = min(note, stay.notes.get(fingerprint, note))
        if not stays:
            raise InputError(
                f"{self.notes_path} holds no discharge summary of a stay. PhysioNet's open demo "
                "has no notes: use the credentialed download."
            )
        return stays

    def _discharge_summaries(self) -> Iterator[Row]:
        for row in read_rows(
            self.notes_path, self.release.note_columns, self.report, self.encoding
        ):
            if "category" in row.cells and row.name("category").lower() != "discharge summary":
                self.report.dropped["notes that are not discharge summaries"] += 1
            elif row.name("iserror") in ("1", "1.0"):
                self.report.dropped["notes withdrawn as errors"] += 1
            elif not row.name("hadm_id"):
                self.report.dropped["notes that belong to no stay"] += 1
            elif not row.name("text"):
                self.report.dropped["notes with no text"] += 1
            else:
                yield row


def find_table(release: MimicRelease, folders: Sequence[Path], table: str) -> Path:
    if path := find_file(folders, table, _ENDINGS):
        return path
    name = table.upper() if release is MIMIC3 else table
    raise InputError(
        f"There is no {name}.csv or {name}.csv.gz in {' or '.join(map(str, folders))}. "
        + release.hint
    )


def stay_id(row: Row) -> str:
    return str(whole_number(row, "hadm_id"))


def whole_number(row: Row, role: str) -> int:
    # pandas writes 100001.0 in a column that has empty cells.
    number = re.fullmatch(r"([0-9]{1,18})(\.0+)?", row.name(role))
    if not number:
        raise row.error(f"the {role} must be a whole number. Use the publisher's file as it came.")
    return int(number[1])


def _system(row: Row, kind: str) -> str:
    version = row.name("version") if "version" in row.cells else "9"
    if (version, kind) not in _SYSTEMS:
        raise row.error("icd_version must be 9 or 10. Use PhysioNet's file as it came.")
    return _SYSTEMS[version, kind]


# Millions of rows share some thousands of codes, and this way they share the objects too.
_match = cache(codes.Code.match)
