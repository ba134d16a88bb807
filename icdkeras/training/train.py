"""From a preset and a corpus to a finished run."""

import contextlib
import logging
import shutil
from dataclasses import replace
from pathlib import Path

from icdkeras import manifest as files
from icdkeras import presets
from icdkeras.backends import leave_accelerators_to_jax
from icdkeras.corpora import Corpus
from icdkeras.errors import InputError
from icdkeras.families import family_of
from icdkeras.families.base import describe_training
from icdkeras.manifest import Manifest
from icdkeras.migrate import manifests
from icdkeras.own_classes import import_allowed, module_of
from icdkeras.runs import Run, evaluation, open_run
from icdkeras.runs.pruning import choose_survivors
from icdkeras.storage import PathLike, atomic_folder, exclusive, write_json
from icdkeras.training import run_folder
from icdkeras.training.callbacks import Callbacks, checked
from icdkeras.training.engine import Engine
from icdkeras.training.fitting import DivergedError, calibrate, fit_weights
from icdkeras.training.loop import find_engine
from icdkeras.training.start import start_run

logger = logging.getLogger(__name__)


def train(
    model: str,
    data: PathLike,
    out: PathLike,
    *,
    overwrite: bool = False,
    score_test: bool = True,
    cache: PathLike | None = None,
    callbacks: Callbacks = (),
    **settings: object,
) -> Run:
    """Train a model on a corpus, and return the finished run.

    Called again with the same arguments, it resumes an unfinished run and returns a finished one.
    That run keeps its stored value of every setting that is not given.

    Args:
        model: The name of a preset, such as "cnn_p". `icdkeras models` lists them.
        data: The folder of a prepared corpus.
        out: The folder for the run.
        overwrite: Replace the run in `out`. That run stays until the new one is finished, and
            any other files in the folder are kept.
        score_test: Record the test metrics too. Switch it off while choosing settings.
        cache: A folder in which runs share their word and title vectors.
        callbacks: Keras callbacks. An epoch's logs hold `loss`, `val_loss`, `val_map` and
            `val_micro_f1`. A resumed run starts them afresh.
        **settings: Keys of the config, such as `epochs=5`. `head` and `encoder` also take your
            own class, or its import path.

    Example:
        >>> import icdkeras
        >>> from icdkeras.corpora import prepare_demo
        >>> corpus = prepare_demo("demo")  # synthetic notes
        >>> run = icdkeras.train("svm", corpus.path, "run", cost=3)
        >>> run.config.cost, list(run.metrics)
        (3.0, ['validation', 'test'])
    """
    stored = None if overwrite else run_folder.stored_config(Path(out), model, settings)
    config = presets.resolve(model, settings, stored)
    presets.warn_of_unused(model, config, settings)
    if stored == config:
        presets.warn_of_kept(out, presets.kept_settings(model, settings, config))
    corpus, out = Corpus.open(data), Path(out)
    request = run_folder.Request(model, family_of(config).settle(config, corpus), corpus)
    leave_accelerators_to_jax()
    own = config.own_classes.values()  # none comes from a stored run: the user has named them
    import_allowed(own, allowed=map(module_of, own))
    engine, callbacks = find_engine(request.config), checked(callbacks)
    if callbacks and not engine.stepping:
        raise InputError(f"{model} is not trained step by step, so it takes no callbacks.")
    # Every worker of a cluster runs this function. Only the chief writes, and the others wait.
    with exclusive(out) if engine.is_chief else contextlib.nullcontext():
        if engine.is_chief and (new := run_folder.folder_to_start(out, request, overwrite)):
            with atomic_folder(new) as scratch:
                start_run(scratch, request, Path(cache) if cache else None)
        engine.wait_for_all()
        folder = run_folder.working_folder(out, request)
        manifest = manifests.read(folder)
        engine.wait_for_all()

        run = None
        if not manifest.finished:
            run = _train_to_the_end(engine, manifest, corpus, folder, callbacks)
        elif folder == out:
            level = logging.WARNING if callbacks else logging.INFO  # none of them will be called
            logger.log(level, "%s is finished already. To train it anew, add --overwrite.", out)
        if engine.is_chief and folder != out:
            run_folder.install_replacement(out)
            run = None  # its files have moved
        engine.wait_for_all()

        run = run or open_run(out)
        if engine.is_chief:
            shutil.rmtree(out / files.UNFINISHED, ignore_errors=True)
            if score_test and corpus.counts["test"] and "test" not in run.metrics:
                _score_test(run, corpus)
        engine.wait_for_all()
    return run


def _train_to_the_end(
    engine: Engine, manifest: Manifest, corpus: Corpus, folder: Path, callbacks: Callbacks
) -> Run | None:
    """Fit the started run in `folder`, and mark it as finished. Only the chief gets the run."""
    if engine.stepping:
        logger.info(
            "Training %s on %s.", manifest.preset, describe_training(corpus, manifest.num_labels)
        )
        try:
            manifest = fit_weights(
                engine, engine.stepping, manifest, folder, corpus.counts, callbacks
            )
        except DivergedError:
            # There is nothing to resume, and the folder would stand in the next attempt's way.
            if engine.is_chief:
                run_folder.discard(folder)
            raise
    if not engine.is_chief:
        return None
    if not (folder / files.HISTORY).exists():
        write_json(folder / files.HISTORY, {"epochs": []})
    run = Run(folder, manifest)
    evaluation.count_truncated(run, corpus.documents("train"), "training")
    scores = calibrate(run, evaluation.score_split(run.logits, run.codes, corpus, "validation"))
    choose_survivors(run, corpus.documents("validation"), scores)
    figures = evaluation.report(run, corpus, "validation", scores)
    write_json(folder / files.METRICS, {"validation": figures})
    run.manifest = replace(run.manifest, finished=True)
    run.manifest.write(folder)
    return run


def _score_test(run: Run, corpus: Corpus) -> None:
    scores = evaluation.score_split(run.probabilities, run.codes, corpus, "test")
    evaluation.write_outcomes(
        run.path / files.OUTCOMES, corpus.documents("test"), scores, run.codes, run.threshold
    )
    figures = evaluation.report(run, corpus, "test", scores)
    write_json(run.path / files.METRICS, {**run.metrics, "test": figures})
