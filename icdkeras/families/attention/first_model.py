"""A model with the weights that its training starts from."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from icdkeras import codes, datasets, layers
from icdkeras.config import Config
from icdkeras.corpora import Corpus, Label
from icdkeras.families.attention.models import Sizes, build_model
from icdkeras.families.attention.settings import has_title_queries, starts_at_titles
from icdkeras.families.attention.title_start import start_at_titles
from icdkeras.families.labels import wordings
from icdkeras.families.vectors import USUAL_DEVIATION, Vectors
from icdkeras.pretrained import Checkpoint
from icdkeras.tokenizers.base import Tokenizer

TITLE_LENGTH = 32  # words of a title that DR-CAML reads
# Over a transformer. Glorot's tenth of this leaves the attention flat for many epochs.
RANDOM_QUERY_DEVIATION = 0.7
METZNER_DEVIATION = 2.0


def first_model(vectors: Vectors, labels: list[Label]) -> tuple[layers.Coder, Tokenizer, Sizes]:
    """Build the model, and fill it from its checkpoint or from word and title vectors."""
    config, corpus = vectors.config, vectors.corpus
    label_parents = [
        (stem(label, corpus), "") if config.head == "joint" else (label.parent, label.parent_title)
        for label in labels
    ]
    parents = {parent: index for index, parent in enumerate(sorted(set(label_parents)))}
    parent_ids = [parents[parent] for parent in label_parents]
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
        words = vectors.words(_deviation(config))
        model.encoder.embedding.embeddings.assign(words)
        if titles:
            model.head.title_ids.assign(title_ids)
            model.head.title_encoder.embedding.embeddings.assign(words[title_words])
    if config.recipe == "tuned":
        counts, notes = np.array([label.train_count for label in labels]), corpus.counts["train"]
        model.head.bias.assign(_log_odds(counts, notes))
        if config.head == "joint":
            model.head.stem_head.bias.assign(_log_odds(np.bincount(parent_ids, counts), notes))
    parent_titles = [title or name for name, title in parents]
    if starts_at_titles(config, isinstance(model.head, layers.LabelAttention)):
        to_read = [wordings(label, config) for label in labels]
        examples = datasets.tokenize(corpus.documents("train"), tokenizer, [x.code for x in labels])
        if config.hierarchical:
            to_read += [(title,) for title in parent_titles]
            examples = _with_parents(examples, parent_ids)
        start_at_titles(model, tokenizer, to_read, examples, config.seed)
    elif has_title_queries(config):
        queries, parent_queries = vectors.titles(labels, parent_titles, _deviation(config))
        model.head.queries.assign(queries)
        if config.hierarchical:
            model.head.parent_queries.assign(parent_queries)
    elif checkpoint and config.head == "label" and config.recipe == "tuned":
        generator, queries = np.random.default_rng(config.seed), model.head.queries
        queries.assign(generator.normal(0, RANDOM_QUERY_DEVIATION, queries.shape))
    return model, tokenizer, sizes


def stem(label: Label, corpus: Corpus) -> str:
    """An ICD code's category, such as 428 for 428.0. For any other label, its parent."""
    if not corpus.code_systems:
        return label.parent
    code = codes.parse_code(label.code, corpus.code_systems)
    return (
        f"{code.system} {code.text[:3] if code.system == 'icd10pcs' else code.text.split('.')[0]}"
    )


def _with_parents(
    examples: Iterable[datasets.Example], parent_ids: Sequence[int]
) -> Iterator[datasets.Example]:
    """Each note gains its labels' parents, which are numbered after the labels."""
    for example in examples:
        parents = {len(parent_ids) + parent_ids[label_id] for label_id in example.label_ids}
        yield example._replace(label_ids=[*example.label_ids, *parents])


def _deviation(config: Config) -> float:
    """The standard deviation of the first word and title vectors.

    Metzner et al. use a larger one outside their CNN. At the tuned recipe's higher learning rate,
    it would saturate a recurrent layer.
    """
    from_paper = config.recipe == "paper" and config.head in ("mean", "target", "label")
    return METZNER_DEVIATION if from_paper and config.encoder != "cnn" else USUAL_DEVIATION


def _title_table(tokenizer: Tokenizer, labels: Sequence[Label]) -> tuple[np.ndarray, np.ndarray]:
    """The ids of the words in titles, padding first, and each title as indices into those."""
    token_ids = tokenizer.compiled()([label.title for label in labels]).token_ids[:, :TITLE_LENGTH]
    words = np.union1d([0], token_ids)
    return words, words.searchsorted(token_ids)


def _log_odds(counts: np.ndarray, notes: int) -> np.ndarray:
    """The log-odds that a note has each label. Half a note on each side keeps them finite."""
    return np.log((counts + 0.5) / (np.maximum(notes - counts, 0) + 0.5))
