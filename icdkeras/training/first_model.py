"""A model with the weights that its training starts from."""

from collections.abc import Sequence

import numpy as np

from icdkeras import codes, layers
from icdkeras.corpora import Corpus, Label
from icdkeras.models import Sizes, build_model
from icdkeras.pretrained import Checkpoint
from icdkeras.tokenizers.base import Tokenizer
from icdkeras.training.vectors import Vectors

TITLE_LENGTH = 32  # words of a title that DR-CAML reads


def first_model(vectors: Vectors, labels: list[Label]) -> tuple[layers.Coder, Tokenizer, Sizes]:
    config, corpus = vectors.config, vectors.corpus
    families = [
        (stem(label, corpus), "") if config.head == "joint" else (label.parent, label.parent_title)
        for label in labels
    ]
    parents = {parent: index for index, parent in enumerate(sorted(set(families)))}
    parent_ids = [parents[family] for family in families]
    checkpoint = Checkpoint.open(config.checkpoint) if config.checkpoint else None
    shape = (config.max_tokens, config.pattern, config.chunk_size, config.window)
    transformer = checkpoint.encoder_settings(*shape) if checkpoint else None
    tokenizer = checkpoint.tokenizer(config.max_tokens) if checkpoint else vectors.tokenizer
    titles = None
    if config.title_weight:
        title_words, title_ids = _title_table(tokenizer, labels)
        titles = {"title_words": len(title_words), "title_length": title_ids.shape[1]}
    sizes = Sizes(
        vocabulary_size=tokenizer.vocabulary_size,
        num_labels=len(labels),
        parents=parent_ids if config.hierarchical or config.head == "joint" else None,
        max_true_labels=max(len(document.labels) for document in corpus.documents("train")),
        transformer=transformer,
        titles=titles,
    )

    model = build_model(config, sizes)
    if checkpoint:
        checkpoint.load_into(model.encoder)
    else:
        words = vectors.words()
        model.encoder.embedding.embeddings.assign(words)
        if titles:
            model.head.title_ids.assign(title_ids)
            model.head.title_encoder.embedding.embeddings.assign(words[title_words])
    if config.head == "label" and config.queries == "pretrained":
        queries, parent_queries = vectors.titles(labels, [t or name for name, t in parents])
        model.head.queries.assign(queries)
        if config.hierarchical:
            model.head.parent_queries.assign(parent_queries)
    if config.recipe == "tuned":
        counts, notes = np.array([label.train_count for label in labels]), corpus.counts["train"]
        model.head.bias.assign(_log_odds(counts, notes))
        if config.head == "joint":
            model.head.stem_head.bias.assign(_log_odds(np.bincount(parent_ids, counts), notes))
    return model, tokenizer, sizes


def stem(label: Label, corpus: Corpus) -> str:
    """An ICD code's category, such as 428 for 428.0. For any other label, its parent."""
    if not corpus.code_systems:
        return label.parent
    code = codes.parse_code(label.code, corpus.code_systems)
    return (
        f"{code.system} {code.text[:3] if code.system == 'icd10pcs' else code.text.split('.')[0]}"
    )


def _title_table(tokenizer: Tokenizer, labels: Sequence[Label]) -> tuple[np.ndarray, np.ndarray]:
    """The ids of the words in titles, padding first, and each title as indices into those."""
    token_ids = tokenizer.compiled()([label.title for label in labels]).token_ids[:, :TITLE_LENGTH]
    words = np.union1d([0], token_ids)
    return words, words.searchsorted(token_ids)


def _log_odds(counts: np.ndarray, notes: int) -> np.ndarray:
    return np.log((counts + 0.5) / (np.maximum(notes - counts, 0) + 0.5))
