"""Writers of small source files, and a reader of whole corpora."""

import csv
import gzip
import io

from icdkeras.corpora import SPLITS


def csv_text(rows, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return buffer.getvalue()


def write_rows(path, rows):
    data = csv_text(rows).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(data, 1) if path.suffix.lower() == ".gz" else data)
    return path


def documents(corpus):
    return {document.id: document for split in SPLITS for document in corpus.documents(split)}


def splits(corpus):
    return {document.id: split for split in SPLITS for document in corpus.documents(split)}


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
