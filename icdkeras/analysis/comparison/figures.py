"""The report's figures."""

import io
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd
from matplotlib import colormaps, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from icdkeras.analysis.comparison.groups import Group, Record
from icdkeras.analysis.comparison.overall import score
from icdkeras.analysis.comparison.statistics import Estimate
from icdkeras.analysis.comparison.table import Table
from icdkeras.files.safe_csv import row_writer

FORMATS = ("svg", "pdf", "png")
INK, ACCENT = "#1f5fa8", "#c8571b"
CURVES = {"validation_micro_f1": ("Micro-F1", INK), "validation_map": ("MAP", ACCENT)}
LOSSES = {"loss": ("Training", INK), "validation_loss": ("Validation", ACCENT)}


@dataclass(frozen=True)
class Plot:
    name: str  # of its files
    title: str
    caption: str
    files: Mapping[str, bytes]  # by format

    @classmethod
    def of(cls, figure: Figure, name: str, title: str, caption: str) -> Self:
        for axes in figure.axes:
            axes.spines[["top", "right"]].set_visible(False)
        files = {}
        for kind in FORMATS:
            with io.BytesIO() as buffer, warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph")  # the table beside it has every name
                figure.savefig(buffer, format=kind, dpi=150)
                files[kind] = buffer.getvalue()
        return cls(name, title, caption, files)


def scores_plot(groups: Sequence[Group]) -> Plot:
    figure, axes = _rows([group.name for group in groups], "Test micro-F1")
    for row, group in enumerate(groups):
        seeds = [record.metrics["micro_f1"] for record in group.records]
        mean = score(group, "micro_f1") or Estimate(0)
        if mean.low is not None:
            axes.hlines(row, max(mean.low, 0), min(mean.high or 0, 1), INK, linewidth=1)
        axes.plot(seeds, [row] * len(seeds), "|", color="grey", markersize=9)
        axes.plot(mean.value, row, "o", color=INK)
    caption = "Each mean with its 95% interval. A grey tick is one seed."
    return Plot.of(figure, "scores", "Micro-F1", caption)


def energy_plot(samples: Mapping[str, pd.DataFrame]) -> Plot:
    """Each sample has the column `energy`. All its columns go into the figure's CSV."""
    figure, axes = _rows(list(samples), "Energy")
    dots = {"marker": ".", "markersize": 2, "markeredgewidth": 0, "markerfacecolor": "grey"}
    axes.boxplot(
        [sample["energy"] for sample in samples.values()],
        orientation="horizontal",
        positions=range(len(samples)),
        widths=0.6,
        manage_ticks=False,
        boxprops={"color": INK},
        medianprops={"color": ACCENT, "linewidth": 2},
        flierprops={**dots, "rasterized": True},
    )
    caption = (
        "An even sample of the energies of every token, code and head. A box holds the middle "
        "half, and a dot lies over 1.5 times its length outside it. Each kind of head has a scale "
        "of its own."
    )
    plot = Plot.of(figure, "energies", "Energy distributions", caption)
    with io.BytesIO() as data:
        write_row = row_writer(data, ["model", *next(iter(samples.values()))])
        for name, sample in samples.items():
            for row in sample.itertuples(index=False):
                write_row([name, *row])
        return replace(plot, files={**plot.files, "csv": data.getvalue()})


def chapter_plot(table: Table) -> Plot:
    names = [f"{str(row[0]) or 'no parent'} ({row[2]})" for row in table.rows]
    figure, axes = _rows(names, "Macro-F1, hierarchical less flat")
    axes.axvline(0, color="black", linewidth=0.8)
    for index, name in enumerate(table.header[3:]):
        gains = [cell.value for row in table.rows if isinstance(cell := row[3 + index], Estimate)]
        marker, colour = "os^Dv"[index % 5], colormaps["tab10"](index % 10)
        label = f"{_plain(name)}: ahead in {sum(gain > 0 for gain in gains)} of {len(gains)}"
        axes.plot(gains, range(len(gains)), marker, color=colour, label=label)
    figure.legend(loc="outside upper center", frameon=False, ncols=2, fontsize="small")
    caption = "Right of the line, the hierarchy helps. Brackets give a chapter's number of codes."
    return Plot.of(figure, "chapters", "The hierarchy's gain", caption)


def learning_plots(groups: Sequence[Group]) -> Iterator[Plot]:
    """A panel for each model whose training scores validation after every epoch."""
    if groups := [group for group in groups if all(map(_has_curves, group.records))]:
        caption = "Validation scores by epoch, over the model's own codes. A line is one seed."
        yield Plot.of(_panels(groups, CURVES), "learning_curves", "Learning curves", caption)
        figure = _panels(groups, LOSSES)
        figure.axes[0].set_yscale("log")
        caption = (
            "The mean cross-entropy of a note's codes. Training's is with dropout, and counts only "
            "the shortlist if there is one. A line is one seed."
        )
        yield Plot.of(figure, "losses", "Losses", caption)


def _panels(groups: Sequence[Group], curves: Mapping[str, tuple[str, str]]) -> Figure:
    columns = min(4, len(groups))
    rows = math.ceil(len(groups) / columns)
    figure = Figure((max(5, 2.4 * columns), 2 * rows + 0.7), layout="constrained")
    panels = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
    for axes, group in zip(panels, groups, strict=False):
        for record in group.records:
            for key, (label, colour) in curves.items():
                points = [(epoch["epoch"], epoch[key] or 0) for epoch in record.epochs]
                axes.plot(*zip(*points, strict=True), ".-", ms=3, lw=1, color=colour, label=label)
        axes.set_title(_plain(group.name).replace(" ", "\n"), fontsize="small")
        axes.xaxis.set_major_locator(ticker.MaxNLocator(4, integer=True, min_n_ticks=1))
        axes.grid(axis="y", color="0.9")
    for axes in panels[len(groups) :]:
        axes.remove()
    figure.supxlabel("Epoch", fontsize="medium")
    figure.legend(handles=panels[0].lines[:2], loc="outside upper center", ncols=2, frameon=False)
    return figure


def _has_curves(record: Record) -> bool:
    return any(CURVES.keys() <= epoch.keys() for epoch in record.epochs)


def _rows(names: Sequence[str], quantity: str) -> tuple[Figure, Axes]:
    """Axes with a row for each name, from the top down."""
    width = 5.5 + 0.08 * max(map(len, names))
    figure = Figure((width, 1.1 + 0.28 * len(names)), layout="constrained")
    axes = figure.subplots()
    axes.set_yticks(range(len(names)), [_plain(name) for name in names])
    axes.set(ylim=(len(names) - 0.5, -0.5), xlabel=quantity, axisbelow=True)
    axes.grid(color="0.92")
    return figure, axes


def _plain(text: str) -> str:
    return text.replace("$", r"\$")  # or Matplotlib would read it as mathematics
