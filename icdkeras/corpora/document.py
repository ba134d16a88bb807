"""A note with its codes, and its line in a corpus file."""

import json
from dataclasses import dataclass

SPLITS = ("train", "validation", "test")


@dataclass(frozen=True)
class Evidence:
    """One mention that supports a code. A discontinuous mention has several (start, end) spans."""

    code: str
    spans: tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Document:
    id: str
    text: str
    labels: tuple[str, ...] = ()
    evidence: tuple[Evidence, ...] = ()


def encode_document(document: Document) -> bytes:
    record: dict[str, object] = {
        "id": document.id,
        "text": document.text,
        "labels": document.labels,
    }
    if document.evidence:
        record["evidence"] = [{"code": e.code, "spans": e.spans} for e in document.evidence]
    line = json.dumps(record, ensure_ascii=False)
    # JSON allows these raw, but many line readers break a line at them.
    for separator in "\x85\u2028\u2029":
        line = line.replace(separator, f"\\u{ord(separator):04x}")
    return line.encode() + b"\n"


def decode_document(line: bytes) -> Document:
    """Raises ValueError, KeyError or TypeError unless `line` is a document."""
    record = json.loads(line)
    id, text, labels = record["id"], record["text"], record["labels"]
    if not isinstance(labels, list) or not all(isinstance(v, str) for v in (id, text, *labels)):
        raise TypeError("an id, a text and a label are strings")
    evidence = tuple(
        Evidence(item["code"], tuple((start, end) for start, end in item["spans"]))
        for item in record.get("evidence", ())
    )
    return Document(id, text, tuple(labels), evidence)
