import shlex

import pytest

import icdkeras
from icdkeras import InputError
from icdkeras.analysis import tune as tuning
from icdkeras.corpora import read_csv
from icdkeras.presets import PRESETS, resolve, search_space
from icdkeras.storage import read_json

SPACE = {"x": range(8), "y": range(8)}


def test_the_climb_follows_a_ridge_to_its_top_and_scores_no_point_twice():
    seen = []

    def score(point):
        seen.append((point["x"], point["y"]))
        return point["x"] + point["y"] - 0.4 * (point["x"] - point["y"]) ** 2

    assert tuning.hill_climb({"x": 0, "y": 0}, SPACE, score) == {"x": 7, "y": 7}
    assert len(seen) == len(set(seen)) < 32


def test_the_climb_stays_put_on_a_plain_and_avoids_failures():
    start = {"x": 3, "y": 3}
    assert tuning.hill_climb(start, SPACE, lambda point: 1.0) == start
    best = tuning.hill_climb(start, SPACE, lambda p: None if p["x"] > 4 else p["x"] - 9.0)
    assert best == {"x": 4, "y": 3}
    assert tuning.hill_climb(start, SPACE, lambda p: p["x"], limit=4) == {"x": 5, "y": 3}


@pytest.mark.parametrize("name", PRESETS)
def test_a_default_space_holds_its_preset_and_only_valid_values(name):
    config = resolve(name)
    for key, values in search_space(config).items():
        assert getattr(config, key) in values
        assert len({resolve(name, {key: value}) for value in values}) == len(values)


def test_a_search_resumes_and_never_scores_test(corpus, tmp_path, cli, monkeypatch):
    out = tmp_path / "search"
    command = ["tune", "ml_knn", "--data", corpus, "--out", out, "--try=neighbors=3,9,99"]
    assert cli(*command, "--metric=map", "--max-trials=2")[0] == 0
    trained, train = [], tuning.train
    monkeypatch.setattr(tuning, "train", lambda *a, **k: trained.append(k) or train(*a, **k))
    status, printed, errors = cli(*command, "--metric=map")
    assert status == 0
    assert [settings["neighbors"] for settings in trained] == [99]
    assert "The trial failed" in errors

    trials = {row["neighbors"]: row["map"] for row in read_csv(out / "trials.csv")}
    assert trials.pop("99") == ""
    best = read_json(out / "best.json")
    assert best["map"] == max(map(float, trials.values()))
    assert best["map"] == float(trials[str(best["settings"]["neighbors"])])
    assert [list(read_json(x)) for x in out.rglob("metrics.json")] == [["validation"]] * 2
    assert "test notes" in cli(*shlex.split(printed.splitlines()[-1])[1:])[1]

    with pytest.raises(InputError, match="another min_count"):
        icdkeras.tune("ml_knn", corpus, out, min_count=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"space": {"costs": [1]}}, "Did you mean 'cost'"),
        ({"space": {"cost": []}}, "needs a list"),
        ({"space": {"cost": [1, -1]}}, "at least"),
        ({"space": {"cost": [1]}, "cost": 2}, "both fixed and searched"),
        ({"metric": "f1"}, "micro_f1"),
        ({}, "is not a search"),
    ],
)
def test_a_bad_search_is_refused_before_any_trial(options, message, corpus, tmp_path):
    (tmp_path / "mine.txt").touch()
    with pytest.raises(InputError, match=message):
        icdkeras.tune("svm", corpus, tmp_path, **options)
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]
