import codecs
import shutil
from dataclasses import replace

import openpyxl
import pytest

from icdkeras.corpora import read_csv, write_csv


@pytest.fixture(scope="module")
def written(run, tmp_path_factory):
    """The sheet of two models, which have the same weights."""
    from icdkeras.analysis.ratings import write_sheet

    folder = tmp_path_factory.mktemp("ratings")
    twin = shutil.copytree(run.path, folder / "twin")
    replace(run.manifest, config=replace(run.config, patience=9)).write(twin)
    return write_sheet([run.path, twin], folder / "sheet").parent


@pytest.fixture
def folder(written, tmp_path):
    return shutil.copytree(written, tmp_path / "sheet")


def test_the_sheet_has_each_codes_best_phrase_once_and_names_no_model(folder, run, cli):
    sheet, key = read_csv(folder / "sheet.csv"), read_csv(folder / "key.csv")
    texts = [note.text for note in run.corpus().documents("test")]
    assigned = [code for note in run.predict(texts, evidence=True) for code in note.codes]
    assert sorted(row["code"] for row in sheet) == run.codes
    for row in sheet:
        found = (code.evidence[0] for code in assigned if code.code == row["code"])
        assert row["phrase"] == max(found, key=lambda phrase: phrase.energy).text.lower()
    assert "cnn" not in (folder / "sheet.csv").read_text()
    assert len(key) == 2 * len(sheet)
    status, _, errors = cli("ratings", "sheet", run.path, "--out", folder)
    assert (status, "may hold ratings" in errors) == (2, True)


def test_the_tally_averages_raters_and_counts_strong_phrases_by_quartile(folder, tmp_path, cli):
    items = [row["item"] for row in read_csv(folder / "sheet.csv")]
    first, second = tmp_path / "first.csv", tmp_path / "second.xlsx"
    write_csv(first, ["item", "rating"], zip(items, [3, "3.00", "3,0", 1, "", ""], strict=True))
    book = openpyxl.Workbook()
    for row in [("Rating", "Item"), *zip([3, 2, None, 2, 3], items, strict=False)]:
        book.active.append(row)
    book.save(second)
    status, printed, errors = cli("ratings", "tally", folder, first, second)
    assert (status, "1 of the 6 phrases have no rating" in errors) == (0, True)
    assert "cnn_hp patience=9" in printed
    quartile_of = {row["item"]: row["quartile"] for row in read_csv(folder / "key.csv")}
    strong = [quartile_of[items[n]] for n in (0, 2, 4)]
    for row in read_csv(folder / "ratings.csv"):
        assert (row["Strong"], row["Rated"], float(row["Mean rating"])) == ("3", "5", 2.6)
        assert all(int(row[name]) == strong.count(name) for name in quartile_of.values())


def test_another_sheets_ratings_count_only_for_the_same_phrases(folder, run, tmp_path, cli):
    assert cli("ratings", "sheet", run.path, "--out", tmp_path / "few", "--per-quartile", 1)[0] == 0
    many, few = (
        {row["item"]: (row["code"], row["phrase"]) for row in read_csv(x / "sheet.csv")}
        for x in (folder, tmp_path / "few")
    )
    assert few.items() < many.items()
    assert (folder / "sheet.csv").read_bytes().startswith(codecs.BOM_UTF8)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("first", "")], "No phrase has a rating"),
        ([("first", "4")], "line 2: the rating must be"),
        ([("phrase-99", "3")], "is not in the key"),
        ([("first", "3"), ("first", "2")], "line 3: the item is repeated"),
    ],
)
def test_a_sheet_that_cannot_be_counted_says_why(folder, cli, rows, message):
    first = read_csv(folder / "sheet.csv")[0]["item"]
    rows = [(item.replace("first", first), rating) for item, rating in rows]
    write_csv(folder / "sheet.csv", ["item", "rating"], rows)
    status, _, errors = cli("ratings", "tally", folder)
    assert (status, message in errors) == (2, True), errors
