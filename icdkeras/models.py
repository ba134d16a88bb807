"""From a config to a model: an encoder and a head."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import keras

from icdkeras import layers
from icdkeras.config import Config
from icdkeras.errors import InputError


@dataclass(frozen=True)
class Sizes:
    """What a model's shape takes from its corpus and its checkpoint, beyond the config."""

    vocabulary_size: int
    num_labels: int
    parents: Sequence[int] | None = None  # for each label, the index of its parent
    max_true_labels: int = 64
    transformer: Mapping[str, Any] | None = None  # the arguments of `TransformerEncoder`
    tied: Mapping[str, int] | None = None  # the sizes of `TiedAttention`'s tables


def build_model(config: Config, sizes: Sizes, dtype: str = "float32") -> layers.Coder:
    """A model with random weights. `dtype` is a Keras policy, such as "mixed_bfloat16"."""
    encoder = _encoder(config, sizes, dtype)
    if encoder.output_dim % config.num_heads:
        choices = [n for n in range(1, 17) if encoder.output_dim % n == 0]
        raise InputError(
            f"num_heads must divide the size of the encoder's states, {encoder.output_dim}. "
            f"Received: {config.num_heads}. Choose from {', '.join(map(str, choices))}."
        )
    return layers.Coder(encoder, _head(config, sizes, dtype), config.dropout, dtype=dtype)


def _encoder(config: Config, sizes: Sizes, dtype: str) -> keras.layers.Layer:
    if sizes.transformer is not None:
        memory = {"recompute": config.recompute, "frozen_layers": config.frozen_layers}
        return layers.TransformerEncoder(**{**sizes.transformer, **memory}, dtype=dtype)
    if config.encoder == "spelling":
        margins = (sizes.tied or {})["num_frequent"]
        return layers.SpellingEncoder(sizes.vocabulary_size, config.embedding_dim, margins)
    words: dict[str, Any] = {
        "vocabulary_size": sizes.vocabulary_size,
        "embedding_dim": config.embedding_dim,
        "embedding_dropout": config.embedding_dropout,
        "freeze_embedding": config.freeze_embedding,
        "dtype": dtype,
    }
    if config.encoder == "cnn":
        return layers.ConvolutionalEncoder(
            filters=config.hidden_dim,
            kernel_sizes=config.kernel_sizes,
            activation=config.activation,
            **words,
        )
    return layers.RecurrentEncoder(
        units=config.hidden_dim,
        cell=config.encoder.removeprefix("bi"),
        num_layers=config.num_layers,
        dropout=config.dropout,
        **words,
    )


def _head(config: Config, sizes: Sizes, dtype: str) -> layers.Head:
    match config.head:
        case "label":
            return layers.LabelAttention(
                sizes.num_labels,
                num_heads=config.num_heads,
                query_dim=config.embedding_dim if config.queries == "pretrained" else None,
                parents=sizes.parents if config.hierarchical else None,
                shortlist=config.shortlist,
                max_true_labels=sizes.max_true_labels,
                dtype=dtype,
            )
        case "tied":
            tables = sizes.tied or {}
            return layers.TiedAttention(sizes.num_labels, without=config.without, **tables)
        case "target":
            return layers.TargetAttention(sizes.num_labels, config.num_heads, dtype=dtype)
        case "self_attention":
            return layers.StackedSelfAttention(sizes.num_labels, config.num_layers, dtype=dtype)
        case mode:
            return layers.Pooling(sizes.num_labels, mode, dtype=dtype)
