"""The adapter of `coder/`, for the built-in `icd10cm`, and the trained `cnn_tied`."""

from __future__ import annotations

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from icdkeras.config import Config
from icdkeras.errors import InputError
from icdkeras.families.base import (
    COMMON_SETTINGS,
    Additions,
    BuiltIn,
    Family,
    Learnt,
    NewRun,
    Preset,
    Started,
    TrainingExamples,
    describe_training,
)

if TYPE_CHECKING:
    from icdkeras.codes.icd10cm.cdc_files import Release
    from icdkeras.corpora import Corpus, Label
    from icdkeras.corrections import Lesson
    from icdkeras.families.coder.model import PhraseModel
    from icdkeras.families.loaded import StoredRun

logger = logging.getLogger(__name__)

STAMP = "coder"  # among a run's sizes: the version of the coder that compiled its tables
CNN_TIED = Preset(
    "The built-in coder, trained: learns from few notes, and knows codes that it has never seen",
    {"encoder": "clinical", "head": "terms", "max_tokens": 1_000_000, "batch_size": 8},
    {"learning_rate": 1e-2, "weight_decay": 0.01, "epochs": 8},
)


class CoderFamily(Family["PhraseModel"]):
    presets = {"cnn_tied": CNN_TIED}  # noqa: RUF012
    built_in = {"icd10cm": "Built in and trained: codes a US clinical note, with no data of yours"}  # noqa: RUF012
    encoders = ("clinical",)
    heads = ("terms",)
    calibrates = False  # its scorers are fitted on probabilities
    needs_tensorflow = True  # its shapes depend on the notes, so JAX would compile each batch anew
    adds_codes = True
    learns = True
    keeps_counts = True
    learning_settings = ("epochs", "batch_size", "learning_rate", "weight_decay", "seed")

    def settings(self, config: Config) -> Sequence[str]:
        return tuple(
            dict.fromkeys(
                ("without", "accumulation_steps", *self.learning_settings, *COMMON_SETTINGS)
            )
        )

    def check(self, preset: str, config: Config) -> None:
        if config.recipe != "tuned":
            raise InputError("cnn_tied has one recipe. Leave it out.")

    def search_space(self, config: Config) -> Mapping[str, Sequence[Any]]:
        return {"learning_rate": (3e-3, 1e-2, 3e-2), "epochs": (4, 8, 16)}

    def settle(self, config: Config, corpus: Corpus) -> Config:
        whole = corpus.code_systems and not corpus.closed
        labels = config.labels or ("code_system" if whole else "corpus")
        return replace(config, labels=labels, shortlist=0)

    def start(self, run: NewRun) -> Started:
        from icdkeras.coder.learning.train import train
        from icdkeras.families.coder.run_files import save, save_history

        _check_backend()
        began = time.monotonic()
        logger.info(
            "Training %s on %s.", run.preset, describe_training(run.corpus, len(run.labels))
        )
        assembled, losses = train(run.corpus, run.labels, run.config)
        save_history(losses, time.monotonic() - began, run.folder)
        return Started(save(assembled, run.folder))

    def build(self, name: str, folder: Path) -> BuiltIn:
        from icdkeras.coder.editing import THRESHOLD, build_icd10cm
        from icdkeras.families.coder.run_files import save

        settings = {**CNN_TIED.model, **CNN_TIED.tuned, "labels": "code_system", "shortlist": 0}
        config = Config.from_dict(settings)
        built = build_icd10cm(config.max_tokens)
        dictionary = built.dictionary
        return BuiltIn(
            config, dictionary.labels, dictionary.code_systems, save(built, folder), THRESHOLD
        )

    def load(self, run: StoredRun) -> PhraseModel:
        from icdkeras.families.coder.model import PhraseModel

        _check_backend()
        return PhraseModel(run)

    def learn(self, model: PhraseModel, given: TrainingExamples) -> Learnt:
        from icdkeras.coder.learning.course import Material
        from icdkeras.coder.learning.dated import Opinions
        from icdkeras.coder.learning.learn import learn
        from icdkeras.families.coder.run_files import save

        material = Material(
            given.unseen, given.held_out, given.earlier, given.retracted, given.others
        )
        opinions, threshold = Opinions(model.opinions), model.run.manifest.threshold
        saving = partial(save, folder=given.folder)
        new = learn(model.assembled, opinions, threshold, material, given.config, saving)
        return Learnt(new.labels, new.sizes, new.threshold, report=new.report, trial=new.trial)

    def lessons(self, model: PhraseModel) -> Sequence[Lesson]:
        from icdkeras.coder.learning.lessons import lessons_in

        return list(lessons_in(model.dictionary))

    def forget(self, model: PhraseModel, lessons: Sequence[Lesson], folder: Path) -> Learnt:
        from icdkeras.coder.editing import remade
        from icdkeras.coder.learning.lessons import without_lessons
        from icdkeras.families.coder.run_files import save

        new = remade(without_lessons(model.dictionary, lessons), model.assembled)
        return Learnt(new.dictionary.labels, save(new, folder))

    def add_codes(
        self, model: PhraseModel, added: Additions, labels: Sequence[Label], folder: Path
    ) -> Started:
        from icdkeras.coder.editing import add_codes
        from icdkeras.families.coder.run_files import save

        new = add_codes(model.assembled, labels, added.titled, added.abbreviations, added.rules)
        return Started(save(new, folder))

    def update_codes(self, model: PhraseModel, release: Release | None, folder: Path) -> Learnt:
        from icdkeras.coder.editing import update_codes
        from icdkeras.families.coder.run_files import save

        if model.dictionary.tabular is None:
            raise InputError(f"{model.run.folder} has no ICD-10-CM codes to update.")
        takes_all = model.run.manifest.config.labels == "code_system"
        new = update_codes(model.assembled, release, takes_all)
        return Learnt(new.dictionary.labels, save(new, folder))


def _check_backend() -> None:
    from icdkeras.backends import on_jax

    if on_jax():
        raise InputError(
            "icd10cm and cnn_tied run on TensorFlow alone, and Keras is on JAX here. Set "
            "KERAS_BACKEND=tensorflow before Keras is imported, or load the model's export, or "
            "use the icdkeras command, which chooses the backend itself."
        )
