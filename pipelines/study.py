"""Train every run of a study in `pipelines/studies/`, and print a table of their scores.

    python -m pipelines.study NAME [--source PATH] [--only TEXT]

Finished runs are skipped, cut-off ones resume, and a failed one does not stop the rest. Several
processes may work on one study at once.
"""

import argparse
import logging
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import Any

import pandas as pd

import icdkeras

STUDIES = Path(__file__).with_name("studies")
METRICS = ("micro_f1", "map")


def corpus_for(prepare: str, source: Path | None) -> Path:
    """`prepare` holds the arguments of `icdkeras prepare`, without the source and the output."""
    name, *flags = prepare.split()
    folder = Path("data", "studies", "-".join([name, *(flag.lstrip("-") for flag in flags)]))
    if not (folder / "corpus.json").exists():
        arguments = [name, *([str(source)] if source else []), *flags, "--out", str(folder)]
        subprocess.run([sys.executable, "-m", "icdkeras", "prepare", *arguments], check=True)
    return folder


def run_study(name: str, source: Path | None, only: str) -> tuple[list[dict[str, Any]], int]:
    """A row for each finished run, and the number that failed."""
    study = tomllib.loads((STUDIES / f"{name}.toml").read_text(encoding="utf-8"))
    rows, failed = [], 0
    for seed in study["seeds"]:
        for title, own in study["runs"].items():
            if only not in title:
                continue
            settings = {**study.get("common", {}), **own, "seed": seed}
            model, prepare = settings.pop("model"), settings.pop("prepare")
            try:
                run = icdkeras.train(
                    model,
                    corpus_for(prepare, source),
                    Path("runs", "studies", name, title, f"seed-{seed}"),
                    score_test=study["split"] == "test",
                    cache=Path("runs", "studies", "vectors"),
                    **settings,
                )
            except Exception as error:
                print(f"{title}, seed {seed}, failed: {error}", file=sys.stderr)
                failed += 1
                continue
            scores = {metric: run.metrics[study["split"]][metric] for metric in METRICS}
            print(title, f"seed {seed}", scores, file=sys.stderr)
            rows.append({"run": title, **scores})
    return rows, failed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=sorted(path.stem for path in STUDIES.glob("*.toml")))
    parser.add_argument("--source", type=Path, help="the files for `icdkeras prepare`")
    parser.add_argument("--only", default="", help="only the runs with this in their name")
    args = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("icdkeras").setLevel(logging.INFO)
    rows, failed = run_study(args.name, args.source, args.only)
    if rows:
        table = pd.DataFrame(rows).groupby("run", sort=False).agg(["mean", "std", "count"])
        print(table.to_string(float_format="%.3f"))
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
