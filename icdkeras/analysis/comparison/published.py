"""Published figures beside ours, for a named benchmark. `published.csv` holds them."""

import csv
from collections.abc import Sequence
from importlib import resources
from typing import NamedTuple

from icdkeras.analysis.comparison.groups import Group
from icdkeras.analysis.comparison.overall import METRICS, score
from icdkeras.analysis.comparison.table import Cell, Table


class Benchmark(NamedTuple):
    test_notes: int
    source: str


_METZNER = (
    "Tables III and V of Metzner et al. 2024, which quote the peers' own papers. Their macro-F1 "
    "appears to be the harmonic one. LAAT's on the full set is printed there as 0.990. Our "
    "hypercore and effective_can follow those models' outlines, and are not reproductions. The "
    "later models, from MSMN on, are as CoLa-ICD's paper is reported to list them."
)
_ZHANG = (
    "of Zhang et al. 2021. Its F1 is not the harmonic mean of its precision and recall, so it "
    "stands beside our F1 by note. Its precision and recall stand beside our micro-averages."
)
_CODIESP = (
    "the 2020 shared task and López-García et al. 2021, at second hand. Those systems may have "
    "trained on the development split too."
)
BENCHMARKS = {
    "mimic3-full": Benchmark(3372, _METZNER),
    "mimic3-50": Benchmark(1729, _METZNER),
    "semeval-no-conflict": Benchmark(
        800, f"Table 3 {_ZHANG} Our xrce is a stand-in, without XRCE's parser."
    ),
    "ccks": Benchmark(379, f"Table 4 {_ZHANG}"),
    "mimic4-icd10": Benchmark(
        19_802,
        "CoLa-ICD's paper, at second hand. They are over all 26,000 codes, and this benchmark "
        "keeps those with 10 stays or more, so they do not compare with ours.",
    ),
    "codiesp-es-diagnoses": Benchmark(250, _CODIESP),
    "codiesp-es-procedures": Benchmark(250, _CODIESP),
}


def published_table(groups: Sequence[Group]) -> Table | None:
    data = groups[0].manifest.trained_on
    if data.name not in BENCHMARKS or data.synthetic:
        return None
    with resources.files(__package__).joinpath("published.csv").open(encoding="utf-8") as file:
        entries = [entry for entry in csv.DictReader(file) if entry["benchmark"] == data.name]
    metrics = [metric for metric in METRICS if any(entry.get(metric) for entry in entries)]
    built_in = [group for group in groups if not group.config.own_classes]
    rows: list[list[Cell]] = []
    for entry in entries:
        model = (entry["preset"], int(entry["heads"]))
        ours = [g for g in built_in if (g.manifest.preset, g.config.num_heads) == model]
        if model[1] > 1 and not ours:
            continue
        name = f"{entry['model']} ({entry['read_at']})" if entry["read_at"] else entry["model"]
        for group in ours if ours else (None,):
            row: list[Cell] = [name, group.name if group else ""]
            for metric in metrics:
                row += [float(entry[metric]) if entry[metric] else None]
                row += [score(group, metric) if group else None]
            rows.append(row)
    benchmark = BENCHMARKS[data.name]
    caption = f"The published figures are not ours. They come from {benchmark.source}"
    if data.counts["test"] != benchmark.test_notes:
        caption += (
            f" The benchmark has {benchmark.test_notes:,} test notes and this corpus has "
            f"{data.counts['test']:,}, so the figures are not strictly comparable."
        )
    columns = [f"{METRICS[m]}, {whose}" for m in metrics for whose in ("published", "ours")]
    return Table(
        "published", "Beside the published figures", caption, ["Published", "Ours", *columns], rows
    )
