"""Rows of a CSV or TSV file. The separator is the one that makes sense of the header."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from icdkeras.corpora.columns import HEADER_ROWS, Column, header_score, locate
from icdkeras.corpora.row import Row
from icdkeras.corpora.summary import Report
from icdkeras.corpora.text_files import MAX_NOTE_CHARACTERS
from icdkeras.errors import InputError

_SEPARATORS = ",\t;|"
# A table of one column has no separator, and its commas are text.
_NO_SEPARATOR = "\x1f"
_MAX_HEADER_CHARACTERS = 100_000


class Header(NamedTuple):
    lines_above: int
    separator: str
    cells: list[str]


def find_header(lines: Sequence[str], columns: Sequence[Column]) -> Header:
    declared = re.match(r'"?sep=(.)', lines[0], re.IGNORECASE) if lines else None
    candidates = [
        Header(index, separator, next(csv.reader([line], delimiter=separator)))
        for index, line in enumerate(lines)
        if line.strip() and len(line) < _MAX_HEADER_CHARACTERS and not (declared and index == 0)
        for separator in _SEPARATORS + (declared[1].strip('"\r') if declared else "")
    ]
    return max(
        candidates,
        key=lambda h: (header_score(h.cells, columns), -h.lines_above, len(h.cells)),
        default=Header(0, ",", []),
    )


def delimited_rows(
    lines: Iterator[str], name: str, columns: Sequence[Column], report: Report
) -> Iterator[Row]:
    top = list(islice(lines, HEADER_ROWS))
    above, separator, header = find_header(top, columns)
    positions = locate(header, columns, f"{name}, line {above + 1}").items()
    width = max(index for index, cell in enumerate(header, start=1) if cell.strip())
    body = top[above + 1 :]
    # In `1, "a, b"` the space belongs to the separator. Anywhere else it may belong to a note.
    spaced = f"{separator} " in top[above] and any(
        re.search(f'{re.escape(separator)} +"(?!")', line) for line in top[above:]
    )
    csv.field_size_limit(max(csv.field_size_limit(), MAX_NOTE_CHARACTERS))
    reader = csv.reader(
        chain(body, lines),
        delimiter=separator if len(header) > 1 else _NO_SEPARATOR,
        skipinitialspace=spaced,
        strict=True,
    )
    repeats = (header, [f"\ufeff{header[0]}", *header[1:]])
    source, number = f"{name}, line", above + 2
    try:
        for cells in reader:
            if width > 1 and cells in repeats:
                report.dropped["repeats of the header"] += 1
            elif any(map(str.strip, cells)) or (width == 1 and cells == [""]):
                if len(cells) < width or any(map(str.strip, cells[len(header) :])):
                    raise InputError(
                        f"{source} {number}: the header has {width} cells, and this row has "
                        f"{len(cells)}. Put quotes around a cell that holds {separator!r} or a "
                        "line break. If the file is cut off, copy it again."
                    )
                yield Row(source, number, {role: cells[index] for role, index in positions})
            number = above + 2 + reader.line_num
    except csv.Error as error:
        raise InputError(f"{source} {number}: {_explain(error)}") from None


def _explain(error: csv.Error) -> str:
    if "field limit" in str(error):
        return (
            f"a cell is over the limit of {MAX_NOTE_CHARACTERS:,} characters. "
            "Close its quote if it is open, or else split or shorten it."
        )
    if "end of data" in str(error):
        return "a quote opens here and never closes. If the file is cut off, copy it again."
    return (
        "a cell that starts with a quote must end with one, and double those inside it. "
        "Repair the row, or export the file again."
    )
