"""CSV files that a spreadsheet shows as text, and that read back exactly."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from icdkeras.errors import InputError
from icdkeras.storage import PathLike, atomic_file

# Apostrophes that are already there count too, or removing ours would be ambiguous.
_FORMULA = re.compile(r"['\s]*[=+\-@\t\r]")


def write_csv(path: PathLike, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write atomically. A string that could start a formula gets an apostrophe in front."""
    with (
        atomic_file(Path(path)) as scratch,
        scratch.open("w", encoding="utf-8", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(_guard, header))
        writer.writerows(map(_guard, row) for row in rows)


def read_csv(path: PathLike) -> list[dict[str, str]]:
    """The rows that `write_csv` was given, as strings by column name."""
    try:
        with Path(path).open(encoding="utf-8-sig", newline="") as file:
            header, *rows = (
                list(map(_unguard, row)) for row in csv.reader(file, strict=True) if row
            )
        return [dict(zip(header, row, strict=True)) for row in rows]
    except FileNotFoundError:
        raise InputError(f"{path} is missing. Restore it, or make its folder again.") from None
    except (ValueError, csv.Error):
        raise InputError(f"{path} is damaged. Restore it, or make its folder again.") from None


def _guard(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell
