import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of public corpora. Tests that ask for it are skipped without it."""
    folder = os.environ.get("ICDKERAS_TEST_DATA")
    if not folder:
        pytest.skip("ICDKERAS_TEST_DATA is not set")
    return Path(folder).resolve()
