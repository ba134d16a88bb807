"""Time the loading of an export, and its first and second request, each way in a new process.

python -m pipelines.bench_export EXPORT_VERSION
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

from icdkeras.quiet import import_tensorflow
from pipelines.measuring import in_own_process, seconds

NOTE = Path(__file__).parents[1] / "docs" / "example_note.txt"

Request = Callable[[], object]


def with_tensorflow(export: Path, note: str) -> Request:
    import tensorflow as tf

    loaded = tf.saved_model.load(export)
    return lambda: loaded.signatures["serving_default"](text=tf.constant([note]))


def with_icdkeras(export: Path, note: str) -> Request:
    import icdkeras

    model = icdkeras.load(export)
    return lambda: model.predict([note])


WAYS = {"tf.saved_model.load": with_tensorflow, "icdkeras.load": with_icdkeras}


def timed(way: str, export: Path) -> tuple[float, float, float]:
    import_tensorflow()
    import tensorflow_text  # noqa: F401

    start = time.perf_counter()
    request = WAYS[way](export, NOTE.read_text("utf-8"))
    return time.perf_counter() - start, seconds(request), seconds(request)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("export", type=Path, help="such as exported_models/icd10cm/1")
    export = parser.parse_args().export
    for way in WAYS:
        times, _ = in_own_process(timed, way, export)
        print("{}: loading {:.1f} s, first request {:.1f} s, second {:.2f} s".format(way, *times))


if __name__ == "__main__":
    main()
