"""Epochs, early stopping and checkpoints."""

import logging
import math
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np
from scipy import sparse
from tqdm import tqdm

from icdkeras import metrics
from icdkeras.backends import fixed_lengths, on_jax
from icdkeras.config import Config
from icdkeras.datasets import Batches
from icdkeras.families.base import Stepping
from icdkeras.manifest import Manifest
from icdkeras.training import checkpoints
from icdkeras.training.callbacks import Callbacks, Hooks, as_keras_logs, sets_the_rate
from icdkeras.training.engine import Engine
from icdkeras.training.optimizers import build_optimizer

logger = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 600  # within an epoch; the end of each is always saved
STEPS_BETWEEN_LOOKS = 8  # at the loss, since reading it makes the host wait for the device
SHUFFLE_SEEDS_PER_SEED = 100_003  # each epoch of each seed shuffles the notes in its own way
NOT_FINITE = "the loss was not finite"


def find_engine(config: Config) -> Engine:
    """The engine for the Keras backend in use."""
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
    """Trains a model from the checkpoint in the folder `work`.

    A fit that is made again after an interruption takes the steps that the first would have taken.
    """

    def __init__(
        self,
        engine: Engine,
        stepping: Stepping,
        manifest: Manifest,
        work: Path,
        counts: Mapping[str, int],
        callbacks: Callbacks = (),
    ) -> None:
        self.engine, self.config = engine, manifest.config
        # tf.data mixes the global seed into its own, so every worker and every restart must set it.
        keras.utils.set_random_seed(self.config.seed)
        self.work = work
        self.train, self.validation = (
            batches_for(engine, work / split, counts[split], manifest.num_labels)
            for split in ("train", "validation")
        )
        with engine.scope():
            self.model = stepping.build(manifest, engine.precision)
            updates = math.ceil(len(self.train) / self.config.accumulation_steps)
            scheduled = not sets_the_rate(callbacks)
            self.optimizer = build_optimizer(self.config, self.model, updates, scheduled)
            self.progress = checkpoints.restore_fit(work, self.model, self.optimizer)
        engine.attach(self.model, self.optimizer)
        self.model.optimizer = self.optimizer  # where callbacks look for it
        self.hooks = Hooks(callbacks, engine, self.model, len(self.train))

    def run(self) -> checkpoints.Progress:
        """Train to the end, leaving the best epoch's weights on disk for `restore_best`."""
        progress = self.progress
        if progress.epochs or progress.step:
            logger.info("Resuming in epoch %d.", len(progress.epochs) + 1)
        logs: dict[str, float] = {}
        self.hooks("on_train_begin", logs)
        while not progress.stopped:
            epoch = len(progress.epochs)  # callbacks count from 0
            self.hooks("on_epoch_begin", epoch, {})
            if self._train_epoch() and (figures := self._validate()):
                self._record(figures)
                self.hooks("on_epoch_end", epoch, logs := as_keras_logs(progress.epochs[-1]))
                if self.hooks.ask_to_stop and not progress.stopped:
                    progress.stopped = "a callback asked for it"
            else:
                progress.stopped = NOT_FINITE
            self._save()
        self.hooks("on_train_end", logs)
        return progress

    def _train_epoch(self) -> bool:
        """Finish the epoch under way. False if the loss stops being finite."""
        progress, config, total = self.progress, self.config, len(self.train)
        epoch = len(progress.epochs) + 1
        shuffle_seed = config.seed * SHUFFLE_SEEDS_PER_SEED + epoch
        batches = self.train.dataset(shuffle_seed).skip(progress.step)
        saved_at = looked_at = time.monotonic()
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
                self.hooks("on_train_batch_begin", step - 1, {})
                losses.append(self.engine.step(batch, update))
                bar.update()
                if self.hooks:
                    mean = sum(map(float, losses), progress.loss_sum) / self._notes_in(step)
                    self.hooks("on_train_batch_end", step - 1, {"loss": mean})
                is_last = step == total or self.hooks.ask_to_stop
                if not update or (len(losses) < STEPS_BETWEEN_LOOKS and not is_last):
                    continue
                progress.loss_sum = sum(map(float, losses), progress.loss_sum)
                progress.step, losses = step, []
                progress.seconds += time.monotonic() - looked_at
                looked_at = time.monotonic()
                if not math.isfinite(progress.loss_sum):
                    return False
                bar.set_postfix(loss=progress.loss_sum / self._notes_in(step), refresh=False)
                if self.hooks.ask_to_stop:
                    break
                if looked_at - saved_at > CHECKPOINT_SECONDS:
                    self._save()
                    saved_at = time.monotonic()
        return True

    def _notes_in(self, steps: int) -> int:
        return min(steps * self.config.batch_size, self.train.num_notes)

    def _validate(self) -> dict[str, float | None] | None:
        """Figures over the model's own labels, or None if a logit is not finite."""
        spool, marks, loss = metrics.ScoreSpool(), [], 0.0
        for batch in self.validation.dataset():
            count = int(np.sum(batch["real"]))
            logits, truth = self.engine.logits(batch)[:count], np.asarray(batch["targets"])[:count]
            if not np.isfinite(logits).all():
                return None
            loss += float(np.logaddexp(0, np.where(truth, -1, 1) * logits).sum())
            spool.append(metrics.Calibration().probabilities(logits))
            marks.append(sparse.csr_array(truth > 0))
        gold = sparse.csr_array(sparse.vstack(marks))
        scores = metrics.SpooledScores(spool, gold, gold[:, :0])
        return {
            "validation_loss": loss / math.prod(scores.shape),
            "validation_map": metrics.mean_average_precision(scores),
            "validation_micro_f1": metrics.best_threshold(scores)[1],
        }

    def _record(self, figures: dict[str, float | None]) -> None:
        """Add the finished epoch to the history, and decide whether to stop."""
        progress, config = self.progress, self.config
        epoch = len(progress.epochs) + 1
        loss = progress.loss_sum / self._notes_in(progress.step)
        progress.epochs.append(
            {"epoch": epoch, "loss": loss, **figures, "seconds": progress.seconds}
        )
        progress.step, progress.loss_sum, progress.seconds = 0, 0.0, 0.0
        merits = [self._merit(record) for record in progress.epochs]
        progress.best_epoch = merits.index(max(merits)) + 1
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
        """How good an epoch was. The one with the highest value is kept."""
        loss = record["validation_loss"] or 0.0
        if self.config.recipe == "paper":
            return (-loss,)
        # MAP alone sees only the order within a note, which says little when labels are few.
        return ((record["validation_map"] or 0.0) + (record["validation_micro_f1"] or 0.0), -loss)

    def _save(self) -> None:
        self.engine.flush()
        if self.engine.is_chief:
            checkpoints.save_fit(self.work, self.progress, self.model, self.optimizer)
