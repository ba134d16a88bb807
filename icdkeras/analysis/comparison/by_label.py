"""The tables that split scores by the codes' frequency and by their chapter."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from icdkeras.analysis.comparison.groups import Group
from icdkeras.analysis.comparison.statistics import Estimate, LabelScores, quartiles
from icdkeras.analysis.comparison.table import Cell, Table
from icdkeras.corpora import SPLITS, Corpus, read_labels
from icdkeras.manifest import LABELS

Scores = Mapping[Group, LabelScores]


def corpus_quartiles(corpus: Corpus) -> dict[str, list[str]]:
    """Each quartile's codes, the rarest first."""
    counts = Counter(code for s in SPLITS for note in corpus.documents(s) for code in note.labels)
    return quartiles(counts) if counts else {}


def quartile_tables(scores: Scores, corpus: Corpus) -> Iterator[Table]:
    if not (parts := corpus_quartiles(corpus)):
        return
    how = "Quartiles are by a code's number of notes over all splits, which the brackets give."
    rows: list[list[Cell]] = [["Number of codes", *map(len, parts.values())]]
    rows += [[group.name, *map(own.micro_f1, parts.values())] for group, own in scores.items()]
    yield Table("quartiles", "Micro-F1 by frequency", how, ["Model", *parts], rows)

    rivals: dict[str, list[Group]] = {}
    for group in scores:
        is_rival = group.config.head == "label" or "head" in group.config.own_classes
        if is_rival and group.config.num_heads == 1:
            rivals.setdefault(group.config.encoder, []).append(group)
    rows = []
    for encoder, groups in rivals.items():
        if len(groups) > 1:
            wins = [Counter(_winner(scores, groups, c) for c in codes) for codes in parts.values()]
            for name in (*(group.name for group in groups), "a tie", "none"):
                cells = [part[name] for part in wins]
                rows.append([encoder, name, *cells, sum(cells)])
    yield Table(
        "best_attention",
        "Best attention type",
        f"How many codes have their highest mean F1 with each single-head label attention or "
        f"own head. {how} "
        '"None" counts the codes that all of them score 0 on.',
        ["Encoder", "Best", *parts, "Total"],
        rows,
    )


def _winner(scores: Scores, groups: Sequence[Group], code: str) -> str:
    f1 = {group.name: round(scores[group].macro_f1([code]), 9) for group in groups}
    best = [name for name, value in f1.items() if value == max(f1.values()) > 0]
    return "a tie" if len(best) > 1 else best[0] if best else "none"


def chapter_table(scores: Scores) -> Table:
    """Its columns after the third are the gains of each hierarchical model."""
    pairs = [
        (group, flat)
        for group in scores
        for flat in scores
        if group.config.hierarchical and flat.is_like(group, but="hierarchical")
    ]
    chapters: dict[tuple[str, str], list[str]] = {}
    if pairs:
        record = pairs[0][0].records[0]
        tested = {code for outcome in record.outcomes for code in outcome.gold}
        for label in read_labels(record.path / LABELS):
            if label.code in tested:
                chapters.setdefault((label.parent, label.parent_title), []).append(label.code)
    rows: list[list[Cell]] = [
        [
            *chapter,
            len(codes),
            *(Estimate(scores[a].macro_f1(codes) - scores[b].macro_f1(codes)) for a, b in pairs),
        ]
        for chapter, codes in sorted(chapters.items())
    ]
    return Table(
        "chapters",
        "Hierarchical against flat, by chapter",
        "The hierarchical model's macro-F1 over a chapter's test codes, less the flat model's.",
        ["Chapter", "Title", "Codes", *(f"{a.name} − {b.name}" for a, b in pairs)],
        rows,
        differences=True,
    )
