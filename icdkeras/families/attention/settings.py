"""The settings that each encoder and each head reads."""

from typing import Any

from icdkeras import own_classes
from icdkeras.config import Config
from icdkeras.errors import InputError
from icdkeras.families.base import COMMON_SETTINGS, LOOP_SETTINGS

_WORDS = (
    *("min_count", "word_vectors", "word_method", "coder_vectors"),
    *("embedding_dim", "embedding_dropout", "freeze_embedding"),
)
ENCODER_SETTINGS = {
    "cnn": (*_WORDS, "hidden_dim", "kernel_sizes", "activation"),
    "rescnn": (*_WORDS, "hidden_dim", "kernel_sizes"),
    "secnn": (*_WORDS, "hidden_dim", "kernel_sizes"),
    "bigru": (*_WORDS, "hidden_dim", "num_layers"),
    "bilstm": (*_WORDS, "hidden_dim", "num_layers"),
    "transformer": ("checkpoint", "pattern", "frozen_layers", "recompute"),
}
PATTERN_SETTINGS = {"full": (), "sliding": ("window",), "chunked": ("chunk_size",)}
HEAD_SETTINGS = {
    "max_logit": (),
    "max": (),
    "mean": (),
    "first": (),
    "target": ("num_heads",),
    "label": ("num_heads", "queries", "hierarchical", "shortlist"),
    "self_attention": ("num_layers",),
    "direct": ("attention_dim", "queries", "shortlist"),
    "joint": ("attention_dim",),
    "shared_norm": ("queries",),
    "shared_mlp": ("tree_children",),
    "two_level": ("queries",),
    "pieces": ("queries",),
    "hyperbolic": ("queries",),
    "multi_layer": ("queries", "focal_gamma"),
    "sum_pooling": ("queries", "focal_gamma"),
}
# A user's own class reads those of these for which its constructor has an argument.
OWN_SETTINGS = {
    "encoder": ("hidden_dim", "kernel_sizes", "activation", "num_layers"),
    "head": (*HEAD_SETTINGS["label"], "attention_dim"),
}


def used(config: Config) -> list[str]:
    """The keys that have an effect on this encoder with this head."""
    encoder = ENCODER_SETTINGS.get(config.encoder, (*_WORDS, *OWN_SETTINGS["encoder"]))
    head = HEAD_SETTINGS.get(config.head, (*OWN_SETTINGS["head"], "embedding_dim", "shared_rate"))
    keys = [*encoder, *head, "dropout", "head_learning_rate"]
    if config.encoder == "transformer":
        keys += PATTERN_SETTINGS[config.pattern]
    elif config.head == "direct":
        keys.append("title_weight")
    if config.title_weight:
        keys.append("kernel_sizes")  # the first is the width of the convolution over titles
    if config.tree_children:
        keys.append("beam")
    if "head" not in config.own_classes and has_title_queries(config):
        keys += ["embedding_dim", "shared_rate"]  # the first is the size of the title vectors
    if reads_terms(config):
        keys.append("terms")
    return list(dict.fromkeys([*keys, *COMMON_SETTINGS, *LOOP_SETTINGS]))


def has_title_queries(config: Config) -> bool:
    """Whether the labels' queries start as vectors of their titles."""
    if "head" in config.own_classes:
        parameters = own_classes.parameters_of(own_classes.find(config.head))
        return "query_dim" in parameters and config.queries == "pretrained"
    return config.head == "label" and config.queries == "pretrained"


def starts_at_titles(config: Config, is_label_attention: bool) -> bool:
    """Whether the untrained model reads the titles itself. The paper's recipe uses Doc2Vec."""
    if is_label_attention:  # or the user's own subclass of it
        # From this start, a Bi-LSTM's loss leaps in the first steps and does not recover.
        return has_title_queries(config) and config.recipe == "tuned" and config.encoder != "bilstm"
    heads = ("direct", "shared_norm", "two_level", "pieces")
    return config.head in heads and config.queries == "pretrained"


def has_word_queries(config: Config) -> bool:
    """Whether the labels' queries start as the mean word vectors of their titles."""
    heads = ("hyperbolic", "multi_layer", "sum_pooling")
    return config.head in heads and config.queries == "pretrained"


def reads_terms(config: Config) -> bool:
    """Whether the queries start from words that stand for their labels."""
    takes_queries = "queries" in HEAD_SETTINGS.get(config.head, OWN_SETTINGS["head"])
    return takes_queries and config.queries == "pretrained"


def check(preset: str, config: Config) -> None:
    transformer = config.encoder == "transformer"
    if config.head in ("two_level", "pieces") and not (transformer and config.pattern == "chunked"):
        raise InputError(f"head={config.head} needs a transformer with pattern=chunked.")
    if config.head in ("multi_layer", "sum_pooling") and not config.encoder.endswith("cnn"):
        raise InputError(f"head={config.head} needs encoder=secnn, rescnn or cnn.")
    if config.head == "hyperbolic" and transformer:
        raise InputError("head=hyperbolic needs word vectors, which a transformer does not have.")
    if config.tree_children == 1 or config.tree_children.bit_count() > 1:
        raise InputError(
            "tree_children must be 2, 4, 8 or a higher power of two, or 0 for no tree. "
            f"Received: {config.tree_children}"
        )
    if transformer and not config.checkpoint:
        raise InputError(f"{preset} needs checkpoint=, a Hugging Face name or a folder.")


def search_space(config: Config) -> dict[str, tuple[Any, ...]]:
    """The values of Table II in Metzner et al. 2024."""
    shared = {"embedding_dim": (100, 200, 300), "dropout": (0, 0.15, 0.3, 0.5)}
    if config.encoder == "transformer":
        return {"batch_size": (4, 6, 8, 16), "learning_rate": (1e-5, 2e-5, 5e-5), **shared}
    sizes = (100, 300, 500, 1000) if config.encoder.endswith("cnn") else (128, 256, 512)
    return {"hidden_dim": sizes, "batch_size": (16, 32, 64, 128), **shared}
