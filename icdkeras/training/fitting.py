"""The steps from a started run to a finished one, which `train` and `learn` share."""

import gc
import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import keras

from icdkeras import manifest as files
from icdkeras import metrics
from icdkeras.errors import InputError
from icdkeras.families.base import Stepping
from icdkeras.families.keras_model import save_weights
from icdkeras.hashes import hash_files
from icdkeras.manifest import Manifest
from icdkeras.metrics import Calibration, SpooledScores
from icdkeras.runs import Run
from icdkeras.storage import write_json
from icdkeras.training.callbacks import Callbacks, TensorBoardLog
from icdkeras.training.checkpoints import restore_best
from icdkeras.training.engine import Engine
from icdkeras.training.loop import NOT_FINITE, Fit
from icdkeras.training.unused_gpu import warn_of_unused_gpu

logger = logging.getLogger(__name__)


class DivergedError(InputError):
    """The loss stopped being finite before any epoch was complete."""


def fit_weights(
    engine: Engine,
    stepping: Stepping,
    manifest: Manifest,
    folder: Path,
    counts: Mapping[str, int],
    callbacks: Callbacks = (),
) -> Manifest:
    """Run the loop on the run in `folder`, and write the best epoch's weights and the history.

    `counts` holds the number of notes in each split. The manifest is returned with the hash of
    the weights, but is not written.
    """
    work = folder / files.UNFINISHED
    gc.collect()  # a Keras model has cycles, so only this frees the one that the run started from
    if engine.config.tensorboard and engine.is_chief:
        logger.info("To watch: tensorboard --logdir %s", folder.parent)  # the run may yet move
        callbacks = [*callbacks, TensorBoardLog(folder / files.TENSORBOARD)]
    fit = Fit(engine, stepping, manifest, work, counts, callbacks)
    logger.info("Training %s weights with %s.", f"{fit.model.count_params():,}", engine.describe())
    warn_of_unused_gpu(keras.backend.backend(), engine.accelerator)
    progress = fit.run()
    engine.detach()
    del fit
    gc.collect()
    if not progress.best_epoch:
        raise DivergedError(
            "The loss was not finite in the first epoch, so there are no good weights to keep. "
            "Lower learning_rate, or set precision=float32."
        )
    level = logging.WARNING if progress.stopped == NOT_FINITE else logging.INFO
    logger.log(level, "Stopped: %s. Keeping epoch %d.", progress.stopped, progress.best_epoch)
    if not engine.is_chief:
        return manifest
    # The weights are saved from a copy that lives on one device, in full precision.
    model = stepping.build(manifest, "float32")
    restore_best(work, progress, model)
    save_weights(model, folder)
    history = {
        "best_epoch": progress.best_epoch,
        "stopped": progress.stopped,
        "devices": engine.describe(),
        "epochs": progress.epochs,
    }
    write_json(folder / files.HISTORY, history)
    return replace(manifest, hashes=manifest.hashes | hash_files(folder, [files.WEIGHTS]))


def calibrate(run: Run, logits: SpooledScores) -> SpooledScores:
    """Fit the run's calibration and threshold to validation `logits`, and return probabilities.

    The paper's recipe fits neither. Only the run in memory changes.
    """
    fits = run.config.recipe == "tuned"
    if fits and not logits.truth.nnz:
        fits = False
        logger.warning(
            "No validation note has any of the model's codes, so the probabilities are not "
            "calibrated and the threshold stays at %.2g. Check how the notes were split.",
            run.threshold,
        )
    calibration = run.manifest.calibration
    if fits and run.family.calibrates:
        calibration = Calibration.fit(logits)
    scores = logits.converted(calibration.probabilities)
    if fits:
        run.threshold = metrics.best_threshold(scores)[0]
    run.manifest = replace(run.manifest, calibration=calibration, threshold=run.threshold)
    return scores
