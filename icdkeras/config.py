"""Every setting of a model and of its training, in one frozen value."""

import difflib
import math
import re
import typing
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal

from icdkeras.errors import InputError

HeadName = Literal[
    "max_logit",
    "max",
    "mean",
    "first",
    "target",
    "label",
    "self_attention",
    "tied",
    "direct",
    "joint",
    "shared_norm",
    "shared_mlp",
    "two_level",
    "pieces",
    "svm",
    "rank_svm",
    "ml_knn",
]
TiedPart = Literal[
    "synonyms",
    "evidence",
    "mining",
    "meaning",
    "reliability",
    "context",
    "rivalry",
    "reader",
    "margins",
]


def _number(default: float | None, low: float, below: float = math.inf) -> Any:
    return field(default=default, metadata={"range": (low, below)})


@dataclass(frozen=True)
class Config:
    """`docs/training.md` describes each key."""

    # Text
    max_tokens: int = _number(3000, 1)
    min_count: int = _number(3, 1)
    word_vectors: str | None = None

    # Encoder
    encoder: Literal["cnn", "rescnn", "bigru", "bilstm", "transformer", "spelling", "tfidf"] = "cnn"
    embedding_dim: int = _number(100, 1)
    hidden_dim: int = _number(100, 1)
    kernel_sizes: tuple[int, ...] = (3, 4, 5)
    activation: Literal["relu", "tanh"] = "relu"
    num_layers: int = _number(2, 1)
    dropout: float = _number(0.5, 0, 1)
    embedding_dropout: float = _number(0.0, 0, 1)
    freeze_embedding: bool = False

    # Transformers only
    checkpoint: str | None = None
    pattern: Literal["full", "sliding", "chunked"] = "full"
    window: int | None = _number(None, 2)
    chunk_size: int | None = _number(None, 1)
    frozen_layers: int = _number(0, 0)
    recompute: bool = False

    # Head
    labels: Literal["train", "corpus", "code_system"] | None = None
    head: HeadName = "label"
    queries: Literal["random", "pretrained"] = "random"
    hierarchical: bool = False
    num_heads: int = _number(1, 1)
    attention_dim: int | None = _number(None, 1)
    title_weight: float = _number(0.0, 0)
    without: tuple[TiedPart, ...] = ()

    # Classifiers on TF-IDF only
    ngrams: int = _number(1, 1)
    cost: float = _number(1.0, 1e-6)
    neighbors: int = _number(10, 1, 1000)

    # Training
    recipe: Literal["tuned", "paper"] = "tuned"
    epochs: int = _number(20, 1)
    patience: int = _number(5, 1)
    batch_size: int = _number(16, 1)
    accumulation_steps: int = _number(1, 1)
    learning_rate: float = _number(2e-3, 0)
    weight_decay: float = _number(0.0, 0)
    shortlist: int | None = _number(None, 0)
    seed: int = _number(0, 0, 2**31)
    precision: Literal["auto", "float32", "mixed_float16", "mixed_bfloat16"] = "auto"
    xla: bool | None = None

    @classmethod
    def from_dict(cls, settings: Mapping[str, object]) -> "Config":
        """Check and convert `settings`, whose values may be text as typed after `--set`."""
        return cls(**{key: _checked(key, value) for key, value in settings.items()})

    @property
    def explains(self) -> bool:
        """Whether the model has energy and attention."""
        return self.encoder != "tfidf" and self.head not in ("max_logit", "max", "mean", "first")

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def differences(self, other: "Config") -> dict[str, tuple[Any, Any]]:
        theirs = other.to_dict()
        return {k: (ours, theirs[k]) for k, ours in self.to_dict().items() if ours != theirs[k]}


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
    return [f"{key}={as_text(value)}" for key, value in settings.items()]


def nearest(name: str, known: Iterable[str]) -> str:
    return difflib.get_close_matches(name, list(known), n=1, cutoff=0)[0]


_FIELDS = {setting.name: setting for setting in fields(Config)}
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def _checked(key: str, value: object) -> Any:
    if key not in _FIELDS:
        raise InputError(f"There is no setting {key!r}. Did you mean {nearest(key, _FIELDS)!r}?")
    kind: Any = _FIELDS[key].type
    if type(None) in typing.get_args(kind):
        if value is None or str(value).lower() in ("", "none", "auto"):
            return None
        kind = typing.get_args(kind)[0]
    try:
        converted = _convert(kind, value)
    except (ValueError, KeyError):
        raise InputError(f"{key} must be {_describe(kind)}. Received: {value!r}") from None
    if "range" in _FIELDS[key].metadata:
        low, below = _FIELDS[key].metadata["range"]
        if not low <= converted < below:
            limit = f" and below {below}" if below < math.inf else ""
            raise InputError(f"{key} must be at least {low}{limit}. Received: {value!r}")
    return converted


def _convert(kind: Any, value: object) -> Any:
    text = str(value)
    if typing.get_origin(kind) is Literal:
        return {choice: choice for choice in typing.get_args(kind)}[text.lower()]
    if typing.get_origin(kind) is tuple:
        parts = tuple(_convert(typing.get_args(kind)[0], x) for x in re.findall(r"[-.\w]+", text))
        if typing.get_args(kind)[0] is int and min(parts) < 1:
            raise ValueError(text)
        return parts
    if kind is bool:
        return {"true": True, "1": True, "false": False, "0": False}[text.lower()]
    return kind(text)


def _describe(kind: Any) -> str:
    if typing.get_origin(kind) is Literal:
        return "one of " + ", ".join(typing.get_args(kind))
    if typing.get_origin(kind) is tuple:
        return f"a list with commas, each entry {_describe(typing.get_args(kind)[0])}"
    return _KINDS[kind]
