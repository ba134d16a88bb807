"""All that the package knows a code to be called, for models that have no dictionary."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from icdkeras.codes.icd10cm.terms import built_in_terms, icd9_equivalents, written_terms
from icdkeras.codes.spelling import Code
from icdkeras.codes.tabular import built_in
from icdkeras.codes.terms import Term, vagueness
from icdkeras.codes.titles import title_of


def known_terms(code: Code) -> list[str]:
    """The words that each of a diagnosis's terms needs. A procedure has none."""
    if code.system == "icd9cm":
        return _of_icd9().get(code.text, [])
    if code.system != "icd10cm":
        return []
    entry = built_in().entries.get(code.text)
    is_first_encounter = entry is not None and "initial encounter" in entry.seventh
    inherited = _of_icd10().get(entry.parent, []) if entry and is_first_encounter else []
    return [*_of_icd10().get(code.text, []), *inherited]


@cache
def _of_icd10() -> dict[str, list[str]]:
    return _by_code(built_in_terms(built_in()))


@cache
def _of_icd9() -> dict[str, list[str]]:
    """Those of the ICD-10-CM code that it became. Where several became one, the vaguest's."""
    sources, written = defaultdict(list), _by_code(written_terms())
    for old, new in icd9_equivalents():
        sources[new.text].append(old)
    terms = {}
    for code, olds in sources.items():
        heirs = olds if len(olds) == 1 else [x for x in olds if vagueness(title_of(x))]
        if len(heirs) == 1:
            terms[heirs[0].text] = written.get(code, [])
    return terms


def _by_code(terms: Iterable[Term]) -> dict[str, list[str]]:
    texts = defaultdict(list)
    for term in terms:
        texts[term.code].append(" ".join(term.parts[0].split()))
    return dict(texts)
