"""Key phrases for an expert to rate, and the tally: Table VIII of Metzner et al. 2024.

The sheet does not say which model found a phrase. The key beside it does.
"""

import codecs
import hashlib
import logging
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean

from icdkeras.analysis.comparison.by_label import corpus_quartiles
from icdkeras.analysis.comparison.evidence import read_runs
from icdkeras.analysis.comparison.groups import read_groups
from icdkeras.analysis.comparison.table import Cell, Table
from icdkeras.corpora import Corpus, read_csv, read_labels, write_csv
from icdkeras.errors import InputError, damaged
from icdkeras.files.columns import fixed_columns
from icdkeras.files.report import Report
from icdkeras.files.rows import read_rows
from icdkeras.files.safe_csv import row_writer
from icdkeras.manifest import LABELS
from icdkeras.own_classes import Allowed
from icdkeras.storage import PathLike, atomic_file, atomic_folder, is_vacant, write_text

logger = logging.getLogger(__name__)

SHEET, KEY, INSTRUCTIONS = "sheet.csv", "key.csv", "instructions.txt"
KEY_COLUMNS = ("item", "model", "quartile", "code")
RATINGS = {3: "a strong association", 2: "somewhat associated", 1: "no association"}
STRONG = max(RATINGS)
_SCALE = ", ".join(f"{number} ({meaning})" for number, meaning in RATINGS.items())


def write_sheet(
    runs: Iterable[PathLike],
    out: PathLike,
    *,
    data: PathLike | None = None,
    per_quartile: int = 4,
    allow_import: Allowed = (),
) -> Path:
    """Write the sheet, its key and the rater's instructions into the new folder `out`.

    Each model's first seed gives its best phrase in all the test notes for `per_quartile` codes
    of each quartile: its most and its least frequent ones.
    """
    out, groups = Path(out), read_groups(map(Path, runs))
    if not is_vacant(out):
        raise InputError(f"{out} exists, and may hold ratings. Name a new folder.")
    if not (records := {x.name: x.records[0] for x in groups if x.config.explains}):
        raise InputError("None of these runs has attention, so there are no phrases to rate.")
    corpus = Corpus.open(data) if data else groups[0].manifest.trained_on.open()
    notes = list(corpus.documents("test"))
    labels = [{x.code: x.title for x in read_labels(r.path / LABELS)} for r in records.values()]
    usable = {code for note in notes for code in note.labels}.intersection(*labels)
    quartile_of = {
        code: quartile
        for quartile, codes in corpus_quartiles(corpus).items()
        for code in _both_ends([code for code in codes if code in usable], per_quartile)
    }
    found = read_runs(records, notes, list(quartile_of), allow_import)
    models_of = defaultdict(list)
    for model, own in found.items():
        for code, snippet in own.snippets.items():
            models_of[code, " ".join(snippet.phrase.text.lower().split())].append(model)
    if not models_of:
        raise InputError(
            f"The runs have no phrase for any code of the test notes of {corpus.path}."
        )
    shuffled = random.Random(0).sample(sorted(models_of), len(models_of))
    items = {pair: _item_name(*pair) for pair in shuffled}
    key = (
        (items[code, phrase], model, quartile, code)
        for model in found
        for code, quartile in quartile_of.items()
        for (own_code, phrase), models in models_of.items()
        if own_code == code and model in models
    )
    with atomic_folder(out) as folder:
        with atomic_file(folder / SHEET) as scratch, scratch.open("wb") as file:
            file.write(codecs.BOM_UTF8)  # or Excel garbles accents
            write_row = row_writer(file, ["item", "code", "title", "phrase", "rating"])
            for (code, phrase), item in items.items():
                write_row([item, code, labels[0][code], phrase, ""])
        write_csv(folder / KEY, KEY_COLUMNS, key)
        write_text(
            folder / INSTRUCTIONS,
            f"In each row of {SHEET}, rate how far the phrase speaks for the code: {_SCALE}.\n"
            "Leave the column item as it is. The phrases are quoted from patients' notes.\n",
        )
    return out / SHEET


def _item_name(code: str, phrase: str) -> str:
    """One that a spreadsheet leaves as it is, and that means the same in any other sheet."""
    return "phrase-" + hashlib.sha256(f"{code} {phrase}".encode()).hexdigest()[:10]


def _both_ends(codes: Sequence[str], count: int) -> list[str]:
    if len(codes) <= count:
        return list(codes)
    return [*codes[: count // 2], *codes[len(codes) - (count - count // 2) :]]


def tally(folder: PathLike, sheets: Sequence[PathLike] = ()) -> list[Table]:
    """Write and return the tables `ratings` and `ratings_by_code`.

    `sheets` are the filled-in copies, one a rater. By default it is the folder's own.
    """
    folder = Path(folder)
    if not (folder / KEY).is_file():
        raise InputError(f"{folder} has no {KEY}. Name the folder that `ratings sheet` wrote.")
    key = read_csv(folder / KEY)
    if not key or tuple(key[0]) != KEY_COLUMNS:
        raise damaged(folder / KEY)
    items, given = {row["item"] for row in key}, defaultdict(list)
    for sheet in map(Path, sheets or [folder / SHEET]):
        for item, rating in _ratings(sheet, items):
            given[item].append(rating)
    if not given:
        raise InputError(f"No phrase has a rating yet. Fill in the column rating: {_SCALE}.")
    if unrated := len(items) - len(given):
        logger.warning(
            "%d of the %d phrases have no rating, and do not count.", unrated, len(items)
        )
    ratings = {(x["model"], x["code"]): fmean(given[x["item"]]) for x in key if x["item"] in given}
    models = list(dict.fromkeys(row["model"] for row in key))
    tables = _tables(ratings, models, {row["code"]: row["quartile"] for row in key})
    for table in tables:
        table.write(folder)
    return tables


def _ratings(sheet: Path, items: set[str]) -> Iterator[tuple[str, int]]:
    seen = set()
    for row in read_rows(sheet, fixed_columns("item", "rating"), Report()):
        if (item := row.name("item")) not in items or item in seen:
            raise row.error("the item is repeated, or is not in the key. Use the sheet's own rows.")
        seen.add(item)
        if typed := row.optional("rating"):
            if (rating := re.sub(r"[.,]0+$", "", typed)) not in map(str, RATINGS):
                raise row.error(f"the rating must be empty, or one of {_SCALE}.")
            yield item, int(rating)


def _tables(
    ratings: dict[tuple[str, str], float], models: Sequence[str], quartile_of: dict[str, str]
) -> list[Table]:
    """With several raters, a phrase is strong if its mean rating is nearest to that."""
    quartiles = list(dict.fromkeys(quartile_of.values()))
    totals: list[list[Cell]] = []
    for model in models:
        own = {code: ratings[model, code] for code in quartile_of if (model, code) in ratings}
        strong = Counter(quartile_of[code] for code in own if own[code] > STRONG - 0.5)
        mean = fmean(own.values()) if own else None
        totals.append([model, *(strong[x] for x in quartiles), strong.total(), len(own), mean])
    by_code: list[list[Cell]] = [
        [quartile, code, *(ratings.get((model, code)) for model in models)]
        for code, quartile in quartile_of.items()
    ]
    header = ["Model", *quartiles, "Strong", "Rated", "Mean rating"]
    return [
        Table("ratings", "Strong associations by quartile", "", header, totals),
        Table("ratings_by_code", "Mean ratings", "", ["Quartile", "Code", *models], by_code),
    ]
