"""Find a note's likely labels cheaply, so that only those are scored exactly.

A trained label attention is sharp: a code is assigned when some token's energy stands far above
the note's mean. Averages over windows of tokens would flatten those very peaks. So the search
keeps one of each kind of unusual token. It ranks all labels by their highest energy on these,
which needs neither values nor a softmax, and then has the best labels attend to the same tokens.
"""

import keras
from keras import ops

from icdkeras.layers.masking import MASKED, Tensor, at_most, take_by_note
from icdkeras.layers.scoring.factors import Factors, dense_scores
from icdkeras.layers.scoring.loops import by_note, by_tile
from icdkeras.layers.scoring.tiled_scores import tiles_of, untiled

CANDIDATES_PER_PLACE = 3  # of tokens, and of labels
FLAT_LOGIT_WEIGHT = 2.0  # beside a label's highest energy, that of its logit under flat attention
LABELS_PER_TILE = 2048  # whose energies for one note stay in a CPU's cache


def pruned_logits(factors: Factors, bias: Tensor, padding_mask: Tensor, survivors: int) -> Tensor:
    """(batch, labels): the exact logit of each note's `survivors`, and MASKED for the others."""
    zeros = ops.zeros((ops.shape(padding_mask)[0], bias.shape[0]), "float32")
    label_ids = likely_labels(factors, bias, padding_mask, zeros, survivors, survivors)

    def exact(keys: Tensor, values: Tensor, label_ids: Tensor) -> Tensor:
        return dense_scores(factors._replace(keys=keys, values=values), label_ids)

    logits = by_note(exact, factors.keys, factors.values, label_ids) + ops.take(bias, label_ids)
    notes = ops.cumsum(ops.ones_like(label_ids), axis=0) - 1
    cells = ops.reshape(ops.stack([notes, label_ids], axis=-1), (-1, 2))
    return ops.scatter_update(zeros + MASKED, cells, ops.reshape(logits, (-1,)))


def likely_labels(
    factors: Factors,
    bias: Tensor,
    padding_mask: Tensor,
    priority: Tensor,
    count: int,
    num_tokens: int,
) -> Tensor:
    """The ids (batch, count) of the labels whose logit plus `priority` seems highest, best first.

    Only `num_tokens` tokens of each note are looked at.
    """
    factors = Factors(*(ops.cast(factor, "float32") for factor in factors))
    num_labels = bias.shape[0]
    queries = ops.swapaxes(tiles_of(factors.queries, LABELS_PER_TILE), 2, 3)

    def search(keys: Tensor, values: Tensor, mask: Tensor, flat: Tensor, first: Tensor) -> Tensor:
        centred_keys, centred_values = (
            (rows - _mean(rows, mask)) * ops.cast(mask, "float32")[:, None, :, None]
            for rows in (keys, values)
        )
        places = _unusual_tokens(centred_keys, centred_values, num_tokens)
        unusual = _take_tokens(centred_keys, places)
        peaks = by_tile(
            lambda x: ops.max(ops.matmul(unusual, queries[x][None]), 2), queries.shape[0]
        )
        peaks = untiled(ops.mean(peaks, axis=2), num_labels)
        rough = peaks + FLAT_LOGIT_WEIGHT * flat + first
        _, candidates = ops.top_k(rough, min(num_labels, CANDIDATES_PER_PLACE * count), False)

        few = factors._replace(keys=_take_tokens(keys, places), values=_take_tokens(values, places))
        closer = dense_scores(few, candidates) + take_by_note(bias + first, candidates)
        return take_by_note(candidates, ops.top_k(closer, count)[1])

    mean_values = _mean(factors.values, padding_mask)[:, :, 0]
    flat_logits = ops.einsum("bhd,hld->bl", mean_values, factors.outputs) + bias
    return by_note(search, factors.keys, factors.values, padding_mask, flat_logits, priority)


def _unusual_tokens(keys: Tensor, values: Tensor, count: int) -> Tensor:
    """The places (batch * heads, count) of the tokens furthest from the mean and from one another.

    `keys` and `values` are measured from their note's mean, and are zero on padding.
    """
    num_tokens = ops.shape(keys)[2]
    lengths = ops.norm(keys, axis=-1, keepdims=True)
    salience = ops.reshape(lengths[..., 0] * ops.norm(values, axis=-1), (-1, num_tokens))
    salience, places = ops.top_k(salience, at_most(num_tokens, CANDIDATES_PER_PLACE * count))
    directions = _take_tokens(keys / ops.maximum(lengths, keras.config.epsilon()), places)
    cosines = ops.einsum("bhmd,bhnd->bhmn", directions, directions)
    # A token counts for what the nearest of the more salient ones does not say already. Even a
    # repeated token comes before padding, whose salience is zero and whose place is later.
    rank = ops.arange(ops.shape(places)[1])
    nearest = ops.max(cosines * ops.cast(rank[:, None] < rank, "float32"), axis=2)
    novelty = ops.reshape(ops.relu(1 - nearest**2), ops.shape(salience))
    return take_by_note(places, ops.top_k(salience * novelty, at_most(num_tokens, count))[1])


def _take_tokens(rows: Tensor, places: Tensor) -> Tensor:
    """From (batch, heads, tokens, size), each head's own `places`."""
    _, num_heads, num_tokens, size = ops.shape(rows)
    taken = take_by_note(ops.reshape(rows, (-1, num_tokens, size)), places)
    return ops.reshape(taken, (-1, num_heads, ops.shape(places)[1], size))


def _mean(rows: Tensor, padding_mask: Tensor) -> Tensor:
    """(batch, heads, tokens, size) to (batch, heads, 1, size), over the real tokens."""
    present = ops.cast(padding_mask, "float32")[:, None, None]
    return ops.matmul(present / ops.maximum(ops.sum(present, axis=3, keepdims=True), 1.0), rows)
