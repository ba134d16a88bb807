"""Each command works when it is started as a user starts it, and all that it writes is private.

A command that ends runs in this process, from its arguments on. A server is the installed program.
"""

import argparse
import json
import os
import re
import socket
import stat
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx2
import pytest

import icdkeras
from icdkeras.cli import _parser
from icdkeras.corpora import Corpus
from tests import tiny
from tests.cli.sources import SOURCES, write_lines

pytestmark = pytest.mark.usefixtures("open_umask")

PROGRAM = Path(sys.executable).with_name("icdkeras")
NOTES = "id,text\nn1,Seen with renal failure.\nn2,Lobar pneumonia.\n"
SMALL = " ".join(tiny.flags())
# A command line, a file that it must write, and words in that file.
QUICK = [
    ("predict {run} {notes} --out new/codes.csv", "new/codes.csv", "C1"),
    ("explain {run} {notes} --out new/page.html", "new/page.html", "Seen with"),
    ("phrases {run} {notes} --out phrases.csv", "phrases.csv", "renal"),
    ("words {run} {notes} --out words.csv", "words.csv", "renal"),
    ("ratings sheet {run} --out rated", "rated/sheet.csv", "renal"),
    ("evaluate {run} --plot plot.svg", "plot.svg", "<svg"),
    ("audit {run} {corpus}/test.jsonl --out new/findings.csv", "new/findings.csv", "suggested"),
    ("train svm --data {corpus} --out runs/svm", "runs/svm/tfidf/terms.json", "renal"),
    ("tune svm --data {corpus} --out search --max-trials 1", "search/trials.csv", "cost"),
    ("study {grid} --data {corpus} --out study", "study/svm/seed-0/metrics.json", "micro_f1"),
]
SLOW = [
    (f"train cnn_b --data {{corpus}} --out run --cache vectors {SMALL}", "run/run.json", "cnn_b"),
    ("learn {run} --data {corpus} --out later --set epochs=1", "later/learning.json", "micro_f1"),
    ("export {run} --out models/coder", "models/coder/1/assets/labels.csv", "renal failure"),
    ("compare {run} --out report", "report/report.html", "cnn_hp"),
    ("batch {run} {notes} --out coded --workers 1", "coded/_job.json", "cnn_hp"),
]
WITH_TESTS_OF_THEIR_OWN = {
    "lessons",
    "models",
    "add-codes",
    "codes update",
    "migrate",
    "ratings tally",
    "review",
    "serve",
}
RELEASE = """<ICD10CM.tabular><version>2099</version><chapter><section>
<diag><name>M10</name><desc>Gout</desc>
<diag><name>M10.9</name><desc>Urate arthritis</desc></diag></diag>
</section></chapter></ICD10CM.tabular>"""


@pytest.fixture
def given(tmp_path):
    """The folder of the user's own files."""
    (tmp_path / "given").mkdir()
    return tmp_path / "given"


@pytest.fixture
def work(tmp_path, monkeypatch):
    """The current folder, which holds only what a command wrote."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "work"


def modes(folder):
    return {stat.filemode(path.stat().st_mode) for path in folder.rglob("*")}


def assert_private(folder):
    assert modes(folder) - {"drwx------"} == {"-rw-------"}


def commands(parser, words=()):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, command in action.choices.items():
                yield from commands(command, (*words, name))
            return
    yield " ".join(words)


def test_no_command_is_left_out_of_these_tests():
    tested = {re.match(r"ratings \w+|\w+", line)[0] for line, *_ in QUICK + SLOW}
    tested |= WITH_TESTS_OF_THEIR_OWN
    assert set(commands(_parser())) == tested | {f"prepare {x.__name__}" for x in SOURCES}


@pytest.mark.parametrize("source", SOURCES)
def test_prepare(source, given, work, cli):
    status, _, errors = cli("prepare", source.__name__, *source(given), "--out", "data/corpus")
    assert status == 0, errors
    assert any(note.labels for note in Corpus.open("data/corpus").documents("train"))
    assert_private(work)


@pytest.mark.parametrize(
    ("line", "written", "words"),
    [
        pytest.param(*case, id=case[0].split()[0], marks=[pytest.mark.slow] * (case in SLOW))
        for case in QUICK + SLOW
    ],
)
def test_a_command_that_writes(line, written, words, run, corpus, given, work, cli):
    notes, grid = given / "notes.csv", given / "grid.toml"
    notes.write_text(NOTES)
    grid.write_text('split = "validation"\nseeds = [0]\ngrid = [{ models = ["svm"] }]\n')
    names = {"run": run.path, "corpus": corpus, "notes": notes, "grid": grid}
    status, _, errors = cli(*(word.format(**names) for word in line.split()))
    assert status == 0, errors
    assert words in Path(written).read_text(encoding="utf-8")
    assert_private(work)


def test_a_shared_run_stays_shared_when_it_is_replaced(corpus, work, cli, monkeypatch):
    train = ("train", "svm", "--data", corpus, "--out", "run")
    with monkeypatch.context() as patch:
        patch.setenv("ICDKERAS_UMASK", "027")
        assert cli(*train, "--skip-test")[0] == 0
    assert modes(work) == {"drwxr-x---", "-rw-r-----"}
    assert cli(*train, "--skip-test", "--overwrite")[0] == 0
    assert modes(work) == {"drwxr-x---", "-rw-r-----"}


def test_models():
    listed = subprocess.run([PROGRAM, "models"], capture_output=True, text=True, check=True).stdout
    assert {"icd10cm", "cnn_p"} <= {line.split()[0] for line in listed.splitlines()}


@pytest.mark.slow
def test_add_codes_and_codes_update(given, work, cli):
    rows = [{"id": n, "text": f"Gout, visit {n}.", "labels": ["M10.9"]} for n in range(10)]
    table = write_lines(given / "notes.jsonl", rows)
    (given / "terms.csv").write_text("code,title\nM10.9,Kingsway toe\n")
    (given / "2099.xml").write_text(RELEASE)
    for command in (
        ("prepare", "table", table, "--code-system", "icd10", "--out", "corpus"),
        ("train", "cnn_tied", "--data", "corpus", "--out", "first", "--set=labels=corpus"),
        ("add-codes", "first", given / "terms.csv", "--out", "ours"),
        ("codes", "update", "ours", given / "2099.xml", "--out", "next"),
    ):
        status, _, errors = cli(*command)
        assert status == 0, errors
    (found,) = icdkeras.load("next").predict(["Assessment: Kingsway toe."])[0].codes
    assert (found.code, found.title) == ("M10.9", "Urate arthritis")
    assert_private(work)


@contextmanager
def started(*arguments, **environment):
    """The installed program, with its output and errors in one stream."""
    with subprocess.Popen(
        [PROGRAM, *map(str, arguments)],
        env={**os.environ, **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def line_with(words, process):
    lines = []
    for line in process.stdout:
        if words in line:
            return line
        lines.append(line)
    pytest.fail("".join(lines))


@pytest.mark.slow
def test_review_takes_an_upload_and_a_decision(run, work):
    flags = ("--store", "app/reviews.db", "--port", 0, "--coder", "day", "--setting", "inpatient")
    with started("review", run.path, *flags) as app:
        link = httpx2.URL(line_with("day: ", app).split()[-1])
        coder = httpx2.Client(
            base_url=f"http://{link.host}:{link.port}",
            headers={"Authorization": f"Bearer {link.fragment}"},
            timeout=60,
            trust_env=False,
        )

        def upload(name, content, **setting):
            headers = {"X-File-Name": name}
            reply = coder.post("/api/files", content=content, headers=headers, params=setting)
            return coder.get(f"/api/encounters/{reply.raise_for_status().json()['first_key']}")

        with coder:
            first = upload("notes.csv", NOTES).json()
            assert (first["id"], first["setting"]) == ("n1", "inpatient")
            assert "C1" in [line["code"] for line in first["lines"]]
            other = upload("visit.txt", "Ureteric stone.", setting="outpatient").json()
            assert (other["id"], other["setting"]) == ("visit", "outpatient")
            finish = {"revision": first["revision"], "action": "finish"}
            coder.post(f"/api/encounters/{first['key']}/decisions", json=finish).raise_for_status()
            assert json.loads(coder.get("/api/download/jsonl").text)["id"] == "n1"
        assert_private(work)


@pytest.mark.slow
def test_serve_answers_by_itself_although_tf_serving_is_on_path(export, given):
    (given / "tensorflow_model_server").write_text("#!/bin/sh\nexit 1\n")
    (given / "tensorflow_model_server").chmod(0o700)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with started("serve", export.parent, "--rest-port", port, PATH=str(given)) as server:
        url = line_with("REST: ", server).split()[-1]
        notes = ["renal failure", "<p>Assessment:</p><p>No fever</p><p>renal failure</p>"]
        reply = httpx2.post(url, json={"instances": notes}, timeout=60, trust_env=False)
    plain, html = reply.json()["predictions"]
    assert (plain["markup"], plain["codes"][0], plain["assigned"][0]) == ("", "C1", True)
    assert (html["markup"], html["num_assigned"]) == ("HTML", 0)
