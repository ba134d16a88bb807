import random
from collections import Counter

import pytest

from icdkeras.corpora.splitting import hold_out
from icdkeras.errors import InputError

HELD_OUT = ["validation", "test"]


@pytest.fixture(scope="module")
def labels():
    """Skewed labels, and one more on each note that no other note has."""
    rng = random.Random(0)
    weights = [1 / rank for rank in range(1, 41)]
    return [
        [*sorted(set(map(str, rng.choices(range(40), weights, k=rng.randrange(4))))), f"once{i}"]
        for i in range(1000)
    ]


def test_each_label_is_shared_out_in_proportion(labels):
    splits = hold_out(labels, HELD_OUT, seed=0)
    assert Counter(splits) == pytest.approx({"train": 800, "validation": 100, "test": 100}, abs=5)
    for label in map(str, range(40)):
        sides = Counter(split for split, note in zip(splits, labels, strict=True) if label in note)
        assert sides["test"] == pytest.approx(sides.total() / 10, abs=2)
        assert len(sides) == 3 or sides.total() < 10


def test_a_patient_stays_on_one_side(labels):
    patients = random.Random(1).choices(range(300), k=len(labels))
    splits = hold_out(labels, HELD_OUT, 0, patients)
    assert len(set(zip(patients, splits, strict=True))) == len(set(patients))
    assert Counter(splits) == pytest.approx({"train": 800, "validation": 100, "test": 100}, abs=15)


def test_the_seed_decides_the_split(labels):
    a, b, c = (hold_out(labels, HELD_OUT, seed) for seed in (1, 1, 2))
    assert a == b != c


@pytest.mark.parametrize("size", range(3, 12))
def test_no_split_is_empty(size):
    assert set(hold_out([["a"]] * size, HELD_OUT, 0)) == {"train", *HELD_OUT}


def test_too_few_patients_are_refused():
    with pytest.raises(InputError, match="at least 3 patients, and there are 2"):
        hold_out([["a"]] * 4, HELD_OUT, 0, ["p", "p", "q", "q"])
