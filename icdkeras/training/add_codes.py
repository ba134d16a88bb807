"""Teach a trained `cnn_tied` new codes from their titles, without training it again."""

import logging
import shutil
from dataclasses import replace
from pathlib import Path

from icdkeras.corpora import read_titles, write_labels
from icdkeras.errors import InputError
from icdkeras.models import build_model
from icdkeras.runs import KerasRun, Run, open_run
from icdkeras.runs import manifest as files
from icdkeras.storage import PathLike, atomic_folder, write_json
from icdkeras.tied import phrases
from icdkeras.tied.dictionary import Dictionary
from icdkeras.tied.start import embed_dictionary
from icdkeras.tokenizers.words import WordReader, WordTokenizer

logger = logging.getLogger(__name__)


def add_codes(run: Run | PathLike, titles: PathLike, out: PathLike) -> Run:
    """Write a copy of `run` to `out` that also knows the codes in the `titles` file.

    The file has the columns of `prepare table --titles`. Rows for a code that the run has already
    become further phrases for it. The copy keeps the run's threshold, and has no metrics.
    """
    run, out = open_run(run), Path(out)
    if not (
        run.config.head == "tied"
        and isinstance(run, KerasRun)
        and isinstance(run.tokenizer, WordTokenizer)
    ):
        raise InputError(
            f"Only cnn_tied can learn a code from its title. {run.path} is {run.preset}."
        )
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} exists. Name a new folder for the run with the added codes.")
    given = read_titles(titles, run.manifest.data.code_systems)
    known = set(run.codes)
    labels = [*run.labels, *(label for label in given if label.code not in known)]
    if untitled := [label.code for label in labels[len(known) :] if not label.title]:
        raise InputError(f"A new code needs a title, and {untitled[0]} in {titles} has none.")

    label_ids = {label.code: index for index, label in enumerate(labels)}
    split = WordReader(run.config.max_tokens).read
    named = (
        phrase._replace(label=label_ids[given[phrase.label].code])
        for phrase in phrases.title_phrases(given, split)
    )
    dictionary = Dictionary.load(run.path)
    listed = dictionary.listed()
    new = phrases.distinct(named, range(len(known), len(labels)))
    dictionary.add([phrase for phrase in new if (phrase.label, phrase.words) not in listed])

    sizes = replace(run.manifest.sizes, num_labels=len(labels), tied=dictionary.sizes(labels))
    model = build_model(run.config, sizes)
    # No trained weight depends on the number of codes. The tables that do are filled anew.
    for weight, trained in zip(model.weights, run.model.weights, strict=True):
        if weight.shape == trained.shape:
            weight.assign(trained)
    embed_dictionary(model, run.tokenizer, dictionary)
    dictionary.fill(model, labels)

    with atomic_folder(out) as folder:
        shutil.copytree(run.path / files.TOKENIZER, folder / files.TOKENIZER)
        for name in (files.HISTORY, files.FINGERPRINTS):
            shutil.copy(run.path / name, folder)
        model.save_weights(folder / files.WEIGHTS)
        dictionary.save(folder)
        write_labels(folder / files.LABELS, labels)
        write_json(folder / files.METRICS, {})
        replace(run.manifest, sizes=sizes).write(folder)
    logger.info("Added %s codes.", f"{len(labels) - len(known):,}")
    return open_run(out)
