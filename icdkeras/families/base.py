"""The interface between a kind of model and the rest of the library.

`icdkeras models` must answer at once, so a family imports its heavy modules inside its methods.
"""

from __future__ import annotations

import abc
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, TypeVar

from icdkeras.config import Config
from icdkeras.errors import InputError

if TYPE_CHECKING:
    import keras

    from icdkeras.codes.icd10cm.cdc_files import Release
    from icdkeras.codes.rules import RuleRow
    from icdkeras.corpora import Corpus, Document, Label
    from icdkeras.corrections import Lesson
    from icdkeras.families.loaded import LoadedModel, StoredRun
    from icdkeras.manifest import Manifest

Settings = Mapping[str, Any]
Loaded = TypeVar("Loaded", bound="LoadedModel")

# The settings that every family reads, and those that the training loop reads.
COMMON_SETTINGS = ("max_tokens", "labels", "seed")
LOOP_SETTINGS = (
    *("recipe", "epochs", "patience", "batch_size", "accumulation_steps"),
    *("learning_rate", "weight_decay", "precision", "xla", "tensorboard"),
)


@dataclass(frozen=True)
class Preset:
    """A name for a config. It fixes a model and its sizes, and a recipe fixes how that trains."""

    description: str
    model: Settings
    tuned: Settings = field(default_factory=dict)  # what `recipe=tuned` adds
    paper: Settings = field(default_factory=dict)  # what `recipe=paper` adds


@dataclass(frozen=True)
class NewRun:
    """What a family is given to start a run from."""

    folder: Path  # empty, and ready for the model's files
    preset: str
    config: Config
    corpus: Corpus
    labels: list[Label]  # in the order of the model's logits
    cache: Path | None = None  # a folder in which runs may share what is slow to compute


class Started(NamedTuple):
    """What a family returns once it has written a model's files."""

    sizes: dict[str, Any]  # JSON values, which the manifest keeps for `Family.load`
    untrained: keras.Model | None = None  # the weights that the training loop starts from


@dataclass(frozen=True)
class TrainingExamples:
    """What a family is given to go on from a trained model."""

    folder: Path  # empty, and ready for the new model's files
    config: Config  # the trained model's, with the settings of this training on top
    # At least one. A note's labels are all its right codes, and may be none or new to the model.
    notes: Sequence[Document]
    # Other notes, on which the loop chooses its best epoch. It is empty if there are too few, and
    # always for a family without a `stepping`.
    validation: Sequence[Document] = ()
    # The rest is for a family that `keeps_counts`, and is explained at the coder's `Material`.
    unseen: Sequence[Document] = ()
    held_out: Sequence[Document] = ()
    earlier: Sequence[Document] = ()
    retracted: Set[str] = frozenset()
    others: Sequence[Document] = ()


class Additions(NamedTuple):
    """What a user gives `add-codes`."""

    titled: Sequence[Label]  # new codes, and further wordings of known ones
    abbreviations: Mapping[str, str]
    rules: Sequence[RuleRow] = ()


class BuiltIn(NamedTuple):
    """What a family returns once it has written the files of a model that needs no corpus."""

    config: Config
    labels: Sequence[Label]
    code_systems: Sequence[str]
    sizes: dict[str, Any]
    threshold: float


class Learnt(NamedTuple):
    """What a family returns once it has written the files of a model that has learnt more."""

    labels: Sequence[Label]
    sizes: dict[str, Any]
    threshold: float | None = None  # None keeps the trained model's
    untrained: keras.Model | None = None  # the weights that the training loop starts from
    report: Mapping[str, Any] = {}  # what it has to add to the report of learning
    # As `Predictor.probabilities`, but only 0 or 1, had the `held_out` notes not been learnt.
    trial: Callable[..., Any] | None = None


@dataclass(frozen=True)
class Stepping:
    """What the training loop needs to know about a model that it trains step by step."""

    # Makes the model with any weights, under a Keras dtype policy such as "float32".
    build: Callable[[Manifest, str], keras.Model]
    faster_with_xla: bool = True  # on a GPU
    faster_with_fused_bias: bool = True  # on a CPU


class Family(abc.ABC, Generic[Loaded]):
    """One kind of model: its settings, and how it is started, fitted and loaded."""

    presets: ClassVar[Mapping[str, Preset]]
    encoders: ClassVar[Sequence[str]]  # its values of `config.encoder`
    heads: ClassVar[Sequence[str]]  # its values of `config.head`, which no other family has
    built_in: ClassVar[Mapping[str, str]] = {}  # models that need no training, with descriptions
    takes_own_classes: ClassVar[bool] = False  # whether a user's class can be its encoder or head
    needs_tensorflow: ClassVar[bool] = False  # whether it runs on no other Keras backend
    calibrates: ClassVar[bool] = True  # whether training fits Platt scaling on validation
    adds_codes: ClassVar[bool] = False  # whether it implements `add_codes`
    learns: ClassVar[bool] = False  # whether it implements `learn`
    keeps_counts: ClassVar[bool] = False  # of the notes that it has seen, so none is shown twice
    learning_settings: ClassVar[Sequence[str]] = ()  # the keys that `learn` lets the user change

    @abc.abstractmethod
    def settings(self, config: Config) -> Sequence[str]:
        """The keys that have an effect on this config's model."""

    def implied(self, config: Config) -> Settings:
        """The defaults that follow from other settings, whatever the preset."""
        return {}

    def check(self, preset: str, config: Config) -> None:
        """Raise `InputError` if the config's settings do not go together."""

    @abc.abstractmethod
    def search_space(self, config: Config) -> Mapping[str, Sequence[Any]]:
        """The values that `icdkeras tune` tries by default."""

    def settle(self, config: Config, corpus: Corpus) -> Config:
        """Fill in `labels` and `shortlist`, whose defaults depend on the corpus."""
        labels = config.labels or ("corpus" if corpus.closed else "train")
        return replace(config, labels=labels, shortlist=config.shortlist or 0)

    @abc.abstractmethod
    def start(self, run: NewRun) -> Started:
        """Write the model's files into `run.folder`.

        A family without a `stepping` does its whole fit here. One with a `stepping` writes its
        tokenized notes under `unfinished/` and returns its untrained model.
        """

    def stepping(self, config: Config) -> Stepping | None:
        """How the training loop goes on from `start`, or None if `start` leaves nothing to do."""
        return None

    @abc.abstractmethod
    def load(self, run: StoredRun) -> Loaded:
        """Read the model's files. A damaged one raises `InputError`."""

    def add_codes(
        self, model: Loaded, added: Additions, labels: Sequence[Label], folder: Path
    ) -> Started:
        """Write into `folder` the files of a model that also knows what is `added`.

        `labels` are the new model's: those of `model`, and then the new ones.
        """
        raise NotImplementedError

    def update_codes(self, model: Loaded, release: Release | None, folder: Path) -> Learnt:
        """Write into `folder` the files of a model that follows another year's ICD-10-CM."""
        raise InputError(
            f"{model.run.folder} cannot take another year's codes. Only icd10cm and cnn_tied can."
        )

    def build(self, name: str, folder: Path) -> BuiltIn:
        """Write into `folder` the files of one of its `built_in` models."""
        raise NotImplementedError

    def learning_defaults(self, config: Config) -> Settings:
        """The settings in which learning differs from the training of the model with `config`."""
        return {}

    def learn(self, model: Loaded, given: TrainingExamples) -> Learnt:
        """Write into `given.folder` the files of a model that goes on from `model`.

        Neither `model` nor its files may change: it is scored afterwards, and may be in use.
        """
        raise NotImplementedError

    def lessons(self, model: Loaded) -> Sequence[Lesson]:
        """What it has learned that can be put in words."""
        return ()

    def forget(self, model: Loaded, lessons: Sequence[Lesson], folder: Path) -> Learnt:
        """Write into `folder` the files of `model` without some of its `lessons`."""
        raise NotImplementedError


def describe_training(corpus: Corpus, num_labels: int) -> str:
    """What a model is to learn from, as in "demo (synthetic): 560 notes, 50 labels"."""
    name = corpus.name + " (synthetic)" * corpus.synthetic
    return f"{name}: {corpus.counts['train']:,} notes, {num_labels:,} labels"
