"""Notes parked on disk until their split is known, so that memory does not grow with the text."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from icdkeras.storage import PathLike


class Ticket(NamedTuple):
    offset: int
    size: int


class Spool:
    """Put every note, then get them in any order."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def put(self, text: str) -> Ticket:
        return Ticket(self._file.tell(), self._file.write(text.encode()))

    def get(self, ticket: Ticket) -> str:
        self._file.seek(ticket.offset)
        return self._file.read(ticket.size).decode()


@contextmanager
def open_spool(out: PathLike) -> Iterator[Spool]:
    """A file with no name, on the disk that the user chose for the corpus and not in /tmp."""
    folder = next(parent for parent in Path(out).resolve().parents if parent.is_dir())
    with tempfile.TemporaryFile(dir=folder) as file:
        yield Spool(file)
