"""The vocabulary, word vectors and title vectors that a corpus gives a model to start from."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
from tqdm import tqdm

from icdkeras import __version__, embeddings
from icdkeras.config import Config
from icdkeras.corpora import Corpus, Label, code_system_labels
from icdkeras.errors import InputError
from icdkeras.storage import atomic_file
from icdkeras.tokenizers.words import RESERVED, WordReader, WordTokenizer

logger = logging.getLogger(__name__)


class Vectors:
    """Reads training notes, unlabelled texts and the titles of `titled`; never another note.

    `work` is a scratch folder. With a `cache` folder, runs that need the same vectors share them.
    """

    def __init__(
        self,
        config: Config,
        corpus: Corpus,
        titled: Sequence[Label],
        work: Path,
        cache: Path | None,
    ) -> None:
        self.config = config
        self.corpus = corpus
        self.titled = titled
        self.cache = cache
        self.sentences = work / "sentences.txt"
        self.tuned = config.recipe == "tuned"
        # Metzner's deviations. The larger one saturates a recurrent layer at the tuned rate.
        metzner = config.head in ("mean", "target", "label")
        self.scale = 2.0 if metzner and not self.tuned and config.encoder != "cnn" else 0.2
        self._split = WordReader(config.max_tokens, keep_numbers=self.tuned).read

    @cached_property
    def tokenizer(self) -> WordTokenizer:
        texts: Iterable[str] = (document.text for document in self.corpus.documents("train"))
        if self.tuned:
            titles = (text for x in self.titled for text in (x.title, *x.synonyms))
            texts = chain(texts, self.corpus.unlabelled(), titles)
        texts = tqdm(texts, "Counting words", unit="text", leave=False, disable=None)
        counts = embeddings.write_sentences(self.sentences, self._split(texts))
        words = [w for w, count in counts.most_common() if count >= self.config.min_count]
        words = [word for word in words if word not in RESERVED]
        if not words:
            raise InputError(
                f"No word occurs {self.config.min_count} times in the training notes of "
                f"{self.corpus.path}. Check its text column, or lower min_count."
            )
        spelling = self.config.encoder == "spelling"
        return WordTokenizer([*RESERVED, *words], self.config.max_tokens, self.tuned, spelling)

    def words(self) -> np.ndarray:
        """A row for each word of the tokenizer."""
        config, vocabulary = self.config, self.tokenizer.vocabulary

        def train() -> np.ndarray:
            logger.info("Training word vectors for %s words.", f"{len(vocabulary):,}")
            vectors = embeddings.train_word_vectors(
                self.sentences, config.embedding_dim, config.seed, self.tuned
            )
            return embeddings.word_matrix(vectors, vocabulary, config.seed)

        if config.word_vectors:
            path = Path(config.word_vectors).expanduser()
            given = embeddings.read_word_vectors(path, config.embedding_dim)
            matrix = embeddings.word_matrix(given, vocabulary, config.seed)
        else:
            with self.sentences.open("rb") as file:
                text = hashlib.file_digest(file, "sha256").hexdigest()
            matrix = self._cached(train, "words", config.min_count, text)
        self.sentences.unlink()
        return self.scale * matrix

    def titles(
        self, labels: Sequence[Label], parent_titles: Sequence[str]
    ) -> tuple[np.ndarray, np.ndarray]:
        """A row for each label and one for each parent, from one model of all known titles."""
        wanted = [*(label.title for label in labels), *parent_titles]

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

        matrix = self.scale * self._cached(train, "titles", self.corpus.content_hash, *wanted)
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
