"""Time `icdkeras prepare table` on a gzip of generated notes, and measure its peak memory.

python pipelines/bench_prepare.py 30000 300000
"""

import argparse
import gzip
import os
import random
import subprocess
import sys
import tempfile
import time
from itertools import accumulate
from pathlib import Path

from icdkeras import codes

LINES_A_NOTE = 140
NUM_CODES = 8_000


def write_notes(path: Path, size: int) -> None:
    """Notes like MIMIC's: about 10 KB in short lines, quoted, with 16 skewed ICD-9 codes each."""
    rng = random.Random(0)
    diagnoses = rng.sample(codes.all_codes("icd9cm"), NUM_CODES)
    weights = list(accumulate(1 / rank for rank in range(10, NUM_CODES + 10)))
    words = [word for code in diagnoses for word in codes.title_of(code).replace('"', "").split()]
    lines = [" ".join(rng.choices(words, k=9)) for _ in range(20_000)]
    with gzip.open(path, "wt", encoding="utf-8", newline="", compresslevel=1) as file:
        file.write("id,patient,text,codes\n")
        for id in range(size):
            text = "\n".join(rng.choices(lines, k=LINES_A_NOTE))
            assigned = {code.text for code in rng.choices(diagnoses, cum_weights=weights, k=16)}
            file.write(f'{id},{rng.randrange(size)},"{text}",{";".join(sorted(assigned))}\n')


def measure(source: Path, out: Path) -> tuple[float, float]:
    """The seconds that the command takes, and its peak resident memory in MB."""
    script = "import sys; from icdkeras.cli import main; sys.exit(main())"
    arguments = ["prepare", "table", str(source), "--out", str(out), "--code-system", "icd9"]
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-c", script, *arguments], stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"prepare ended with status {process.returncode}")
    # macOS counts bytes, and Linux kibibytes.
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, peak / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[30_000, 300_000], metavar="NOTES")
    parser.add_argument("--scratch", type=Path, help="a folder with 25 KB free for each note")
    args = parser.parse_args()
    rows = []
    for size in args.sizes:
        with tempfile.TemporaryDirectory(dir=args.scratch) as folder:
            source, out = Path(folder, "notes.csv.gz"), Path(folder, "corpus")
            write_notes(source, size)
            seconds, peak = measure(source, out)
            written = sum(file.stat().st_size for file in out.iterdir()) / 1e6
        rows.append(f"| {size:,} | {written:,.0f} MB | {seconds:,.0f} s | {peak:,.0f} MB |")
    print("| Notes | Corpus | Time | Peak memory |", "|---|---|---|---|", *rows, sep="\n")


if __name__ == "__main__":
    main()
