"""Go on from a trained model with more coded notes, and measure what that brings."""

import logging
import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, compress, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from icdkeras import manifest as files
from icdkeras import presets
from icdkeras.config import Config
from icdkeras.corpora import Corpus, Document, write_labels
from icdkeras.errors import InputError
from icdkeras.families.base import TrainingExamples
from icdkeras.manifest import TrainingData, package_versions
from icdkeras.metrics import summarize
from icdkeras.own_classes import Allowed
from icdkeras.runs import Predictor, Run, load, open_run
from icdkeras.runs.evaluation import (
    Scorer,
    count_truncated,
    fingerprints,
    score_notes,
    training_fingerprints,
)
from icdkeras.runs.pruning import choose_survivors
from icdkeras.storage import PathLike, atomic_folder, exclusive, is_vacant, write_json
from icdkeras.training.checkpoints import save_first_checkpoint
from icdkeras.training.fitting import calibrate, fit_weights
from icdkeras.training.loop import find_engine
from icdkeras.training.news import learn_the_news

logger = logging.getLogger(__name__)

SHARE_SET_ASIDE = 0.2
FEWEST_TO_HOLD_OUT = 20  # new notes; with fewer, the comparison would be chance
FEWEST_TO_VALIDATE = 100  # new notes; with fewer, a new threshold would be worse than the old one
MOST_OTHERS = 1000
COMPARED = ("micro_f1", "micro_precision", "micro_recall")


def learn(
    model: Predictor | PathLike,
    data: PathLike | Corpus | Iterable[Document],
    out: PathLike,
    *,
    others: Iterable[Document] = (),
    allow_import: Allowed = (),
    **settings: object,
) -> dict[str, Any]:
    """Write a new run that goes on from `model` with more notes. `model` is never changed.

    The old and the new model are compared on notes that neither has learnt from: a corpus's
    validation split, or else a fifth of the notes that are new to `model`, if 20 or more are.
    That fifth is learnt too, once it has been scored, so that no correction is lost.

    Args:
        model: A run, its folder, or the name of the built-in model.
        data: A prepared corpus, or `Document`s. A document's `labels` are all its right codes,
            so that any other code is a negative. Its `evidence` is text that a coder selected.
        out: A new folder for the run.
        others: Notes of yours that need no codes. The coder sees on them what a lesson changes.
        allow_import: The modules that the run's own head or encoder may be imported from.
        **settings: Keys of the config that steer this learning only, such as `epochs=5`.

    Returns:
        The report, which the new run keeps as learning.json. `old` and `new` each hold
        `micro_f1`, `micro_precision` and `micro_recall`, or are None if no note was held out.
        `notes_learnt` and `notes_held_out` are counts, and `unknown_codes` lists the notes'
        codes that the new model cannot give. The coder's has more: see `docs/tied.md`.

    Example:
        >>> import icdkeras
        >>> from icdkeras.corpora import Document, prepare_demo
        >>> corpus = prepare_demo("demo")  # synthetic notes
        >>> run = icdkeras.train("cnn_r", corpus.path, "run", epochs=1, hidden_dim=4, max_tokens=20)
        >>> note = Document("1", "Seen again today.", labels=(run.codes[0],))
        >>> report = icdkeras.learn(run, [note], "later", epochs=2)
        >>> report["notes_learnt"], report["notes_held_out"], report["new"]
        (1, 0, None)
    """
    out = Path(out)
    old = _open(model, out, allow_import)
    config = _learning_config(old, settings)
    corpus = Corpus.open(data) if isinstance(data, str | os.PathLike) else data
    if not isinstance(corpus, Corpus):
        material = _hold_out(old, _checked(corpus), None)
    elif corpus.counts["validation"]:
        notes = _checked(corpus.documents("train"))
        material = _Material(notes, list(corpus.documents("validation")), corpus)
    else:
        material = _hold_out(old, _checked(corpus.documents("train")), corpus)
    unlearnt = [] if material.learn_held_out else material.held_out
    material = material._replace(others=list(islice(chain(others, unlearnt), MOST_OTHERS)))

    with exclusive(out):
        if not is_vacant(out):
            raise InputError(f"{out} exists. Name a new folder for the run that has learnt more.")
        with atomic_folder(out) as folder:
            report = _learn_and_compare(old, config, material, folder)
            report["settings"] = {key: getattr(config, key) for key in old.family.learning_settings}
            write_json(folder / files.LEARNING, report)
    return report


class _Material(NamedTuple):
    notes: list[Document]
    held_out: list[Document]
    corpus: Corpus | None
    learn_held_out: bool = False  # once they are scored
    others: Sequence[Document] = ()


class _Pupil(NamedTuple):
    """A model before or after learning, as far as the report needs it."""

    score: Scorer  # the probabilities of `codes`
    codes: Sequence[str]
    threshold: float
    report: Mapping[str, Any] = {}

    def figures(self, notes: Sequence[Document]) -> dict[str, float | None] | None:
        if not notes:
            return None
        scores = score_notes(self.score, self.codes, notes, "Comparing", len(notes))
        summary = summarize(scores, self.threshold)
        return {name: summary[name] for name in COMPARED}


def _open(model: Predictor | PathLike, out: Path, allow_import: Allowed) -> Run:
    old = model if isinstance(model, Predictor) else load(model, allow_import=allow_import)
    if not isinstance(old, Run):
        raise InputError(
            f"{old.path} is an export, which cannot learn. Name the run that it was exported "
            "from, and export the new run afterwards."
        )
    if not old.family.learns:
        raise InputError(
            f"{old.path} is a {old.preset} run that cannot go on learning. Add the new notes to "
            "its corpus, and train again with `icdkeras train`."
        )
    if os.environ.get("TF_CONFIG"):
        raise InputError("Learning uses one machine, and TF_CONFIG names a cluster. Unset it.")
    if out.resolve().is_relative_to(old.path.resolve()):
        raise InputError(f"Learning never changes {old.path}. Name a folder outside it.")
    return old


def _learning_config(old: Run, settings: Mapping[str, object]) -> Config:
    Config.from_dict(settings)  # names the nearest key if one is mistyped
    allowed = old.family.learning_settings
    if fixed := [key for key in settings if key not in allowed]:
        choice = f"It takes {', '.join(allowed)}." if allowed else "It takes no settings."
        raise InputError(f"Learning from {old.preset} cannot change {fixed[0]}. {choice}")
    defaults = old.family.learning_defaults(old.config)
    config = Config.from_dict({**old.config.to_dict(), **defaults, **settings})
    presets.check_ranges(config)
    return config


def _checked(documents: Iterable[Document]) -> list[Document]:
    notes = list(documents)
    if not notes:
        raise InputError("There is no coded note to learn from.")
    for index, note in enumerate(notes):
        if not isinstance(note, Document) or isinstance(note.labels, str):
            raise InputError(
                f"Each note must be an icdkeras.corpora.Document whose labels are a tuple of "
                f"codes, and note {index} is not."
            )
    return notes


def _hold_out(old: Run, notes: list[Document], corpus: Corpus | None) -> _Material:
    return _Material(*_set_aside(old, notes, FEWEST_TO_HOLD_OUT), corpus, learn_held_out=True)


def _set_aside(
    old: Run, notes: Sequence[Document], fewest: int
) -> tuple[list[Document], list[Document]]:
    """The notes to learn from, and a share of those that are new to `old`, if `fewest` are.

    The choice goes by a hash of the text. So copies of one note stay together, and the order of
    the notes does not matter.
    """
    hashes = fingerprints(notes)
    new = np.setdiff1d(hashes, training_fingerprints(old))
    chosen = new[: round(SHARE_SET_ASIDE * len(new)) if len(new) >= fewest else 0]
    aside = np.isin(hashes, chosen)
    return list(compress(notes, ~aside)), list(compress(notes, aside))


def _learn_and_compare(
    old: Run, config: Config, material: _Material, folder: Path
) -> dict[str, Any]:
    notes, held_out, _, learn_held_out, _ = material
    if held_out and learn_held_out and not old.family.keeps_counts:
        logger.info("Learning without %d of the notes, to compare on those.", len(held_out))
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            tried = _teach(old, config, material._replace(learn_held_out=False), Path(scratch))
            after = tried.figures(held_out)
        new = _teach(old, config, material, folder)
    else:
        new = _teach(old, config, material, folder)
        after = new.figures(held_out)
    if learn_held_out:
        notes = [*notes, *held_out]
    elif seen := np.isin(fingerprints(held_out), np.load(folder / files.FINGERPRINTS)).sum():
        logger.warning("%d of the held-out notes were also learnt from, at some time.", seen)
    unknown = sorted({code for note in notes for code in note.labels}.difference(new.codes))
    if unknown:
        logger.warning(
            "The model has no label for %d of the notes' codes, such as %s, so it cannot learn "
            "them. To add them, train a new model with `icdkeras train`.",
            *(len(unknown), unknown[0]),
        )
    count_truncated(old, notes, "new")
    return {
        "notes_learnt": len(notes),
        "notes_held_out": len(held_out),
        "old": _Pupil(old.probabilities, old.codes, old.threshold).figures(held_out),
        "new": after,
        "unknown_codes": unknown,
        **new.report,
    }


def _teach(old: Run, config: Config, material: _Material, folder: Path) -> _Pupil:
    """Write into `folder` a finished run that is `old` after the notes."""
    corpus, held_out = material.corpus, material.held_out if material.learn_held_out else []
    notes = [*material.notes, *held_out]
    logger.info("Learning from %s notes.", f"{len(notes):,}")
    stepping = old.family.stepping(config)
    taught, validation = _set_aside(old, notes, FEWEST_TO_VALIDATE) if stepping else (notes, [])
    given = TrainingExamples(folder, config, taught, validation, others=material.others)
    if old.family.keeps_counts:
        learnt = learn_the_news(old, replace(given, notes=material.notes, held_out=held_out))
    else:
        learnt = old.family.learn(old.loaded, given)

    write_labels(folder / files.LABELS, learnt.labels)
    np.save(
        folder / files.FINGERPRINTS, np.union1d(training_fingerprints(old), fingerprints(notes))
    )
    write_json(folder / files.HISTORY, {"epochs": []})
    write_json(folder / files.METRICS, {})
    manifest = replace(
        old.manifest,
        num_labels=len(learnt.labels),
        sizes=learnt.sizes,
        data=TrainingData.of(corpus) if corpus else old.manifest.data,
        threshold=learnt.threshold or old.threshold,
        survivors=0,
        versions=package_versions(),
        made_from=old.path.resolve().name,
    )
    if stepping:
        save_first_checkpoint(folder / files.UNFINISHED, learnt.untrained)
        learnt = learnt._replace(untrained=None)  # which need not stay in memory
        counts = {"train": len(taught), "validation": len(validation or taught)}
        fit_weights(find_engine(config), stepping, replace(manifest, config=config), folder, counts)
        shutil.rmtree(folder / files.UNFINISHED)
    manifest.seal(folder)
    if learnt.trial:
        codes = [label.code for label in learnt.labels]
        return _Pupil(learnt.trial, codes, manifest.threshold, learnt.report)
    new = open_run(folder)
    if validation:
        logits = score_notes(new.logits, new.codes, validation, "Calibrating", len(validation))
        choose_survivors(new, validation, calibrate(new, logits))
        new.manifest.write(folder)
    return _Pupil(new.probabilities, new.codes, new.threshold, learnt.report)
