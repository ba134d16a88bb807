"""A label, and the labels.csv that a corpus, a run and an export each hold."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields

from icdkeras import codes
from icdkeras.corpora.safe_csv import read_csv, write_csv
from icdkeras.errors import InputError
from icdkeras.storage import PathLike


@dataclass(frozen=True)
class Label:
    """For an ICD code the parent is its chapter. What is unknown is ""."""

    code: str
    title: str = ""
    parent: str = ""
    parent_title: str = ""
    synonyms: tuple[str, ...] = ()
    train_count: int = 0


def spell(code: codes.Code, code_systems: Sequence[str]) -> str:
    """How a corpus drawn from `code_systems` writes `code`."""
    return _prefix(code, code_systems) + code.text


def icd_label(code: codes.Code, code_systems: Sequence[str]) -> Label:
    chapter = codes.chapter_of(code)
    return Label(
        code=spell(code, code_systems),
        title=codes.title_of(code) or codes.relative_title(code),
        parent=_prefix(code, code_systems) + chapter.name,
        parent_title=chapter.title,
        synonyms=codes.synonyms_of(code),
    )


def completed(label: Label, code_systems: Sequence[str]) -> Label:
    """`label`, with what it leaves out taken from the ICD lists, if it is an ICD code."""
    if not code_systems:
        return label
    official = icd_label(codes.parse_code(label.code, code_systems), code_systems)
    family = official if label.parent in ("", official.parent) else label
    return Label(
        code=official.code,
        title=label.title or official.title,
        parent=family.parent,
        parent_title=family.parent_title,
        synonyms=tuple(dict.fromkeys(label.synonyms + official.synonyms)),
    )


def _prefix(code: codes.Code, code_systems: Sequence[str]) -> str:
    return f"{code.version}:" if codes.mixes_versions(code_systems) else ""


def write_labels(path: PathLike, labels: Iterable[Label]) -> None:
    rows = (
        (
            label.code,
            label.title,
            label.parent,
            label.parent_title,
            json.dumps(label.synonyms, ensure_ascii=False) if label.synonyms else "",
            label.train_count,
        )
        for label in labels
    )
    write_csv(path, [field.name for field in fields(Label)], rows)


def read_labels(path: PathLike) -> list[Label]:
    labels: dict[str, Label] = {}
    for number, row in enumerate(read_csv(path), start=2):
        try:
            label = _from_row(row)
        except (KeyError, ValueError):
            label = Label("")
        if not label.code or label.code in labels:
            raise InputError(
                f"{path}, row {number}: a row needs a code of its own, synonyms as a JSON list "
                "and a whole number as train_count. Restore the file, or make its folder again."
            )
        labels[label.code] = label
    return list(labels.values())


def _from_row(row: dict[str, str]) -> Label:
    synonyms = json.loads(row.get("synonyms") or "[]")
    if not isinstance(synonyms, list) or not all(isinstance(term, str) for term in synonyms):
        raise ValueError("synonyms are a list of strings")
    return Label(
        code=row["code"],
        title=row.get("title", ""),
        parent=row.get("parent", ""),
        parent_title=row.get("parent_title", ""),
        synonyms=tuple(synonyms),
        train_count=int(row.get("train_count") or 0),
    )
