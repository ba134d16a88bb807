"""The time and the memory of a whole command, or of a function."""

import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from importlib import import_module
from typing import Any, TypeVar

import numpy as np
import psutil

SECONDS_BETWEEN_LOOKS = 0.1
PEAK_UNIT = 1 if sys.platform == "darwin" else 1024  # macOS counts bytes, and Linux kibibytes

Result = TypeVar("Result")


def measure(*arguments: object) -> tuple[float, int]:
    """The seconds that `icdkeras` takes with `arguments`, and its peak resident bytes."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "icdkeras", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"icdkeras {arguments[0]} ended with status {process.returncode}")
    return time.perf_counter() - start, usage.ru_maxrss * PEAK_UNIT


def measure_family(*command: object) -> tuple[float, int]:
    """The seconds that a program takes, and the most bytes that its processes held at one time."""
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as errors:
        process = psutil.Popen([*map(str, command)], stdout=subprocess.DEVNULL, stderr=errors)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(SECONDS_BETWEEN_LOOKS)
        if process.returncode:
            errors.seek(0)
            sys.exit(f"{errors.read().decode()}{command} ended with status {process.returncode}")
    return time.perf_counter() - start, peak


def seconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def product_rate(library: str, convert: str, size: int = 3072) -> float:
    """A library's best rate at float32 matrix products, in operations a second.

    `convert` names its function that takes a NumPy array.
    """
    matrix = getattr(import_module(library), convert)(np.ones((size, size), np.float32))
    return 2 * size**3 / min(seconds(lambda: matrix @ matrix) for _ in range(6))


def in_own_process(function: Callable[..., Result], *arguments: Any) -> tuple[Result, int]:
    """The function's result, and the peak resident bytes of a process that ran only it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, function, *arguments).result()


def _with_peak(function: Callable[..., Result], *arguments: Any) -> tuple[Result, int]:
    return function(*arguments), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * PEAK_UNIT
