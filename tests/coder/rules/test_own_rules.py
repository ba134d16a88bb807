"""A hospital's rows, on a coder of a few codes."""

from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from icdkeras import InputError
from icdkeras.coder import editing
from icdkeras.coder.assembly import assemble
from icdkeras.coder.compiling import compile_dictionary
from icdkeras.coder.dictionary import Dictionary
from icdkeras.coder.findings import code_findings
from icdkeras.coder.running import OnTexts
from icdkeras.codes.icd10cm import building
from icdkeras.codes.icd10cm.cdc_files import Release
from icdkeras.codes.lexicon import Lexicon
from icdkeras.codes.mentions import Rule, Source
from icdkeras.codes.rules import COLUMNS, RuleRow
from icdkeras.codes.tabular import Entry, Tabular
from icdkeras.codes.terms import Term
from icdkeras.corpora import Label
from icdkeras.tokenizers.base import model_inputs

TERMS = {
    **{"A36": "diphtheria", "A37": "pertussis", "B05": "measles", "B06": "rubella"},
    **{"B26": "mumps", "B86": "scabies", "L40": "psoriasis", "L70": "acne", "L80": "vitiligo"},
    **{"M10": "gout", "M41": "scoliosis", "W19": "fall", "Z79": "insulin", "Z91": "allergy"},
}
ROWS = [
    "give||Z91|A36 + A37|",
    "give||W19|M41|",
    "give|if_named|Z79|M10|",
    "replace||B26|B05 + B06|B05",
    "remove|always|B86||",
    "remove||L70|L40|",
    "order|before|L80|L40|",
    "order|after|L80|M10|",
]
# A note's assessment, and its codes in sequence.
CASES = {
    "pertussis. acne. diphtheria": "A37 Z91 L70 A36",
    "pertussis. no diphtheria": "A37",
    "scoliosis. acne": "M41 L70 W19",
    "gout\nMedications: insulin": "M10 Z79",
    "gout\nMedications: no insulin": "M10",
    "measles. rubella": "B26 B06",
    "scabies": "",
    "acne. psoriasis": "L40",
    "psoriasis. vitiligo. gout": "M10 L80 L40",
    "": "",
}


def tabular(codes):
    return Tabular("FY2099", {code: Entry(code, TERMS[code]) for code in codes})


def parsed(*rows):
    cells = (dict(zip(COLUMNS, f"{row}||Why.".split("|"), strict=True)) for row in rows)
    return [RuleRow.parse(row, "icd10cm") for row in cells]


@pytest.fixture(scope="module")
def coder():
    return small_coder(parsed(*ROWS))


def small_coder(own_rules):
    dictionary = Dictionary(
        [Label(code) for code in TERMS],
        ["icd10cm"],
        Lexicon.of("en"),
        tabular(TERMS),
        [Term(code, text, Source.LEXICON) for code, text in TERMS.items()],
        own_rules=own_rules,
    )
    dictionary = replace(dictionary, with_network=False)
    return assemble(dictionary, compile_dictionary(dictionary, 1000))


def sequences(coder, notes, threshold=0.5):
    """For each note, its codes in sequence, and the rule of every label."""

    def run(tokens):
        coded = coder.model.code(model_inputs(tokens, threshold=threshold))
        return code_findings(coded, coded.logits >= np.log(threshold / (1 - threshold)))

    found, codes = (
        OnTexts(lambda texts: run(coder.tokenizer(texts)))([f"Assessment: {x}" for x in notes]),
        [*TERMS],
    )
    listed = [" ".join(codes[n] for n in np.argsort(row) if row[n]) for row in found["sequence"]]
    return listed, [dict(zip(codes, row, strict=True)) for row in found["rule"]]


def test_each_kind_of_row_is_obeyed_and_reported(coder):
    listed, rules = sequences(coder, CASES)
    assert dict(zip(CASES, listed, strict=True)) == CASES
    rules = dict(zip(CASES, rules, strict=True))
    assert rules["scabies"]["B86"] == rules["scoliosis. acne"]["W19"] == Rule.OWN_RULE
    assert rules["scoliosis. acne"]["L70"] == Rule.TERM


def test_rows_hold_whatever_the_scorer_and_the_threshold_say(coder):
    scorer = coder.model.code_scorer.coding
    before = scorer.get_weights()
    # Now it assigns every code that the note names, even a denied one.
    scorer.change.assign(30.0 * (np.array(scorer.names) == "always"))
    try:
        listed, _ = sequences(coder, ["scabies", "acne. no psoriasis", "no scoliosis"], 0.9)
    finally:
        scorer.set_weights(before)
    assert listed == ["", "L40", "M41 W19"]
    assert sequences(coder, ["scoliosis"], threshold=0.9999)[0] == [""]


def test_the_same_rows_work_as_built_in_ones(monkeypatch):
    monkeypatch.setattr(building, "_rules", lambda tabular: parsed(*ROWS))
    notes = ["pertussis. diphtheria", "measles. rubella", "scabies", "acne. psoriasis. vitiligo"]
    listed, rules = sequences(small_coder([]), notes)
    assert listed == ["A37 Z91 A36", "B26 B06", "", "L80 L40"]
    assert rules[2]["B86"] == rules[3]["L70"] == Rule.GUIDELINE


def test_an_update_that_retires_a_given_code_stops(coder):
    with pytest.raises(InputError, match="gives Z91"):
        editing.update_codes(
            coder, Release(tabular([*TERMS][:-1]), [], date(2098, 10, 1)), takes_all=False
        )
