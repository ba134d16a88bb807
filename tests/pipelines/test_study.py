import json
from pathlib import Path

import pytest

from icdkeras import InputError
from icdkeras.corpora import read_csv
from icdkeras.presets import resolve
from pipelines import study
from pipelines.study_file import STUDIES, Study


@pytest.mark.parametrize("name", sorted(path.stem for path in STUDIES.glob("*.toml")))
def test_every_run_of_a_study_has_a_config_of_its_own(name):
    trials = Study.read(name).trials
    configs = {(x.prepare, resolve(x.model, {**x.settings, "seed": x.seed})) for x in trials}
    assert len(configs) == len(trials) > 1


def test_a_study_goes_past_a_failure_skips_what_is_done_and_reports(corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.toml").write_text(f"""
        split = "test"
        seeds = [0, 1]
        common = {{ prepare = {json.dumps(str(corpus))} }}
        grid = [{{ models = ["no_such_model", "svm"] }}]
        runs.near = {{ model = "ml_knn", neighbors = 3, seeds = [5] }}
    """)
    assert study.main(["mine.toml"]) == 1
    folder = Path("runs/studies/mine")
    rows = read_csv(folder / "report/tables/main.csv")
    assert [(row["Model"], row["Seeds"]) for row in rows] == [("svm", "2"), ("ml_knn", "1")]
    written = {path: path.stat().st_mtime_ns for path in folder.glob("*/seed-*/*.json")}
    assert study.main(["mine.toml", "--only", "svm"]) == 0
    assert read_csv(folder / "report/tables/main.csv") == rows
    assert {path: path.stat().st_mtime_ns for path in written} == written != {}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("split = ", "is not a study"),
        ('split = "train"', "split must be"),
        ('split = "test"\nseed = 1', "unknown key 'seed'"),
        ('split = "test"\nseeds = [0]\nruns.a.model = "svm"', "does not give 'prepare'"),
        ('split = "test"\ngrid = [{ models = "svm" }]', "must be lists"),
        ('split = "test"\nseeds = [0, 0]\nruns.a = { model = "svm", prepare = "demo" }', "twice"),
    ],
)
def test_a_bad_study_file_says_what_is_wrong(text, message, tmp_path):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        Study.read(str(tmp_path / "bad.toml"))
