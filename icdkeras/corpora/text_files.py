"""Bytes to lines of text, streamed, whatever the compression, encoding and line endings."""

import codecs
import gzip
import io
import logging
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import cast

from charset_normalizer import from_bytes
from tqdm.utils import CallbackIOWrapper

from icdkeras.corpora.progress import progress_bar
from icdkeras.errors import InputError

logger = logging.getLogger(__name__)

MAX_NOTE_CHARACTERS = 1_000_000
# Room for a note of the greatest length in JSON, where a character can take twelve.
MAX_LINE_CHARACTERS = 16 * MAX_NOTE_CHARACTERS
_BLOCK_BYTES = 1 << 20
_WIDE_ENCODINGS = {
    rb"\xff\xfe\0\0|\0\0\xfe\xff": "utf-32",
    rb"\xff\xfe|\xfe\xff": "utf-16",
    rb"([^\0]\0){2}": "utf-16-le",
    rb"(\0[^\0]){2}": "utf-16-be",
}


def open_file(path: Path) -> io.BufferedReader:
    try:
        return path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give a readable file.") from None


@contextmanager
def open_lines(file: io.BufferedReader, path: Path, progress: bool) -> Iterator[Iterator[str]]:
    """The lines of a file that may be gzipped."""
    with progress_bar(f"Reading {path.name}", path.stat().st_size, "B", not progress) as bar:
        stream = cast(io.BufferedIOBase, CallbackIOWrapper(bar.update, file, "read"))
        gzipped = file.peek(2).startswith(b"\x1f\x8b")
        yield decode_lines(gzip.GzipFile(fileobj=stream) if gzipped else stream, str(path))


def decode_lines(stream: io.BufferedIOBase, name: str) -> Iterator[str]:
    """Lines with their endings as they were, so that a note's text is kept exactly."""
    return chain.from_iterable(_batches_of_lines(stream, name))


def _batches_of_lines(stream: io.BufferedIOBase, name: str) -> Iterator[list[str]]:
    line, rest = 1, ""
    try:
        for text in _decoded_blocks(stream, name):
            # The last line may go on in the next block, if only with the LF of a CRLF.
            *lines, rest = io.StringIO(rest + text, newline="").readlines() or [""]
            yield lines
            line += len(lines)
            if len(rest) > MAX_LINE_CHARACTERS:
                raise InputError(
                    f"{name}, line {line}: the line is over the limit of {MAX_LINE_CHARACTERS:,} "
                    "characters. Give each note a row of its own."
                )
    except UnicodeDecodeError as error:
        line += rest.count("\n") + error.object.count(b"\n", 0, error.start)
        raise InputError(
            f"{name}, line {line}: the bytes here are not {error.encoding} text, as those before "
            "were. The file is damaged or mixes encodings: save it again as UTF-8."
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(
            f"{name}, from line {line}: the gzip file is cut off or damaged. Copy it again."
        ) from None
    if rest:
        yield [rest]


def _decoded_blocks(stream: io.BufferedIOBase, name: str) -> Iterator[str]:
    # Gigabytes of ASCII can come before the first accent, so the choice waits until it matters.
    decoder = None
    while block := stream.read(_BLOCK_BYTES):
        if decoder is None and (b"\0" in block or not block.isascii()):
            more = stream.read(_BLOCK_BYTES)  # The character that matters may be cut in two.
            block += more
            encoding = _encoding(block, len(more) < _BLOCK_BYTES, name)
            decoder = codecs.getincrementaldecoder(encoding)()
        yield decoder.decode(block) if decoder else block.decode("ascii")
    if decoder:
        yield decoder.decode(b"", final=True)


def _encoding(block: bytes, at_end: bool, name: str) -> str:
    for opening, encoding in _WIDE_ENCODINGS.items():
        if re.match(opening, block):
            return encoding
    # What is mostly valid UTF-8 is UTF-8: damage must be reported, not read as Windows-1252.
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(block, at_end)
    if 2 * text.count("\ufffd") <= len(text) - len(text.encode("ascii", "ignore")):
        return "utf-8-sig"
    # Single-byte encodings cannot be told apart reliably, so only the commonest is on offer.
    if b"\0" in block or not from_bytes(block, cp_isolation=["cp1252"]):
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    logger.warning("%s is not UTF-8, and is read as Windows-1252.", name)
    return "cp1252"
