"""A table of results, as CSV and LaTeX, and as the text that the page shows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from icdkeras.analysis.comparison.statistics import Estimate
from icdkeras.corpora import write_csv
from icdkeras.storage import write_text

Cell = str | int | float | Estimate | None

_LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",
        "*": "{*}",
        "±": r"$\pm$",
        "−": "$-$",
        "–": "--",
    }
)


class ShownCell(NamedTuple):
    value: str
    interval: str  # empty where there is none
    is_best: bool  # the highest estimate of its column


@dataclass(frozen=True)
class Table:
    name: str  # of its files
    title: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    differences: bool = False  # its estimates have signs and uneven intervals, and none is best
    folded: bool = False  # the page shows it on request

    def write(self, folder: Path) -> None:
        estimated = [
            any(isinstance(row[column], Estimate) for row in self.rows)
            for column in range(len(self.header))
        ]
        header = [
            name + end
            for name, wide in zip(self.header, estimated, strict=True)
            for end in (("", " low", " high") if wide else ("",))
        ]

        def spread(row: Sequence[Cell]) -> Iterator[object]:
            for cell, wide in zip(row, estimated, strict=True):
                yield from cell if isinstance(cell, Estimate) else [cell, *[None, None] * wide]

        write_csv(folder / f"{self.name}.csv", header, map(spread, self.rows))
        write_text(folder / f"{self.name}.tex", self.latex())

    def text(self) -> str:
        """For a terminal."""
        rows = [[cell.value for cell in row] for row in self.shown_rows()]
        return pd.DataFrame(rows, columns=list(self.header)).to_string(index=False)

    def latex(self) -> str:
        def escape(text: str) -> str:
            return " ".join(text.split()).translate(_LATEX)

        def cell(value: str, interval: str, best: bool) -> str:
            shown = rf"\textbf{{{escape(value)}}}" if best else escape(value)
            return rf"{shown} {{\scriptsize {escape(interval)}}}" if interval else shown

        alignments = "".join("r" if numeric else "l" for numeric in self.numeric_columns())
        lines = [
            r"% Needs \usepackage{booktabs}.",
            rf"\begin{{tabular}}{{{alignments}}}",
            r"\toprule",
            " & ".join(map(escape, self.header)) + r" \\",
            r"\midrule",
            *(" & ".join(cell(*parts) for parts in row) + r" \\" for row in self.shown_rows()),
            r"\bottomrule",
            r"\end{tabular}",
        ]
        return "\n".join(lines) + "\n"

    def numeric_columns(self) -> list[bool]:
        return [
            not any(isinstance(row[column], str) for row in self.rows)
            for column in range(len(self.header))
        ]

    def shown_rows(self) -> Iterator[list[ShownCell]]:
        highest = [
            max((cell.value for cell in column if isinstance(cell, Estimate)), default=None)
            for column in zip(*self.rows, strict=True)
        ]
        ranked = len(self.rows) > 1 and not self.differences

        def is_best(cell: Cell, top: float | None) -> bool:
            return ranked and isinstance(cell, Estimate) and cell.value == top and cell.value > 0

        for row in self.rows:
            yield [
                ShownCell(*self._text(cell), is_best(cell, top))
                for cell, top in zip(row, highest, strict=True)
            ]

    def _text(self, cell: Cell) -> tuple[str, str]:
        if isinstance(cell, Estimate):
            if self.differences:
                value, *ends = (f"{x:+.3f}".replace("-", "−") for x in cell if x is not None)
                return value, " to ".join(ends)
            margin = "" if cell.high is None else f"±{cell.high - cell.value:.3f}"
            return f"{cell.value:.3f}", margin
        if isinstance(cell, float):
            return f"{cell:.3f}".replace("-", "−"), ""
        return "" if cell is None else f"{cell:,}" if isinstance(cell, int) else cell, ""
