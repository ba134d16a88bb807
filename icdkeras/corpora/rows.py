"""Rows of a table in any format, which is told from the content and not from the name."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from icdkeras.corpora.columns import HEADER_ROWS, Column, locate
from icdkeras.corpora.delimited import delimited_rows
from icdkeras.corpora.json_lines import json_rows
from icdkeras.corpora.row import Row
from icdkeras.corpora.summary import Report
from icdkeras.corpora.text_files import open_file, open_lines
from icdkeras.corpora.workbook import workbook_rows
from icdkeras.errors import InputError

_UNREAD_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file",
    b"%PDF": "a PDF",
    b"ARROW1": "a Feather file",
    b"\xfd7zXZ": "compressed with xz",
    b"BZh9": "compressed with bzip2",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
}


def read_rows(
    path: Path, columns: Sequence[Column], report: Report, progress: bool = True
) -> Iterator[Row]:
    """Stream the wanted columns of CSV, TSV or JSON Lines (gzipped or not), Parquet or xlsx."""
    with open_file(path) as file:
        opening = file.peek(8)
        for magic, kind in _UNREAD_FORMATS.items():
            if opening.startswith(magic):
                raise InputError(
                    f"{path} is {kind}. Save it as CSV, TSV, JSON Lines, Parquet or xlsx."
                )
        if opening.startswith(b"PAR1"):
            yield from _parquet_rows(path, columns)
        elif opening.startswith(b"PK\x03\x04"):
            yield from workbook_rows(path, columns, report)
        else:
            with open_lines(file, path, progress) as lines:
                yield from _text_rows(lines, str(path), columns, report)


def _text_rows(
    lines: Iterator[str], name: str, columns: Sequence[Column], report: Report
) -> Iterator[Row]:
    top = list(islice(lines, HEADER_ROWS))
    opening = "".join(line[:100] for line in top).lstrip()
    if not opening:
        raise InputError(f"{name} is empty. Give a table with a header and at least one row.")
    # With a stray line on top it is still JSON, and the message should say so.
    objects = sum(line.startswith('{"') and line.rstrip().endswith("}") for line in top)
    if re.match(r'(\[\s*)?\{\s*["}]', opening) or 2 * objects > len(top):
        return json_rows(chain(top, lines), name, columns)
    return delimited_rows(chain(top, lines), name, columns, report)


def _parquet_rows(path: Path, columns: Sequence[Column]) -> Iterator[Row]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    source, number = f"{path}, row", 0
    try:
        # With a buffer, pyarrow streams even a file that is one huge row group.
        with ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            header = file.schema_arrow.names
            names = {role: header[i] for role, i in locate(header, columns, str(path)).items()}
            for batch in file.iter_batches(batch_size=256, columns=list(set(names.values()))):
                for record in batch.to_pylist():
                    number += 1
                    yield Row(source, number, {role: record[n] for role, n in names.items()})
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError):
        raise InputError(
            f"{path}, from row {number + 1}: the Parquet file is cut off or damaged. Copy it again."
        ) from None
