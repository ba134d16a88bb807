import csv
import random

import pytest

from icdkeras.corpora import Label, read_csv, read_labels, write_csv, write_labels
from icdkeras.errors import InputError


def test_no_cell_is_a_formula_and_every_cell_reads_back(tmp_path):
    rng = random.Random(0)
    rows = [
        ["".join(rng.choices("=+-@'\t\r\n \",aé", k=rng.randrange(5))) for _ in range(2)]
        for _ in range(3000)
    ]
    write_csv(tmp_path / "a.csv", ["=a", "b"], rows)
    with (tmp_path / "a.csv").open(encoding="utf-8", newline="") as file:
        written = [cell for row in csv.reader(file) for cell in row]
    assert not [cell for cell in written if cell.lstrip(" \n").startswith(tuple("=+-@\t\r"))]
    assert read_csv(tmp_path / "a.csv") == [{"=a": a, "b": b} for a, b in rows]


def test_a_negative_number_stays_a_number(tmp_path):
    write_csv(tmp_path / "a.csv", ["change"], [[-0.5]])
    assert (tmp_path / "a.csv").read_text().split() == ["change", "-0.5"]


def test_labels_read_back(tmp_path):
    labels = [
        Label("038.9", 'Septicemia, "unspecified"', "001-139", "Infections", ("a;b", "c\n|"), 7),
        Label("=1+1", "-", "@"),
        Label("NA"),
    ]
    write_labels(tmp_path / "labels.csv", labels)
    assert read_labels(tmp_path / "labels.csv") == labels


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"code,title\na\n",
        b"code\na\na\n",
        b"title\na\n",
        b"code,train_count\na,many\n",
        b"code,synonyms\na,5\n",
        b"code\n\xff\n",
    ],
)
def test_damaged_labels_are_refused(tmp_path, content):
    (tmp_path / "labels.csv").write_bytes(content)
    with pytest.raises(InputError, match=r"labels\.csv"):
        read_labels(tmp_path / "labels.csv")
