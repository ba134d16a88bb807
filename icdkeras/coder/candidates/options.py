"""For a term's code, the labels that a mention may take: its own, its default, and its details.

Details come from the titles. J45.40, "Moderate persistent asthma", is a detail of J45.909,
"Unspecified asthma", because its title has all the words of that one's, and two more.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

from icdkeras.coder.candidates.details import DETAIL_WORDS
from icdkeras.coder.dictionary import Dictionary
from icdkeras.coder.text.wordings import Wordings
from icdkeras.codes.icd10cm.terms import NUMBERED
from icdkeras.codes.mentions import SIDES, Rule
from icdkeras.codes.tabular import Entry
from icdkeras.codes.terms import (
    is_encounter,
    readings,
    residuals,
    title_parts,
    vagueness,
)

PAIRED = ("eye", "ear", "side")  # "right" is enough for "right eye"
UNFOUNDED = 6  # a word that a default code adds to its heading counts as so many assumed ones


class Option(NamedTuple):
    label: int
    rule: Rule
    words: tuple[int, ...] = ()  # the roots that the sentence must have
    assumed: int = 0
    sided: bool = False  # its side may be taken from elsewhere in the note


class Title(NamedTuple):
    needed: frozenset[int]
    readings: tuple[frozenset[int], ...]  # the needed words of each way to read it
    words: frozenset[int]
    residual: int  # how often it says "other"


class Options:
    def __init__(
        self, dictionary: Dictionary, wordings: Wordings, codes: Iterable[str] | None = None
    ) -> None:
        """With `codes`, it knows only their categories."""
        self.labels, self.label_ids = dictionary.labels, dictionary.label_ids
        self.tabular, self.usual_headings = dictionary.tabular, dictionary.usual_headings
        self.assumed = wordings.assumed
        self.sides = wordings.roots(SIDES)
        self.paired = set(wordings.roots(PAIRED))
        categories = {code[:3] for code in dictionary.codes}
        if codes is not None:
            categories &= {code[:3] for code in codes}
        listed = self.tabular.entries.values() if self.tabular else ()
        self.entries = {entry.code: entry for entry in listed if entry.code[:3] in categories}

        titled = [entry for entry in self.entries.values() if not is_encounter(entry)]
        texts = [[entry.title, *readings(entry.title)] for entry in titled]
        worded = iter(wordings.of([title_parts(text) for group in texts for text in group]))
        self.titles: dict[str, Title] = {}
        for entry, group in zip(titled, texts, strict=True):
            whole, *others = islice(worded, len(group))
            ways = tuple(frozenset(other.needed) for other in others)
            words = frozenset([*whole.needed, *whole.optional])
            self.titles[entry.code] = Title(
                frozenset(whole.needed), ways, words, residuals(entry.title)
            )
        self.leaves: defaultdict[str, list[str]] = defaultdict(list)
        for entry in titled:
            if self._is_leaf(entry) and self._billable(entry.code) in self.label_ids:
                self.leaves[entry.code[:3]].append(entry.code)
        self.of, self.default = cache(self._options), cache(self._default)
        self.implied, self.siblings = cache(self._implied), cache(self._siblings)

    def _default(self, code: str) -> str:
        """The billable code that a coder gives when a note says no more than `code`'s title."""
        while code in self.entries and not self._is_leaf(self.entries[code]):
            heading = self.implied(code)

            def distance(child: str, heading: frozenset[int] = heading) -> tuple[int, ...]:
                title = self.titles[child]
                vague = vagueness(self.entries[child].title)
                added = len(title.needed - heading - self.assumed)
                is_open = not added or (vague and not title.residual)
                return not is_open, added, title.residual, -vague, child[-1] != "9"

            code = min(self.entries[code].children, key=distance)
        return self._billable(code)

    def _options(self, code: str) -> tuple[Option, ...]:
        options = [Option(self.label_ids[code], Rule.TERM)] if code in self.label_ids else []
        if code not in self.entries or self.tabular is None:
            return tuple(options)
        default = self.default(code)
        usual = self.titles[self._titled(default)]
        if default != code and default in self.label_ids:
            unfounded = UNFOUNDED * len(
                usual.needed - self.implied(self._titled(code)) - self.assumed
            )
            unfounded *= not vagueness(self.entries[default].title)
            rule = Rule.TERM if self._is_leaf(self.entries[code]) else Rule.DEFAULT
            options.append(Option(self.label_ids[default], rule, assumed=unfounded))
        # Some corpora keep codes that are no longer billable, or never were.
        for entry in self.tabular.lineage(default):
            label = self.label_ids.get(entry.code)
            if (
                label is not None
                and self.labels[label].train_count
                and entry.code not in (code, default)
            ):
                options.append(Option(label, Rule.DEFAULT))
        for entry in self.tabular.lineage(default):
            if entry.code in self.usual_headings and self.default(entry.code) == default:
                options = self._led_by(self.label_ids[entry.code], options)
                break
        return (*options, *self._details(self._titled(code), self._titled(default)))

    @staticmethod
    def _led_by(label: int, options: list[Option]) -> list[Option]:
        """`label` is the term's own code, and the others are only offered."""
        others = (x._replace(rule=Rule.DEFAULT) for x in options if x.label != label)
        return [Option(label, Rule.TERM), *others]

    def _details(self, code: str, default: str) -> Iterator[Option]:
        own, usual = self.titles[code], self.titles[default]
        leaves = self.leaves[code[:3]] if code[:3] not in NUMBERED else []
        if code == default:
            ways = [way - self.assumed for way in own.readings]
            related = [x for way in ways for x in leaves if way <= self.titles[x].words]
            known = own.words
        else:
            related, known = [x for x in leaves if x.startswith(code)], self.implied(code)
        for leaf in dict.fromkeys(related):
            title = self.titles[leaf]
            if leaf != default and title.residual <= usual.residual:
                for needed in title.readings:
                    yield from self._detail(leaf, needed - known)

    def _detail(self, leaf: str, added: frozenset[int]) -> Iterator[Option]:
        """The options for `leaf`, whose title has the `added` words beyond a term's."""
        right, left, bilateral = self.sides
        sided, has_bilateral = self.siblings(self.entries[leaf].parent or leaf)
        words = added - self.assumed or added
        if sided and not words.isdisjoint(self.sides):
            words -= self.paired
        if 0 < len(words) <= DETAIL_WORDS:
            label, assumed = self.label_ids[self._billable(leaf)], len(added & self.assumed - words)
            yield Option(label, Rule.DETAIL, tuple(sorted(words)), assumed, sided)
            # With no code for both sides, "bilateral" takes the right's and the left's.
            if sided and not has_bilateral and words & {right, left}:
                both = tuple(sorted(words - {right, left} | {bilateral}))
                yield Option(label, Rule.DETAIL, both, assumed, sided)

    def _siblings(self, parent: str) -> tuple[bool, bool]:
        """Whether its children come as a right and a left, and whether one is for both."""
        right, left, bilateral = self.sides
        titles = [self.titles[self._titled(child)].words for child in self.entries[parent].children]
        sided = any(words & {right, left} and words ^ {right, left} in titles for words in titles)
        return sided, any(bilateral in words for words in titles)

    def _implied(self, code: str) -> frozenset[int]:
        """The words of its title, and those that every title below it has."""
        entry, words = self.entries[code], self.titles[code].words
        if self._is_leaf(entry):
            return words
        return words | frozenset.intersection(*map(self.implied, entry.children))

    def _is_leaf(self, entry: Entry) -> bool:
        """Whether nothing is below it but the stages of care."""
        return entry.billable or is_encounter(self.entries[entry.children[0]])

    def _billable(self, leaf: str) -> str:
        """A leaf's code for the initial encounter, if it needs one."""
        children = self.entries[leaf].children if leaf in self.entries else ()
        return children[0] if children else leaf

    def _titled(self, code: str) -> str:
        return self.entries[code].parent if is_encounter(self.entries[code]) else code
