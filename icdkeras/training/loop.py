"""Epochs, early stopping and checkpoints."""

import logging
import math
import time
from pathlib import Path
from typing import Any

import keras
import numpy as np
from tqdm import tqdm

from icdkeras import metrics
from icdkeras.backends import fixed_lengths, on_jax
from icdkeras.config import Config
from icdkeras.datasets import Batches
from icdkeras.models import build_model
from icdkeras.runs.manifest import Manifest
from icdkeras.training import checkpoints
from icdkeras.training.engine import Engine
from icdkeras.training.optimizers import build_optimizer

logger = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 600  # within an epoch; the end of each is always saved
STEPS_BETWEEN_LOOKS = 8  # reading a loss makes the host wait for the device
NOT_FINITE = "the loss was not finite"


def find_engine(config: Config) -> Engine:
    if on_jax():
        from icdkeras.training.jax_engine import JaxEngine

        return JaxEngine(config)
    from icdkeras.training.tensorflow_engine import TensorFlowEngine

    return TensorFlowEngine(config)


def batches_for(engine: Engine, folder: Path, num_notes: int, num_labels: int) -> Batches:
    """The shards in `folder`, in the shapes that suit `engine`."""
    config, replicas = engine.config, engine.num_replicas
    if not engine.compiles:
        return Batches(folder, num_notes, num_labels, config.batch_size, replicas)
    rows = replicas * math.ceil(config.batch_size / replicas)
    lengths = fixed_lengths(config.max_tokens)
    return Batches(folder, num_notes, num_labels, config.batch_size, rows, lengths)


class Fit:
    """Trains from the checkpoint in `work`. Cut off and made again, it takes the same steps."""

    def __init__(self, engine: Engine, manifest: Manifest, work: Path) -> None:
        self.engine, self.config = engine, manifest.config
        # tf.data mixes the global seed into its own, so every worker and every restart must set it.
        keras.utils.set_random_seed(self.config.seed)
        self.path = work / checkpoints.CHECKPOINT
        self.train, self.validation = (
            batches_for(engine, work / s, manifest.data.counts[s], manifest.sizes.num_labels)
            for s in ("train", "validation")
        )
        self.progress, saved = checkpoints.load_checkpoint(self.path)
        self.best = saved.get("best", [])
        with engine.scope():
            self.model = build_model(self.config, manifest.sizes, engine.precision)
            updates = math.ceil(len(self.train) / self.config.accumulation_steps)
            self.optimizer = build_optimizer(self.config, self.model, updates)
            checkpoints.assign(self.model.variables, saved["model"])
            if "optimizer" in saved:
                checkpoints.assign(self.optimizer.variables, saved["optimizer"])
        engine.attach(self.model, self.optimizer)

    def run(self) -> checkpoints.Progress:
        """Train to the end, leaving the best epoch's weights in `best`."""
        progress = self.progress
        if progress.epochs or progress.step:
            logger.info("Resuming in epoch %d.", len(progress.epochs) + 1)
        while not progress.stopped:
            if self._train_epoch() and (figures := self._validate()):
                self._record(figures)
            else:
                progress.stopped = NOT_FINITE
            self._save()
        return progress

    def _train_epoch(self) -> bool:
        """Finish the epoch under way. False if the loss stops being finite."""
        progress, config, total = self.progress, self.config, len(self.train)
        epoch = len(progress.epochs) + 1
        batches = self.train.dataset(seed=config.seed * 100_003 + epoch).skip(progress.step)
        saved = looked = time.monotonic()
        losses: list[Any] = []
        with tqdm(
            desc=f"Epoch {epoch}/{config.epochs}",
            total=total,
            initial=progress.step,
            unit="batch",
            leave=False,
            disable=None if self.engine.is_chief else True,
        ) as bar:
            for step, batch in enumerate(batches, start=progress.step + 1):
                update = step % config.accumulation_steps == 0 or step == total
                losses.append(self.engine.step(batch, update))
                bar.update()
                if not update or (len(losses) < STEPS_BETWEEN_LOOKS and step < total):
                    continue
                progress.loss_sum = sum(map(float, losses), progress.loss_sum)
                progress.step, losses = step, []
                progress.seconds += time.monotonic() - looked
                looked = time.monotonic()
                if not math.isfinite(progress.loss_sum):
                    return False
                bar.set_postfix(loss=progress.loss_sum / (step * config.batch_size), refresh=False)
                if looked - saved > CHECKPOINT_SECONDS:
                    self._save()
                    saved = time.monotonic()
        return True

    def _validate(self) -> dict[str, float | None] | None:
        """Figures over the model's own labels, or None if a logit is not finite."""
        logits = np.empty((self.validation.num_notes, self.validation.num_labels), np.float32)
        truth = np.empty(logits.shape, bool)
        done, loss = 0, 0.0
        for batch in self.validation.dataset():
            count = int(np.sum(batch["real"]))
            rows = slice(done, done := done + count)
            logits[rows] = self.engine.logits(batch)[:count]
            truth[rows] = batch["targets"][:count]
            if not np.isfinite(logits[rows]).all():
                return None
            loss += float(np.logaddexp(0, np.where(truth[rows], -1, 1) * logits[rows]).sum())
        scores = metrics.Scores(metrics.Calibration().probabilities(logits), truth, truth[:, :0])
        return {
            "validation_loss": loss / logits.size,
            "validation_map": metrics.mean_average_precision(scores),
            "validation_micro_f1": metrics.best_threshold(scores)[1],
        }

    def _record(self, figures: dict[str, float | None]) -> None:
        progress, config = self.progress, self.config
        epoch = len(progress.epochs) + 1
        loss = progress.loss_sum / self.train.num_notes
        progress.epochs.append(
            {"epoch": epoch, "loss": loss, **figures, "seconds": progress.seconds}
        )
        progress.step, progress.loss_sum, progress.seconds = 0, 0.0, 0.0
        merits = [self._merit(record) for record in progress.epochs]
        progress.best_epoch = merits.index(max(merits)) + 1
        if progress.best_epoch == epoch:
            self.engine.flush()
            self.best = [np.array(keras.ops.convert_to_numpy(w)) for w in self.model.weights]
        if epoch == config.epochs:
            progress.stopped = "it was the last epoch"
        elif epoch - progress.best_epoch >= config.patience:
            progress.stopped = f"{config.patience} epochs brought no gain"
        logger.info(
            "Epoch %*d/%d  loss %.4f  validation: loss %.4f  MAP %.3f  micro-F1 %.3f%s",
            *(len(str(config.epochs)), epoch, config.epochs, loss),
            *(value or 0.0 for value in figures.values()),
            "  (best)" * (progress.best_epoch == epoch),
        )

    def _merit(self, record: dict[str, float | None]) -> tuple[float, ...]:
        loss = record["validation_loss"] or 0.0
        if self.config.recipe == "paper":
            return (-loss,)
        # MAP alone sees only the order within a note, which says little when labels are few.
        return ((record["validation_map"] or 0.0) + (record["validation_micro_f1"] or 0.0), -loss)

    def _save(self) -> None:
        self.engine.flush()
        if self.engine.is_chief:
            groups = {"model": self.model.variables, "optimizer": self.optimizer.variables}
            checkpoints.save_checkpoint(self.path, self.progress, {**groups, "best": self.best})
