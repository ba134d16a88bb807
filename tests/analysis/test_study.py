import json
from pathlib import Path

import pytest

from icdkeras.analysis.study.file import Study
from icdkeras.corpora import read_csv
from tests import tiny

START = 'split = "test"\nseeds = [0]\ncommon.prepare = "demo"\n'


def test_a_study_goes_past_a_failure_skips_what_is_done_and_reports(
    cli, corpus, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("mine.toml").write_text(f"""
        split = "test"
        seeds = [0, 1]
        common = {{ prepare = {json.dumps(str(corpus))} }}
        grid = [{{ models = ["no_such_model", "svm"] }}]
        runs.wordless = {{ model = "cnn_r", min_count = 100000, seeds = [0] }}
        runs.near = {{ model = "ml_knn", neighbors = 3, seeds = [5] }}
    """)
    status, _, errors = cli("study", "mine.toml")
    assert status == 1
    assert errors.index("There is no model 'no_such_model'") < errors.index("Run 1 of 4")
    assert "wordless, seed 0, failed: No word occurs" in errors
    assert "3 of 6 runs failed" in errors
    folder = Path("runs/studies/mine")
    rows = read_csv(folder / "report/tables/main.csv")
    assert [(row["Model"], row["Seeds"]) for row in rows] == [("svm", "2"), ("near", "1")]
    written = {path: path.stat().st_mtime_ns for path in folder.glob("*/seed-*/*.json")}
    assert cli("study", "mine.toml", "--only", "svm")[0] == 0
    assert read_csv(folder / "report/tables/main.csv") == rows
    assert {path: path.stat().st_mtime_ns for path in written} == written != {}


@pytest.mark.slow
def test_the_runs_of_a_study_share_their_word_vectors(cli, corpus, tmp_path):
    settings = "".join(f"{key} = {value}\n" for key, value in tiny.SETTINGS.items())
    grid, out = tmp_path / "grid.toml", tmp_path / "out"
    grid.write_text(
        f'split = "validation"\nseeds = [0]\n[[grid]]\nmodels = ["cnn_b", "textcnn"]\n{settings}'
    )
    status, table, errors = cli("study", grid, "--data", corpus, "--out", out)
    assert status == 0
    assert errors.count("Training word vectors") == 1
    assert sorted(path.name for path in out.iterdir()) == ["cnn_b", "textcnn", "vectors"]
    metrics = json.loads((out / "textcnn/seed-0/metrics.json").read_text())
    assert list(metrics) == ["validation"]
    assert table.splitlines()[-1].split()[:2] == [
        "textcnn",
        f"{metrics['validation']['micro_f1']:.3f}",
    ]


def test_a_grid_crosses_models_with_heads_and_takes_one_seed_at_a_time(tmp_path):
    (tmp_path / "grid.toml").write_text("""
        split = "test"
        seeds = [4, 2]
        common = { prepare = "demo", num_heads = 5 }
        grid = [{ models = ["cnn_r"], heads = [1, 2] }, { models = ["cnn_p"], seeds = [7] }]
    """)
    trials = Study.read(tmp_path / "grid.toml").trials
    assert [(x.title, x.seed, x.settings["num_heads"]) for x in trials] == [
        ("cnn_r", 4, 1),
        ("cnn_r-2-heads", 4, 2),
        ("cnn_p", 7, 5),
        ("cnn_r", 2, 1),
        ("cnn_r-2-heads", 2, 2),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("split = ", "is not a study: Invalid value"),
        ('split = "train"', "split must be"),
        ('split = "test"\nseed = 1', "unknown key 'seed'"),
        ('split = "test"\nseeds = [0]\nruns.a.model = "svm"', "a needs a corpus"),
        (START, "lists no run"),
        (START + "runs.a.epochs = 3", "a needs a model"),
        (START + 'runs.a = "svm"', "each line under [runs]"),
        (START + 'runs."../a".model = "svm"', "cannot be named '../a'"),
        (START + 'runs.report.model = "svm"', "cannot be named 'report'"),
        (START + 'runs.a = { model = "svm", seeds = 3 }', "seeds as a list"),
        (START + 'runs.a = { model = "svm", seed = 3 }', "seeds as a list"),
        (START + 'runs.a = { model = "svm", seeds = [0, 0] }', "a, seed 0 twice"),
        (START + 'runs.a = { model = "svm", cots = 2 }', "a: There is no setting 'cots'"),
        (START + '[grid]\nmodels = ["svm"]', "double brackets"),
        (START + 'grid = [{ models = "svm" }]', "a list of models"),
        (START + 'grid = [{ models = ["cnn_r"], heads = ["max"] }]', "a list of numbers"),
    ],
)
def test_a_bad_study_file_says_what_is_wrong(text, message, cli, tmp_path):
    (tmp_path / "bad.toml").write_text(text)
    status, _, errors = cli("study", tmp_path / "bad.toml", "--list")
    assert status == 2
    assert message in errors
