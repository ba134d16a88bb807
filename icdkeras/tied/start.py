"""Count a dictionary from the training split, and set up an untrained `cnn_tied` with it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np
from keras import ops

from icdkeras.backends import compile_inference
from icdkeras.config import Config
from icdkeras.corpora import Corpus, Label
from icdkeras.datasets import Example
from icdkeras.layers import Coder
from icdkeras.layers.phrase_matcher import MEANING_SHARE, UNRELATED, Matches
from icdkeras.layers.spelling_encoder import BUCKETS, SPELLING_DIM, gram_buckets, on_grid
from icdkeras.tied import blend, margins, phrases
from icdkeras.tied.dictionary import USUAL_RECALL, Dictionary, families, frequent_labels
from icdkeras.tied.phrases import Kind, Note
from icdkeras.tokenizers.base import as_tensor
from icdkeras.tokenizers.words import RESERVED, WordReader, WordTokenizer

SAMPLE_WORDS = 2_000_000  # of training text, from which phrases are taken and words counted
COMMON_WORDS = 2000  # always listed, so that a title added later finds their rarity


def broad_labels(corpus: Corpus, labels: Sequence[Label]) -> list[Label]:
    """The labels whose titles the word vectors read. Deeper ones repeat their stem's words."""
    depths = families(labels, bool(corpus.code_systems))[2]
    return [x for x, depth in zip(labels, depths, strict=True) if x.train_count or depth <= 0]


class TiedStart:
    def __init__(
        self, config: Config, corpus: Corpus, labels: Sequence[Label], tokenizer: WordTokenizer
    ) -> None:
        self.config, self.corpus, self.labels, self.tokenizer = config, corpus, labels, tokenizer
        split = WordReader(config.max_tokens).read
        label_ids = {label.code: index for index, label in enumerate(labels)}
        self.notes = _sample(corpus, label_ids, split)
        self.seen = Counter(word for note in self.notes for word in dict.fromkeys(note.words))

        found = chain(
            phrases.title_phrases(labels, split),
            phrases.evidence_phrases(self.notes, label_ids, split),
            phrases.mined_phrases(self.notes),
        )
        left_out = {"synonyms": Kind.SYNONYM, "evidence": Kind.EVIDENCE, "mining": Kind.MINED}
        kinds = set(Kind) - {kind for part, kind in left_out.items() if part in config.without}
        common = (word for word, _ in self.seen.most_common(COMMON_WORDS))
        self.dictionary = Dictionary.empty(common, icd=bool(corpus.code_systems))
        self.dictionary.add(
            phrases.distinct((p for p in found if p.kind in kinds), range(len(labels)))
        )

    def initialize(self, model: Coder, word_vectors: np.ndarray) -> None:
        word_vectors[: len(RESERVED)] = 0
        model.encoder.meanings.assign(word_vectors * ("meaning" not in self.config.without))
        model.encoder.grams.assign(self._gram_vectors())
        spellings, meanings = embed_dictionary(model, self.tokenizer, self.dictionary)
        self._count_words(model, spellings, meanings)
        self.dictionary.fill(model, self.labels)

        frequent = frequent_labels(self.labels)
        count = np.array([self.labels[label].train_count for label in frequent])
        rows = np.flatnonzero(np.isin(self.dictionary.label, frequent))
        weights, words = self.dictionary.word_weights()[rows], self.dictionary.words[rows]
        starts = np.zeros((len(frequent), meanings.shape[1]))
        owners = frequent.searchsorted(self.dictionary.label[rows])
        np.add.at(starts, owners, np.einsum("pw,pwd->pd", weights, meanings[words]))
        head = model.head
        head.reader.starts.assign(2 * starts / (np.linalg.norm(starts, axis=1)[:, None] + 1e-9))
        head.reader.priors.assign(np.log(count / (self.corpus.counts["train"] + 1 - count)))
        head.frequent.assign(frequent.astype("float32"))
        head.blend.assign(blend.usual(self.config.without))
        targets = np.array([np.isin(frequent, note.labels) for note in self.notes])
        texts = [note.document.text for note in self.notes]
        margins.fit(model.encoder, self.tokenizer, texts, targets)

    def with_matches(
        self, model: Coder, examples: Iterable[Example], count: bool
    ) -> Iterator[Example]:
        """Match each note once, for all epochs. With `count`, tally how each phrase fares."""

        def match(inputs: dict[str, np.ndarray]) -> np.ndarray:
            return model.head.match(model.encode(inputs), inputs["padding_mask"])

        compiled, dictionary = (
            compile_inference(model, match, self.config.max_tokens),
            self.dictionary,
        )
        for example in examples:
            length = len(example.token_ids)
            token_ids = np.pad(example.token_ids, [(0, int(length == 0)), (0, 0)])
            mask = np.arange(len(token_ids)) < length
            packed = compiled({"token_ids": token_ids[None], "padding_mask": mask[None]})[0]
            if count:
                phrase, fired = (packed[:, Matches._fields.index(f)] for f in ("phrase", "fired"))
                rows = phrase.astype(int)
                dictionary.fired[rows] += fired
                dictionary.right[rows] += fired * np.isin(dictionary.label[rows], example.label_ids)
            yield example._replace(matches=packed)

    def _gram_vectors(self) -> np.ndarray:
        """A random row for each bucket of character n-grams, longer the rarer they are."""
        words = list(dict.fromkeys([*self.dictionary.vocabulary[1:].tolist(), *self.seen]))
        characters = self.tokenizer.describe(as_tensor(words)).numpy()[:, 1:]
        buckets = np.ravel(gram_buckets(ops.array(characters)))
        rarity = np.log((len(words) + 1) / np.bincount(buckets, minlength=BUCKETS + 1).clip(1))
        rows = np.random.default_rng(self.config.seed).standard_normal(
            (BUCKETS + 1, SPELLING_DIM), "f"
        )
        rows *= rarity.clip(0.1)[:, None]
        rows[0] = 0
        return np.asarray(on_grid(rows))

    def _count_words(self, model: Coder, spellings: np.ndarray, meanings: np.ndarray) -> None:
        dictionary, total = self.dictionary, len(self.notes) + 2
        seen = np.array([self.seen[word] for word in dictionary.vocabulary.tolist()])
        dictionary.rarity = np.log(total / (seen + 1)) / np.log(total)

        ids = {word: index for index, word in enumerate(self.seen)}
        note_spellings, note_meanings = _embed(model, self.tokenizer, list(ids))
        trained = np.array([label.train_count > 0 for label in self.labels])
        rows = np.flatnonzero((dictionary.kind <= Kind.SYNONYM) & trained[dictionary.label])
        found, sought = np.zeros((2, len(seen)))
        for note in self.notes:
            words = np.unique(dictionary.words[rows[np.isin(dictionary.label[rows], note.labels)]])
            present = [ids[word] for word in set(note.words)]
            spelling = spellings[words] @ note_spellings[present].T
            meaning = meanings[words] @ note_meanings[present].T
            best = np.maximum(spelling, spelling + MEANING_SHARE * (meaning - spelling))
            found[words] += (best.max(axis=1, initial=UNRELATED) - UNRELATED) / (1 - UNRELATED)
            sought[words] += 1
        dictionary.recall = (found + 3 * USUAL_RECALL) / (sought + 3)


def embed_dictionary(
    model: Coder, tokenizer: WordTokenizer, dictionary: Dictionary
) -> tuple[np.ndarray, np.ndarray]:
    """Give the matcher the spelling and meaning vectors of the dictionary's words."""
    spellings, meanings = _embed(model, tokenizer, dictionary.vocabulary.tolist())
    spellings[0], meanings[0] = 0, 0
    model.head.matcher.spellings.assign(spellings)
    model.head.matcher.meanings.assign(meanings)
    return spellings, meanings


def _embed(
    model: Coder, tokenizer: WordTokenizer, words: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    token_ids = tokenizer.describe(as_tensor(words)).numpy()
    parts = np.array_split(token_ids, len(words) // 2048 + 1)
    states = np.concatenate([model.encoder.words(ops.array(part)) for part in parts])
    return states[:, :SPELLING_DIM], states[:, SPELLING_DIM:]


def _sample(corpus: Corpus, label_ids: dict[str, int], split: phrases.Splitter) -> list[Note]:
    """Training notes at even steps: all of them, unless they hold over `SAMPLE_WORDS` words."""
    characters = sum(len(document.text) for document in corpus.documents("train"))
    documents = list(
        islice(corpus.documents("train"), 0, None, characters // (6 * SAMPLE_WORDS) + 1)
    )
    return [
        Note(document, words, [label_ids[code] for code in document.labels if code in label_ids])
        for document, words in zip(documents, split(d.text for d in documents), strict=True)
    ]
