import gc
import os
from pathlib import Path

import pytest

from tests import tiny

pytest.register_assert_rewrite("tests.export.rules", "tests.layers.statements")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# Tracing graphs makes millions of objects, which the collector would visit again and again.
gc.set_threshold(100_000, 20, 20)


@pytest.fixture(scope="session")
def real_data():
    """The folder of public corpora. Tests that ask for it are skipped without it."""
    folder = os.environ.get("ICDKERAS_TEST_DATA")
    if not folder:
        pytest.skip("ICDKERAS_TEST_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """The folder of a small synthetic corpus. Do not change it."""
    return tiny.prepare(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def run(corpus, tmp_path_factory):
    """A two-headed `cnn_hp` that has learnt the small corpus. Do not change it."""
    import icdkeras

    settings = {**tiny.SETTINGS, "epochs": 12, "num_heads": 2}
    return icdkeras.train("cnn_hp", corpus, tmp_path_factory.mktemp("run") / "run", **settings)


@pytest.fixture(scope="session")
def export(run, tmp_path_factory):
    """The folder of version 1 of `run`'s export. Do not change it."""
    import icdkeras

    return icdkeras.export_run(run, tmp_path_factory.mktemp("export"), top_k=5, explain_k=3)


@pytest.fixture
def cli(capsys):
    """Run the command, and return its status, output and errors."""
    from icdkeras.cli import main

    def call(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return (status, *capsys.readouterr())

    return call
