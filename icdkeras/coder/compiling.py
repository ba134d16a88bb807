"""Work out a `PhraseCoder`'s tables, and its tokenizer, from a dictionary."""

from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from icdkeras.coder.candidates.appending import appended
from icdkeras.coder.candidates.linker_tables import linker_tables
from icdkeras.coder.candidates.options import Options
from icdkeras.coder.candidates.tables import CandidateTables, candidate_tables, seventh_tables
from icdkeras.coder.context.tables import context_tables
from icdkeras.coder.dictionary import Dictionary
from icdkeras.coder.labels import LabelIndex
from icdkeras.coder.network.network import Network, packaged_network
from icdkeras.coder.procedures.tables import procedure_tables
from icdkeras.coder.rules.demographics import demographic_tables, names_an_age
from icdkeras.coder.rules.mention_tables import mention_rule_tables
from icdkeras.coder.rules.tables import own_rule_tables, rule_tables
from icdkeras.coder.rules.trimesters import trimester_tables
from icdkeras.coder.rules.years import as_taught, year_tables
from icdkeras.coder.scoring.tables import mention_tables, status_tables
from icdkeras.coder.scoring.term_counts import MAX_TERMS
from icdkeras.coder.stay.tables import stay_tables
from icdkeras.coder.text import ClinicalTokenizer
from icdkeras.coder.text.wordings import Wordings
from icdkeras.codes.terms import AS_WRITTEN
from icdkeras.errors import InputError

Tables = dict[str, dict[str, np.ndarray]]  # by layer and name


class Compiled(NamedTuple):
    tables: Tables  # of all layers but `TermCounts`
    tokenizer: ClinicalTokenizer
    network: Network | None


def compile_dictionary(
    dictionary: Dictionary, max_tokens: int, network: Network | None = None
) -> Compiled:
    """A dictionary that has no network may be given one that is being trained."""
    if dictionary.has_network:
        network = packaged_network()
    _check_size(dictionary)
    with tqdm(desc="Indexing terms", total=4, unit="step", leave=False, disable=None) as progress:
        wordings = Wordings(dictionary.lexicon)
        options = Options(dictionary, wordings)
        progress.update()
        labels = LabelIndex(dictionary)
        candidates = candidate_tables(dictionary.terms, wordings, options)
        progress.update()
        tables = {
            "context": context_tables(dictionary.lexicon),
            "matcher": candidates.matcher,
            "details": candidates.details | seventh_tables(labels),
            "status": status_tables(labels),
            "mention_scorer": candidates.of_terms | mention_tables(dictionary, labels),
            "trimesters": trimester_tables(labels),
            "demographics": demographic_tables(dictionary, labels),
            "years": year_tables(dictionary, labels),
            "rules": rule_tables(labels),
            "stay": stay_tables(labels),
            "code_scorer": {
                "category": labels.category(),
                "kind": labels.kinds(),
                "vagueness": labels.vagueness(),
            },
        }
        if dictionary.own_rules:
            tables["own_rules"] = own_rule_tables(labels, tables["rules"]["place"])
        # A model whose own labels hold procedures follows its corpus.
        if dictionary.has_network and "icd10pcs" not in dictionary.code_systems:
            tables["procedures"] = procedure_tables()
        if dictionary.tabular and dictionary.lexicon.language == "en":
            tables["mention_rules"] = mention_rule_tables(labels, wordings, options.default)
        progress.update()
        tokenizer = wordings.tokenizer(max_tokens)
        if network is not None:
            tables["linker"] = linker_tables(network, dictionary, options, tokenizer)
        return Compiled(tables, tokenizer, network)


def compile_after(dictionary: Dictionary, old: Dictionary, compiled: Compiled) -> Compiled:
    """As `compile_dictionary`, for what has become of `old` by learning.

    That takes a tenth of the time if it has only gained terms from notes, as it mostly has.
    """
    known, max_tokens = len(old.terms), compiled.tokenizer.max_tokens
    gained_only_terms = (
        known > 0
        and dictionary.terms[:known] == old.terms
        and all(term.source in AS_WRITTEN for term in dictionary.terms[known:])
        and _decisive(dictionary) == _decisive(old)
    )
    if not gained_only_terms:
        return compile_dictionary(dictionary, max_tokens)
    _check_size(dictionary)
    tables, tokenizer = dict(compiled.tables), compiled.tokenizer
    if len(dictionary.terms) > known:
        wordings, layers = Wordings(dictionary.lexicon), ("matcher", "details", "mention_scorer")
        candidates = CandidateTables(*(tables[layer] for layer in layers))
        tables |= zip(layers, appended(candidates, dictionary, known, wordings), strict=True)
        tokenizer = wordings.tokenizer(max_tokens, tokenizer)
        aged = [
            *tables["demographics"]["names_an_age"],
            *map(names_an_age, dictionary.terms[known:]),
        ]
        tables["demographics"] = tables["demographics"] | {"names_an_age": np.array(aged)}
    if dictionary.years:
        tables["years"] = as_taught(tables["years"], dictionary)
    return Compiled(tables, tokenizer, compiled.network)


def _decisive(dictionary: Dictionary) -> tuple[object, ...]:
    """All of its labels' counts that has an effect on the tables, but for those of the years."""
    tabular, labels = dictionary.tabular, zip(dictionary.codes, dictionary.labels, strict=True)
    taught = [
        x for x, label in labels if label.train_count and tabular and not tabular.is_billable(x)
    ]
    return dictionary.codes, dictionary.follows_corpus, taught, dictionary.usual_headings


def _check_size(dictionary: Dictionary) -> None:
    if len(dictionary.terms) > MAX_TERMS:
        raise InputError(
            f"A model holds at most {MAX_TERMS:,} terms. Received: {len(dictionary.terms):,}"
        )
