"""Names for configs. A preset fixes a model and its sizes; a recipe fixes how it trains."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from icdkeras.config import Config, nearest
from icdkeras.errors import InputError

Settings = Mapping[str, Any]


@dataclass(frozen=True)
class Preset:
    description: str
    model: Settings
    tuned: Settings = field(default_factory=dict)  # what `recipe=tuned` adds
    paper: Settings = field(default_factory=dict)  # what `recipe=paper` adds


TUNED_WORDS = {"learning_rate": 2e-3, "weight_decay": 0.01, "epochs": 20, "patience": 5}
TUNED_TRANSFORMER = {"learning_rate": 5e-5, "weight_decay": 0.01, "epochs": 10, "patience": 3}
PAPER = {"learning_rate": 1e-4, "epochs": 100, "patience": 10}

_ENCODERS: dict[str, tuple[str, str, Settings]] = {
    "cnn": ("CNN", "max_logit", {"encoder": "cnn"}),
    "bigru": ("Bi-GRU", "mean", {"encoder": "bigru"}),
    "bilstm": ("Bi-LSTM", "mean", {"encoder": "bilstm"}),
    "clf": (
        "Clinical-Longformer",
        "first",
        {
            "encoder": "transformer",
            "checkpoint": "yikuan8/Clinical-Longformer",
            "pattern": "sliding",
            "max_tokens": 4096,
            "recompute": True,
        },
    ),
}
_POOLING = {"max_logit": "the highest logit", "mean": "the mean state", "first": "the first token"}
_LABEL_ATTENTION = {
    "r": ("random", False),
    "p": ("pretrained", False),
    "hr": ("random", True),
    "hp": ("pretrained", True),
}
# Table II of Metzner et al. 2024, for the baseline, target attention and label attention.
_TABLE_II_KEYS = ("hidden_dim", "embedding_dim", "batch_size", "dropout")
_TABLE_II = {
    "cnn": [(500, 100, 32, 0.15), (1000, 300, 16, 0.3), (100, 100, 16, 0.5)],
    "bigru": [(512, 300, 16, 0.3), (512, 100, 128, 0.15), (256, 100, 16, 0.5)],
    "bilstm": [(512, 100, 16, 0.15), (512, 300, 16, 0.15), (512, 200, 16, 0.5)],
    "clf": [(768, 100, 6, 0.5), (768, 300, 4, 0.5), (768, 100, 4, 0.0)],
}


def _metzner(prefix: str) -> dict[str, Preset]:
    name, pooling, encoder = _ENCODERS[prefix]
    baseline, target, label = (
        {**encoder, **dict(zip(_TABLE_II_KEYS, row, strict=True))} for row in _TABLE_II[prefix]
    )

    def preset(description: str, model: Settings) -> Preset:
        if prefix != "clf":
            return Preset(f"{name}, {description}", model, TUNED_WORDS, PAPER)
        rate = 5e-5 if model["head"] == "label" else 1e-5
        return Preset(
            f"{name}, {description}", model, TUNED_TRANSFORMER, {**PAPER, "learning_rate": rate}
        )

    presets = {
        f"{prefix}_b": preset(f"no attention: {_POOLING[pooling]}", {**baseline, "head": pooling}),
        f"{prefix}_t": preset("target attention", {**target, "head": "target"}),
    }
    for suffix, (queries, hierarchical) in _LABEL_ATTENTION.items():
        presets[f"{prefix}_{suffix}"] = preset(
            f"{'hierarchical ' * hierarchical}label attention with {queries} queries",
            {**label, "head": "label", "queries": queries, "hierarchical": hierarchical},
        )
    return presets


def _zhang(description: str, **head: Any) -> Preset:
    model = {
        "encoder": "transformer",
        "checkpoint": "google-bert/bert-base-uncased",
        "max_tokens": 512,
        "batch_size": 32,
        "dropout": 0.1,
        **head,
    }
    tuned = {**TUNED_TRANSFORMER, "epochs": 3}
    return Preset(description, model, tuned, {**PAPER, "learning_rate": 5e-5})


PRESETS: dict[str, Preset] = {
    "cnn_tied": Preset(
        "Phrases tied to titles: learns from few notes, and knows codes that it has never seen",
        {
            "encoder": "spelling",
            "head": "tied",
            "dropout": 0.0,
            "batch_size": 8,
            "precision": "float32",
        },
        {"learning_rate": 1e-2, "weight_decay": 0.01, "epochs": 4},
    ),
    **{name: preset for prefix in _ENCODERS for name, preset in _metzner(prefix).items()},
    "bert_base": _zhang("BERT, no attention head: the first token", head="first"),
    "bert_att": _zhang("BERT, one self-attention layer", head="self_attention", num_layers=1),
    "bert_msa": _zhang("BERT-MSA: two self-attention layers", head="self_attention", num_layers=2),
}


def resolve(name: str, settings: Settings | None = None) -> Config:
    """The config of a preset under its recipe, with the user's `settings` on top."""
    if name not in PRESETS:
        raise InputError(
            f"There is no model {name!r}. Did you mean {nearest(name, PRESETS)!r}? "
            "`icdkeras models` lists them all."
        )
    preset, settings = PRESETS[name], settings or {}
    recipe = preset.paper if Config.from_dict(settings).recipe == "paper" else preset.tuned
    config = Config.from_dict({**preset.model, **recipe, **settings})
    _check_combination(name, config)
    return config


def _check_combination(name: str, config: Config) -> None:
    """Refuse a setting that the model would silently ignore."""
    transformer = config.encoder == "transformer"
    if transformer and not config.checkpoint:
        raise InputError(f"{name} needs checkpoint=, a Hugging Face name or a folder.")
    if config.head == "tied" or config.encoder == "spelling":
        fixed = (config.encoder, config.head, config.recipe, config.precision)
        if fixed != ("spelling", "tied", "tuned", "float32"):
            raise InputError(
                "cnn_tied has one encoder, head, recipe and precision. Leave them out."
            )
    needs = {
        "without": (config.without, config.head == "tied", "a title-tied model"),
        "checkpoint": (config.checkpoint, transformer, "a transformer"),
        "word_vectors": (config.word_vectors, not transformer, "a model that reads words"),
        "num_heads": (
            config.num_heads > 1,
            config.head in ("target", "label"),
            "target or label attention",
        ),
        "hierarchical": (config.hierarchical, config.head == "label", "label attention"),
        "shortlist": (config.shortlist, config.head == "label", "label attention"),
    }
    for key, (used, possible, requirement) in needs.items():
        if used and not possible:
            raise InputError(f"{key} needs {requirement}, and {name} is not one. Leave it out.")
