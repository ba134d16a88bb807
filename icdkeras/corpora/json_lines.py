"""Rows of a JSON Lines file."""

import json
from collections.abc import Iterable, Iterator, Sequence

from icdkeras.corpora.columns import Column, locate
from icdkeras.corpora.row import Row
from icdkeras.errors import InputError


def json_rows(lines: Iterable[str], name: str, columns: Sequence[Column]) -> Iterator[Row]:
    keys: list[str] | None = None
    for number, line in enumerate(lines, start=1):
        # Joining files that each start with a BOM leaves one at the start of a line.
        line = line.strip().lstrip("\ufeff")
        if not line:
            continue
        try:
            record = json.loads(line, strict=False)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise InputError(
                f"{name}, line {number}: each line must be one whole JSON object. If the file is "
                "cut off, copy it again. If it is an array, or indented, `jq -c` can convert it."
            )
        if list(record) != keys:
            keys = list(record)
            positions = locate(keys, columns, f"{name}, line {number}")
        cells = {role: record[keys[index]] for role, index in positions.items()}
        yield Row(f"{name}, line", number, cells)
