"""Time `learn` on real reports, with the model loaded, as it is in a running app.

python -m pipelines.bench_learn --source FOLDER [--notes 50 1600]
"""

import argparse
import tempfile
import zlib
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import icdkeras
from icdkeras.corpora import Document, Evidence
from icdkeras.quiet import import_tensorflow
from pipelines.measuring import seconds

if TYPE_CHECKING:
    from pipelines.icd10cm.material import Note

MARKED_ONE_IN = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--source", type=Path, required=True, help="the folder of public data")
    parser.add_argument("--notes", type=int, nargs="+", default=[50, 1600])
    args = parser.parse_args()
    import_tensorflow()
    from pipelines.icd10cm.material import reports

    model = icdkeras.load("icd10cm")
    model.warm_up()
    _ = model.code_set  # which the app loads as it starts, for its search
    for count in args.notes:
        notes = [
            Document(x.id, x.text, tuple(x.labels), _marks(x), setting=x.setting, release=2026)
            for x in islice(reports(args.source, "train"), count)
        ]
        with tempfile.TemporaryDirectory() as folder:
            taken = seconds(partial(icdkeras.learn, model, notes, Path(folder, "run")))
        print(f"{len(notes):,} reports: {taken:.0f} s", flush=True)


def _marks(note: "Note") -> tuple[Evidence, ...]:
    """As if a coder had selected the words of each tenth report's first mention."""
    chosen = note.mentions[:1] if zlib.crc32(note.id.encode()) % MARKED_ONE_IN == 0 else []
    return tuple(Evidence(x.codes[0], ((x.start, x.end),)) for x in chosen)


if __name__ == "__main__":
    main()
