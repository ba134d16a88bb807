"""One offline HTML page that shows notes beside their codes and evidence."""

import base64
import hashlib
import json
from collections.abc import Iterable
from importlib import resources
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from icdkeras.corpora import Document
from icdkeras.errors import InputError
from icdkeras.runs import Predictor
from icdkeras.runs.evaluation import in_chunks
from icdkeras.runs.results import Explanation
from icdkeras.storage import PathLike, atomic_file


def write_page(
    model: Predictor, notes: Iterable[str | Document], out: PathLike, top_k: int = 15
) -> Path:
    """List each note's `top_k` most probable codes, or all assigned ones if those are more."""
    out = Path(out)
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The page's name must end in .html. Received: {out}")
    if isinstance(notes, str):
        raise InputError("notes must be a list of notes. For one note, pass [text].")
    documents = (Document(str(n), x) if isinstance(x, str) else x for n, x in enumerate(notes, 1))
    head, tail = _template().split("{notes}")
    about = {"model": model.preset, "threshold": model.threshold, "synthetic": model.synthetic}
    with atomic_file(out) as scratch, scratch.open("w", encoding="utf-8") as page:
        page.write(head + _data_block("model", about))
        count = 0
        for chunk in in_chunks(documents, "Explaining", size=64):
            explanations = model.explain([note.text for note in chunk], top_k)
            for note, explanation in zip(chunk, explanations, strict=True):
                if len(explanation.codes) == top_k and explanation.codes[-1].assigned:
                    explanation = model.explain([note.text], top_k=None)[0]
                page.write(_data_block("note", _describe(note, explanation)))
            count += len(chunk)
        if not count:
            raise InputError("There is no note to explain.")
        page.write(tail)
    return out


def _describe(note: Document, explanation: Explanation) -> dict[str, Any]:
    """The note cut into gaps and words, so that the page needs no offsets of its own."""
    real = np.flatnonzero(explanation.token_ends > explanation.token_starts)
    starts, ends = explanation.token_starts[real], explanation.token_ends[real]
    # Subword tokens that share a character are shown as one.
    firsts = np.flatnonzero(starts >= np.r_[0, ends[:-1]][: len(starts)])
    sizes = np.diff([*firsts, len(real)])
    starts, ends = starts[firsts], ends[firsts + sizes - 1]
    cuts = [0, *np.c_[starts, ends].ravel().tolist(), len(note.text)]

    def merged(scores: np.ndarray) -> np.ndarray:
        return np.add.reduceat(scores.mean(axis=0)[real], firsts)

    codes = [
        {
            **{key: getattr(code, key) for key in ("code", "title", "probability", "assigned")},
            "energy": [round(value, 2) for value in (merged(energy) / sizes).tolist()],
            "attention": [float(f"{value:.3g}") for value in merged(attention)],
            "phrases": [
                [int(ends.searchsorted(p.start, "right")), int(starts.searchsorted(p.end)), p.text]
                for p in code.evidence or ()
            ],
        }
        for code, energy, attention in zip(
            explanation.codes, explanation.energy, explanation.attention, strict=True
        )
    ]
    return {
        "id": note.id,
        "pieces": [note.text[start:end] for start, end in pairwise(cuts)],
        "truncated": explanation.truncated,
        "heads": explanation.energy.shape[1],
        "codes": codes,
    }


def _data_block(kind: str, value: object) -> str:
    text = json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
    return f'<script type="application/json" class="{kind}">{text}</script>\n'


def _template() -> str:
    """The page with its style and script inside. Its policy lets nothing else load or run."""
    folder = resources.files(__package__)
    page = folder.joinpath("page.html").read_text(encoding="utf-8")
    for name in ("css", "js"):
        source = folder.joinpath(f"page.{name}").read_text(encoding="utf-8")
        digest = base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
        page = page.replace(f"{{{name}_hash}}", digest).replace(f"{{{name}}}", source)
    return page
