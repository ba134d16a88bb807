import json
import shutil

import numpy as np
import pytest
from sklearn.metrics import precision_recall_fscore_support

import icdkeras
from icdkeras import InputError
from icdkeras.corpora import Corpus, Document
from icdkeras.training import learn as learning
from tests import tiny

# These coders give each kidney code where the run's training notes gave the other.
SWAPPED = {"C1": "C2", "C2": "C1"}


def corrected(count, seed=7):
    for row in tiny.notes(count, seed):
        yield {**row, "labels": [SWAPPED.get(code, code) for code in row["labels"]]}


def documents(rows):
    return [Document(row["id"], row["text"], tuple(row["labels"])) for row in rows]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def figures(model, notes):
    truth = [[code in note.labels for code in model.codes] for note in notes]
    assigned = model.probabilities([note.text for note in notes]) >= model.threshold
    precision, recall, f1, _ = precision_recall_fscore_support(truth, assigned, average="micro")
    return {"micro_f1": f1, "micro_precision": precision, "micro_recall": recall}


@pytest.mark.slow
def test_a_corpus_is_learnt_and_compared_on_its_validation_split(run, tmp_path, cli):
    corpus = tiny.prepare(tmp_path / "later", list(corrected(180)))
    before, out = contents(run.path), tmp_path / "new"
    longer = ("--set", "epochs=25")  # the swapped codes must first unlearn their titles
    status, printed, _ = cli("learn", run.path, "--data", corpus, "--out", out, *longer)
    assert status == 0
    assert contents(run.path) == before

    new, report = icdkeras.load(out), json.loads((out / "learning.json").read_text())
    held_out = list(Corpus.open(corpus).documents("validation"))
    assert (report["notes_learnt"], report["notes_held_out"]) == (120, 30)
    assert report["old"] == pytest.approx(figures(run, held_out))
    assert report["new"] == pytest.approx(figures(new, held_out))
    assert report["new"]["micro_f1"] > report["old"]["micro_f1"] + 0.1
    assert f"{report['new']['micro_f1']:.3f}" in printed
    assert new.config == run.config
    assert new.threshold != run.threshold
    assert icdkeras.evaluate(new, split="validation")["notes_seen_in_training"] == 0
    assert not (out / "unfinished").exists()
    with pytest.raises(InputError, match="it was made from run"):
        icdkeras.train("cnn_hp", corpus, out)


def test_held_out_notes_are_scored_first_and_then_learnt(run, corpus, tmp_path, monkeypatch):
    old_notes = list(Corpus.open(corpus).documents("train"))[:10]
    new_notes = documents(corrected(30))
    events = []

    def teach(old, config, material, folder):
        events.append(("learn", {*material.notes, *material.held_out * material.learn_held_out}))
        return learning._Pupil(old.probabilities, old.codes, old.threshold)

    monkeypatch.setattr(learning, "_teach", teach)
    monkeypatch.setattr(
        learning._Pupil, "figures", lambda _, notes: events.append(("score", set(notes)))
    )
    icdkeras.learn(run, [*old_notes, *new_notes, *new_notes], tmp_path / "new")
    (_, first), (action, held_out), (_, last) = events[:3]
    assert (action, len(held_out)) == ("score", 6)
    assert held_out < set(new_notes)
    assert not first & held_out
    assert last == first | held_out == {*old_notes, *new_notes}


def test_one_note_is_learnt_and_a_code_outside_the_labels_is_named(run, tmp_path, caplog):
    note = Document("1", "the patient slept well with renal failure", ("C2", "Z9"))
    before = run.probabilities([note.text])[0]
    report = icdkeras.learn(run, [note], tmp_path / "new")
    new = icdkeras.load(tmp_path / "new")
    after = new.probabilities([note.text])[0]
    rejected, given = run.codes.index("C1"), run.codes.index("C2")
    assert after[rejected] < before[rejected]
    assert after[given] > before[given]
    assert (report["old"], report["new"], report["unknown_codes"]) == (None, None, ["Z9"])
    assert "such as Z9" in caplog.text
    assert (new.codes, new.threshold) == (run.codes, run.threshold)
    np.testing.assert_array_equal(run.probabilities([note.text])[0], before)


@pytest.mark.slow
def test_a_run_of_the_first_release_learns_from_enough_notes_to_compare(released, tmp_path):
    old = icdkeras.load(released / "runs/cnn_hp")
    notes = [Document(str(n), f"visit {n} today", (old.codes[n % 2],)) for n in range(25)]
    report = icdkeras.learn(old, notes, tmp_path / "new", epochs=1)
    assert (report["notes_learnt"], report["notes_held_out"]) == (25, 5)
    assert icdkeras.load(tmp_path / "new").codes == old.codes
    assert not [path for path in (tmp_path / "new").iterdir() if path.name.startswith("tmp")]


@pytest.mark.slow
def test_a_seed_reproduces(run, tmp_path):
    notes = documents(corrected(8))
    for name in ("a", "b"):
        icdkeras.learn(run.path, notes, tmp_path / name, epochs=3)
    first, second = (icdkeras.load(tmp_path / name).logits([notes[0].text]) for name in "ab")
    np.testing.assert_allclose(first, second, atol=1e-4)


NOTE = Document("1", "renal failure", ("C1",))


@pytest.mark.parametrize(
    ("notes", "settings", "message"),
    [
        ([], {}, "no coded note"),
        (["renal failure"], {}, "must be an icdkeras.corpora.Document"),
        ([Document("1", "renal failure", "C1")], {}, "tuple of codes"),
        ([Document("1", "renal failure", ("N19",))], {}, "None of the notes' codes"),
        ([NOTE], {"hidden_dim": 3}, "cannot change hidden_dim"),
        ([NOTE], {"epoch": 3}, "Did you mean 'epochs'"),
        ([NOTE], {"learning_rate": 0}, "above 0"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(run, notes, settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        icdkeras.learn(run, notes, tmp_path / "new", **settings)
    assert not any(tmp_path.iterdir())


def test_what_cannot_learn_says_what_to_do(export, released, tmp_path):
    for model, message in ((export, "Name the run"), (released / "runs/svm", "train again")):
        with pytest.raises(InputError, match=message):
            icdkeras.learn(model, [NOTE], tmp_path / "new")


def test_no_folder_is_replaced(run, tmp_path):
    other = shutil.copytree(run.path, tmp_path / "other")
    for out, message in ((other, "exists"), (run.path / "inside", "never changes")):
        with pytest.raises(InputError, match=message):
            icdkeras.learn(run, [NOTE], out)
