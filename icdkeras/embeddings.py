"""Vectors for words and for code titles, trained with gensim.

Training uses one thread, because only then does a seed reproduce.
"""

import gzip
import logging
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from gensim.models import Doc2Vec, KeyedVectors, Word2Vec
from gensim.models.callbacks import CallbackAny2Vec
from sklearn.preprocessing import normalize
from tqdm import tqdm

from icdkeras.errors import InputError

logger = logging.getLogger(__name__)

# A small text is read more often, until about this many words have gone by.
WORD_BUDGET = 9_000_000
TITLE_WORD_BUDGET = 4_000_000
LENGTH_POWER = 1.2


def write_sentences(path: Path, sentences: Iterable[Sequence[str]]) -> Counter[str]:
    """Append to a file that gensim can stream, and count the words."""
    counts: Counter[str] = Counter()
    with path.open("a", encoding="utf-8") as file:
        for words in sentences:
            counts.update(words)
            file.write(" ".join(words) + "\n")
    return counts


def train_word_vectors(sentences: Path, size: int, seed: int, tuned: bool) -> KeyedVectors:
    """Word2Vec: CBOW for 5 epochs as in the paper, or skip-gram, which needs less text."""
    options = {"sg": 1, "alpha": 0.05, "sample": 1e-4} if tuned else {}
    model = Word2Vec(vector_size=size, window=5, min_count=2, seed=seed, workers=1, **options)
    model.build_vocab(corpus_file=str(sentences))
    if len(model.wv):
        epochs = _epochs(WORD_BUDGET, model.corpus_total_words, 2, 40) if tuned else 5
        with _Progress("Word vectors", epochs) as progress:
            model.train(
                corpus_file=str(sentences),
                total_words=model.corpus_total_words,
                epochs=epochs,
                callbacks=[progress],
            )
    return model.wv


def read_word_vectors(path: Path, size: int) -> KeyedVectors:
    """A word2vec file (text, or binary if named .bin) or a GloVe file, gzipped or not."""
    if not path.is_file():
        raise InputError(f"word_vectors must be a word2vec or GloVe file. There is no {path}.")
    try:
        if ".bin" in path.suffixes:
            vectors = KeyedVectors.load_word2vec_format(path, binary=True)
        else:
            vectors = _read_text_vectors(path)
    except (ValueError, EOFError, OSError) as error:
        cause = error if isinstance(error, InputError) else "It is damaged, or not UTF-8"
        raise InputError(
            f"{path} is not a whole word2vec or GloVe file. {cause}. Each line must be a word and "
            "the same count of numbers, unless the file's name ends in .bin."
        ) from None
    if vectors.vector_size != size:
        raise InputError(
            f"{path} has vectors of size {vectors.vector_size}, and embedding_dim is {size}. "
            f"Add embedding_dim={vectors.vector_size} to the settings."
        )
    return vectors


def _read_text_vectors(path: Path) -> KeyedVectors:
    """gensim's reader stops at a blank line, and at a word with a space in it, as GloVe has."""
    rows: dict[str, np.ndarray] = {}
    size, announced = 0, 0
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
        for number, line in enumerate(file, start=1):
            fields = line.split()
            if not size and len(fields) == 2 and all(map(str.isdecimal, fields)):
                announced, size = map(int, fields)
            elif fields:
                size = size or len(fields) - 1
                try:
                    vector = np.array(fields[-size:], np.float32).reshape(size)
                except ValueError:
                    raise InputError(f"Line {number} does not end in {size} numbers") from None
                if not np.isfinite(vector).all():
                    raise InputError(f"Line {number} has a number that is not finite")
                rows.setdefault(" ".join(fields[:-size]), vector)
                announced -= 1
    if not rows or announced > 0:
        raise InputError("It is empty or cut off")
    vectors = KeyedVectors(size)
    vectors.add_vectors(list(rows), list(rows.values()))
    return vectors


def word_matrix(vectors: KeyedVectors, vocabulary: Sequence[str], seed: int) -> np.ndarray:
    """A standardised row for each word, looked up by word. One without a vector is random."""
    rows = {word.casefold(): row for word, row in reversed(vectors.key_to_index.items())}
    found = np.array([word in rows for word in vocabulary])
    matrix = np.random.default_rng(seed).standard_normal((len(found), vectors.vector_size), "f")
    if found.sum() > 1:
        matrix[found] = standardize(vectors.vectors[[rows[w] for w in vocabulary if w in rows]])
    if found.mean() < 0.5:
        logger.warning("Only %d of %d words have a pretrained vector.", found.sum(), len(found))
    return matrix


def blended(own: np.ndarray, meanings: np.ndarray, share: float) -> np.ndarray:
    """The principal components of both side by side, in which `meanings` have `share` of a row.

    A row of `meanings` keeps its length, which says how much its word matters.
    """
    lengths = np.linalg.norm(meanings, axis=1, keepdims=True)
    if not lengths.any():
        return own
    emphasis = (lengths / np.median(lengths[lengths > 0])) ** LENGTH_POWER
    both = np.hstack(
        [share**0.5 * emphasis * normalize(meanings), (1 - share) ** 0.5 * normalize(own)]
    )
    axes = np.linalg.eigh(both.T @ both)[1][:, ::-1][:, : own.shape[1]]
    return standardize(both @ axes)


def train_title_vectors(titles: Sequence[list[str]], size: int, seed: int) -> np.ndarray:
    """Doc2Vec (PV-DM) over all `titles` at once: a standardised row for each."""
    epochs = _epochs(TITLE_WORD_BUDGET, sum(map(len, titles)), 5, 100)
    with tempfile.TemporaryDirectory() as folder, _Progress("Title vectors", epochs) as progress:
        # From a file gensim is several times faster. It numbers the lines that are not blank.
        path = Path(folder, "titles.txt")
        write_sentences(path, (words or ["_"] for words in titles))
        model = Doc2Vec(
            corpus_file=str(path),
            vector_size=size,
            dm=1,
            window=2,
            min_count=1,
            epochs=epochs,
            seed=seed,
            workers=1,
            callbacks=[progress],
        )
    return standardize(model.dv.vectors)


def standardize(matrix: np.ndarray) -> np.ndarray:
    """Centre each dimension, since raw vectors mostly point one way, and scale to deviation 1."""
    centred = matrix - matrix.mean(axis=0)
    return centred / (centred.std() or 1.0)


def _epochs(budget: int, words: int, least: int, most: int) -> int:
    return int(np.clip(round(budget / max(words, 1)), least, most))


class _Progress(tqdm, CallbackAny2Vec):
    def __init__(self, description: str, epochs: int) -> None:
        super().__init__(desc=description, total=epochs, unit="epoch", leave=False, disable=None)

    def on_epoch_end(self, model: object) -> None:
        self.update()
