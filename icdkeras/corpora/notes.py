"""Notes to predict on: a table, a text file, or a folder of text files."""

import logging
from collections.abc import Iterator
from pathlib import Path

from icdkeras.corpora.columns import HEADER_ROWS, Column, header_score
from icdkeras.corpora.delimited import find_header
from icdkeras.corpora.document import Document
from icdkeras.corpora.row import Row
from icdkeras.corpora.rows import read_rows
from icdkeras.corpora.summary import Report
from icdkeras.corpora.text_files import MAX_NOTE_CHARACTERS, decode_lines, open_file
from icdkeras.errors import InputError
from icdkeras.storage import PathLike

logger = logging.getLogger(__name__)

ID = Column("id", ("id",), ("note_id", "document_id", "doc_id"), False, "--id-column")
TEXT = Column("text", ("text",), flag="--text-column")


def read_notes(
    path: PathLike, id_column: str | None = None, text_column: str | None = None
) -> Iterator[Document]:
    """Stream notes in input order, without their labels.

    A text file's id is its name without ".txt". A table with no id column is numbered from 1.
    """
    path = Path(path)
    columns = [ID.named(id_column), TEXT.named(text_column)]
    if path.is_dir():
        yield from map(_text_note, _text_files(path))
    elif path.suffix.lower() == ".txt" and not _holds_table(path, columns):
        yield _text_note(path)
    else:
        rows = read_rows(path, columns, Report(), progress=False)
        for position, row in enumerate(rows, start=1):
            yield Document(note_id(row, position), row.text("text"))


def note_id(row: Row, position: int) -> str:
    return row.required("id") if "id" in row.cells else str(position)


def _text_files(folder: Path) -> list[Path]:
    entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    notes = [entry for entry in entries if entry.suffix.lower() == ".txt"]
    if not notes:
        raise InputError(f"{folder} holds no .txt file. Give a folder of notes, or a table.")
    if skipped := len(entries) - len(notes):
        logger.warning(
            "%s: entries that are not .txt files, and are not read: %d.", folder, skipped
        )
    return notes


def _text_note(path: Path) -> Document:
    lines, length = [], 0
    with open_file(path) as file:
        for line in decode_lines(file, str(path)):
            lines.append(line)
            length += len(line)
            if length > MAX_NOTE_CHARACTERS:
                raise InputError(
                    f"{path} is over the limit of {MAX_NOTE_CHARACTERS:,} characters for a note. "
                    "Give each note a file of its own."
                )
    return Document(path.stem, "".join(lines))


def _holds_table(path: Path, columns: list[Column]) -> bool:
    """Excel names its tab-separated files .txt, and some exports name JSON Lines so."""
    with open_file(path) as file:
        lines = decode_lines(file, str(path))
        top = [line for _, line in zip(range(HEADER_ROWS), lines, strict=False)]
    if "".join(top).lstrip().startswith('{"'):
        return True
    # "text" alone on a line could be part of a note. Beside an id or labels it is a header.
    known = [*columns, Column("labels", ("labels", "codes"), required=False)]
    cells = find_header(top, known).cells
    return bool(columns[1].positions(cells)) and header_score(cells, known)[1] > 1
