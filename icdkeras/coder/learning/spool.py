"""An array that grows on disk, so that memory does not grow with the corpus."""

import mmap
from pathlib import Path
from typing import Any, cast

import numpy as np
import numpy.typing as npt

WINDOW_BYTES = 2**26  # of the file are in memory at a time


class _RowsOnDisk(np.memmap):
    """It lets go of the pages that it has read, which else would count as the process's memory."""

    def __getitem__(self, key: Any) -> Any:
        """A copy of the rows in a slice, or in an array of their numbers."""
        numbers = np.arange(*key.indices(len(self))) if isinstance(key, slice) else key
        windows = numbers * self.strides[0] // WINDOW_BYTES
        parts = []
        for part in np.split(numbers, np.flatnonzero(np.diff(windows)) + 1):
            parts.append(np.asarray(self)[part])
            cast(mmap.mmap, self.base).madvise(mmap.MADV_DONTNEED)
        return np.concatenate(parts)


class Spool:
    def __init__(self, path: Path, dtype: npt.DTypeLike) -> None:
        self.path, self.dtype = path, dtype
        self.shape: tuple[int, ...] = (0,)

    def append(self, rows: np.ndarray) -> None:
        with self.path.open("ab") as file:
            file.write(rows.astype(self.dtype).tobytes())
        self.shape = (self.shape[0] + len(rows), *rows.shape[1:])

    def rows(self) -> np.ndarray:
        if not self.shape[0]:
            return np.zeros(self.shape, self.dtype)
        if self.path.stat().st_size <= WINDOW_BYTES:
            return np.fromfile(self.path, self.dtype).reshape(self.shape)
        return _RowsOnDisk(self.path, self.dtype, "r", shape=self.shape)
