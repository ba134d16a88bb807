"""One offline HTML page that shows notes beside their codes and evidence."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from icdkeras.corpora import Document
from icdkeras.corpora.document import in_release
from icdkeras.encounter_facts import ReleaseName
from icdkeras.errors import InputError
from icdkeras.explain.inline import InlinePage
from icdkeras.explain.reading import Reading
from icdkeras.explain.words import WordScores
from icdkeras.files.demographics import DAYS_A_YEAR
from icdkeras.runs import Predictor
from icdkeras.runs.evaluation import in_chunks
from icdkeras.runs.results import Explanation
from icdkeras.storage import PathLike, atomic_file

NOTES_AT_ONCE = 64  # each holds a score for every word and code


def write_page(
    model: Predictor,
    notes: Iterable[str | Document],
    out: PathLike,
    top_k: int = 15,
    *,
    release: ReleaseName = None,
) -> Path:
    """Write one HTML file that shows each note beside its codes, with their evidence lit up.

    The page loads nothing from elsewhere, and it holds the notes' text.

    Args:
        model: A model that has evidence, from `icdkeras.load`.
        notes: Texts, which the page numbers from 1, or documents, which it lists by id.
        out: The file to write. Its name must end in `.html`.
        top_k: How many of each note's most probable codes to list. Every assigned code is
            listed, even if there are more.
        release: The year whose codes are given, as for `predict`.

    Returns:
        The path of the page.

    Example:
        >>> import icdkeras
        >>> from icdkeras.corpora import prepare_demo
        >>> corpus = prepare_demo("demo")  # synthetic notes
        >>> run = icdkeras.train("cnn_r", corpus.path, "run", epochs=1, hidden_dim=4, max_tokens=20)
        >>> icdkeras.write_page(run, ["Admitted with pneumonia."], "evidence.html").name
        'evidence.html'
    """
    if not hasattr(model, "labels"):
        raise InputError(
            f"The model must come from icdkeras.load or icdkeras.train. Received a "
            f"{type(model).__name__}."
        )
    out = Path(out)
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The page's name must end in .html. Received: {out}")
    if isinstance(notes, str):
        raise InputError("notes must be a list of notes. For one note, pass [text].")
    documents = (Document(str(n), x) if isinstance(x, str) else x for n, x in enumerate(notes, 1))
    page = InlinePage.load(
        "explain/page.html",
        styles=["explain/note.css", "explain/page.css"],
        scripts=["explain/note.js", "explain/page.js"],
    )
    with atomic_file(out) as scratch, scratch.open("w", encoding="utf-8") as file:
        described = _described_notes(model, in_release(documents, release), top_k)
        file.writelines(page.template.generate(model=model, notes=described))
    return out


def _described_notes(
    model: Predictor, documents: Iterable[Document], top_k: int
) -> Iterator[dict[str, Any]]:
    count = 0
    for chunk in in_chunks(documents, "Explaining", size=NOTES_AT_ONCE):
        explanations = model.explain(
            [note.text for note in chunk], top_k, facts=[note.facts for note in chunk]
        )
        for note, explanation in zip(chunk, explanations, strict=True):
            if len(explanation.codes) == top_k and explanation.codes[-1].assigned:
                explanation = model.explain([note.text], top_k=None, facts=note.facts)[0]
            yield _describe(note, explanation)
        count += len(chunk)
    if not count:
        raise InputError("There is no note to explain.")


def _about(note: Document, release: str | None) -> list[str]:
    """What chose the codes beside the text, in a few words each."""
    stay = " to ".join(date[:10] for date in (note.admitted, note.discharged) if date)
    facts = [
        "inpatient" if note.is_inpatient else note.setting,
        {"F": "female", "M": "male"}.get(note.sex or ""),
        None if note.age is None else _age_in_words(note.age),
        stay or (note.date or "")[:10],
        release and f"codes of {release}",
    ]
    return [fact for fact in facts if fact]


def _age_in_words(years: float) -> str:
    return f"age {int(years)}" if years >= 1 else f"age {round(years * DAYS_A_YEAR)} days"


def _describe(note: Document, explanation: Explanation) -> dict[str, Any]:
    """The note's reading, with its words and each code's scores for them."""
    starts, ends, energies, attentions = WordScores.of(explanation)
    word_scores = {
        code.code: {
            "energy": [round(value, 2) for value in energy.tolist()],
            "attention": [float(f"{value:.3g}") for value in attention.tolist()],
        }
        for code, energy, attention in zip(explanation.codes, energies, attentions, strict=True)
    }
    reading = Reading.of(explanation).model_dump()
    return {
        **reading,
        "id": note.id,
        "text": note.text,
        "notes": [asdict(span) for span in note.notes],
        "about": _about(note, reading["release"]),
        "inpatient": note.is_inpatient,
        "words": np.c_[starts, ends].tolist(),
        "heads": explanation.energy.shape[1],
        "codes": [code | word_scores[code["code"]] for code in reading["codes"]],
    }
