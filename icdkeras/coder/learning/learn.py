"""Let a model that can code already learn from more notes."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from icdkeras.coder.assembly import Assembled, copy_scorers, rebuilt
from icdkeras.coder.compiling import compile_after
from icdkeras.coder.learning import harm
from icdkeras.coder.learning.course import Course, Material
from icdkeras.coder.learning.dated import Opinions
from icdkeras.coder.learning.lessons import without_terms
from icdkeras.coder.learning.notes import Notes
from icdkeras.coder.learning.teaching import Trainee
from icdkeras.config import Config
from icdkeras.corpora import Document, Label
from icdkeras.encounter_facts import EncounterFacts

LEAST_THRESHOLD = 0.2


class Outcome(NamedTuple):
    labels: Sequence[Label]
    sizes: dict[str, Any]  # what `save` gave
    threshold: float
    report: dict[str, Any]
    trial: Callable[..., np.ndarray]  # see `families.base.Learnt`


def learn(
    old: Assembled,
    opinions: Opinions,
    threshold: float,
    material: Material,
    config: Config,
    save: Callable[[Assembled], dict[str, Any]],
) -> Outcome:
    """`opinions` and `threshold` are those of `old`. `save` is given the new model."""
    course = Course(old, opinions, material)
    taught = course.new_terms(course.notes)
    refused: list[dict[str, Any]] = []
    characters = sum(len(note.text) for note in course.notes.read())
    trainee = Trainee(course.dictionary, taught, config, old, characters)
    dropped: set[int] = set()
    with ThreadPoolExecutor(1) as thread:  # the trainee's first batch leaves a core idle
        others = course.ordinary.sample(config.seed)
        sampling = thread.submit(harm.Sample.of, others, course.dictionary, opinions)
        before = course.counts_before(trainee)
        counted, counts = course.counts_after(trainee, course.notes, before, taught)
    sample = sampling.result()
    while True:
        trainee.know(counts, taught)
        effects = sample.effects(trainee, threshold)
        harmful = harm.harmful(effects, sample, course.backing())
        refused += harm.refusals(harmful, trainee)
        numbers = {term for term, _ in harmful if term >= trainee.num_known}
        if not (unwanted := {trainee.dictionary.terms[number] for number in numbers - dropped}):
            break
        dropped |= numbers
        bare = course.dictionary.bare
        taught = {x: y for x, y in taught.items() if x._replace(code=bare(x.code)) not in unwanted}
        counted, counts = course.counts_after(trainee, course.notes, before, taught)
    counts = harm.undone(counts, before, harmful)

    # The scorers have few weights, and lose little by doing without the held-out notes.
    less: np.ndarray | int = 0
    notes, in_trial, of_trial = course.notes, taught, counts
    if material.held_out:
        notes, all_notes = course.first(len(material.notes)), counted.code_notes.sum(axis=0)
        in_trial = {x: y for x, y in course.new_terms(notes).items() if x in taught}
        counted, of_trial = course.counts_after(trainee, notes, before, in_trial)
        of_trial, less = (
            harm.undone(of_trial, before, harmful),
            all_notes - counted.code_notes.sum(axis=0),
        )
    fit = trainee.fit(notes, counted, before, in_trial, less)
    dictionary = without_terms(trainee.with_counts(counts), dropped)
    compiled = (
        compile_after(dictionary, old.dictionary, old.compiled()) if dropped else trainee.compiled
    )
    new = rebuilt(dictionary, compiled, old.model, course.old_codes)
    has_policy = fit.micro_f1 is not None and fit.micro_f1 > course.best_by_chance(notes)
    if has_policy:
        copy_scorers(new.model, trainee.model)
        # For calibrated probabilities, the threshold with the best F1 is half of that F1.
        threshold = max((fit.micro_f1 or 0) / 2, LEAST_THRESHOLD)
    else:
        copy_scorers(trainee.model, old.model)
    with ThreadPoolExecutor(1) as thread:
        saving = thread.submit(save, new)
        if has_policy or harmful:
            trainee.know(counts, taught)
            effects = sample.effects(trainee, threshold)
        effects = [change.without_terms(dropped) for change in effects]
        report = harm.report(effects, sample, new.dictionary, old.dictionary)
        trainee.know(of_trial, in_trial, less)

    def trial(texts: Sequence[str], facts: Sequence[EncounterFacts]) -> np.ndarray:
        documents = [
            Document("", text, **vars(own)) for text, own in zip(texts, facts, strict=True)
        ]
        read = Notes(lambda: documents, len(documents), {}).through(
            lambda batch: trainee.read(batch.texts, batch.facts, threshold)[1], "Trying"
        )
        assigned = [flags for _, flags in read]
        return np.concatenate(assigned).astype(np.float32)

    report |= {"refused": refused, "policy_changed": has_policy}
    return Outcome(new.dictionary.labels, saving.result(), threshold, report, trial)
