"""The notebook's first cell, with stand-ins for Colab and pip. CI runs it with the real pip."""

import importlib.metadata
import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

NOTEBOOK = Path(__file__).parents[2] / "pipelines" / "colab.ipynb"
WHEEL = "icdkeras-0.3.0-py3-none-any.whl"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Run the cell on a runtime that lacks icdkeras, and return what pip was asked for."""
    monkeypatch.chdir(tmp_path)
    cell = "".join(json.loads(NOTEBOOK.read_text())["cells"][1]["source"])
    present = {"tensorflow": [SimpleNamespace(name="tensorflow", version="2.21.0")]}
    monkeypatch.setattr(importlib.metadata, "distributions", lambda name: present.get(name, []))

    def run(package="", upload=None, status=0):
        def choose():
            for name in filter(None, [upload]):
                Path(name).touch()
                yield name

        def pip(words, **_):
            asked.extend(words[words.index("--quiet") + 1 :])
            return SimpleNamespace(returncode=status, stderr="No such host.")

        asked, drive = [], SimpleNamespace(mount=lambda path: None)
        colab = SimpleNamespace(drive=drive, files=SimpleNamespace(upload=choose))
        with monkeypatch.context() as patch:
            patch.setitem(sys.modules, "google.colab", colab)
            patch.setattr(subprocess, "run", pip)
            exec(cell.replace('PACKAGE = ""', f"PACKAGE = {package!r}"), {})
        return asked

    return run


def test_it_installs_an_upload_or_a_git_address_beside_the_runtimes_tensorflow(install, tmp_path):
    again = WHEEL.replace(".whl", " (1).whl")
    assert install(upload=again) == install() == [str(tmp_path / WHEEL), "tensorflow==2.21.0"]
    assert (tmp_path / WHEEL).exists()
    address = "https://example.org/icdkeras.git"
    assert install(address)[0] == install(f" git+{address}")[0] == f"git+{address}"


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({}, "There is no copy"),
        ({"package": "/content/drive/MyDrive/icdkeras"}, "is no wheel, zip or clone"),
        ({"upload": "notes.csv"}, "is no wheel, zip or clone"),
        ({"package": "https://example.org/icdkeras.git", "status": 1}, "No such host"),
    ],
)
def test_without_a_copy_it_says_what_to_do(install, given, cause):
    with pytest.raises(SystemExit, match=f"(?s){cause}.*Upload a wheel or a zip"):
        install(**given)
