"""The tables of `EntityLinker`.

Every stem has a row, even if it is no label's, so that no other takes its wordings.
"""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from icdkeras.coder.candidates.entity_linker import GROUP, NO_STEM
from icdkeras.coder.candidates.options import Options
from icdkeras.coder.dictionary import Dictionary
from icdkeras.coder.network.network import HABITS, Network, lineages
from icdkeras.coder.network.stems import Stems
from icdkeras.coder.network.tokens import TokenRows
from icdkeras.coder.rows import NOWHERE
from icdkeras.coder.text import ClinicalTokenizer
from icdkeras.codes.icd10cm.years import successors
from icdkeras.codes.mentions import Source
from icdkeras.codes.tabular import built_in
from icdkeras.tokenizers.base import as_tensor

TITLE_WORDS = 6
TITLES_A_BATCH = 8192


def linker_tables(
    network: Network,
    dictionary: Dictionary,
    options: Options,
    tokenizer: ClinicalTokenizer,
) -> dict[str, np.ndarray]:
    assert dictionary.tabular is not None
    stems, ids = Stems(dictionary.tabular), dictionary.label_ids
    labels = np.array(
        [[ids.get(stems.billable(x), NOWHERE) for x in stem.sided] for stem in stems.listed]
    )
    listed = stems.listed
    # Notes may teach a heading, such as R51 of before 2021. It is named as its default code is.
    places = [
        stems.place(code) or stems.place(options.default(code)) or (NOWHERE, 0)
        for code in dictionary.codes
    ]
    titles = {x.code: n for n, x in enumerate(dictionary.terms) if x.source == Source.TITLE}

    title_words, detail_words = np.zeros((2, len(listed), TITLE_WORDS), np.int32)
    for row in np.flatnonzero(labels.max(axis=1) >= 0):
        stem = listed[row]
        needed = options.titles[stem.code].needed - options.assumed - {*options.sides}
        shared = needed & options.titles[stem.code[:3]].words
        for table, roots in [(title_words, shared), (detail_words, needed - shared)]:
            table[row, : len(roots)] = sorted(roots)[:TITLE_WORDS]

    # The default of a code that has been split keeps what the network knows of that code.
    splits = successors(built_in(), dictionary.tabular).splits
    trained = (next((splits[x] for x in stem.sided if x in splits), stem.code) for stem in listed)
    lineage = lineages(stems, list(trained))
    vectors = _vectors(network, tokenizer, [stem.title for stem in listed], lineage)
    habits = dict(zip(HABITS, network.habits(lineage[:, :1]).numpy().T, strict=True))
    spare = -len(listed) % GROUP
    return {
        "vectors": np.pad(vectors, [(0, spare), (0, 0)]).T,
        "prior": np.pad(habits["usual"], (0, spare), constant_values=NO_STEM),
        **habits,
        "clusters": network.memory.clusters(lineage[:, 0]),
        "labels": labels,
        "term": np.array([titles.get(stem.code, 0) for stem in listed]),
        "title_words": title_words,
        "detail_words": detail_words,
        "stem": np.array([stem for stem, _ in places]),
        "side": np.array([side for _, side in places]),
        "category": np.unique([stem.code[:3] for stem in listed], return_inverse=True)[1],
    }


def _vectors(
    network: Network, tokenizer: ClinicalTokenizer, titles: Sequence[str], lineage: np.ndarray
) -> np.ndarray:
    parts = []
    for first in range(0, len(titles), TITLES_A_BATCH):
        batch = slice(first, first + TITLES_A_BATCH)
        tokens = tokenizer(as_tensor([" ".join(title.split()) for title in titles[batch]]))
        rows = TokenRows.of(tokens.token_ids, tokens.padding_mask)
        parts.append(network.linker.of_codes(rows, tf.constant(lineage[batch])).numpy())
    return np.concatenate(parts)
