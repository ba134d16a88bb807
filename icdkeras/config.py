"""Every setting of a model and of its training, in one frozen value.

This module knows each setting's type and range. A model family decides which settings it reads.
"""

import ast
import difflib
import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    WrapValidator,
    with_config,
)

from icdkeras import own_classes
from icdkeras.errors import InputError

EncoderName = Literal[
    "cnn", "rescnn", "secnn", "bigru", "bilstm", "transformer", "clinical", "tfidf"
]
HeadWithoutAttention = Literal[
    "max_logit", "max", "mean", "first", "svm", "rank_svm", "ml_knn", "xrce"
]
HeadName = Literal[
    HeadWithoutAttention,
    "target",
    "label",
    "self_attention",
    "terms",
    "direct",
    "joint",
    "shared_norm",
    "shared_mlp",
    "two_level",
    "pieces",
    "hyperbolic",
    "multi_layer",
    "sum_pooling",
]
TiedPart = Literal[
    "network",
    "synonyms",
    "evidence",
    "mining",
    "meaning",
    "reliability",
    "context",
    "rivalry",
    "margins",
]


def _none_if_blank(value: object) -> object:
    return None if str(value).lower() in ("", "none", "auto") else value


def _entries(value: object) -> list[str]:
    """The entries of a list, or of text such as "3,4,5"."""
    return re.findall(r"[-.\w]+", str(value))


def _path_or_name(value: object, check_name: Callable[[str], str]) -> str:
    return str(value) if own_classes.is_path(str(value)) else check_name(str(value).lower())


# A part is a built-in one, or else the user's own class, which may have arguments of its own.
PARTS = ("encoder", "head")
ARGUMENTS = ("encoder_args", "head_args")

T = TypeVar("T")
Part = Annotated[T, WrapValidator(_path_or_name)]
Choice = Annotated[T, BeforeValidator(lambda value: str(value).lower())]
OrNone = Annotated[T | None, BeforeValidator(_none_if_blank)]
Several = Annotated[tuple[T, ...], BeforeValidator(_entries)]
Count = Annotated[int, Field(ge=0)]
Size = Annotated[int, Field(ge=1)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, lt=1)]


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class Config:
    """The settings of one run. `docs/training.md` describes each key.

    The ranges here must admit every config that a release has stored. Narrower ranges, which
    apply only to new training, are in `icdkeras.presets`.
    """

    # Text
    max_tokens: Size = 3000
    min_count: Size = 3
    word_vectors: OrNone[str] = None
    word_method: Choice[Literal["word2vec", "counts"]] = "word2vec"
    coder_vectors: Share = 0.0

    # Encoder
    encoder: Part[EncoderName] = "cnn"
    encoder_args: dict[str, Any] = field(default_factory=dict, hash=False)
    embedding_dim: Size = 100
    hidden_dim: Size = 100
    kernel_sizes: Annotated[Several[Size], Field(min_length=1)] = (3, 4, 5)
    activation: Choice[Literal["relu", "tanh"]] = "relu"
    num_layers: Size = 2
    dropout: Share = 0.5
    embedding_dropout: Share = 0.0
    freeze_embedding: bool = False

    # Transformers
    checkpoint: OrNone[str] = None
    pattern: Choice[Literal["full", "sliding", "chunked"]] = "full"
    window: OrNone[Annotated[int, Field(ge=2)]] = None
    chunk_size: OrNone[Size] = None
    frozen_layers: Count = 0
    recompute: bool = False

    # Head
    labels: OrNone[Choice[Literal["train", "corpus", "code_system"]]] = None
    head: Part[HeadName] = "label"
    head_args: dict[str, Any] = field(default_factory=dict, hash=False)
    queries: Choice[Literal["random", "pretrained"]] = "random"
    terms: bool = False
    hierarchical: bool = False
    num_heads: Size = 1
    attention_dim: OrNone[Size] = None
    title_weight: Amount = 0.0
    focal_gamma: Amount = 0.0
    tree_children: Count = 0
    beam: OrNone[Size] = None
    without: Several[Choice[TiedPart]] = ()

    # Classifiers on TF-IDF
    ngrams: Size = 1
    cost: Annotated[float, Field(ge=1e-6, allow_inf_nan=False)] = 1.0
    neighbors: Annotated[int, Field(ge=1, lt=1000)] = 10

    # Training
    recipe: Choice[Literal["tuned", "paper"]] = "tuned"
    epochs: Size = 20
    patience: Size = 5
    batch_size: Size = 16
    accumulation_steps: Size = 1
    learning_rate: Amount = 2e-3
    head_learning_rate: OrNone[Amount] = None
    shared_rate: Amount = 1.0
    weight_decay: Amount = 0.0
    shortlist: OrNone[Count] = None
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    precision: Choice[Literal["auto", "float32", "mixed_float16", "mixed_bfloat16"]] = "auto"
    xla: OrNone[bool] = None
    tensorboard: bool = False

    @classmethod
    def from_dict(cls, settings: Mapping[str, object]) -> "Config":
        """Check and convert `settings`, whose values may be text as typed after `--set`.

        A key such as "head_args.scale" gives one entry of `head_args`.
        """
        if unknown := [key for key in settings if whole_key(key) not in KEYS]:
            raise InputError(
                f"There is no setting {unknown[0]!r}. Did you mean {nearest(unknown[0], KEYS)!r}?"
            )
        # As text, a path or a NumPy number is read just as it would be after `--set`.
        texts = {
            key: own_classes.path_of(value) if isinstance(value, type) else str(value)
            for key, value in settings.items()
            if whole_key(key) not in ARGUMENTS
        }
        try:
            arguments = {key: _own_arguments(key, settings) for key in ARGUMENTS}
            return _ADAPTER.validate_python(texts | arguments)
        except ValidationError as error:
            fault = error.errors()[0]
            key = str(fault["loc"][0])
            rule = _RULES.get(fault["type"], "valid").format(**fault.get("ctx", {}))
            rule += ", or your own class, such as mypackage.MyLayer" * (key in PARTS)
            subject = f"Each entry of {key}" if len(fault["loc"]) > 1 else key
            raise InputError(f"{subject} must be {rule}. Received: {settings[key]!r}") from None

    @property
    def explains(self) -> bool:
        """Whether the model has energy and attention. An own head is taken to have them."""
        return self.head not in get_args(HeadWithoutAttention)

    @property
    def own_classes(self) -> dict[str, str]:
        """For "encoder" and "head", if it is the user's own class, that class's import path."""
        return {x: getattr(self, x) for x in PARTS if own_classes.is_path(getattr(self, x))}

    def get(self, key: str) -> Any:
        """A setting's value. An entry such as "head_args.scale" is None unless it was given."""
        name, _, entry = key.partition(".")
        return getattr(self, name).get(entry) if entry else getattr(self, name)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def differences(self, other: "Config") -> dict[str, tuple[Any, Any]]:
        """For each setting on which the two differ, this config's value and the other's."""
        theirs = other.to_dict()
        return {k: (ours, theirs[k]) for k, ours in self.to_dict().items() if ours != theirs[k]}


REPORTING = ("tensorboard",)  # the settings that have no effect on the model
KEYS = tuple(Config().to_dict())
_ADAPTER = TypeAdapter(Config)
# The rule that each of pydantic's kinds of error stands for.
_RULES = {
    "bool_parsing": "true or false",
    "int_parsing": "a whole number",
    "float_parsing": "a number",
    "finite_number": "a finite number",
    "greater_than_equal": "at least {ge}",
    "less_than": "below {lt}",
    "literal_error": "one of {expected}",
    "too_short": "a list with commas, of at least one entry",
}


def whole_key(key: str) -> str:
    """The key of the config that `key` sets: "head_args" for "head_args.scale"."""
    name, _, entry = key.partition(".")
    return name if name in ARGUMENTS and entry else key


def _own_arguments(key: str, settings: Mapping[str, object]) -> dict[str, Any]:
    """The `head_args` or `encoder_args` in `settings`, as they will be read back from run.json."""
    whole = _literal(settings.get(key, {}))
    entries = {
        name.removeprefix(f"{key}."): _literal(value)
        for name, value in settings.items()
        if name.startswith(f"{key}.")
    }
    try:
        # NumPy's numbers and arrays have `tolist`.
        text = json.dumps({**whole, **entries}, allow_nan=False, default=lambda x: x.tolist())
    except (TypeError, ValueError, AttributeError):
        raise InputError(
            f"{key} must be numbers, text, true, false or lists by name, such as {key}.scale=2. "
            f"Received: {entries or whole!r}"
        ) from None
    return json.loads(text)


def _literal(value: object) -> Any:
    """The number, list, truth value or None that a text spells. Any other value stays as it is."""
    if not isinstance(value, str):
        return value
    try:
        return ast.literal_eval(value.capitalize() if value.isalpha() else value)
    except (ValueError, TypeError, SyntaxError):
        return value


def parse_settings(assignments: Iterable[str]) -> dict[str, str]:
    """`KEY=VALUE` texts as a dictionary."""
    settings = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"A setting is KEY=VALUE, such as epochs=5. Received: {assignment!r}")
        settings[key.strip()] = value.strip()
    return settings


def as_text(value: object) -> str:
    """A setting's value as it is typed after `--set`."""
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)


def as_arguments(settings: Mapping[str, object]) -> list[str]:
    """Each setting as it is typed after `--set`. An own class's arguments come one by one."""
    texts = []
    for key, value in settings.items():
        if isinstance(value, dict):
            texts += as_arguments({f"{key}.{name}": entry for name, entry in value.items()})
        else:
            texts.append(f"{key}={as_text(value)}")
    return texts


def nearest(name: str, known: Iterable[str]) -> str:
    """The known name that is spelled most like `name`."""
    return difflib.get_close_matches(name, list(known), n=1, cutoff=0)[0]
