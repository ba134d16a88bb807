import keras
import numpy as np
import pytest

import icdkeras
from icdkeras import InputError
from icdkeras.corpora import Document, Label
from icdkeras.layers.phrase_matcher import RADIUS, TAPER, Matches, PhraseMatcher
from icdkeras.layers.spelling_encoder import SPELLING_DIM, on_grid
from icdkeras.tied import phrases
from icdkeras.tied.dictionary import Dictionary, families
from tests import tiny

SETTINGS = {"embedding_dim": 12, "epochs": 6, "without": "meaning"}  # too few words for meanings
NEW = "the patient was seen today with cerebral aneurysm on ward"


@pytest.fixture(scope="module")
def tied(corpus, tmp_path_factory):
    return icdkeras.train("cnn_tied", corpus, tmp_path_factory.mktemp("tied") / "run", **SETTINGS)


def test_it_learns_and_points_at_a_misspelt_mention(tied):
    assert tied.metrics["test"]["micro_f1"] > 0.95
    note = f"{tiny.FILLER} Pleural efusions {tiny.FILLER}"
    top = tied.predict([note], top_k=1, evidence=True)[0].codes[0]
    assert top.code == "B2"
    assert "Pleural efusions" in top.evidence[0].text


def test_validation_and_test_labels_add_no_code_and_test_labels_no_score(corpus, tied, tmp_path):
    def relabelled(name, split):
        rows = [{**r, "labels": ["Z9"]} if r["split"] == split else r for r in tiny.notes()]
        other = tiny.prepare(tmp_path / name, rows)
        return icdkeras.train("cnn_tied", other, tmp_path / name / "run", **SETTINGS)

    same = relabelled("a", "test")
    np.testing.assert_array_equal(same.probabilities([NEW]), tied.probabilities([NEW]))
    other = relabelled("b", "validation")
    assert other.codes == tied.codes
    for name, table in vars(Dictionary.load(other.path)).items():
        np.testing.assert_array_equal(table, getattr(Dictionary.load(tied.path), name))


def test_added_codes_work_without_training(tied, tmp_path, cli):
    titles = tmp_path / "titles.csv"
    titles.write_text("code,title\nD1,Cerebral aneurysm\nD2,Septic shock\nC1,kidney shutdown\n")
    assert cli("add-codes", tied.path, titles, "--out", tmp_path / "more")[0] == 0
    more = icdkeras.load(tmp_path / "more")
    assert more.codes == [*tied.codes, "D1", "D2"]
    before, after = (model.probabilities([NEW, "kidney shutdown"]) for model in (tied, more))
    assert after[0, -2] > 100 * after[0, -1]
    assert more.predict([NEW], top_k=1)[0].codes[0].code == "D1"
    assert after[1, more.codes.index("C1")] > 2 * before[1, tied.codes.index("C1")]
    with pytest.raises(InputError, match="exists"):
        icdkeras.add_codes(tied, titles, tied.path)


def test_only_a_tied_run_takes_new_codes(run, tmp_path):
    with pytest.raises(InputError, match="Only cnn_tied"):
        icdkeras.add_codes(run, tmp_path / "titles.csv", tmp_path / "more")


def test_without_titles_it_learns_from_examples(tmp_path):
    bare = tiny.prepare(tmp_path / "bare", titles=False)
    run = icdkeras.train("cnn_tied", bare, tmp_path / "run", **SETTINGS)
    assert run.metrics["test"]["micro_f1"] > 0.95


def test_matching_against_numpy():
    generator = np.random.default_rng(0)
    # Few dimensions in use, so that words resemble each other to every degree.
    parts = [generator.normal(size=(30, 4)) for _ in range(2)]
    spelling, meaning = (np.asarray(on_grid(keras.ops.normalize(x.astype("f")))) for x in parts)
    spelling = np.pad(spelling, [(0, 0), (0, SPELLING_DIM - 4)])
    words = np.pad(generator.integers(1, 30, (8, 3)), [(0, 0), (0, 7)])
    weights = (words > 0) * np.array([0.5, 0.25, 0.25, *[0] * 7])
    matcher = PhraseMatcher(num_words=30, num_phrases=8)
    matcher.build((None, None, SPELLING_DIM + 4))
    matcher.set_weights([spelling, meaning, words, weights, np.zeros(8)])
    note = generator.integers(1, 30, 25)
    states = np.c_[spelling, meaning][note][None]
    matches = Matches.unpack(matcher(states, np.ones((1, 25), bool))[0])

    by_spelling, by_meaning = spelling @ spelling[note].T, meaning @ meaning[note].T
    alike = (np.maximum(by_spelling, 0.3 * by_spelling + 0.7 * by_meaning) - 0.3).clip(0) / 0.7
    distance = np.abs(np.arange(25)[:, None] - np.arange(25))
    near = (alike[:, None] * TAPER**distance * (distance <= RADIUS)).max(axis=2)
    cover = np.einsum("pw,pwn->pn", weights, near[words]).max(axis=1)
    order = np.asarray(matches.phrase)
    assert sorted(order) == list(range(8))
    np.testing.assert_allclose(
        (matches.strength * weights[order]).numpy().sum(1), cover[order], atol=3e-3
    )
    assert (np.diff(cover[order]) < 3e-3).all()


def test_mining_finds_what_goes_with_a_code():
    texts = ["x lobar pneumonia y", "z lobar pneumonia", "lobar x", "pneumonia z", "x y z"]
    notes = [
        phrases.Note(Document("", text), text.split(), [0] * (row < 2))
        for row, text in enumerate(texts)
    ]
    mined = list(phrases.mined_phrases(notes))
    assert mined[0] == phrases.Phrase(0, ("lobar", "pneumonia"), phrases.Kind.MINED, fragile=True)
    assert {phrase.words for phrase in mined[1:]} == {("lobar",), ("pneumonia",)}


def test_families_follow_icd_spelling():
    labels = [Label(code) for code in ("E11", "E11.9", "E11.65", "E10.9", "0BH17EZ", "0BH18EZ")]
    stems, leaves, _ = families(labels, icd=True)
    assert stems.tolist() == [2, 2, 2, 1, 0, 0]
    assert leaves.tolist() == [False, *[True] * 5]
