"""The models of Metzner et al. 2024 and of Zhang et al. 2021."""

from typing import Any

from icdkeras.families.base import Preset, Settings

TUNED_WORDS = {"learning_rate": 2e-3, "weight_decay": 0.01, "epochs": 20, "patience": 5}
TUNED_TRANSFORMER = {"learning_rate": 5e-5, "weight_decay": 0.01, "epochs": 10, "patience": 3}
# Queries that start at their titles need fewer epochs, and would soon learn the notes by heart.
# They also magnify small changes in the keys, so the weights that make those take small steps.
TUNED_TITLE_CNN = {
    **TUNED_WORDS,
    "learning_rate": 6e-3,
    "shared_rate": 0.1,
    "epochs": 8,
    "word_method": "counts",
    "coder_vectors": 0.85,
    "dropout": 0.2,
    "embedding_dropout": 0.2,
}
# A new head learns almost nothing at the rate that suits a pretrained encoder. One that starts at
# the titles has less far to go than a random one, and a high rate would undo that start.
HEAD_RATE = {"random": 2e-3, "pretrained": 5e-4}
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
            from_titles = prefix == "cnn" and model.get("queries") == "pretrained"
            tuned = TUNED_TITLE_CNN if from_titles else TUNED_WORDS
            return Preset(f"{name}, {description}", model, tuned, PAPER)
        rate = 5e-5 if model["head"] == "label" else 1e-5
        head_rate = HEAD_RATE[str(model.get("queries", "random"))]
        tuned = {**TUNED_TRANSFORMER, "head_learning_rate": head_rate}
        return Preset(f"{name}, {description}", model, tuned, {**PAPER, "learning_rate": rate})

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
    **{name: preset for prefix in _ENCODERS for name, preset in _metzner(prefix).items()},
    "bert_base": _zhang("BERT, no attention head: the first token", head="first"),
    "bert_att": _zhang("BERT, one self-attention layer", head="self_attention", num_layers=1),
    "bert_msa": _zhang("BERT-MSA: two self-attention layers", head="self_attention", num_layers=2),
}
