import pytest

from icdkeras.codes import SYSTEMS, VERSIONS, Code, all_codes, mixes_versions, parse_code
from icdkeras.errors import InputError


@pytest.mark.parametrize(
    ("system", "typed", "spelled"),
    [
        ("icd9pcs", "0117 117 0040 4019 96.6", "01.17 11.7 00.40 40.19 96.6"),
        ("icd9cm", "042 0042 4019 486 V4581", "042 004.2 401.9 486 V45.81"),
        ("icd9cm", "E8497 E850 E8801 v45.81 486.", "E849.7 E850 E880.1 V45.81 486"),
        ("icd10cm", "E8801 I10 s72001a z20.818 C4A0", "E88.01 I10 S72.001A Z20.818 C4A.0"),
        ("icd10pcs", "0DB68ZX bw03zzz bw03", "0DB68ZX BW03ZZZ BW03"),
    ],
)
def test_the_dot_goes_where_the_system_puts_it(system, typed, spelled):
    assert [parse_code(code, [system]).text for code in typed.split()] == spelled.split()


@pytest.mark.parametrize(
    ("system", "typed"),
    [
        ("icd9cm", "38.9"),
        ("icd9cm", "42"),
        ("icd9cm", "E88.01"),
        ("icd9cm", "E88012"),
        ("icd9cm", "I10"),
        ("icd9cm", "nan"),
        ("icd9cm", "٤٠١"),
        ("icd9pcs", "401.9"),
        ("icd10cm", "401.9"),
        ("icd10pcs", "0DB.68ZX"),
        ("icd10pcs", "0OB68ZX"),
    ],
)
def test_what_has_another_shape_is_refused(system, typed):
    with pytest.raises(InputError, match="is not an ICD"):
        parse_code(typed, [system])


def test_digits_alone_can_be_a_diagnosis_or_a_procedure():
    assert parse_code("486", VERSIONS["icd9"]) == Code("icd9cm", "486")
    with pytest.raises(InputError, match=r"diagnosis 401\.9 or the ICD-9 procedure 40\.19"):
        parse_code("4019", VERSIONS["icd9"])


def test_a_prefix_tells_the_versions_apart():
    assert mixes_versions(["icd9pcs", "icd10cm"])
    assert not mixes_versions(VERSIONS["icd10"])
    assert parse_code("icd9:V01.0", list(SYSTEMS)) == Code("icd9cm", "V01.0")
    assert parse_code("icd10:V01.0", list(SYSTEMS)) == Code("icd10cm", "V01.0")
    with pytest.raises(InputError, match="ambiguous"):
        parse_code("V01.0", list(SYSTEMS))


@pytest.mark.parametrize("version", VERSIONS)
def test_a_spelled_code_says_which_kind_it_is(version):
    listed = [code for system in VERSIONS[version] for code in all_codes(system)]
    assert [parse_code(code.text, VERSIONS[version]) for code in listed] == listed


def test_a_note_in_the_code_column_is_not_quoted():
    with pytest.raises(InputError) as error:
        parse_code("Mrs Doe, 71", ["icd9cm"])
    assert "Doe" not in str(error.value)
