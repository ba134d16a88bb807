"""Code search and siblings. The expected codes are those of the tabular list."""

import pytest

from icdkeras.codes.icd10cm.building import code_set
from icdkeras.codes.lexicon import Lexicon
from icdkeras.codes.sheet_checks import check
from icdkeras.corpora import EncounterFacts, Label
from icdkeras.review.search.catalogue import Catalogue
from tests.lookup_model import LookupModel


@pytest.fixture(scope="module")
def catalogue():
    return Catalogue.for_model(LookupModel())


def search(catalogue, query):
    sure, rest = catalogue.ranked(query)
    return sure + rest


def codes(choices):
    return [choice.code for choice in choices]


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("T2DM", "E11.9"),
        ("htn", "I10"),
        ("ckd 3a", "N18.31"),
        ("R knee pain", "M25.561"),
        ("hip fracture, left", "S72.002A"),
        ("hypertensoin", "I10"),
        ("pneumoni", "J18.9"),
        ("acute renal failure", "N17.9"),
        ("e119", "E11.9"),
        (" n18.4 ", "N18.4"),
        ("Ménière’s disease right ear", "H81.01"),
        ("she was seen today in clinic for pain in the left foot", "M79.672"),
    ],
)
def test_a_search_puts_the_meant_code_first(catalogue, query, first):
    assert search(catalogue, query)[0].code == first


@pytest.mark.parametrize("query", ["", "zzzz", '"*(', "\0", "肺炎"])
def test_a_search_for_nothing_known_finds_nothing(catalogue, query):
    assert search(catalogue, query) == []


@pytest.mark.parametrize(
    ("code", "among_the_first"),
    [
        ("M25.561", {"M25.562", "M25.569"}),
        ("S72.001A", {"S72.002A", "S72.001D"}),
        ("N18.31", {"N18.32", "N18.4"}),
        ("E11.22", {"E10.22"}),
        ("N18.3", {"N18.30", "N18.31", "N18.32"}),
    ],
)
def test_siblings_differ_in_side_stage_or_type(catalogue, code, among_the_first):
    siblings = catalogue.siblings(code)
    assert among_the_first <= set(codes(siblings[:12]))
    assert all(sibling.billable for sibling in siblings)
    assert code not in codes(siblings)


def test_a_model_with_other_labels_searches_only_those():
    labels = (
        Label("401.9", "Unspecified essential hypertension"),
        Label("401.1", "Benign essential hypertension"),
        Label("fall risk", "Riesgo de caída", synonyms=("unsteady gait",)),
    )
    own = Catalogue(labels, code_set(None, [], Lexicon({"HTN": "hypertension"})))
    assert codes(search(own, "htn")) == codes(search(own, "401"))[::-1] == ["401.9", "401.1"]
    assert codes(search(own, "caida")) == codes(search(own, "gait")) == ["fall risk"]
    assert own.siblings("401.9") == [("401.1", "Benign essential hypertension", None, None)]
    assert check(own.code_set, ["401.9"]) == []


def test_an_encounter_is_searched_and_checked_in_its_own_year(catalogue):
    """R05 was split into R05.1 to R05.9 on 1 October 2021."""
    then = catalogue.for_encounter(EncounterFacts(date="2021-03-01"))
    assert search(then, "cough")[0][::2] == ("R05", True)
    assert "R05.9" not in codes(search(then, "cough, unspecified"))
    assert [x.code for x in check(then.code_set, ["R05", "R05.9"])] == ["R05.9"]
    assert catalogue.for_encounter(EncounterFacts()).choice("R05").billable is False
