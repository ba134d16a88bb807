"""What the coder knows, as text and counts. Its tables are worked out from this."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import pandas as pd

from icdkeras.codes.code_set import CodeSet
from icdkeras.codes.icd10cm import building
from icdkeras.codes.lexicon import Lexicon
from icdkeras.codes.mentions import Source, Status
from icdkeras.codes.rules import RuleRow
from icdkeras.codes.spelling import diagnosis_code
from icdkeras.codes.tabular import Tabular
from icdkeras.codes.terms import Term, with_acronym
from icdkeras.codes.years import YEARS, Years
from icdkeras.corpora import Label
from icdkeras.storage import read_json, write_json

TERMS = "terms.parquet"
COUNTS = "counts.parquet"
WORDING = "dictionary.json"
OWN_RULES = "own_rules.json"
TABULAR = "tabular.json.gz"
OCCASIONS = ("matched", "named", "coded")  # each is a part of the one before
RIGHT, WRONG = (
    [f"{outcome}_{occasion}" for occasion in OCCASIONS] for outcome in ("right", "wrong")
)
COUNTED = [*RIGHT, *WRONG]
CORRECTIONS = [f"corrections_{status}" for status in Status.names()]
TERM_KEY = ["term_code", "term_text", "term_source"]
FEWEST_FOR_A_HEADING = 3  # notes, for it to take the place of its default code


def no_counts() -> pd.DataFrame:
    """A row for each `term`, by its number, and `code`: see `scoring.term_counts`."""
    numbers = {name: pd.Series(dtype=int) for name in ("term", *COUNTED, *CORRECTIONS)}
    return pd.DataFrame({"code": pd.Series(dtype=str), **numbers})


@dataclass(frozen=True)
class Dictionary:
    """`tabular` is None unless some of the labels are ICD-10-CM codes.

    With `years`, the coder reads in `tabular`, and answers in the codes of each encounter's day.
    """

    labels: Sequence[Label]
    code_systems: Sequence[str]
    lexicon: Lexicon
    tabular: Tabular | None
    terms: Sequence[Term]
    counts: pd.DataFrame = field(default_factory=no_counts)
    own_rules: Sequence[RuleRow] = ()
    num_packaged: int = 0  # so many of the first `terms` are the package's, and the rest the user's
    own_abbreviations: Mapping[str, str] = field(default_factory=dict)  # `lexicon` has them too
    with_network: bool = True  # false if its scorers were fitted by a coder that had no network
    years: Years | None = None

    @property
    def has_network(self) -> bool:
        """The network knows English, and ICD-10-CM."""
        return self.with_network and self.tabular is not None and self.lexicon.language == "en"

    @cached_property
    def code_set(self) -> CodeSet:
        return building.code_set(self.tabular, self.terms, self.lexicon, self.own_rules, self.years)

    @cached_property
    def codes(self) -> list[str]:
        """Each label as the tabular list spells it, without a prefix for its version."""
        return [self.bare(label.code) for label in self.labels]

    @cached_property
    def label_ids(self) -> dict[str, int]:
        """By a label's code, in either spelling: those that a mention may be linked to.

        A retired code is only given in the place of its successors, unless notes have taught it.
        """
        retired = self.years.retired if self.years else ()
        return {
            spelled: index
            for index, (code, label) in enumerate(zip(self.codes, self.labels, strict=True))
            if code not in retired or label.train_count
            for spelled in (code, label.code)
        }

    @cached_property
    def follows_corpus(self) -> bool:
        """Whether it was trained on a corpus, whose codes and customs it keeps to."""
        return self.years is None and any(label.train_count for label in self.labels)

    @cached_property
    def usual_headings(self) -> frozenset[str]:
        """The headings that notes gave more often than all their codes, as R51 before 2021."""
        if (tabular := self.tabular) is None:
            return frozenset()
        notes = zip(self.codes, (label.train_count for label in self.labels), strict=True)
        taught, below = {code: count for code, count in notes if count}, Counter[str]()
        for code, count in taught.items():
            below.update({x.code: count for x in tabular.lineage(code) if x.code != code})
        return frozenset(
            code
            for code, count in taught.items()
            if code in tabular.entries and not tabular.is_billable(code)
            if count >= FEWEST_FOR_A_HEADING and count > below[code]
        )

    def bare(self, code: str) -> str:
        return diagnosis_code(code, self.code_systems) or code

    def with_terms(self, terms: Iterable[Term]) -> Self:
        """A copy that also has `terms`. The others keep their numbers, and so their counts."""
        spelled = (term._replace(code=self.bare(term.code)) for term in terms)
        known = set(self.terms)
        return replace(
            self, terms=[*self.terms, *(x for x in dict.fromkeys(spelled) if x not in known)]
        )

    def with_abbreviations(self, own: Mapping[str, str]) -> Self:
        """An abbreviation in lower case also takes the place of an earlier one in capitals."""

        def added_to(earlier: Mapping[str, str]) -> dict[str, str]:
            return {x: words for x, words in earlier.items() if x.lower() not in own} | dict(own)

        lexicon = self.lexicon
        cues = {x.lower(): lexicon.cues[words] for x, words in own.items() if words in lexicon.cues}
        abbreviations = added_to(lexicon.abbreviations)
        senses = {
            x: listed
            for x, listed in lexicon.senses.items()
            if own.keys().isdisjoint({x, x.lower(), x.upper()})
        }
        cues = lexicon.cues | cues
        lexicon = replace(lexicon, abbreviations=abbreviations, cues=cues, senses=senses)
        return replace(self, lexicon=lexicon, own_abbreviations=added_to(self.own_abbreviations))

    def counts_by_text(self) -> pd.DataFrame:
        """`counts`, with the columns of `TERM_KEY` in the place of each term's number."""
        counted = term_table(self.terms).merge(self.counts, on="term").drop(columns="term")
        return counted.drop_duplicates([*TERM_KEY, "code"])

    def save(self, folder: Path) -> None:
        """Write all but the labels and the lexicon, which a run has files for already."""
        terms = term_table(self.terms)
        own = terms.pop("term") >= self.num_packaged
        terms.set_axis(list(Term._fields), axis=1).assign(own=own).to_parquet(folder / TERMS)
        self.counts_by_text().to_parquet(folder / COUNTS, index=False)
        wording = {"language": self.lexicon.language, "abbreviations": self.own_abbreviations}
        write_json(folder / WORDING, {**wording, "with_network": self.with_network})
        if self.tabular:
            self.tabular.save(folder / TABULAR)
        if self.years:
            self.years.save(folder / YEARS)
        if self.own_rules:
            write_json(folder / OWN_RULES, {"rows": [row.cells() for row in self.own_rules]})

    @classmethod
    def load(
        cls,
        folder: Path,
        labels: Sequence[Label],
        code_systems: Sequence[str],
        lexicon: Lexicon | None = None,
    ) -> Self:
        """Without the `lexicon` of the run's tokenizer, it knows only its language."""
        stored, wording = pd.read_parquet(folder / TERMS), read_json(folder / WORDING)
        sources = {source.name.lower(): source for source in Source}
        rows = stored[list(Term._fields)].itertuples(index=False)
        terms = [Term(code, text, sources[source]) for code, text, source in rows]
        tabular = Tabular.load(folder / TABULAR) if (folder / TABULAR).exists() else None
        own = read_json(folder / OWN_RULES)["rows"] if (folder / OWN_RULES).exists() else ()
        rules = [RuleRow.parse(cells, building.SYSTEM) for cells in own]
        counts = term_table(terms).merge(pd.read_parquet(folder / COUNTS), on=TERM_KEY)
        return cls(
            labels,
            code_systems,
            lexicon or Lexicon(language=wording["language"]),
            tabular,
            terms,
            counts.reindex(columns=no_counts().columns, fill_value=0),
            rules,
            num_packaged=int((~stored["own"]).sum()),
            own_abbreviations=wording["abbreviations"],
            with_network=wording["with_network"],
            years=Years.load(folder / YEARS),
        )


def term_table(terms: Sequence[Term]) -> pd.DataFrame:
    """A row for each term: its number as `term`, and the columns of `TERM_KEY`."""
    names = {source: source.name.lower() for source in Source}
    rows = [(code, text, names[source]) for code, text, source in terms]
    return pd.DataFrame(rows, columns=TERM_KEY, dtype=str).assign(term=range(len(terms)))


def label_terms(labels: Iterable[Label], synonym: Source = Source.SYNONYM) -> Iterator[Term]:
    for label in labels:
        if label.title:
            yield from with_acronym(Term(label.code, label.title, min(synonym, Source.TITLE)))
        yield from (Term(label.code, text, synonym) for text in label.synonyms)
