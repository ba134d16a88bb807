"""The code of docs/own_model.md runs as it is written, from the first block to the last."""

import json
import re
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from icdkeras.corpora import read_csv
from icdkeras.families import FAMILIES
from tests import tiny

PAGE = Path(__file__).parents[1] / "docs" / "own_model.md"


@pytest.mark.slow
def test_the_page_leads_from_a_class_to_a_comparison(cli, corpus, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    request.addfinalizer(lambda: sys.modules.pop("my_heads", None))
    # The model is smaller than a reader's. So is the corpus, which has no code system to read.
    presets = FAMILIES["attention"].presets
    small = {**presets["cnn_r"].tuned, **tiny.SETTINGS, "max_tokens": 30}
    monkeypatch.setitem(presets, "cnn_r", replace(presets["cnn_r"], tuned=small))
    table = f"{corpus.with_name('notes.jsonl')} --titles {corpus.with_name('titles.csv')}"
    text = PAGE.read_text().replace("prepare demo", f"prepare table {table}")

    names = {}
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if file := re.match(r"# (\w+\.\w+)\n", code):
            Path(file[1]).write_text(code)
        elif language == "python":
            exec(code, names)
        else:
            for line in code.splitlines():
                status, printed, errors = cli(*shlex.split(line)[1:])
                assert status == 0, errors

    assert names["run"].model.head.scale == 5
    assert len(json.loads(printed.splitlines()[0])["codes"]) == 3
    tables = Path("runs/studies/cosine/report/tables")
    own = "cosine"
    assert {row["Model"]: row["Seeds"] for row in read_csv(tables / "main.csv")} == {
        "cnn_r": "3",
        own: "3",
    }
    assert own in {row["Best"] for row in read_csv(tables / "best_attention.csv")}
