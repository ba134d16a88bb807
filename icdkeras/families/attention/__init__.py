"""An encoder with an attention or pooling head, trained by the one loop."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from icdkeras.config import Config
from icdkeras.families.attention import settings
from icdkeras.families.attention.peers import PEERS
from icdkeras.families.attention.presets import PRESETS
from icdkeras.families.base import (
    Family,
    Learnt,
    NewRun,
    Settings,
    Started,
    Stepping,
    TrainingExamples,
)

if TYPE_CHECKING:
    from icdkeras.corpora import Corpus
    from icdkeras.families.coder_model import CoderModel
    from icdkeras.families.loaded import StoredRun

# From this many labels on, label attention trains on a shortlist of hard negatives.
SHORTLIST_FROM_LABELS = 1000
SHORTLIST_SIZE = 128
# Further training is gentler than the first, so that less of that is forgotten.
LEARNING_RATE_SHARE = 0.5
MOST_LEARNING_EPOCHS = 10
CHECKPOINT_WARNING = (
    "The vocabulary is the checkpoint's and does not come from the training notes, but the "
    "weights do. Protect this export as you protect those notes."
)


class AttentionFamily(Family["CoderModel"]):
    presets = PRESETS | PEERS
    encoders = tuple(settings.ENCODER_SETTINGS)
    heads = tuple(settings.HEAD_SETTINGS)
    takes_own_classes = True
    learns = True
    learning_settings = (
        *("epochs", "patience", "batch_size", "accumulation_steps", "learning_rate"),
        *("head_learning_rate", "weight_decay", "seed", "precision", "xla", "tensorboard"),
    )

    def settings(self, config: Config) -> Sequence[str]:
        return settings.used(config)

    def implied(self, config: Config) -> Settings:
        return {"terms": config.recipe == "tuned" and settings.reads_terms(config)}

    def check(self, preset: str, config: Config) -> None:
        settings.check(preset, config)

    def search_space(self, config: Config) -> Mapping[str, Sequence[Any]]:
        return settings.search_space(config)

    def settle(self, config: Config, corpus: Corpus) -> Config:
        from icdkeras.families.labels import model_labels

        settled = super().settle(config, corpus)
        eligible = config.shortlist is None and config.head == "label" and config.recipe == "tuned"
        if eligible and len(model_labels(settled, corpus)) >= SHORTLIST_FROM_LABELS:
            return replace(settled, shortlist=SHORTLIST_SIZE)
        return settled

    def start(self, run: NewRun) -> Started:
        from icdkeras.families.attention.start import start

        return start(run)

    def stepping(self, config: Config) -> Stepping:
        from icdkeras.families.attention.models import build_stored

        return Stepping(
            build_stored,
            # XLA cannot call cuDNN's recurrent layers.
            faster_with_xla=config.encoder not in ("bigru", "bilstm"),
            # At a transformer's sizes, a CPU takes twice as long for the fused product.
            faster_with_fused_bias=config.encoder != "transformer",
        )

    def load(self, run: StoredRun) -> CoderModel:
        from icdkeras.families.attention.models import build_stored
        from icdkeras.families.attention.own_layers import minding_edits
        from icdkeras.families.coder_model import WORDS_WARNING, CoderModel

        warning = CHECKPOINT_WARNING if run.manifest.config.checkpoint else WORDS_WARNING
        build = partial(build_stored, dtype="mixed_bfloat16" if run.bfloat16 else "float32")
        with minding_edits(run):
            return CoderModel(run, build, warning)

    def learning_defaults(self, config: Config) -> Settings:
        head_rate = config.head_learning_rate
        return {
            "learning_rate": LEARNING_RATE_SHARE * config.learning_rate,
            "head_learning_rate": head_rate and LEARNING_RATE_SHARE * head_rate,
            "epochs": min(config.epochs, MOST_LEARNING_EPOCHS),
        }

    def learn(self, model: CoderModel, given: TrainingExamples) -> Learnt:
        from icdkeras.families.attention.learn import learn

        return learn(model, given)
