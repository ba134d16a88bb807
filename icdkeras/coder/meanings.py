"""The built-in coder's word vectors, for other models to start from."""

from collections.abc import Sequence

import numpy as np

from icdkeras.coder.network.network import packaged_network
from icdkeras.coder.network.tokens import TokenRows
from icdkeras.coder.text import ClinicalTokenizer
from icdkeras.codes.lexicon import Lexicon
from icdkeras.tokenizers.base import as_tensor

WORDS_A_BATCH = 20_000


def meanings_of(words: Sequence[str]) -> np.ndarray:
    """A row for each English word. It is long if the word tells codes apart, and 0 if unknown.

    An abbreviation has the vectors of its words, and a rare word those of its parts.
    """
    linker, tokenizer = packaged_network().linker, ClinicalTokenizer(Lexicon.of("en"))
    rows = []
    for first in range(0, len(words), WORDS_A_BATCH):
        tokens = tokenizer(as_tensor(words[first : first + WORDS_A_BATCH]))
        rows.append(linker.sums_of_texts(TokenRows.of(tokens.token_ids, tokens.padding_mask)))
    return np.concatenate(rows)
