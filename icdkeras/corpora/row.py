"""One row of a user's table, in any format, and its cells as the kinds of value that we need."""

from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal

from icdkeras.corpora.text_files import MAX_NOTE_CHARACTERS
from icdkeras.errors import InputError


@dataclass(frozen=True)
class Converted:
    """A spreadsheet cell that is a number or a date, and so may differ from what was typed."""

    value: float | date | time | timedelta


@dataclass(slots=True)
class Row:
    """`cells` is by column role. `source` and `number` read as in "notes.csv, line" and 7."""

    source: str
    number: int
    cells: dict[str, object]

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.source} {self.number}: {problem}")

    def text(self, role: str) -> str:
        """The cell exactly as given. A missing value is ""."""
        cell = self.cells.get(role)
        text = cell if isinstance(cell, str) else self._as_text(role, cell)
        if len(text) > MAX_NOTE_CHARACTERS:
            raise self.error(
                f"the {role} has {len(text):,} characters, and the limit is "
                f"{MAX_NOTE_CHARACTERS:,}. Split or shorten it."
            )
        if not is_unicode(text):
            raise self.error(
                f"the {role} holds half of a surrogate pair, which is no character. "
                "Export the file again."
            )
        return text

    def name(self, role: str) -> str:
        """The cell without the spaces around it."""
        return self.text(role).strip()

    def required(self, role: str) -> str:
        if name := self.name(role):
            return name
        raise self.error(f"the {role} is empty. Fill it in, or remove the row.")

    def _as_text(self, role: str, cell: object) -> str:
        cell = cell.value if isinstance(cell, Converted) else cell
        if is_missing(cell):
            return ""
        # One missing value is enough for pandas to store a column of whole numbers as floats.
        if isinstance(cell, float) and cell.is_integer():
            return str(int(cell))
        if isinstance(cell, int | float | Decimal | date | time):
            return str(cell)
        raise self.error(
            f"the {role} must be text, and is a {type(cell).__name__}. Save it as text."
        )


def is_missing(cell: object) -> bool:
    return cell is None or cell != cell


def is_unicode(text: str) -> bool:
    """False for the lone surrogates that a JSON escape can spell and UTF-8 cannot."""
    try:
        return text.isascii() or bool(text.encode())
    except UnicodeEncodeError:
        return False
