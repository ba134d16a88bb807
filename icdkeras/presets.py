"""From the name of a preset and a user's settings to a checked config."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from icdkeras.config import ARGUMENTS, PARTS, REPORTING, Config, as_arguments, nearest, whole_key
from icdkeras.errors import InputError
from icdkeras.families import BUILT_IN, FAMILIES, family_of
from icdkeras.families.base import Preset, Settings
from icdkeras.storage import PathLike

logger = logging.getLogger(__name__)

PRESETS: dict[str, Preset] = {
    name: preset for family in FAMILIES.values() for name, preset in family.presets.items()
}
# The largest values with which a run may be started. Beyond them, integers overflow inside
# TensorFlow or no machine holds the model. A stored config is not held to them.
LARGEST = {
    "max_tokens": 10_000_000,
    "embedding_dim": 100_000,
    "hidden_dim": 100_000,
    "attention_dim": 100_000,
    "num_layers": 1_000,
    "window": 10_000_000,
    "ngrams": 100,
    "epochs": 1_000_000,
    "batch_size": 1_000_000,
    "accumulation_steps": 1_000_000,
}
WIDEST_KERNEL = 10_000  # tokens
SETTLED = ("labels", "shortlist")  # unless they are given, these follow from the corpus


def resolve(name: str, settings: Settings | None = None, stored: Config | None = None) -> Config:
    """The config of a preset under its recipe, with the user's `settings` on top.

    `stored` is the config of a run whose command is being repeated. It takes the preset's place,
    since a preset's defaults may have changed since that run began.
    """
    settings = settings or {}
    config = _from_preset(name, settings)
    if stored:
        config = replace(
            stored, **{key: getattr(config, key) for key in _not_kept(settings, stored)}
        )
    if config != stored:
        check(name, config, settings, stored)
    return config


def kept_settings(name: str, settings: Settings, stored: Config) -> dict[str, Any]:
    """The values of `stored` that the user did not give, and that the preset would not give."""
    differences = stored.differences(_from_preset(name, settings))
    left_out = {*_not_kept(settings, stored), *SETTLED, *REPORTING}
    return {key: ours for key, (ours, _) in differences.items() if key not in left_out}


def _not_kept(settings: Settings, stored: Config) -> set[str]:
    """Training imports the config's own classes, so only the user may name them, and no file."""
    own = (key for part in stored.own_classes for key in (part, f"{part}_args"))
    return {*map(whole_key, settings), *own}


def _from_preset(name: str, settings: Settings) -> Config:
    if not isinstance(name, str):
        raise InputError(
            f'The model must be the name of a preset, such as "cnn_p". Received a '
            f"{type(name).__name__}. To train your own layer, add head=MyHead or encoder=MyEncoder."
        )
    if name in BUILT_IN:
        raise InputError(
            f"{name} is built in, and needs no training: run `icdkeras predict {name} FILE`. To "
            f"teach it your own coded notes, run `icdkeras learn {name}`."
        )
    if name not in PRESETS:
        raise InputError(
            f"There is no model {name!r}. Did you mean {nearest(name, PRESETS)!r}? "
            "`icdkeras models` lists them all."
        )
    preset = next(family.presets[name] for family in FAMILIES.values() if name in family.presets)
    recipe = preset.paper if Config.from_dict(settings).recipe == "paper" else preset.tuned
    config = Config.from_dict({**preset.model, **recipe, **settings})
    implied = family_of(config).implied(config)
    return replace(config, **{key: implied[key] for key in implied if key not in settings})


def check(name: str, config: Config, given: Iterable[str], stored: Config | None = None) -> None:
    """Refuse a config with which the preset `name` cannot be trained, or ignores a `given` key."""
    family = family_of(config)
    is_own_encoder = "encoder" in config.own_classes and family.takes_own_classes
    if config.encoder not in family.encoders and not is_own_encoder:
        raise InputError(
            f"head={config.head} works only with encoder={' or '.join(family.encoders)}, and "
            f"the encoder is {config.encoder}. Choose a preset, and leave both out."
        )
    for part, key in zip(PARTS, ARGUMENTS, strict=True):
        if config.get(key) and part not in config.own_classes:
            raise InputError(f"{key} is for your own class. Name it with {part}=mypackage.MyLayer.")
    family.check(name, config)
    check_ranges(config)
    used = family.settings(config)
    changed = config.differences(stored or Config())
    for key in given:
        if key in changed and key not in {*PARTS, *ARGUMENTS, *used}:
            raise InputError(
                f"{name} has no {key}, so leave it out. Its settings are {', '.join(used)}."
            )


def warn_of_unused(name: str, config: Config, given: Iterable[str]) -> None:
    """Name the `given` settings that the model does not read, and that are at their defaults."""
    used = {*PARTS, *ARGUMENTS, *family_of(config).settings(config)}
    if unused := [key for key in given if whole_key(key) not in used]:
        logger.warning(
            "%s does not use %s, so setting %s changes nothing.",
            *(name, " or ".join(unused), "it" if len(unused) == 1 else "them"),
        )


def warn_of_kept(folder: PathLike, kept: Settings) -> None:
    """Say which of a run's or a search's stored settings are `kept` in the defaults' place."""
    if kept:
        logger.warning(
            "%s keeps the settings with which it began, and these are not today's defaults: %s.",
            *(folder, " ".join(as_arguments(kept))),
        )


def search_space(config: Config) -> dict[str, tuple[Any, ...]]:
    """The values that `tune` tries unless it is given others. They include the config's own."""
    family = family_of(config)
    return {
        key: tuple(sorted({*values, getattr(config, key)}))
        for key, values in family.search_space(config).items()
        if key in family.settings(config)
    }


def check_ranges(config: Config) -> None:
    """Refuse a value that a stored config may hold, but with which nothing can be trained."""
    for key, largest in LARGEST.items():
        if (value := getattr(config, key) or 0) > largest:
            raise InputError(f"{key} must be at most {largest:,}. Received: {value:,}")
    if (widest := max(config.kernel_sizes)) > WIDEST_KERNEL:
        raise InputError(f"kernel_sizes must be at most {WIDEST_KERNEL:,}. Received: {widest:,}")
    if config.learning_rate == 0:
        raise InputError("learning_rate must be above 0, or nothing is learnt. Received: 0")
