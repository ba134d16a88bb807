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
SHORTLIST_HEADS = ("label", "direct")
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


def _peer(description: str, paper_rate: float, **model: Any) -> Preset:
    tuned = TUNED_TRANSFORMER if model["encoder"] == "transformer" else TUNED_WORDS
    return Preset(description, model, tuned, {**PAPER, "learning_rate": paper_rate})


_CAML = {
    "encoder": "cnn",
    "head": "direct",
    "max_tokens": 2500,
    "hidden_dim": 50,
    "kernel_sizes": (10,),
    "activation": "tanh",
    "embedding_dropout": 0.2,
    "dropout": 0.0,
}
_LAAT = {
    "encoder": "bilstm",
    "head": "direct",
    "max_tokens": 4000,
    "batch_size": 8,
    "freeze_embedding": True,
    "embedding_dropout": 0.3,
    "dropout": 0.0,
    "num_layers": 1,
    "hidden_dim": 512,
    "attention_dim": 512,
}
_CHUNKED = {
    "encoder": "transformer",
    "checkpoint": "FacebookAI/roberta-base",
    "pattern": "chunked",
    "chunk_size": 128,
    "max_tokens": 3072,
    "batch_size": 1,
    "accumulation_steps": 8,
    "dropout": 0.0,
}
PEERS = {
    "caml": _peer("CAML: one convolution, and label attention on its states", 1e-4, **_CAML),
    "dr_caml": _peer(
        "DR-CAML: CAML, with output rows pulled toward the titles", 1e-4, **_CAML, title_weight=0.01
    ),
    "multirescnn": _peer(
        "MultiResCNN: residual convolutions of six widths, and CAML's head",
        1e-4,
        **_CAML | {"encoder": "rescnn", "kernel_sizes": (3, 5, 9, 15, 19, 25), "dropout": 0.2},
    ),
    "laat": _peer("LAAT: a Bi-LSTM, and label attention with tanh keys", 1e-3, **_LAAT),
    "joint_laat": _peer(
        "JointLAAT: LAAT, helped by a head that predicts stems", 1e-3, **_LAAT | {"head": "joint"}
    ),
    "plm_icd": _peer(
        "PLM-ICD: RoBERTa on chunks, and LAAT's head",
        5e-5,
        **_CHUNKED | {"head": "direct", "attention_dim": 768},
    ),
    "plm_ca": _peer(
        "PLM-CA: RoBERTa on chunks, and cross-attention", 5e-5, **_CHUNKED, head="shared_norm"
    ),
    "hilat": _peer(
        "HiLAT: label attention inside ten chunks, then across them",
        5e-5,
        **_CHUNKED | {"head": "two_level", "chunk_size": 510, "max_tokens": 5100},
    ),
    "d2sbert": _peer(
        "D2SBERT: label attention over BERT's vectors of 25 pieces",
        5e-5,
        **_CHUNKED
        | {"head": "pieces", "checkpoint": "google-bert/bert-base-uncased", "max_tokens": 3200},
    ),
    "attention_xml": _peer(
        "AttentionXML: a Bi-LSTM, label attention and one shared output network",
        1e-3,
        encoder="bilstm",
        head="shared_mlp",
        num_layers=1,
        hidden_dim=256,
    ),
    "textcnn": _peer(
        "TextCNN, no attention: the highest features", 1e-3, encoder="cnn", head="max"
    ),
}
# The classifiers on TF-IDF, each with the setting of its own.
_CLASSICAL = {"svm": "cost", "rank_svm": "cost", "ml_knn": "neighbors"}


def _classical(description: str, head: str, **settings: Any) -> Preset:
    model = {"encoder": "tfidf", "head": head, "min_count": 2, **settings}
    return Preset(f"TF-IDF and {description}", model)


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
    **PEERS,
    "svm": _classical("a linear SVM for each label", "svm"),
    "rank_svm": _classical("Rank-SVM", "rank_svm", cost=30.0),
    "ml_knn": _classical("ML-kNN", "ml_knn"),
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


def search_space(config: Config) -> dict[str, tuple[Any, ...]]:
    """What `tune` tries unless told: the values of Metzner's Table II, for its encoders."""
    if config.encoder == "tfidf":
        own = {"cost": (0.1, 0.3, 1, 3, 10, 30, 100, 300), "neighbors": (3, 5, 10, 20, 40)}
        return {_CLASSICAL[config.head]: own[_CLASSICAL[config.head]], "ngrams": (1, 2, 3)}
    if config.encoder == "spelling":
        return {"learning_rate": (3e-3, 1e-2, 3e-2), "epochs": (2, 4, 8)}
    shared: dict[str, tuple[float, ...]] = {
        "embedding_dim": (100, 200, 300),
        "dropout": (0, 0.15, 0.3, 0.5),
    }
    if config.encoder != "transformer":
        sizes = (100, 300, 500, 1000) if config.encoder.endswith("cnn") else (128, 256, 512)
        shared = {"hidden_dim": sizes, "batch_size": (16, 32, 64, 128), **shared}
    else:
        shared = {"batch_size": (4, 6, 8, 16), "learning_rate": (1e-5, 2e-5, 5e-5), **shared}
        if config.queries != "pretrained":
            del shared["embedding_dim"]  # it is the size of the title vectors alone
    return {key: tuple(sorted({*values, getattr(config, key)})) for key, values in shared.items()}


def _check_combination(name: str, config: Config) -> None:
    """Refuse a setting that the model would silently ignore."""
    if config.encoder == "tfidf" or config.head in _CLASSICAL:
        _check_classical(name, config)
        return
    transformer = config.encoder == "transformer"
    if config.head in ("two_level", "pieces") and not (transformer and config.pattern == "chunked"):
        raise InputError(f"head={config.head} needs a transformer with pattern=chunked.")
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
        "shortlist": (config.shortlist, config.head in SHORTLIST_HEADS, "plain label attention"),
        "attention_dim": (config.attention_dim, config.head in ("direct", "joint"), "LAAT's head"),
        "title_weight": (
            config.title_weight,
            config.head == "direct" and not transformer,
            "CAML's head over words",
        ),
        "ngrams": (config.ngrams != Config.ngrams, False, "a classifier on TF-IDF"),
        "cost": (config.cost != Config.cost, False, "an SVM"),
        "neighbors": (config.neighbors != Config.neighbors, False, "ML-kNN"),
    }
    for key, (used, possible, requirement) in needs.items():
        if used and not possible:
            raise InputError(f"{key} needs {requirement}, and {name} is not one. Leave it out.")


def _check_classical(name: str, config: Config) -> None:
    if config.encoder != "tfidf" or config.head not in _CLASSICAL:
        raise InputError(f"encoder=tfidf and the heads {', '.join(_CLASSICAL)} need each other.")
    usable = ("max_tokens", "min_count", "ngrams", "labels", "seed", _CLASSICAL[config.head])
    for key in config.differences(Config(encoder="tfidf", head=config.head)):
        if key not in usable:
            raise InputError(f"{name} has no {key}. Its settings are {', '.join(usable)}.")
