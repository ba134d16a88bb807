"""Which column is which: found by name, in any case, under whatever stands above the header."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from icdkeras.errors import InputError

# How far down a file the header may be.
HEADER_ROWS = 30


@dataclass(frozen=True)
class Column:
    """A column that a reader wants. `fallbacks` are tried when none of `names` is there."""

    role: str
    names: tuple[str, ...]
    fallbacks: tuple[str, ...] = ()
    required: bool = True
    flag: str = ""

    def named(self, name: str | None) -> "Column":
        """This column under the name that a user gave, if they gave one."""
        return self if name is None else replace(self, names=(name,), fallbacks=(), required=True)

    def positions(self, header: Sequence[object]) -> list[int]:
        keys = [_key(cell) for cell in header]
        for names in (self.names, *zip(self.fallbacks)):
            if found := [i for i, key in enumerate(keys) if key in map(_key, names)]:
                return found
        return []


def fixed_columns(*names: str) -> list[Column]:
    return [Column(name, (name,)) for name in names]


def header_score(cells: Sequence[object], columns: Iterable[Column]) -> tuple[int, int]:
    """How like the header a row is: the required columns in it, then all the wanted ones."""
    found = [column for column in columns if column.positions(cells)]
    return sum(column.required for column in found), len(found)


def locate(header: Sequence[object], columns: Sequence[Column], where: str) -> dict[str, int]:
    """The position of each column that is there, by role."""
    positions = {}
    for column in columns:
        found = column.positions(header)
        fix = f"or name the right one with {column.flag}" if column.flag else "or use another file"
        if len(found) > 1:
            names = " and ".join(repr(str(header[position])) for position in found)
            raise InputError(
                f"{where}: the columns {names} could each be the {column.role}. Rename one, {fix}."
            )
        if found:
            positions[column.role] = found[0]
        elif column.required:
            names = " or ".join(map(repr, column.names))
            raise InputError(
                f"{where}: the header needs a column named {names}, and has "
                f"{_describe(header, columns)}. Add or rename a column, {fix}."
            )
    return positions


def _key(name: object) -> str:
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_") if isinstance(name, str) else ""


def _describe(header: Sequence[object], columns: Sequence[Column]) -> str:
    """The column names, unless the row may be no header at all, and so hold a note."""
    names = [str(cell).strip() for cell in header if cell not in (None, "")]
    recognised = header_score(header, columns)[1] > 0
    shape = r"[\w.:#-]{1,40}( [\w.#-]{1,20})?" if recognised else r"[A-Za-z_][A-Za-z_0-9]{0,39}"
    if (recognised or len(names) > 1) and all(re.fullmatch(shape, name) for name in names):
        return ", ".join(map(repr, names[:30]))
    return "none of that name"
