"""Write the next version of an export, check it, and only then let a server see it."""

import os
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
import tensorflow as tf

from icdkeras.backends import on_jax
from icdkeras.codes import SETTINGS
from icdkeras.corpora import write_labels
from icdkeras.errors import InputError
from icdkeras.export import encounter_request
from icdkeras.export.card import model_card
from icdkeras.export.signatures import Signatures
from icdkeras.export.slimming import slim
from icdkeras.export.warmup import WARMUP, write_warmup
from icdkeras.hashes import files_in, hash_files
from icdkeras.manifest import MANIFEST, Manifest, package_versions
from icdkeras.own_classes import Allowed, module_of
from icdkeras.runs import Run, exported, open_run, read_run, with_survivors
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
CARD = "assets/model_card.md"
# The user may add to the card, and may replace the warm-up requests with typical ones.
UNHASHED = (CARD, WARMUP.as_posix())


def export_run(
    run: Run | PathLike,
    out: PathLike,
    top_k: int = 50,
    explain_k: int = 15,
    setting: str | None = None,
    *,
    exact: bool | None = None,
    allow_import: Allowed = (),
) -> Path:
    """Write a run as a SavedModel in `out/<next version>/`, and return that folder.

    Args:
        run: A run of a Keras model, or its folder, or "icd10cm".
        out: The folder that holds the numbered versions. It may be new.
        top_k: The number of codes that the signature `serving_default` returns for a note.
        explain_k: The number that the signature `explain` returns.
        setting: "outpatient" (the default) or "inpatient", for the requests that name none. Only
            a model that finds mentions has a setting.
        exact: Whether `serving_default` and `explain` score every label, as for `icdkeras.load`.
        allow_import: The modules that the run's own head or encoder may be imported from.

    Example:
        >>> import icdkeras
        >>> from icdkeras.corpora import prepare_demo
        >>> corpus = prepare_demo("demo")  # synthetic notes
        >>> run = icdkeras.train("cnn_b", corpus.path, "run", epochs=1, hidden_dim=4, max_tokens=20)
        >>> icdkeras.export_run(run, "exported").as_posix()
        'exported/1'
    """
    out = Path(out)
    if min(top_k, explain_k) < 1:
        raise InputError(f"top_k and explain_k must be at least 1. Received: {top_k}, {explain_k}")
    if setting not in (None, *SETTINGS):
        raise InputError(f"setting must be outpatient or inpatient. Received: {setting!r}")
    if out.is_file() or (out / exported.MANIFEST).exists() or (out / MANIFEST).exists():
        raise InputError(f"{out} must be the folder that holds the numbered versions, or be new.")
    if on_jax() or tf.config.get_visible_devices("GPU"):
        flags = [f"--out={out}", f"--top-k={top_k}", f"--explain-k={explain_k}"]
        flags += [f"--setting={setting}"] if setting else []
        flags += [] if exact is None else ["--exact" if exact else "--no-exact"]
        return _export_elsewhere(*read_run(run, allow_import), flags)
    run = with_survivors(open_run(run, allow_import), exact)
    if run.graph is None:
        raise InputError(
            f"{run.preset} is not a Keras model, and has no export. `icdkeras predict {run.path}` "
            "reads the run itself."
        )
    if setting and not run.finds_mentions:
        raise InputError(f"{run.preset} codes all notes alike. Leave the setting out.")
    with exclusive(out):
        clear_partial(out)
        version = out / str(max(exported.versions(out), default=0) + 1)
        with atomic_folder(version) as folder:
            _write(
                run, folder, Signatures(run, run.graph, top_k, explain_k, setting or SETTINGS[0])
            )
            _check(run, exported.Export(folder))
    return version


def _export_elsewhere(run: Path, manifest: Manifest, flags: list[str]) -> Path:
    """JAX would put XLA ops into the graph and a GPU cuDNN ops, which stock TF Serving lacks."""
    command = [sys.executable, "-m", "icdkeras", "export", os.path.abspath(run), *flags]  # noqa: PTH100
    environment = {**os.environ, "KERAS_BACKEND": "tensorflow", "CUDA_VISIBLE_DEVICES": "-1"}
    if own := manifest.config.own_classes.values():  # they are imported here, so they are trusted
        command += [f"--allow-import={module_of(path)}" for path in own]
        environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    result = subprocess.run(
        command,
        env={**environment, "JAX_PLATFORMS": "cpu"},
        capture_output=True,
        text=True,
    )
    if result.returncode == 2:
        raise InputError(result.stderr.rpartition("icdkeras: ")[2].strip())
    if result.returncode:
        raise RuntimeError(f"The export failed:\n{result.stderr}")
    return Path(result.stdout.splitlines()[-1])


def _write(run: Run, folder: Path, signatures: Signatures) -> None:
    functions = signatures.functions()
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(signatures.module, str(folder), functions, options)
    if run.finds_mentions:
        slim(folder)
    write_labels(folder / exported.LABELS, run.labels)
    if code_set := run.loaded.code_set():
        code_set.save(folder / exported.CODE_SET)
    write_text(folder / CARD, model_card(run, signatures.graph.privacy_warning, signatures.setting))
    requests = {name: {"text": as_tensor(_sample_notes(run)[:1])} for name in functions}
    if run.explains:
        requests["explain_codes"]["codes"] = tf.constant([run.codes[:1]])
    if run.finds_mentions:
        empty = {spec.name: tf.fill([1] * spec.shape.rank, "") for spec in encounter_request.SPECS}
        requests[exported.ENCOUNTER] = empty | {"notes": as_tensor(_sample_notes(run)[:1])[None]}
    write_warmup(folder, requests)
    data = asdict(run.manifest.data) if run.manifest.data else None
    if data:
        del data["path"]  # it may name a person or a machine
    manifest = {
        "preset": run.preset,
        "model_version": run.version,
        "data": data,
        "code_systems": list(run.manifest.code_systems),
        "release": run.release,
        "setting": signatures.setting if run.finds_mentions else None,
        "num_labels": len(run.labels),
        "threshold": run.threshold,
        "max_tokens": run.config.max_tokens,
        "phrase_sizes": list(run.phrase_sizes),
        "survivors": run.survivors,
        "top_k": signatures.top_k,
        "explain_k": signatures.explain_k,
        "metrics": run.metrics,
        "versions": package_versions(),
        "hashes": hash_files(folder, files_in(folder, leave_out=UNHASHED)),
    }
    version = exported.FORMAT_VERSION if run.finds_mentions else exported.PLAIN_FORMAT_VERSION
    write_manifest(folder / exported.MANIFEST, version, manifest)


def _check(run: Run, export: exported.Export) -> None:
    notes = _sample_notes(run)
    setting = export.settings[0]
    pairs = [(run.probabilities(notes, setting), export.probabilities(notes))]
    if run.explains:
        ours, theirs = (
            model.explain(notes[:1], codes=run.codes[:3], setting=setting)[0]
            for model in (run, export)
        )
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
