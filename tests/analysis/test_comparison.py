"""Most runs here are a real run's records with invented outcomes, which takes no training."""

import json
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import f1_score

import icdkeras
from icdkeras import InputError, metrics
from icdkeras.analysis.comparison import attention, page
from icdkeras.analysis.comparison.groups import read_groups
from icdkeras.analysis.comparison.statistics import Bootstrap, Estimate, quartiles
from icdkeras.analysis.comparison.table import Table
from icdkeras.corpora import Document, read_csv, write_csv
from icdkeras.presets import PRESETS
from icdkeras.runs import evaluation
from icdkeras.storage import write_json
from tests import tiny


@pytest.fixture
def invent(run, tmp_path):
    """Write a run whose scores are the truth plus noise. Gives its truth and its assignments."""
    corpus = run.corpus()
    notes = list(corpus.documents("test"))

    def write(name, noise=0.5, preset="cnn_hp", benchmark=corpus.name, notes=notes, **settings):
        folder = shutil.copytree(run.path, tmp_path / "runs" / name)
        gold = metrics.Scores.from_codes(None, run.codes, [note.labels for note in notes])
        values = np.random.default_rng(list(name.encode())).normal(gold.truth, noise)
        scores = replace(gold, probabilities=values)
        evaluation.write_outcomes(folder / "test_outcomes.jsonl", notes, scores, run.codes, 0.5)
        figures = {**run.metrics["test"], **metrics.summarize(scores, 0.5)}
        write_json(folder / "metrics.json", {"test": figures})
        config, data = replace(run.config, **settings), replace(run.manifest.data, name=benchmark)
        replace(run.manifest, preset=preset, config=config, data=data).write(folder)
        return gold.truth, values >= 0.5

    return write


def report(tmp_path, **options):
    icdkeras.compare(tmp_path / "runs", tmp_path / "report", evidence=False, **options)
    return {path.stem: read_csv(path) for path in (tmp_path / "report").rglob("*.csv")}


def test_the_tables_agree_with_scikit_learn_and_scipy(invent, run, tmp_path):
    truth, flat = invent("flat", preset="cnn_p", hierarchical=False, num_heads=1)
    _, single = invent("single", num_heads=1)
    double = [invent(f"double-{seed}", seed=seed)[1] for seed in range(3)]
    tables = report(tmp_path)

    f1 = [f1_score(truth, assigned, average="micro") for assigned in double]
    rows = {row["Model"]: row for row in tables["main"]}
    assert list(rows) == ["cnn_p", "cnn_hp", "cnn_hp num_heads=2"]
    interval = stats.t.interval(0.95, 2, np.mean(f1), stats.sem(f1))
    found = [float(rows["cnn_hp num_heads=2"][f"Micro-F1{end}"]) for end in ("", " low", " high")]
    np.testing.assert_allclose(found, [np.mean(f1), *interval])
    assert rows["cnn_p"]["Micro-F1 low"] == ""

    gain = np.mean(f1) - f1_score(truth, single, average="micro")
    assert float(tables["heads"][1]["Gain"]) == pytest.approx(gain)

    by_label = f1_score(truth, single, average=None) - f1_score(truth, flat, average=None)
    parents = np.array([label.parent for label in run.labels])
    assert len(tables["chapters"]) == 3
    for row in tables["chapters"]:
        expected = by_label[parents == row["Chapter"]].mean()
        assert float(row["cnn_hp − cnn_p"]) == pytest.approx(expected)
    wins = {row["Best"]: int(row["Total"]) for row in tables["best_attention"]}
    assert (wins["cnn_hp"], wins["cnn_p"]) == (sum(by_label > 0), sum(by_label < 0))

    counts = np.array([sum(code in row["labels"] for row in tiny.notes()) for code in run.codes])
    top = counts >= np.percentile(counts, 75)
    name = f"Q4 ({counts[top].min()}–{counts.max()})"
    expected = f1_score(truth[:, top], flat[:, top], average="micro")
    assert float(tables["quartiles"][1][name]) == pytest.approx(expected)
    assert list(tables["settings"][0])[3:] == ["hierarchical", "num_heads"]
    assert "published" not in tables


def test_the_bootstrap_agrees_with_scipys(invent, tmp_path):
    truth, good = invent("a", noise=0.3, dropout=0.2)
    _, poor = invent("b", noise=1.0)
    groups = read_groups([tmp_path / "runs"])
    (gap, low, high), p_value = Bootstrap(groups).difference(*groups)

    def difference(rows):
        first, second = (
            2 * (x & truth)[rows].sum() / (1 * x + truth)[rows].sum() for x in (good, poor)
        )
        return first - second

    rows = np.arange(len(truth))
    theirs = stats.bootstrap([rows], difference, method="percentile", random_state=0)
    assert gap == pytest.approx(difference(rows))
    np.testing.assert_allclose([low, high], theirs.confidence_interval, atol=0.015)
    assert p_value < 0.01
    assert Bootstrap(groups).difference(groups[0], groups[0]) == ((0, 0, 0), 1)


def test_a_label_on_a_cut_goes_up():
    parts = quartiles(dict(zip("abcde", [1, 2, 3, 4, 5], strict=True)))
    assert parts == {"Q1 (1–1)": ["a"], "Q2 (2–2)": ["b"], "Q3 (3–3)": ["c"], "Q4 (4–5)": [*"de"]}


def test_every_model_in_the_two_papers_tables_has_a_preset():
    rows = read_csv(Path(page.__file__).with_name("published.csv"))
    assert {row["preset"] for row in rows if not row["read_at"]} <= set(PRESETS)


def test_a_named_benchmark_brings_its_published_figures(invent, tmp_path):
    truth, assigned = invent("a", benchmark="mimic3-50")
    rows = {row["Published"]: row for row in report(tmp_path)["published"]}
    row = rows["CNN HP with 2 heads"]
    assert (row["Ours"], row["Micro-F1, published"]) == ("cnn_hp", "0.634")
    assert float(row["Micro-F1, ours"]) == pytest.approx(f1_score(truth, assigned, average="micro"))
    assert (rows["LAAT"]["Micro-F1, published"], rows["LAAT"]["Micro-F1, ours"]) == ("0.715", "")
    assert rows["CoLa-ICD (second hand)"]["Micro-F1, published"] == "0.741"
    assert "has 1,729 test notes" in (tmp_path / "report" / "report.html").read_text()


@pytest.mark.parametrize("change", [{"text": "another note"}, {"labels": ("A1", "A2", "B1", "C1")}])
def test_another_test_set_is_refused(change, invent, run, tmp_path):
    first, *rest = run.corpus().documents("test")
    invent("a")
    invent("b", notes=[*rest, first], seed=1)
    assert report(tmp_path)["main"][0]["Seeds"] == "2"
    invent("c", notes=[replace(first, **change), *rest], seed=2)
    with pytest.raises(InputError, match="15 have the same text and codes"):
        report(tmp_path)


def test_runs_that_cannot_be_compared_are_named(invent, tmp_path):
    with pytest.raises(InputError, match="is not a run"):
        report(tmp_path)
    invent("a")
    invent("b")
    with pytest.raises(InputError, match="same settings and seed"):
        report(tmp_path)
    (tmp_path / "runs/b/test_outcomes.jsonl").write_text("{}")
    with pytest.raises(InputError, match="missing or damaged"):
        report(tmp_path)
    (tmp_path / "runs/b/metrics.json").write_text("{}")
    with pytest.raises(InputError, match="without --skip-test"):
        report(tmp_path)


def test_an_unfinished_run_is_left_out_unless_it_is_named(invent, run, tmp_path, caplog):
    invent("a")
    invent("b", seed=1)
    replace(run.manifest, finished=False).write(tmp_path / "runs/b")
    assert [row["Seeds"] for row in report(tmp_path)["main"]] == ["1"]
    assert "runs/b is not finished" in caplog.text
    with pytest.raises(InputError, match="no trained weights yet"):
        icdkeras.compare(tmp_path / "runs/b", tmp_path / "report")


def test_a_report_replaces_only_its_own_files_and_needs_no_corpus(invent, corpus, tmp_path):
    invent("a")
    with pytest.raises(InputError, match="is not a report"):
        icdkeras.compare(tmp_path / "runs", tmp_path)
    assert "quartiles" in report(tmp_path)
    (tmp_path / "report/tables/mine.csv").write_text("a\n1\n")
    manifest = tmp_path / "runs/a/run.json"
    manifest.write_text(manifest.read_text().replace(json.dumps(str(corpus)), '"moved"'))
    assert report(tmp_path).keys() == {"main", "heads", "settings", "mine"}
    assert "quartiles" in report(tmp_path, data=corpus)
    with pytest.raises(InputError, match="are not those"):
        report(tmp_path, data=tiny.prepare(tmp_path / "other", tiny.notes(seed=1)))


def test_text_stays_text_in_every_format(tmp_path):
    table = Table("t", "", "", ["a_b", "F1"], [["=1+<b>&50% \\x", Estimate(0.5, 0.4, 0.6)]])
    table.write(tmp_path)
    assert (tmp_path / "t.csv").read_text().splitlines()[1].startswith("'=1+")
    assert "=1+&lt;b&gt;&amp;50%" in page.render("", [], [table])
    row = r"=1+\textless{}b\textgreater{}\&50\% \textbackslash{}x & 0.500 {\scriptsize $\pm$0.100}"
    assert row in (tmp_path / "t.tex").read_text()


def test_the_command_compares_real_runs_with_their_evidence(run, corpus, tmp_path, cli):
    svm = icdkeras.train("svm", corpus, tmp_path / "svm")
    out = tmp_path / "report"
    assert cli("compare", run.path, svm.path, "--out", out)[:2] == (0, f"{out / 'report.html'}\n")
    phrases = read_csv(out / "tables/phrases.csv")
    texts = [note.text for note in run.corpus().documents("test")]
    assigned = [code for note in run.predict(texts, evidence=True) for code in note.codes]
    assert {row["Code"] for row in phrases} == {code.code for code in assigned} != set()
    for row in phrases:
        found = [code.evidence[0] for code in assigned if code.code == row["Code"]]
        assert float(row["Energy"]) == pytest.approx(max(x.energy for x in found), abs=1e-4)
    words = [list(row.values())[3:] for row in read_csv(out / "tables/words.csv")]
    for row, shown, energies in zip(phrases, words[::3], words[1::3], strict=True):
        inside = {n: word[1:-1] for n, word in enumerate(shown) if word.startswith("[")}
        assert " ".join(inside.values()) == row["Phrase"]
        mean = np.mean([float(energies[n].replace("−", "-")) for n in inside])
        assert mean == pytest.approx(float(row["Energy"]), abs=0.01)
    figures = {path.name for path in (out / "figures").iterdir()}
    assert {"scores.pdf", "energies.png", "learning_curves.svg", "losses.svg"} <= figures
    assert "http" not in (out / "report.html").read_text().replace("http-equiv", "")

    assert cli("compare", run.path, svm.path, "--out", out, "--skip-evidence")[0] == 0
    assert not (out / "tables/phrases.csv").exists()
    assert not any(row["Phrase"] in (out / "report.html").read_text() for row in phrases)


def test_the_energies_are_those_of_the_chosen_notes_codes_and_seeds(invent, run, tmp_path, cli):
    for seed in range(3):
        invent(str(seed), seed=seed)
    texts = ["Lobar pneumonia, and slept well.", "Seen today with renal failure."]
    write_csv(tmp_path / "notes.csv", ["id", "text"], enumerate(texts))
    command = ("compare", tmp_path / "runs", "--out", tmp_path / "report")
    chosen = ("--notes", tmp_path / "notes.csv", "--codes", "C1,B1", "--seeds", "0,2")
    assert cli(*command, *chosen)[0] == 0
    explained = run.explain(texts, codes=["C1", "B1"])
    expected = np.concatenate([note.energy.ravel() for note in explained])
    data = read_csv(tmp_path / "report/figures/energies.csv")
    boxes = read_csv(tmp_path / "report/tables/energies.csv")
    assert [row["Model"] for row in boxes] == ["cnn_hp, seed 0", "cnn_hp, seed 2"]
    assert [float(row["energy"]) for row in data] == pytest.approx([*expected] * 2, abs=1e-4)
    assert texts[1][int(data[-1]["start"]) : int(data[-1]["end"])] == "failure"
    quartiles = [float(boxes[0][name]) for name in ("Q1", "Median", "Q3")]
    assert quartiles == pytest.approx(np.percentile(expected, [25, 50, 75]), abs=1e-4)
    for wrong in (["--codes", "Z9"], ["--seeds", "7"], ["--seeds", "all", "--skip-evidence"]):
        assert cli(*command, *wrong)[0] == 2


def test_python_may_choose_with_arrays_and_an_error_quotes_no_note(invent, tmp_path):
    invent("a")
    compare = partial(icdkeras.compare, tmp_path / "runs", tmp_path / "report")
    compare(notes=pd.Series(["Lobar pneumonia.", "Slept."]), codes=np.array(["C1", "B1"]), seeds=0)
    (box,) = read_csv(tmp_path / "report/tables/energies.csv")
    assert (box["Model"], box["Energies"]) == ("cnn_hp, seed 0", str(3 * 2 * 2))
    with pytest.raises(InputError, match="as a list") as error:
        compare(notes="She has gout. " * 40)
    assert "gout" not in str(error.value)


def test_the_sample_of_energies_favours_no_note(run, monkeypatch):
    monkeypatch.setattr(attention, "SAMPLED_ENERGIES", 600)
    notes = [Document(str(size), "slept well " * size) for size in (20, 60, 20, 60) * 2]
    found = attention.read_attention(run, notes, run.codes)
    assert (found.num_energies, len(found.energies)) == (640 * 6 * 2, 600)
    assert (found.energies["id"] == "60").mean() == pytest.approx(0.75, abs=0.05)


def test_a_studys_runs_keep_their_names(invent, tmp_path):
    for seed in range(2):
        invent(f"plain/seed-{seed}", seed=seed, tensorboard=bool(seed))
    invent("ours/wide/seed-0", patience=9)
    invent("elsewhere", patience=7)
    rows = {row["Model"]: row["Seeds"] for row in report(tmp_path)["main"]}
    assert rows == {"plain": "2", "ours/wide": "1", "cnn_hp patience=7": "1"}
