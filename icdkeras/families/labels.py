"""Which labels a new model gets, and the words for them."""

from collections.abc import Sequence
from dataclasses import replace

from icdkeras.codes import parse_code
from icdkeras.codes.known_terms import known_terms
from icdkeras.config import Config
from icdkeras.corpora import Corpus, Label, code_system_labels
from icdkeras.errors import InputError

MOST_TERMS = 24  # for each label


def model_labels(config: Config, corpus: Corpus) -> list[Label]:
    """The labels that `config.labels` asks for, in the order of the model's logits."""
    if config.labels == "train":
        return [label for label in corpus.labels if label.train_count]
    if config.labels == "corpus":
        return corpus.labels
    if not corpus.code_systems:
        raise InputError(
            f"labels=code_system needs ICD codes, and {corpus.path} has opaque labels. "
            "Prepare it again with --code-system icd9 or icd10."
        )
    listed = {label.code for label in corpus.labels}
    return [*corpus.labels, *(x for x in code_system_labels(corpus) if x.code not in listed)]


def with_known_terms(labels: Sequence[Label], code_systems: Sequence[str]) -> list[Label]:
    """The labels, with the package's terms for each ICD code after its own synonyms."""

    def completed(label: Label) -> Label:
        known = known_terms(parse_code(label.code, code_systems)) if code_systems else ()
        distinct = {term.casefold(): term for term in (*label.synonyms, *known)}
        distinct.pop(label.title.casefold(), None)
        return replace(label, synonyms=tuple(distinct.values()))

    return list(map(completed, labels))


def wordings(label: Label, config: Config) -> tuple[str, ...]:
    """What the label's query starts from. The first is its title, even if that is empty."""
    return (label.title, *label.synonyms[: MOST_TERMS if config.terms else 0])
