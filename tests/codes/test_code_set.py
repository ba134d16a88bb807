"""A code set, and its warnings. The expected codes are those of the tabular list."""

import random
from dataclasses import replace
from datetime import date

import pytest

from icdkeras.codes import tabular
from icdkeras.codes.code_set import CodeSet
from icdkeras.codes.icd10cm import building
from icdkeras.codes.icd10cm.building import built_in_code_set
from icdkeras.codes.lexicon import Lexicon
from icdkeras.codes.mentions import Source
from icdkeras.codes.ranges import code_ranges
from icdkeras.codes.rules import COLUMNS, RuleRow
from icdkeras.codes.sheet_checks import check
from icdkeras.codes.terms import Term


@pytest.fixture(scope="module")
def code_set():
    return built_in_code_set()


def rule(line):
    return RuleRow.parse(
        dict(zip(COLUMNS, f"{line}|4.2|Our policy.".split("|"), strict=True)), "icd10cm"
    )


def test_its_tables_name_only_codes_that_exist(code_set):
    listed = code_set.tabular
    codes = [term.code for term in code_set.terms] + [row.gift for row in code_set.rules]
    codes += [row[x] for row in code_set.facts["history"] for x in ("personal", "family")]
    assert [code for code in codes if code and not listed.is_billable(code)] == []
    runs = {
        run for row in code_set.rules for x in (row.codes, *row.when, row.replaces) for run in x
    }
    assert [str(run) for run in runs if run.first not in listed.entries] == []
    assert all(row.section.startswith("I.") for row in code_set.rules)


def test_it_has_codes_for_the_days_of_its_years_alone(code_set):
    assert {"R05.9", "R05"} & set(code_set.codes_on(date(2021, 10, 1))) == {"R05.9"}
    assert {"R05.9", "R05"} & set(code_set.codes_on(date(2021, 9, 30))) == {"R05"}
    assert code_set.codes_on(date(2015, 9, 30)) is code_set.codes_on(date(2027, 10, 1)) is None
    one_year = replace(code_set, years=None)
    assert one_year.codes_on(date(2026, 10, 1))
    assert one_year.codes_on(date(2026, 9, 30)) is None


def test_it_is_stored_whole_and_holds_no_words_of_a_note(tmp_path):
    terms = [Term("I10", source.name, source) for source in Source]
    listed = tabular.Tabular("FY2099", {"I10": tabular.Entry("I10", "Hypertension")})
    own = building.code_set(listed, terms, Lexicon.of("en"), [rule("give||I10|E11 + N18.1-N18.4|")])
    own.save(tmp_path / "stored")
    assert CodeSet.load(tmp_path / "stored") == own
    assert {x.source for x in own.terms} == set(Source) - {Source.EVIDENCE, Source.MINED}


@pytest.mark.parametrize(
    ("row", "sheet", "expected"),
    [
        ("give||Z79.4|E10|", "E10.9", ["E10.9 needs Z79.4. Our policy. (4.2)"]),
        ("give||Z79.4|E10|", "E10.9 Z79.4", []),
        ("give|if named|Z79.4|E10|", "E10.9", []),
        ("remove|always|R53.83||", "R53.83", ["R53.83 is not coded. Our policy. (4.2)"]),
        (
            "order|before|J45|K21|",
            "K21.9 J45.909",
            ["Code J45.909 first, before K21.9. Our policy. (4.2)"],
        ),
        # Each of these overrules a built-in row.
        ("give||R05.9|J18|", "J18.9 R05.9", []),
        ("remove|always|I12.9||", "I10 N18.4", []),
        ("order|first|W19||", "W19.XXXA S72.002A", []),
    ],
)
def test_a_hospitals_rows_warn_and_have_the_last_word(code_set, row, sheet, expected):
    findings = check(replace(code_set, own_rules=(rule(row),)), sheet.split())
    assert [finding.message for finding in findings] == expected


@pytest.mark.parametrize(
    ("sheet", "expected"),
    [
        ("E11.9 I10 N39.0 J44.1 0DTJ4ZZ", []),  # their instructions apply to some patients only
        ("R05", [("not_billable", "R05")]),
        ("K35.99", [("not_listed", "K35.99")]),
        ("E10.9 E11.9", [("excludes1", "E11.9")]),
        ("E11.22", [("companion", "E11.22")]),
        ("E11.22 N18.4", []),
        ("N18.4 E11.22", [("order", "N18.4")]),
        ("I13.0 N18.4", [("companion", "I13.0")]),
        ("I13.0 I50.22 N18.4", []),
        ("I12.9 N18.6", [("companion", "I12.9")] * 2),  # a stage of its own, or else I12.0
        ("I10 N18.4", [("companion", "I10")]),
        ("I12.9 I10 N18.4", [("remove", "I10")]),
        ("J18.9 R05.9", [("remove", "R05.9")]),
        ("N18.31 N18.4", [("remove", "N18.4")]),
        ("W19.XXXA S72.002A", [("order", "W19.XXXA")]),
        ("D63.1", [("companion", "D63.1")]),
        ("F02.80", [("companion", "F02.80")]),
        ("G30.9 F02.80", []),
    ],
)
def test_rules_warn_of_what_the_rows_forbid(code_set, sheet, expected):
    findings = check(code_set, sheet.split())
    assert [(finding.kind, finding.code) for finding in findings] == expected


def test_warnings_follow_a_model_that_has_another_years_codes():
    listed = tabular.built_in()
    # In this invented year E11.22 is split, M10.9 is retired, and R05 is one code again.
    gone = ("E11.22", "M10.9", "R05")
    codes = [x for x in listed.entries if listed.is_billable(x) and not x.startswith(gone)]
    year = built_in_code_set("FY2099", dict.fromkeys([*codes, "E11.221", "R05"], ""))
    kinds = {
        code: [finding.kind for finding in check(year, [code]) if finding.kind != "companion"]
        for code in ("E11.221", "E11.22", "M10.9", "R05", "R05.9", "I10")
    }
    assert kinds == {
        "E11.221": [],
        "E11.22": ["not_billable"],
        "M10.9": ["not_listed"],
        "R05": [],
        "R05.9": ["not_listed"],
        "I10": [],
    }
    assert year.tabular.notes("E11.221", "use_additional") == listed.notes(
        "E11.22", "use_additional"
    )
    assert listed.is_billable("E11.22")


def test_a_hospital_cannot_use_a_mode_that_reads_the_note():
    with pytest.raises(ValueError, match="built-in rows only"):
        rule("replace|presumed|I12.9|I10 + N18|I10").check_own()
    rule("remove|lower|N18||").check_own()


def test_the_tables_of_circumstances_name_only_codes_that_exist(code_set):
    tables = ("circumstances", "mentions", "stated_codes", "drugs", "sites")
    columns = ("codes", "becomes", "code", "stem", "long_term", "if_chronic", "secondary")
    cells = (row.get(x, "") for name in tables for row in code_set.facts[name] for x in columns)
    ends = {end for cell in cells for run in code_ranges(cell) for end in run}
    assert len(ends) > 200
    assert ends - code_set.tabular.entries.keys() == set()


def test_the_rows_that_are_passed_over_would_find_nothing(monkeypatch):
    whole, chance = built_in_code_set(), random.Random(0)
    sheets = [[]]
    for rows in (chance.sample(whole.rules, 3) for _ in range(40)):
        runs = (ranges[0] for row in rows for ranges in (row.codes, *row.when))
        sheets.append(list(dict.fromkeys(run.first for run in runs if chance.random() < 0.8)))
    found = [check(whole, codes) for codes in sheets]
    assert sum(finding.kind == "companion" for sheet in found for finding in sheet) > 5
    monkeypatch.setattr(type(whole), "rules_about", lambda self, codes: self.rules)
    assert found == [check(whole, codes) for codes in sheets]
