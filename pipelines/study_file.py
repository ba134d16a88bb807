"""A study's TOML file as a list of runs. `docs/studies.md` describes the format."""

import tomllib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, Self

from icdkeras import InputError

STUDIES = Path(__file__).with_name("studies")


@dataclass(frozen=True)
class Trial:
    title: str
    model: str
    prepare: str
    seed: int
    settings: dict[str, Any]

    def __str__(self) -> str:
        return f"{self.title}, seed {self.seed}"


@dataclass(frozen=True)
class Study:
    name: str
    split: str
    trials: list[Trial]  # every run's first seed, then every run's second, and so on

    @classmethod
    def read(cls, name: str) -> Self:
        path = Path(name) if name.lower().endswith(".toml") else STUDIES / f"{name}.toml"
        if not path.is_file():
            known = ", ".join(sorted(path.stem for path in STUDIES.glob("*.toml")))
            raise InputError(f"There is no study {name!r}. Name a .toml file, or one of {known}.")
        try:
            study = tomllib.loads(path.read_text(encoding="utf-8-sig"))
            if unknown := study.keys() - {"split", "seeds", "common", "grid", "runs"}:
                raise ValueError(f"it has the unknown key {min(unknown)!r}")
            if study["split"] not in ("validation", "test"):
                raise ValueError('split must be "validation" or "test"')
            trials = sorted(_trials(study), key=lambda pair: pair[0])
        except KeyError as error:
            raise InputError(f"{path} is not a study: it does not give {error}.") from None
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is not a study: {error}.") from None
        for trial, count in Counter(str(trial) for _, trial in trials).items():
            if count > 1:
                raise InputError(f"{path} lists {trial} twice. Give one a name under [runs].")
        return cls(path.stem, study["split"], [trial for _, trial in trials])


def _trials(study: dict[str, Any]) -> Iterator[tuple[int, Trial]]:
    """Each trial, after the place of its seed in the list of seeds."""
    runs = [run for grid in study.get("grid", ()) for run in _crossed(**grid)]
    for title, own in [*runs, *study.get("runs", {}).items()]:
        settings = {**study.get("common", {}), **own}
        if "seed" in settings:
            raise ValueError("seeds are given as a list, such as seeds = [0]")
        model, prepare = settings.pop("model"), settings.pop("prepare")
        for place, seed in enumerate(settings.pop("seeds", None) or study["seeds"]):
            yield place, Trial(title, model, prepare, seed, settings)


def _crossed(**grid: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    models, heads = grid.pop("models"), grid.pop("heads", [1])
    if not isinstance(models, list) or not isinstance(heads, list):
        raise ValueError("a grid's models and heads must be lists")
    for model, count in product(models, heads):
        title = model if count == 1 else f"{model}-{count}-heads"
        yield title, {**grid, "model": model, "num_heads": count}
