"""Terms that are appended to a model's tables act as if the whole had been compiled again."""

from dataclasses import replace

import numpy as np
import pytest

from icdkeras.coder import compiling
from icdkeras.coder.assembly import assemble
from icdkeras.coder.candidates.term_matcher import KEY_WORDS
from icdkeras.coder.dictionary import Dictionary
from icdkeras.codes.lexicon import Lexicon
from icdkeras.codes.mentions import Source
from icdkeras.codes.tabular import Entry, Tabular
from icdkeras.codes.terms import Term
from icdkeras.corpora import Label

TITLES = {
    "M10": "Gout",
    "M10.0": "Idiopathic gout",
    "M10.7": "Other tophus",
    "M10.8": "Other bursitis",
    "M10.9": "Gout, unspecified",
    "M25": "Joint pain",
    "M25.1": "Pain in right knee",
    "M25.2": "Pain in left knee",
}
LEARNED = [
    Term("M10.0", "tophus", Source.EVIDENCE),  # it outranks a residual title
    Term("M10.8", "bursitis", Source.EVIDENCE),  # and this takes the place of one
    Term("M10", "zorbling toe", Source.EVIDENCE),
    Term("M10.0", "idiopathic gout", Source.EVIDENCE),  # which it has already
    Term("M25.1", "gout", Source.MINED),  # another code's words
    Term("M25.2", "childhood stage 2 aching knee", Source.MINED),
]


@pytest.fixture(scope="module")
def old():
    tabular = Tabular("FY2099", {})
    for code, title in TITLES.items():
        tabular.add(Entry(code, title, code[:3] if "." in code else ""))
    labels = [Label(code, train_count=int("." in code)) for code in TITLES]
    terms = [Term(code, title, Source.TITLE) for code, title in TITLES.items()]
    dictionary = Dictionary(labels, ["icd10cm"], Lexicon.of("en"), tabular, terms)
    dictionary = replace(dictionary, with_network=False)
    return assemble(dictionary, compiling.compile_dictionary(dictionary, 1000))


def by_term(tables):
    """What the matcher and the details hold of each term, with roots in the place of their ids."""
    matcher, details = tables["matcher"], tables["details"]
    roots = np.r_[0, matcher["roots"]]
    starts = matcher["key_starts"]
    is_keyed = set(matcher["keyed_terms"][starts[1] :] // KEY_WORDS)
    for root, first, end in zip(roots[1:], starts[1:], starts[2:], strict=False):
        places = np.divmod(matcher["keyed_terms"][first:end], KEY_WORDS)
        assert (roots[matcher["words"][places]] == root).all()
    for term, (first, count) in enumerate(np.c_[details["first_option"], details["num_options"]]):
        words = zip(roots[matcher["words"][term]], matcher["forms"][term], strict=True)
        options = [
            (details["label"][n], details["rule"][n], *roots[details["words"][n]])
            for n in range(first, first + count)
        ]
        yield term in is_keyed, set(words), options
    yield [np.where(details[x] > 0, roots[details[x]], -1).tolist() for x in ("sides", "stages")]


def test_appended_terms_give_the_tables_of_a_whole_compilation(old, monkeypatch):
    dictionary = old.dictionary.with_terms(LEARNED)
    whole = compiling.compile_dictionary(dictionary, 1000)
    monkeypatch.delattr(compiling, "compile_dictionary")
    quick = compiling.compile_after(dictionary, old.dictionary, old.compiled())
    assert list(by_term(quick.tables)) == list(by_term(whole.tables))
    assert [keyed for keyed, *_ in list(by_term(quick.tables))[-5:-1]] == [True, False, True, True]
    for layer in whole.tables.keys() - {"matcher", "details", "mention_rules"}:
        for name, table in whole.tables[layer].items():
            found = quick.tables[layer][name]
            np.testing.assert_array_equal(found, np.asarray(table, found.dtype), f"{layer} {name}")
    assert set(quick.tokenizer.spellings) == set(whole.tokenizer.spellings) > {"zorbling"}


@pytest.mark.parametrize("change", ["a heading is taught", "a title is added", "a term is gone"])
def test_any_other_change_is_compiled_whole(old, change, monkeypatch):
    before = old.dictionary
    dictionary = {
        "a heading is taught": replace(before, labels=[Label(x, train_count=1) for x in TITLES]),
        "a title is added": before.with_terms([Term("M10.9", "podagra", Source.OWN)]),
        "a term is gone": replace(before, terms=before.terms[1:]),
    }[change]
    monkeypatch.setattr(compiling, "compile_dictionary", lambda *_: "whole")
    assert compiling.compile_after(dictionary, before, old.compiled()) == "whole"
