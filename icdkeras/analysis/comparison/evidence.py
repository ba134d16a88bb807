"""Energies, key phrases and their words' scores. Only this part of a report loads the models."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from matplotlib.cbook import boxplot_stats

from icdkeras.analysis.comparison.attention import WORDS_SHOWN, Attention, read_attention
from icdkeras.analysis.comparison.figures import Plot, energy_plot
from icdkeras.analysis.comparison.groups import Group, Record
from icdkeras.analysis.comparison.table import Cell, Table
from icdkeras.corpora import Corpus, Document, read_labels, read_notes
from icdkeras.errors import InputError
from icdkeras.manifest import LABELS
from icdkeras.own_classes import Allowed
from icdkeras.runs import open_run
from icdkeras.storage import PathLike

logger = logging.getLogger(__name__)

MOST_NOTES = 100
MOST_CODES = 20
ALL: Literal["all"] = "all"
QUOTES = "These are quotations from the notes: protect this report as you protect them."
BOX = {"whislo": "Low", "q1": "Q1", "med": "Median", "q3": "Q3", "whishi": "High", "mean": "Mean"}

Notes = PathLike | Iterable[str | Document] | None
Codes = Iterable[str] | None  # or one code, or "all"
Seeds = Iterable[int] | int | Literal["all"] | None


class Choice(NamedTuple):
    """The notes, codes and seeds that the user has asked for. `compare` describes them."""

    notes: Notes = None
    codes: Codes = None
    seeds: Seeds = None


def evidence_parts(
    groups: Sequence[Group], corpus: Corpus | None, choice: Choice, allow_import: Allowed
) -> Iterator[Table | Plot]:
    runs, titles = _runs(groups, choice.seeds), _titled_codes(groups, choice.codes)
    notes = _notes(choice.notes, corpus)
    found = read_runs(runs, notes, list(titles), allow_import) if notes else {}
    if drawn := {name: own for name, own in found.items() if own.num_energies}:
        yield energy_plot({name: own.energies for name, own in drawn.items()})
        yield _energy_table(drawn, len(notes), len(titles))
        yield _phrase_table(drawn, titles, len(notes))
        yield _word_table(drawn, titles)


def read_runs(
    runs: Mapping[str, Record], notes: Sequence[Document], codes: Sequence[str], allowed: Allowed
) -> dict[str, Attention]:
    """Of each run that has attention, for those of the `codes` that it has."""
    found = {}
    for name, record in runs.items():
        if record.manifest.config.explains and (run := open_run(record.path, allowed)).explains:
            logger.info("Reading the evidence of %s.", name)
            known = set(run.codes)
            found[name] = read_attention(run, notes, [code for code in codes if code in known])
    return found


def _runs(groups: Sequence[Group], seeds: Seeds) -> dict[str, Record]:
    if seeds is None:
        return {group.name: group.records[0] for group in groups}
    every = [(group.name, x.manifest.config.seed, x) for group in groups for x in group.records]
    known = sorted({seed for _, seed, _ in every})
    wanted = known if _is_all(seeds) else list(seeds) if isinstance(seeds, Iterable) else [seeds]
    if unknown := [seed for seed in wanted if seed not in known]:
        raise InputError(f"No run has the seed {unknown[0]!r}. They have {known}.")
    return {f"{name}, seed {seed}": record for name, seed, record in every if seed in wanted}


def _titled_codes(groups: Sequence[Group], codes: Codes) -> dict[str, str]:
    labels = (x for group in groups for x in read_labels(group.records[0].path / LABELS))
    titles = {label.code: label.title for label in labels}
    if codes is None or _is_all(codes):
        gold = Counter(code for x in groups[0].records[0].outcomes for code in x.gold)
        tested = [code for code, _ in gold.most_common() if code in titles]
        return {code: titles[code] for code in (tested if _is_all(codes) else tested[:MOST_CODES])}
    codes = [codes] if isinstance(codes, str) else list(map(str, codes))
    if unknown := [code for code in codes if code not in titles]:
        raise InputError(
            f"No run has the code {unknown[0]!r}. Theirs are spelled like {next(iter(titles))!r}."
        )
    return {code: titles[code] for code in codes}


def _notes(given: Notes, corpus: Corpus | None) -> list[Document]:
    if _is_all(given) and corpus is None:
        raise InputError("All test notes were asked for, and the corpus was not found. Add --data.")
    if given is None or _is_all(given):
        tested = list(corpus.documents("test")) if corpus else []
        size = len(tested) if _is_all(given) else min(len(tested), MOST_NOTES)
        return [tested[n] for n in sorted(np.random.default_rng(0).permutation(len(tested))[:size])]
    if isinstance(given, str) and not os.path.exists(given):  # noqa: PTH110  (it may be a long note)
        raise InputError("notes names no file or folder. In Python, give texts as a list.")
    if isinstance(given, str) or not isinstance(given, Iterable):
        return list(read_notes(given))
    return [Document(str(n), x) if isinstance(x, str) else x for n, x in enumerate(given, 1)]


def _is_all(chosen: object) -> bool:
    return isinstance(chosen, str) and chosen == ALL


def _energy_table(found: Mapping[str, Attention], num_notes: int, num_codes: int) -> Table:
    rows: list[list[Cell]] = []
    for name, own in found.items():
        (box,) = boxplot_stats(own.energies["energy"].to_numpy())
        figures = [*(float(box[key]) for key in BOX), len(box["fliers"]) / len(own.energies)]
        rows.append([name, own.num_energies, len(own.energies), *figures])
    return Table(
        "energies",
        "Energies in figures",
        f"Over {num_notes:,} notes and {num_codes:,} codes. Low and High are the whiskers' ends.",
        ["Model", "Energies", "Sampled", *BOX.values(), "Share of outliers"],
        rows,
        folded=True,
    )


def _phrase_table(found: Mapping[str, Attention], titles: Mapping[str, str], notes: int) -> Table:
    rows: list[list[Cell]] = [
        [code, title, name, snippet.phrase.text, snippet.phrase.energy]
        for code, title in titles.items()
        for name, own in found.items()
        if (snippet := own.snippets.get(code)) and snippet.assigned
    ]
    return Table(
        "phrases",
        "Key phrases by code",
        f"The phrase with the highest mean energy in those of {notes:,} notes to which a model "
        f"assigns the code. {QUOTES}",
        ["Code", "Title", "Model", "Phrase", "Energy"],
        rows,
        folded=True,
    )


def _word_table(found: Mapping[str, Attention], titles: Mapping[str, str]) -> Table:
    rows: list[list[Cell]] = []
    for code in titles:
        for name, own in found.items():
            if (snippet := own.snippets.get(code)) and snippet.assigned:
                words, blanks = snippet.words, [""] * (WORDS_SHOWN - len(snippet.words))
                lines = {
                    "Word": [f"[{x.text}]" if x.in_phrase else x.text for x in words],
                    "Energy": [f"{x.energy:.2f}".replace("-", "−") for x in words],
                    "Attention": [f"{x.attention:.4f}" for x in words],
                }
                rows += [[code, name, kind, *cells, *blanks] for kind, cells in lines.items()]
    return Table(
        "words",
        "Each word's energy and attention",
        "The words around each key phrase, whose own are in brackets. Energy says how well a word "
        f"fits the code, and attention is its share of the note. {QUOTES}",
        ["Code", "Model", "Row", *map(str, range(1, WORDS_SHOWN + 1))],
        rows,
        folded=True,
    )
