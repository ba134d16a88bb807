import subprocess
import sys

import pytest

from icdkeras.cli import main
from icdkeras.corpora import Corpus
from tests.corpora.files import documents, write_rows


def test_the_summary_is_the_output_and_no_deep_learning_library_loads(tmp_path):
    script = (
        "import sys; from icdkeras.cli import main; status = main(); "
        "sys.exit(status or bool({'keras', 'tensorflow'} & sys.modules.keys()))"
    )
    command = [sys.executable, "-c", script, "prepare", "demo", "--size", "20", "--out", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stdout == Corpus.open(tmp_path).summary() + "\n"


def test_every_table_flag_reaches_the_reader(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    notes = [(f"v{i}", f"note {i}", "train" if i else "test", i) for i in range(5)]
    write_rows(tmp_path / "notes.csv", [("visit", "body", "fold", "mrn"), *notes])
    write_rows(tmp_path / "dx.csv", [("visit", "dx"), *((f"v{i}", "4019/486") for i in range(5))])
    write_rows(tmp_path / "titles.csv", [("code", "title"), ("311", "Depresión")])
    command = (
        "prepare table notes.csv --out corpus --code-system ICD9CM --titles titles.csv --seed 3 "
        "--labels-file dx.csv --label-separator / --id-column visit --text-column body "
        "--labels-column dx --split-column fold --patient-column mrn"
    )
    assert main(command.split()) == 0
    corpus = Corpus.open("corpus")
    assert [label.code for label in corpus.labels] == ["311", "401.9", "486"]
    assert documents(corpus)["v0"] == next(corpus.documents("test"))
    assert "each patient on one side (seed 3)" in corpus.summary()


@pytest.mark.parametrize(
    "arguments",
    [
        "codiesp missing --language en --codes all --top 50",
        "mimic3 missing --benchmark 50 --splits lists",
        "mimic4 missing notes --benchmark icd10 --splits lists",
        "semeval missing --drop-conflict",
        "ccks missing",
        "table missing",
    ],
)
def test_a_missing_source_exits_2_with_one_message(tmp_path, monkeypatch, capsys, arguments):
    monkeypatch.chdir(tmp_path)
    assert main(["prepare", *arguments.split(), "--out", "data/corpus"]) == 2
    output, errors = capsys.readouterr()
    assert (output, errors.count("\n")) == ("", 1)
    assert "missing" in errors
    assert not list(tmp_path.iterdir())
