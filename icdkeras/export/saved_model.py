"""Write the next version of an export, check it, and only then let a server see it."""

import os
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
import tensorflow as tf

from icdkeras.backends import on_jax
from icdkeras.corpora import write_labels
from icdkeras.errors import InputError
from icdkeras.export.card import model_card
from icdkeras.export.signatures import Signatures
from icdkeras.export.warmup import write_warmup
from icdkeras.runs import KerasRun, Run, exported, open_run
from icdkeras.runs.manifest import MANIFEST, package_versions
from icdkeras.storage import (
    PathLike,
    atomic_folder,
    clear_partial,
    exclusive,
    write_manifest,
    write_text,
)
from icdkeras.tokenizers.base import as_tensor

TOLERANCE = 1e-4


def export_run(run: Run | PathLike, out: PathLike, top_k: int = 50, explain_k: int = 15) -> Path:
    """Write `run` as a SavedModel in `out/<next version>/`, and return that folder.

    `serving_default` returns a note's `top_k` most probable codes, and `explain` `explain_k`.
    """
    out = Path(out)
    if min(top_k, explain_k) < 1:
        raise InputError(f"top_k and explain_k must be at least 1. Received: {top_k}, {explain_k}")
    if out.is_file() or (out / exported.MANIFEST).exists() or (out / MANIFEST).exists():
        raise InputError(f"{out} must be the folder that holds the numbered versions, or be new.")
    if on_jax() or tf.config.get_visible_devices("GPU"):
        return _export_elsewhere(run.path if isinstance(run, Run) else run, out, top_k, explain_k)
    run = open_run(run)
    if not isinstance(run, KerasRun):
        raise InputError(
            f"{run.preset} is not a Keras model, and has no export. `icdkeras predict {run.path}` "
            "reads the run itself."
        )
    with exclusive(out):
        clear_partial(out)
        version = out / str(max(exported.versions(out), default=0) + 1)
        with atomic_folder(version) as folder:
            _write(run, folder, Signatures(run, top_k, explain_k))
            _check(run, exported.Export(folder))
    return version


def _export_elsewhere(run: PathLike, out: Path, top_k: int, explain_k: int) -> Path:
    """JAX would put XLA ops into the graph and a GPU cuDNN ops, which stock TF Serving lacks."""
    command = [sys.executable, "-m", "icdkeras", "export", os.path.abspath(run), f"--out={out}"]  # noqa: PTH100
    environment = {**os.environ, "KERAS_BACKEND": "tensorflow", "CUDA_VISIBLE_DEVICES": "-1"}
    result = subprocess.run(
        [*command, f"--top-k={top_k}", f"--explain-k={explain_k}"],
        env={**environment, "JAX_PLATFORMS": "cpu"},
        capture_output=True,
        text=True,
    )
    if result.returncode == 2:
        raise InputError(result.stderr.rpartition("icdkeras: ")[2].strip())
    if result.returncode:
        raise RuntimeError(f"The export failed:\n{result.stderr}")
    return Path(result.stdout.splitlines()[-1])


def _write(run: KerasRun, folder: Path, signatures: Signatures) -> None:
    functions = signatures.functions()
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(signatures.module, str(folder), functions, options)
    write_labels(folder / exported.LABELS, run.labels)
    write_text(folder / "assets" / "model_card.md", model_card(run))
    data = {key: value for key, value in asdict(run.manifest.data).items() if key != "path"}
    manifest = {
        "preset": run.preset,
        "data": data,
        "num_labels": len(run.labels),
        "threshold": run.threshold,
        "max_tokens": run.config.max_tokens,
        "phrase_sizes": list(run.phrase_sizes),
        "top_k": signatures.top_k,
        "explain_k": signatures.explain_k,
        "metrics": run.metrics,
        "versions": package_versions(),
    }
    write_manifest(folder / exported.MANIFEST, exported.FORMAT_VERSION, manifest)
    requests = {name: {"text": as_tensor(_sample_notes(run)[:1])} for name in functions}
    if run.explains:
        requests["explain_codes"]["codes"] = tf.constant([run.codes[:1]])
    write_warmup(folder, requests)


def _check(run: Run, export: exported.Export) -> None:
    notes = _sample_notes(run)
    pairs = [(run.probabilities(notes), export.probabilities(notes))]
    if run.explains:
        ours, theirs = (model.explain(notes[:1], codes=run.codes[:3])[0] for model in (run, export))
        pairs += [(ours.attention, theirs.attention), (ours.energy, theirs.energy)]
    for expected, actual in pairs:
        if not np.allclose(actual, expected, rtol=TOLERANCE, atol=TOLERANCE):
            raise RuntimeError(
                f"The export differs from {run.path} by {np.abs(actual - expected).max():.2g}, "
                "so it was discarded. This is a fault in icdkeras."
            )


def _sample_notes(run: Run) -> list[str]:
    """Made from titles, since no real note may go into an export."""
    titles = ". ".join(label.title or label.code for label in run.labels[:20])
    return [f"The patient was admitted with {titles}.", "", "Niño, 3 años: fiebre. 发热"]
