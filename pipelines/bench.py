"""Time icdkeras beside a plain PyTorch statement of the same model, on synthetic notes.

    python -m pipelines.bench [CASE...]

Each measurement has a process of its own, so that its peak memory is its own. Our training time is
the last epoch of a real `icdkeras.train`, tf.data included. Our prediction starts from raw text,
while PyTorch is given token ids.
"""

import argparse
import json
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import icdkeras
from pipelines.workload import BATCH_SIZE, MAX_TOKENS, VOCABULARY, make_notes


class Case(NamedTuple):
    encoder: str
    num_labels: int
    num_notes: int  # few notes fill length buckets worse, which counts against icdkeras
    epochs: int  # with one, the time includes tracing the graph
    shortlist: int = 0
    baseline_steps: int = 2


CASES = {
    "cnn-50": Case("cnn", 50, 256, 2, baseline_steps=6),
    "cnn-8907": Case("cnn", 8907, 112, 1),
    "shortlist": Case("cnn", 8907, 160, 2, shortlist=128),
    "bigru-50": Case("bigru", 50, 96, 1),
    "cnn-70000": Case("cnn", 70_000, 16, 1, baseline_steps=0),  # dense, it would need over 40 GB
}
EXTRAS = ("predict", "explain")


def as_text(note: np.ndarray) -> str:
    return " ".join(f"w{word}" for word in note)


def write_corpus(folder: Path, case: Case) -> Path:
    notes, targets = make_notes(case.num_notes, case.num_labels)
    rows = [
        {"text": as_text(note), "labels": [f"c{n}" for n in np.flatnonzero(row)], "split": "train"}
        for note, row in zip(notes, targets, strict=True)
    ]
    rows += [{"text": s, "labels": ["c0"], "split": s} for s in ("validation", "test")]
    (folder / "notes.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    # The titles name every word, which makes the vocabulary whole.
    titles = np.array_split(
        np.arange(max(VOCABULARY, case.num_labels)) % VOCABULARY, case.num_labels
    )
    lines = (f"c{label},{as_text(title)}\n" for label, title in enumerate(titles))
    (folder / "titles.csv").write_text("code,title\n" + "".join(lines))
    corpus = folder / "corpus"
    icdkeras.prepare_table(folder / "notes.jsonl", corpus, titles=folder / "titles.csv")
    return corpus


def our_training(case: Case, folder: Path) -> float:
    run = icdkeras.train(
        f"{case.encoder}_p",
        write_corpus(folder, case),
        folder / "run",
        score_test=False,
        epochs=case.epochs,
        shortlist=case.shortlist,
        labels="corpus",
        min_count=1,
    )
    return case.num_notes / run.history["epochs"][-1]["seconds"]


def our_prediction(run: Path, num_labels: int) -> float:
    model, texts = icdkeras.load(run), [as_text(note) for note in make_notes(96, num_labels)[0]]
    model.predict(["w1"])
    return len(texts) / seconds(lambda: model.predict(texts, top_k=15))


def explain_ratio(run: Path) -> float:
    """The time of the `explain` signature over that of `serving_default`, for one long note."""
    import tensorflow as tf

    signatures = tf.saved_model.load(icdkeras.export_run(run, run.parent / "export")).signatures
    text = tf.constant([as_text(np.arange(MAX_TOKENS))])
    calls = [partial(signatures[name], text=text) for name in ("explain", "serving_default")]
    times = [[seconds(call) for call in calls] for _ in range(16)]
    explain, plain = np.median(times[1:], axis=0)
    return explain / plain


def their_speed(encoder: str, num_labels: int, steps: int, training: bool) -> float:
    import torch

    from pipelines import torch_baseline

    torch.set_flush_denormal(True)
    model = torch_baseline.Baseline(encoder, VOCABULARY, num_labels).train(training)
    optimizer = torch.optim.Adam(model.parameters(), 1e-4)

    def run(notes: list[np.ndarray], targets: np.ndarray) -> None:
        for batch in torch_baseline.batches(notes, targets, BATCH_SIZE):
            if training:
                torch_baseline.train_step(model, optimizer, batch)
            else:
                with torch.inference_mode():
                    model(batch[0]).sigmoid().topk(15)

    notes, targets = make_notes(steps * BATCH_SIZE, num_labels)
    run([notes[0][:200]], targets[:1])
    return len(notes) / seconds(lambda: run(notes, targets))


def seconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def with_peak_memory(function: Callable[..., float], *arguments: Any) -> tuple[float, float]:
    return function(*arguments), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


@cache
def measure(function: Callable[..., float], *arguments: Any) -> tuple[float, float]:
    """The function's result and its peak memory in GB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(with_peak_memory, function, *arguments).result()


def print_row(name: str, ours: tuple[float, float], theirs: tuple[float, float] | None) -> None:
    cells = [f"{speed:.2f} in {memory:.1f} GB" for speed, memory in filter(None, (ours, theirs))]
    cells += [f"{ours[0] / theirs[0]:.1f}x"] if theirs else ["not run", ""]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join([*CASES, *EXTRAS]))
    names = parser.parse_args().cases or [*CASES, *EXTRAS]
    if unknown := set(names) - {*CASES, *EXTRAS}:
        parser.error(f"no such case: {', '.join(unknown)}")
    print("| Case | icdkeras, notes/s | PyTorch, notes/s | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:

        def train(name: str) -> tuple[float, float]:
            Path(scratch, name).mkdir(exist_ok=True)
            return measure(our_training, CASES[name], Path(scratch, name))

        for name in (name for name in CASES if name in names):
            case = CASES[name]
            baseline = (case.encoder, case.num_labels, case.baseline_steps, True)
            print_row(name, train(name), measure(their_speed, *baseline) if baseline[2] else None)
        run = Path(scratch, "shortlist", "run")
        if set(names) & set(EXTRAS):
            train("shortlist")
        if "predict" in names:
            ours = measure(our_prediction, run, 8907)
            print_row("predict", ours, measure(their_speed, "cnn", 8907, 2, False))
        if "explain" in names:
            print(f"\nExplaining costs {measure(explain_ratio, run)[0]:.2f} times a prediction.")


if __name__ == "__main__":
    main()
