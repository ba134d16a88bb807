"""The top level of each code system. For ICD-10-PCS that is the section."""

import csv
from bisect import bisect_right
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from icdkeras.codes.spelling import Code


class Chapter(NamedTuple):
    name: str
    title: str


def chapter_of(code: Code) -> Chapter:
    starts, chapters = _chapters(code.system)
    return chapters[bisect_right(starts, code.text) - 1]


@cache
def _chapters(system: str) -> tuple[list[str], list[Chapter]]:
    lines = files("icdkeras.codes").joinpath("chapters.csv").read_text("utf-8").splitlines()
    rows = sorted(row[1:] for row in csv.reader(lines) if row[0] == system)
    return [start for start, *_ in rows], [Chapter(name, title) for _, name, title in rows]
