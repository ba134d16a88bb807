"""The vocabulary, word vectors and title vectors that a corpus gives a model to start from."""

import hashlib
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
from tqdm import tqdm

from icdkeras import __version__, embeddings
from icdkeras.backends import call_on_tensorflow
from icdkeras.coder.meanings import meanings_of
from icdkeras.coder.text.wordings import is_english
from icdkeras.config import Config
from icdkeras.corpora import Corpus, Label, code_system_labels
from icdkeras.errors import InputError
from icdkeras.families.labels import wordings
from icdkeras.storage import atomic_file
from icdkeras.tokenizers.words import RESERVED, WordReader, WordTokenizer
from icdkeras.word_counts import count_word_vectors

logger = logging.getLogger(__name__)

USUAL_DEVIATION = 0.2  # the standard deviation to which vectors are scaled
NOTES_TO_TELL_THE_LANGUAGE = 50


class Vectors:
    """Learns from training notes, unlabelled texts and the titles of `titled`, and nothing else.

    `work` is a scratch folder. With a `cache` folder, runs that need the same vectors share them.
    With `spelling`, the tokenizer gives the characters of each word beside its id.
    """

    def __init__(
        self,
        config: Config,
        corpus: Corpus,
        titled: Sequence[Label],
        work: Path,
        cache: Path | None,
        spelling: bool = False,
    ) -> None:
        self.config = config
        self.corpus = corpus
        self.titled = titled
        self.cache = cache
        self.sentences = work / "sentences.txt"
        self.tuned = config.recipe == "tuned"
        self.spelling = spelling
        self._split = WordReader(config.max_tokens, keep_numbers=self.tuned).read

    @cached_property
    def _counts(self) -> Counter[str]:
        """How often each word occurs. Counting them also writes `sentences`."""
        texts: Iterable[str] = (document.text for document in self.corpus.documents("train"))
        if self.tuned:
            titles = (text for x in self.titled for text in (x.title, *x.synonyms))
            texts = chain(texts, self.corpus.unlabelled(), titles)
        texts = tqdm(texts, "Counting words", unit="text", leave=False, disable=None)
        return embeddings.write_sentences(self.sentences, self._split(texts))

    @cached_property
    def tokenizer(self) -> WordTokenizer:
        words = [w for w, count in self._counts.most_common() if count >= self.config.min_count]
        words = [word for word in words if word not in RESERVED]
        if not words:
            raise InputError(
                f"No word occurs {self.config.min_count} times in the training notes of "
                f"{self.corpus.path}. Check its text column, or lower min_count."
            )
        if self.config.terms:  # however rare, such a word may be all that names a code
            texts = (text for label in self.titled for text in wordings(label, self.config))
            words += chain.from_iterable(self._split(texts))
        vocabulary = list(dict.fromkeys([*RESERVED, *words]))
        return WordTokenizer(vocabulary, self.config.max_tokens, self.tuned, self.spelling)

    def words(self, deviation: float = USUAL_DEVIATION) -> np.ndarray:
        """A row for each word of the tokenizer."""
        config, vocabulary = self.config, self.tokenizer.vocabulary

        def train() -> np.ndarray:
            logger.info("Training word vectors for %s words.", f"{len(vocabulary):,}")
            size, seed = config.embedding_dim, config.seed
            if config.word_method == "counts":
                vectors = count_word_vectors(self.sentences, self._counts, size, seed)
            else:
                vectors = embeddings.train_word_vectors(self.sentences, size, seed, self.tuned)
            matrix = embeddings.word_matrix(vectors, vocabulary, seed)
            if not config.coder_vectors:
                return matrix
            if not self._suits_the_coder:
                logger.info("Leaving out coder_vectors, which are for English notes and ICD codes.")
                return matrix
            logger.info("Blending in the word vectors of icd10cm.")
            meanings = call_on_tensorflow(partial(meanings_of, vocabulary[len(RESERVED) :]))
            meanings = np.pad(meanings, [(len(RESERVED), 0), (0, 0)])
            return embeddings.blended(matrix, meanings, config.coder_vectors)

        if config.word_vectors:
            path = Path(config.word_vectors).expanduser()
            given = embeddings.read_word_vectors(path, config.embedding_dim)
            matrix = embeddings.word_matrix(given, vocabulary, config.seed)
        else:
            with self.sentences.open("rb") as file:
                text = hashlib.file_digest(file, "sha256").hexdigest()
            how = (config.word_method, config.min_count, config.coder_vectors, len(vocabulary))
            matrix = self._cached(train, "words", *how, self.corpus.code_systems, text)
        self.sentences.unlink()
        return deviation * matrix

    @property
    def _suits_the_coder(self) -> bool:
        notes = islice(self.corpus.documents("train"), NOTES_TO_TELL_THE_LANGUAGE)
        return bool(self.corpus.code_systems) and is_english(note.text for note in notes)

    def titles(
        self, labels: Sequence[Label], parent_titles: Sequence[str], deviation: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """A row for each label and one for each parent, from one model of all known titles."""
        wanted = [*(" ".join(wordings(label, self.config)) for label in labels), *parent_titles]

        def train() -> np.ndarray:
            known = (
                label.title for label in (*self.corpus.labels, *code_system_labels(self.corpus))
            )
            rows = {title: row for row, title in enumerate(dict.fromkeys(chain(wanted, known)))}
            logger.info("Training title vectors on %s titles.", f"{len(rows):,}")
            size, seed = self.config.embedding_dim, self.config.seed
            words = list(self._split(rows))
            matrix = embeddings.train_title_vectors(words, size, seed)[[rows[t] for t in wanted]]
            blank = np.array([not words[rows[title]] for title in wanted])
            matrix[blank] = np.random.default_rng(seed).standard_normal((blank.sum(), size))
            return matrix

        matrix = deviation * self._cached(train, "titles", self.corpus.content_hash, *wanted)
        return matrix[: len(labels)], matrix[len(labels) :]

    def _cached(self, compute: Callable[[], np.ndarray], *key: object) -> np.ndarray:
        if self.cache is None:
            return compute()
        config = self.config
        key += (__version__, config.embedding_dim, config.seed, self.tuned)
        path = self.cache / f"{key[0]}-{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}.npy"
        if not path.is_file():
            with atomic_file(path) as scratch:
                np.save(scratch, compute())
        return np.load(path)
