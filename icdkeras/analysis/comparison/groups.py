"""Read runs' records, and group those that differ only in their seed."""

import json
import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from icdkeras import manifest as files
from icdkeras import presets
from icdkeras.config import REPORTING, Config, as_arguments
from icdkeras.errors import InputError
from icdkeras.manifest import Manifest
from icdkeras.migrate import manifests
from icdkeras.storage import read_json

logger = logging.getLogger(__name__)

SEED_FOLDER = "seed-{}"


class Outcome(NamedTuple):
    """A line of test_outcomes.jsonl."""

    fingerprint: str
    gold: tuple[str, ...]
    assigned: tuple[str, ...]
    average_precision: float | None


@dataclass(frozen=True)
class Record:
    """What a run wrote about itself. Reading it loads no model."""

    path: Path
    manifest: Manifest

    @cached_property
    def metrics(self) -> dict[str, Any]:
        recorded = read_json(self.path / files.METRICS)
        if "test" not in recorded:
            raise InputError(
                f"{self.path} has no test scores. Repeat its `icdkeras train` command without "
                "--skip-test: that scores it, and trains nothing. A run from `learn` or "
                "`add-codes` cannot be compared; score it with `icdkeras evaluate --data`."
            )
        return recorded["test"]

    @cached_property
    def epochs(self) -> list[dict[str, Any]]:
        return read_json(self.path / files.HISTORY)["epochs"]

    @cached_property
    def outcomes(self) -> list[Outcome]:
        """Sorted by note, so that runs on one test set line up."""
        expected, path = self.metrics["num_notes"], self.path / files.OUTCOMES
        try:
            with path.open("rb") as file:
                found = [_outcome(**json.loads(line)) for line in file if line.strip()]
        except (OSError, ValueError, TypeError):
            found = []
        if len(found) != expected:
            raise InputError(f"{path} is missing or damaged. Restore it.")
        return sorted(found, key=lambda outcome: outcome[:2])


def _outcome(
    fingerprint: str, labels: list[str], assigned: list[str], average_precision: float, **_: Any
) -> Outcome:
    return Outcome(fingerprint, tuple(sorted(labels)), tuple(assigned), average_precision)


@dataclass(frozen=True, eq=False)
class Group:
    """One model with its settings and training data, over one or more seeds."""

    name: str
    records: Sequence[Record]

    @property
    def manifest(self) -> Manifest:
        return self.records[0].manifest

    @property
    def config(self) -> Config:
        return _without_seed(self.manifest.config)

    @property
    def trained_on(self) -> str:
        return f"{self.manifest.trained_on.name} {self.manifest.trained_on.content_hash[:6]}"

    @property
    def changes(self) -> dict[str, Any]:
        """The settings that are not the preset's own."""
        preset, config = self.manifest.preset, self.config
        own = presets.resolve(preset, {"recipe": config.recipe})
        own = replace(own, recipe="tuned", labels=config.labels, shortlist=config.shortlist)
        return {key: ours for key, (ours, _) in config.differences(own).items()}

    def is_like(self, other: "Group", but: str) -> bool:
        """Whether the two differ in the setting `but`, and in nothing else."""
        same_data = self.manifest.trained_on.content_hash == other.manifest.trained_on.content_hash
        return same_data and [*self.config.differences(other.config)] == [but]


def read_groups(paths: Iterable[Path]) -> list[Group]:
    """A path is a run, or a folder that stands for the finished runs somewhere inside."""
    folders = {run.resolve(): run for path in paths for run in _runs_in(path)}
    if not folders:
        raise InputError("There is no finished run to compare.")
    records = [Record(folder, manifests.read_finished(folder)) for folder in folders.values()]
    _check_test_sets(records)
    members: dict[tuple[str, Config, str], dict[int, Record]] = {}
    for record in records:
        run = record.manifest
        key = (run.preset, _without_seed(run.config), run.trained_on.content_hash)
        twin = members.setdefault(key, {}).setdefault(run.config.seed, record)
        if twin is not record:
            raise InputError(
                f"{twin.path} and {record.path} have the same settings and seed, and would count "
                "as two seeds. Leave one out."
            )
    groups = [Group("", [seeds[seed] for seed in sorted(seeds)]) for seeds in members.values()]
    order = list(presets.PRESETS)
    groups.sort(key=lambda group: (order.index(group.manifest.preset), group.config.num_heads))
    given = _names_in_study(groups)
    names = [given.get(group) or _name(group, groups) for group in groups]
    if len(set(names)) < len(names):
        names = [_name(group, groups) for group in groups]
    return [replace(group, name=name) for group, name in zip(groups, names, strict=True)]


def _without_seed(config: Config) -> Config:
    return replace(config, seed=0, **{key: Config().get(key) for key in REPORTING})


def _names_in_study(groups: Sequence[Group]) -> dict[Group, str]:
    """A study keeps a model's runs in <its name>/seed-<n>."""
    homes = {}
    for group in groups:
        paths = {
            x.path.resolve(): SEED_FOLDER.format(x.manifest.config.seed) for x in group.records
        }
        parents = {path.parent for path in paths}
        if len(parents) == 1 and all(path.name == name for path, name in paths.items()):
            homes[group] = parents.pop()
    root = os.path.commonpath([home.parent for home in homes.values()]) if homes else ""
    return {group: home.relative_to(root).as_posix() for group, home in homes.items()}


def _runs_in(path: Path) -> Iterator[Path]:
    if (path / files.MANIFEST).is_file():
        yield path
        return
    inside = sorted(file.parent for file in path.rglob(files.MANIFEST)) if path.is_dir() else []
    # A hidden folder is one that is still being written.
    inside = [x for x in inside if not any(p.startswith(".") for p in x.relative_to(path).parts)]
    if not inside:
        raise InputError(
            f"{path} is not a run, and has none inside. Make one with `icdkeras train`."
        )
    for run in inside:
        if manifests.read(run).finished:
            yield run
        else:
            logger.warning("%s is not finished, so the report leaves it out.", run)


def _check_test_sets(records: Sequence[Record]) -> None:
    first, *others = records
    notes = Counter(outcome[:2] for outcome in first.outcomes)
    for other in others:
        theirs = Counter(outcome[:2] for outcome in other.outcomes)
        if theirs != notes:
            our_corpus, their_corpus = (x.manifest.trained_on.name for x in (first, other))
            raise InputError(
                f"Runs must have one test set to be compared. {first.path} has {notes.total():,} "
                f"test notes of {our_corpus}, {other.path} has {theirs.total():,} of "
                f"{their_corpus}, and {(notes & theirs).total():,} have the same text "
                "and codes in both. Compare each corpus's runs apart."
            )


def _name(group: Group, groups: Sequence[Group]) -> str:
    """The preset, and what sets this group apart from the preset's other groups."""
    preset, data = group.manifest.preset, group.manifest.trained_on
    rivals = [other for other in groups if other.manifest.preset == preset]
    varied = {key for other in rivals for key in group.config.differences(other.config)}
    telling = varied & {*group.changes, "labels", "shortlist"} | {*group.config.own_classes}
    settings = {key: value for key, value in group.config.to_dict().items() if key in telling}
    name = " ".join([preset, *as_arguments(settings)])
    if any(other.manifest.trained_on.content_hash != data.content_hash for other in rivals):
        name += f" on {group.trained_on}"
    return name
