import argparse
import tempfile
from contextlib import nullcontext
from pathlib import Path

from pipelines import bench_all
from pipelines.bench_all.cases import CASES, Inputs
from pipelines.measuring import measure_family

GROWTH = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=bench_all.__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--source", type=Path, help="CodiEsp's archive (default: download it)")
    parser.add_argument("--notes", type=int, default=30, help="in the small input, up to 100")
    parser.add_argument("--work", type=Path, help="keep the inputs and models here for next time")
    args = parser.parse_args()
    if unknown := set(args.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(unknown)}")
    sizes = (args.notes, GROWTH * args.notes)
    print(f"| Case | {sizes[0]:,} notes | {sizes[1]:,} notes | For each further note |")
    print("|---" * 4 + "|")
    with nullcontext(args.work) if args.work else tempfile.TemporaryDirectory() as folder:
        inputs = [Inputs(Path(folder), args.source, size) for size in sizes]
        for name in args.cases or CASES:
            case = CASES[name]
            small, *large = (measure_family(*x.command(name)) for x in inputs[: 1 + case.grows])
            cells = [f"{seconds:.1f} s, {peak / 2**30:.1f} GB" for seconds, peak in (small, *large)]
            further = [f"{1000 * (x[0] - small[0]) / (sizes[1] - sizes[0]):.0f} ms" for x in large]
            print(f"| {' | '.join([f'`{name}`', *cells, *further, '', ''][:4])} |", flush=True)


if __name__ == "__main__":
    main()
