"""Publishers' files, fetched once into a cache and held to a checksum."""

import hashlib
import os
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from platformdirs import user_cache_path

from icdkeras.corpora.progress import progress_bar
from icdkeras.errors import InputError
from icdkeras.storage import atomic_file

# Far above the 11 MB of the largest file, and a stop for a server that never ends its answer.
MAX_BYTES = 200_000_000


def download(url: str, sha256: str, otherwise: str) -> Path:
    """The cached copy of `url`. `otherwise` tells the user how to pass a copy of their own."""
    cache = Path(os.environ.get("ICDKERAS_CACHE") or user_cache_path("icdkeras"))
    path = cache / "downloads" / url.rpartition("/")[2]
    if path.is_file() and _checksum(path) == sha256:
        return path
    with atomic_file(path) as scratch:
        try:
            _fetch(url, scratch)
        except (OSError, HTTPException) as error:
            reason = getattr(error, "reason", error)
            raise InputError(
                f"Could not download {url} ({reason}). If this machine is offline, fetch it "
                f"elsewhere and {otherwise}."
            ) from None
        if (found := _checksum(scratch)) != sha256:
            raise InputError(
                f"The download of {url} has SHA-256 {found}, and {sha256} was expected. Try "
                f"again, or fetch a copy that you trust and {otherwise}: your own is not checked."
            )
    return path


def _fetch(url: str, path: Path) -> None:
    with (
        urlopen(url, timeout=30) as response,
        path.open("wb") as file,
        progress_bar(f"Downloading {url.rpartition('/')[2]}", response.length, "B") as bar,
    ):
        while file.tell() < MAX_BYTES and (block := response.read(1 << 16)):
            bar.update(file.write(block))


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
