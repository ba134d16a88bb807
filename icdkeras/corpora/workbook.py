"""Rows of an Excel workbook, from the first sheet that has the columns."""

import warnings
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from icdkeras.corpora.archive import open_archive
from icdkeras.corpora.columns import HEADER_ROWS, Column, header_score, locate
from icdkeras.corpora.row import Converted, Row
from icdkeras.corpora.summary import Report
from icdkeras.errors import InputError

_EXCEL_CELL_CHARACTERS = 32_767


class _Header(NamedTuple):
    score: tuple[int, int]
    sheet: str
    number: int
    cells: Sequence[object]


def workbook_rows(path: Path, columns: Sequence[Column], report: Report) -> Iterator[Row]:
    with open_archive(path) as members:
        if not any(member.name.startswith("xl/") for member in members):
            raise InputError(
                f"{path} is a zip archive, and no Excel workbook. Unpack it, or save it as xlsx."
            )
    try:
        with path.open("rb") as first, path.open("rb") as second:
            # A formula that was never worked out reads as an empty value, so look at both.
            yield from _rows(path, _load(first, True), _load(second, False), columns, report)
    except InputError:
        raise
    except Exception:
        # openpyxl passes on whatever its zip, XML and number parsers raise.
        raise InputError(
            f"{path} is damaged, or its XML declares entities. Save it again as xlsx or CSV."
        ) from None


def _load(file: Any, values: bool) -> Any:
    from openpyxl import load_workbook

    # Its warnings are about styles and extensions, which a reader of values does not need.
    with warnings.catch_warnings(action="ignore"):
        book = load_workbook(file, read_only=True, data_only=values)
    for sheet in book.worksheets:
        # Some programs declare a sheet smaller than it is.
        sheet.reset_dimensions()
    return book


def _rows(
    path: Path, values: Any, formulas: Any, columns: Sequence[Column], report: Report
) -> Iterator[Row]:
    headers = [_find_header(sheet, columns) for sheet in values.worksheets]
    header = max(headers, key=lambda header: header.score)
    source = f"{path}, sheet {header.sheet!r}, row"
    positions = locate(header.cells, columns, f"{source} {header.number}")
    for other in headers:
        if other is not header and other.score[0] == header.score[0]:
            report.warn(f"{path}: only sheet {header.sheet!r} is read, and not {other.sheet!r}.")
    start = header.number + 1
    sheets = (book[header.sheet].iter_rows(min_row=start) for book in (values, formulas))
    for number, (cells, typed) in enumerate(zip(*sheets, strict=True), start=start):
        if all(cell.value is None or not str(cell.value).strip() for cell in typed):
            continue
        row = Row(source, number, dict.fromkeys(positions))
        for role, index in positions.items():
            if index < len(cells):
                row.cells[role] = _value(row, role, cells[index], typed[index])
        if any(len(str(cell)) == _EXCEL_CELL_CHARACTERS for cell in row.cells.values()):
            report.warn(
                f"{source} {number}: a cell is as long as Excel allows, and may be cut off."
            )
        yield row


def _find_header(sheet: Any, columns: Sequence[Column]) -> _Header:
    top = enumerate(islice(sheet.iter_rows(values_only=True), HEADER_ROWS), start=1)
    return max(
        (_Header(header_score(row, columns), sheet.title, n, row) for n, row in top if any(row)),
        key=lambda header: header.score,
        default=_Header((-1, -1), sheet.title, 1, ()),
    )


def _value(row: Row, role: str, cell: Any, typed: Any) -> object:
    from openpyxl.utils.escape import unescape

    uncalculated = typed.data_type == "f" and cell.value is None and cell.data_type == "n"
    if uncalculated or cell.data_type == "e":
        raise row.error(f"the {role} is a formula with no result. Enter it as text.")
    if cell.value is None:
        return None
    return unescape(cell.value) if isinstance(cell.value, str) else Converted(cell.value)
