"""Start a label attention as a search of the note for each label's title and terms.

Random weights give energies near zero, so attention starts flat and a few hundred notes are too few
to sharpen it. Nor can they align title vectors that were learnt apart from the words. Here the
untrained model reads the titles itself. A label's query is the direction in which its title's keys
differ from those of ordinary text, and its output row is the same for the values.
"""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from icdkeras import layers
from icdkeras.backends import Inputs, compile_inference
from icdkeras.datasets import Example
from icdkeras.families.attention.search_words import search_words
from icdkeras.families.vectors import USUAL_DEVIATION
from icdkeras.tokenizers.base import Tokenizer

logger = logging.getLogger(__name__)

TOKENS_PER_BATCH = 4096
SHRINKAGE = 0.1  # the share of the mean variance that is added to each variance
# Over ordinary text, a label's first energies have a deviation of 1, and its scores one of this.
SCORE_DEVIATION = 0.35
CHANCE_MATCH = 1.5  # in deviations: how well a note without the title still matches it
# The weight of the words beside a convolution's middle one, by what most labels search for.
NEIGHBOR_IN_PHRASES, NEIGHBOR_OF_WORDS = 0.85, 0.3

Projection = Callable[[Inputs], Any]


class Spread(NamedTuple):
    """The mean and the covariance of ordinary text's keys, or of its values."""

    mean: np.ndarray
    covariance: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, num_heads: int = 1) -> "Spread":
        """Each head sees only its own features, so those of two heads count as independent."""
        mean = rows.mean(axis=0)
        covariance = (rows - mean).T @ (rows - mean) / len(rows)
        head_of = np.arange(len(mean)) * num_heads // len(mean)
        ridge = SHRINKAGE * (covariance.diagonal().mean() or 1.0) * np.eye(len(mean))
        return cls(mean, covariance * (head_of[:, None] == head_of) + ridge)

    def directions(
        self, rows: np.ndarray, rank: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fisher's discriminant of each row against ordinary text, as `coordinates @ basis`.

        Along each, ordinary text has a deviation of 1. With `rank`, the basis has only that many
        rows, the principal ones, and zeros for any beyond the number of features.
        """
        basis = linalg.inv(linalg.cholesky(self.covariance, lower=True)).astype(np.float32)
        coordinates = _unit((rows - self.mean) @ basis.T)
        if rank is not None:
            axes = linalg.eigh(coordinates.T @ coordinates)[1][:, ::-1][:, :rank]
            axes = np.pad(axes, [(0, 0), (0, rank - axes.shape[1])])
            coordinates, basis = _unit(coordinates @ axes), axes.T @ basis
        return coordinates, basis


def start_at_titles(
    model: layers.Coder,
    tokenizer: Tokenizer,
    wordings: Sequence[Sequence[str]],
    notes: Iterator[Example],
    seed: int,
) -> None:
    """Assign the head's queries and output rows, and shift its bias to go with them.

    The head must have `project`. `wordings` are the labels' and then any parents', and the labels
    of the training `notes` index them. A label with nothing to search for starts at a random word.
    """
    head = model.head
    logger.info("Starting the queries from %s titles and terms.", f"{sum(map(len, wordings)):,}")
    searches, sample = search_words(tokenizer, wordings, notes)
    in_phrases = np.mean([own[0].is_phrase for own in searches]) > 0.5
    _keep_words_apart(model, NEIGHBOR_IN_PHRASES if in_phrases else NEIGHBOR_OF_WORDS)

    def project(inputs: Mapping[str, Any]) -> Any:
        return head.project(model.encode(inputs), inputs["padding_mask"])

    read = compile_inference(model, project, tokenizer.max_tokens)
    keys, values = (
        np.concatenate(part) for part in zip(*(x for _, x in _read(read, sample)), strict=True)
    )

    chance = np.random.default_rng(seed).integers(len(keys), size=len(wordings))
    title_keys, title_values = keys[chance], values[chance]
    usable = [(label, x) for label, own in enumerate(searches) for x in own if x.weights.any()]
    counts = Counter(label for label, _ in usable)
    title_keys[list(counts)] = title_values[list(counts)] = 0
    for index, (own_keys, own_values) in _read(read, [x.token_ids for _, x in usable]):
        label, search = usable[index]
        shares = search.weights / search.weights.sum() / counts[label]
        title_keys[label] += shares @ own_keys
        title_values[label] += shares @ own_values

    if isinstance(head, layers.LabelAttention):
        _assign_aligned_queries(head, Spread.of(keys, head.num_heads), title_keys)
    else:
        head.queries.assign(np.matmul(*Spread.of(keys).directions(title_keys[: head.num_labels])))
    if hasattr(head, "output_rows"):
        spread = Spread.of(values)
        outputs = SCORE_DEVIATION * np.matmul(*spread.directions(title_values[: head.num_labels]))
        head.output_rows.assign(outputs)
        head.bias.assign_sub(outputs @ spread.mean + SCORE_DEVIATION * CHANCE_MATCH)


def _keep_words_apart(model: layers.Coder, neighbor_weight: float) -> None:
    """Have a token's first keys and values say more of its own word than of each neighbour."""
    if isinstance(model.encoder, layers.ConvolutionalEncoder):
        for convolution in model.encoder.convolutions:
            (width,) = convolution.kernel_size
            taps = np.where(np.arange(width) == (width - 1) // 2, 1.0, neighbor_weight)
            taps = (taps / np.sqrt(np.mean(taps**2))).astype(np.float32)
            convolution.kernel.assign(convolution.kernel * taps[:, None, None])
    if isinstance(model.head, layers.LabelAttention):
        for kernel in model.head.projections.head_kernels:
            kernel.assign(np.eye(*kernel.shape, dtype=np.float32))


def _assign_aligned_queries(head: layers.LabelAttention, spread: Spread, keys: np.ndarray) -> None:
    """`keys` are those of the labels' titles, and then of the parents'."""
    coordinates, basis = spread.directions(keys, head.query_dim)
    length = USUAL_DEVIATION * np.sqrt(coordinates.shape[1])  # that of a word vector
    head.queries.assign(length * coordinates[: head.num_labels])
    if head.num_parents:
        head.parent_queries.assign(length * coordinates[head.num_labels :])
    head.alignment.kernel.assign(basis * np.sqrt(head.num_heads) / head.projections.scale / length)


def _read(
    read: Projection, texts: Sequence[np.ndarray]
) -> Iterator[tuple[int, tuple[np.ndarray, np.ndarray]]]:
    """Each text's index, with its keys and values (tokens, features), in any order."""
    order = sorted(range(len(texts)), key=lambda index: -len(texts[index]))
    while order:
        width = max(1, len(texts[order[0]]))
        count = max(1, TOKENS_PER_BATCH // width)
        batch, order = order[:count], order[count:]
        lengths = np.array([len(texts[index]) for index in batch])
        padding_mask = np.arange(width) < lengths[:, None]
        token_ids = np.zeros(padding_mask.shape, np.int32)
        token_ids[padding_mask] = np.concatenate([texts[index] for index in batch])
        keys, values = read({"token_ids": token_ids, "padding_mask": padding_mask})
        for row, (index, length) in enumerate(zip(batch, lengths, strict=True)):
            yield index, (keys[row, :length], values[row, :length])


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), np.finfo("f").tiny)
