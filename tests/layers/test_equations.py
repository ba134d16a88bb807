"""Each head against a plain NumPy statement of its equations, one note at a time."""

import keras
import numpy as np
import pytest
from keras import ops
from scipy.special import softmax

from icdkeras import layers
from tests.layers.statements import LENGTHS, SIZE, array, build, check, dense


def elu(x):
    return np.where(x > 0, x, np.expm1(x))


def metzner(head, states, queries, parent_queries=None):
    """Equations 1 to 7: logits, and energy and attention as (queries, heads, tokens)."""
    parts, heads = head.projections, head.num_heads
    keys, values = elu(dense(parts.key_dense, states)), elu(dense(parts.value_dense, states))
    w_q, w_k, w_v, w_o = (
        array(getattr(parts, f"{role}_kernel")) if heads > 1 else np.eye(SIZE)
        for role in ("query", "key", "value", "output")
    )
    energies, contexts = [], []
    for columns in np.split(np.arange(SIZE), heads):
        q, k, v = queries @ w_q[:, columns], keys @ w_k[:, columns], values @ w_v[:, columns]
        if parent_queries is not None:
            energy = parent_queries @ w_q[:, columns] @ k.T / np.sqrt(len(columns))
            q = q + (softmax(energy, axis=1) @ v)[list(head.parents)]
        energies.append(q @ k.T / np.sqrt(len(columns)))
        contexts.append(softmax(energies[-1], axis=1) @ v)
    context, energy = np.concatenate(contexts, axis=1) @ w_o, np.stack(energies, axis=1)
    logits = (context * array(head.output_rows)).sum(axis=1) + array(head.bias)
    return logits, energy, softmax(energy, axis=-1)


# With 4 labels the queries are aligned, with 40 the keys, and 600 take several tiles.
@pytest.mark.parametrize("num_labels", [4, 40, 600])
@pytest.mark.parametrize("num_heads", [1, 2])
@pytest.mark.parametrize("hierarchical", [False, True])
@pytest.mark.parametrize("query_dim", [None, 4])
def test_label_attention(num_labels, num_heads, hierarchical, query_dim):
    parents = [label % 3 for label in range(num_labels)] if hierarchical else None
    head = layers.LabelAttention(num_labels, num_heads, query_dim, parents)
    states, mask = build(head)

    def aligned(table):
        return dense(head.alignment, array(table)) if query_dim else array(table)

    parent_queries = aligned(head.parent_queries) if hierarchical else None
    check(head, states, mask, lambda h: metzner(head, h, aligned(head.queries), parent_queries))


@pytest.mark.parametrize("num_heads", [1, 3])
def test_target_attention(num_heads):
    head = layers.TargetAttention(4, num_heads)
    states, mask = build(head)
    check(head, states, mask, lambda h: metzner(head, h, array(head.query)))


@pytest.mark.parametrize("num_layers", [1, 2])
def test_bert_msa(num_layers):
    head = layers.StackedSelfAttention(4, num_layers)
    states, mask = build(head)

    def layer(index, x):
        q, k, v = (
            x @ array(kernels[index])
            for kernels in (head.query_kernels, head.key_kernels, head.value_kernels)
        )
        attention = softmax(q @ k.T / np.sqrt(SIZE), axis=1)
        return attention, attention @ v

    def zhang(x):
        a1, z1 = layer(0, x)
        z = np.concatenate([z1, layer(1, a1 @ z1)[1]], axis=1) if num_layers == 2 else z1
        share = a1.mean(axis=0)[None, None]
        return z.mean(axis=0) @ array(head.kernel) + array(head.bias), np.log(share), share

    check(head, states, mask, zhang)


@pytest.mark.parametrize(
    ("mode", "statement"),
    [
        ("max_logit", lambda h, w: (h @ w).max(axis=0)),
        ("max", lambda h, w: h.max(axis=0) @ w),
        ("mean", lambda h, w: h.mean(axis=0) @ w),
        ("first", lambda h, w: h[0] @ w),
    ],
)
def test_pooling(mode, statement):
    head = layers.Pooling(4, mode)
    states, mask = build(head)
    expected = [statement(h[:n], array(head.kernel)) for h, n in zip(states, LENGTHS, strict=True)]
    np.testing.assert_allclose(head(states, mask), expected + array(head.bias), atol=1e-5)


def test_heads_must_divide_the_states():
    with pytest.raises(ValueError, match="must divide"):
        layers.LabelAttention(4, num_heads=5).build((None, None, SIZE))


def test_layers_train_inside_a_plain_keras_model():
    token_ids = keras.Input((None,), dtype="int32")
    mask = ops.not_equal(token_ids, 0)
    states = layers.ConvolutionalEncoder(9, 8, 4)(token_ids, mask)
    model = keras.Model(token_ids, layers.LabelAttention(3)(states, mask))
    model.compile(keras.optimizers.Adam(0.05), keras.losses.BinaryCrossentropy(from_logits=True))
    x, y = np.array([[1, 2, 0], [3, 4, 5], [6, 0, 0]]), np.eye(3)
    model.fit(x, y, epochs=30, verbose=0)
    np.testing.assert_array_equal(array(model(x)) > 0, y)
