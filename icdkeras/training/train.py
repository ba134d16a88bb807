"""From a preset and a corpus to a finished run."""

import contextlib
import logging
import shutil
from dataclasses import replace
from pathlib import Path

from icdkeras import metrics, presets
from icdkeras.backends import leave_accelerators_to_jax
from icdkeras.config import Config
from icdkeras.corpora import Corpus
from icdkeras.errors import InputError
from icdkeras.metrics import Calibration
from icdkeras.models import build_model
from icdkeras.runs import Run, evaluation, open_run, run_from
from icdkeras.runs import manifest as files
from icdkeras.runs.manifest import Manifest
from icdkeras.storage import (
    PathLike,
    atomic_file,
    atomic_folder,
    clear_partial,
    exclusive,
    write_json,
)
from icdkeras.tied import blend
from icdkeras.training.engine import Engine
from icdkeras.training.loop import NOT_FINITE, Fit, find_engine
from icdkeras.training.start import settle, start_run

logger = logging.getLogger(__name__)


def train(
    model: str,
    data: PathLike,
    out: PathLike,
    *,
    overwrite: bool = False,
    score_test: bool = True,
    cache: PathLike | None = None,
    **settings: object,
) -> Run:
    """Train the preset `model` on the corpus in `data`, into the run folder `out`.

    Called again with the same arguments, it resumes an unfinished run and returns a finished one.

    Args:
        overwrite: Replace the run in `out`.
        score_test: Record the test metrics too. Switch it off while choosing settings.
        cache: A folder in which runs share their word and title vectors.
        **settings: Keys of the config, such as `epochs=5`.
    """
    config = presets.resolve(model, settings)
    corpus, out = Corpus.open(data), Path(out)
    config = settle(config, corpus)
    leave_accelerators_to_jax()
    engine = find_engine(config)
    with exclusive(out) if engine.is_chief else contextlib.nullcontext():
        if engine.is_chief and _is_new(out, model, config, corpus, overwrite):
            with atomic_folder(out) as folder:
                start_run(folder, model, config, corpus, Path(cache) if cache else None)
        engine.wait_for_all()
        manifest = Manifest.read(out)
        if manifest.finished:
            logger.info("%s is finished already. To train it anew, add --overwrite.", out)
        else:
            if config.encoder != "tfidf":
                _fit(engine, manifest, corpus, out)
            if engine.is_chief:
                run = _finish(run_from(out, manifest), corpus)
        engine.wait_for_all()
        if manifest.finished or not engine.is_chief:
            run = open_run(out)
        if engine.is_chief:
            shutil.rmtree(out / files.UNFINISHED, ignore_errors=True)
            if score_test and corpus.counts["test"] and "test" not in run.metrics:
                _score_test(run, corpus)
        engine.wait_for_all()
    return run


def _is_new(out: Path, preset: str, config: Config, corpus: Corpus, overwrite: bool) -> bool:
    """Whether to start afresh. Refuses to touch what the user has not given up."""
    if not (out / files.MANIFEST).is_file():
        if out.exists() and (out.is_file() or any(out.iterdir())):
            raise InputError(f"{out} exists and is not a run. Name a new or empty folder.")
        return True
    if overwrite:
        if corpus.path.resolve().is_relative_to(out.resolve()):
            raise InputError(f"Overwriting {out} would delete the corpus inside it. Move that out.")
        return True
    earlier = Manifest.read(out)
    changes = [
        f"{key} was {before} and is now {now}"
        for key, (before, now) in earlier.config.differences(config).items()
    ]
    if earlier.preset != preset:
        changes = [f"the model was {earlier.preset} and is now {preset}"]
    if earlier.data.content_hash != corpus.content_hash:
        changes.append("the corpus differs")
    if changes:
        raise InputError(
            f"{out} holds {'a finished' if earlier.finished else 'an unfinished'} run with other "
            f"settings: {'; '.join(changes)}. Name another folder, or replace it with --overwrite "
            "(with make, OVERWRITE=1)."
        )
    clear_partial(out)
    clear_partial(out / files.UNFINISHED)
    return False


def _fit(engine: Engine, manifest: Manifest, corpus: Corpus, out: Path) -> None:
    fit = Fit(engine, manifest, out / files.UNFINISHED)
    logger.info(
        "Training %s (%s weights) on %s%s: %s notes, %s labels, with %s.",
        *(manifest.preset, f"{fit.model.count_params():,}"),
        *(corpus.name, " (synthetic)" * corpus.synthetic),
        *(f"{corpus.counts['train']:,}", f"{manifest.sizes.num_labels:,}", engine.describe()),
    )
    progress = fit.run()
    if not progress.best_epoch:
        raise InputError(
            "The loss was not finite in the first epoch, so there are no good weights to keep. "
            "Lower learning_rate or set precision=float32, and add --overwrite."
        )
    level = logging.WARNING if progress.stopped == NOT_FINITE else logging.INFO
    logger.log(level, "Stopped: %s. Keeping epoch %d.", progress.stopped, progress.best_epoch)
    if engine.is_chief:
        # A copy that lives on one device, in full precision.
        model = build_model(manifest.config, manifest.sizes)
        model.set_weights(fit.best)
        if manifest.config.head == "tied":
            blend.fit(model, manifest.config, fit.validation)
        with atomic_file(out / files.WEIGHTS) as scratch:
            model.save_weights(scratch)
        history = {"best_epoch": progress.best_epoch, "stopped": progress.stopped}
        write_json(
            out / files.HISTORY,
            {**history, "devices": engine.describe(), "epochs": progress.epochs},
        )


def _finish(run: Run, corpus: Corpus) -> Run:
    """Calibrate and choose the threshold on validation, then mark the run as finished."""
    logits = evaluation.score_split(run.logits, run.codes, corpus, "validation")
    tuned = run.config.recipe == "tuned"
    calibration = Calibration.fit(logits.probabilities, logits.truth) if tuned else Calibration()
    scores = replace(logits, probabilities=calibration.probabilities(logits.probabilities))
    threshold = metrics.best_threshold(scores)[0] if tuned else 0.5
    run.manifest = replace(
        run.manifest, finished=True, calibration=calibration, threshold=threshold
    )
    run.threshold = threshold
    figures = evaluation.report(run, corpus, "validation", scores)
    write_json(run.path / files.METRICS, {"validation": figures})
    run.manifest.write(run.path)
    return run


def _score_test(run: Run, corpus: Corpus) -> None:
    scores = evaluation.score_split(run.probabilities, run.codes, corpus, "test")
    evaluation.write_outcomes(
        run.path / files.OUTCOMES, corpus.documents("test"), scores, run.codes, run.threshold
    )
    figures = evaluation.report(run, corpus, "test", scores)
    write_json(run.path / files.METRICS, {**run.metrics, "test": figures})
