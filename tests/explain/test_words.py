import pytest

from icdkeras.corpora import read_csv

NOTE = "Slept well, =no new complaint; Renal Failure on ward."


def test_each_word_has_the_mean_of_its_heads_scores(run, tmp_path, cli):
    note, out = tmp_path / "n1.txt", tmp_path / "words.csv"
    note.write_text(NOTE)
    assert cli("words", run.path, note, "--codes", "A1, C1", "--out", out)[0] == 0
    (explained,) = run.explain([NOTE], codes=["A1", "C1"])
    for index, code in enumerate(explained.codes):
        rows = [row for row in read_csv(out) if row["code"] == code.code]
        assert [NOTE[int(x["start"]) : int(x["end"])] for x in rows] == [x["word"] for x in rows]
        for name in ("energy", "attention"):
            expected = getattr(explained, name)[index].mean(axis=0)
            assert [float(row[name]) for row in rows] == pytest.approx(expected, rel=1e-3)
        best = [row for row in rows if row["key_phrase"] == "1"]
        assert NOTE[int(best[0]["start"]) : int(best[-1]["end"])] == code.evidence[0].text

    assert cli("words", run.path, note, "--out", out)[0] == 0
    assert {row["code"] for row in read_csv(out)} == {"C1"}
    assert cli("words", run.path, note, "--codes", "Z9", "--out", out)[0] == 2
