"""Tiles and the shortlist, against the dense form."""

import keras
import numpy as np
import pytest
from keras import ops

from icdkeras import layers
from icdkeras.layers import shortlist, tiled_scores
from icdkeras.layers.factors import Factors, dense_scores
from icdkeras.layers.masking import MASKED


def gradients(function, arrays):
    if keras.backend.backend() == "jax":
        import jax

        return jax.jit(jax.grad(function))(arrays)
    import tensorflow as tf

    @tf.function(autograph=False)
    def differentiate(tensors):
        with tf.GradientTape() as tape:
            tape.watch(tensors)
            value = function(tensors)
        return [tf.convert_to_tensor(g) for g in tape.gradient(value, tensors)]

    return differentiate([tf.constant(array) for array in arrays])


def random_factors(num_heads, num_labels, length=9):
    generator = np.random.default_rng(0)
    shapes = [(num_labels, 5), (num_labels, 4)], [(length, 5), (length, 4)]
    arrays = [generator.normal(size=(num_heads, *shape)) for shape in shapes[0]]
    arrays += [generator.normal(size=(3, num_heads, *shape)) for shape in shapes[1]]
    queries, outputs, keys, values = (array.astype("float32") for array in arrays)
    queries[..., -1], keys[1, :, 4:, -1], values[1, :, 4:] = 1, MASKED, 0
    return [queries, outputs, keys, values]


@pytest.mark.parametrize("by_note", [True, False])
@pytest.mark.parametrize("num_heads", [1, 2])
def test_tiles_give_the_dense_values_and_gradients(monkeypatch, by_note, num_heads):
    monkeypatch.setattr(tiled_scores, "on_cpu", lambda: by_note)
    monkeypatch.setattr(tiled_scores, "CPU_TILE", 32)
    monkeypatch.setattr(tiled_scores, "ACCELERATOR_TILE", 32)
    arrays = random_factors(num_heads, 75)
    factors = Factors(*map(ops.array, arrays))
    for training in (False, True):
        np.testing.assert_allclose(
            tiled_scores.tiled_scores(factors, training), dense_scores(factors), atol=1e-5
        )
    tiled = gradients(
        lambda x: ops.sum(ops.sin(tiled_scores.tiled_scores(Factors(*x), True))), arrays
    )
    dense = gradients(lambda x: ops.sum(ops.sin(dense_scores(Factors(*x)))), arrays)
    for ours, theirs in zip(tiled, dense, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-4)


def test_the_shortlist_is_the_true_codes_then_the_hardest_others():
    arrays = random_factors(1, 400, length=3)
    # Tokens that come in whole windows lose nothing to the pooled first stage.
    arrays[2:] = [np.repeat(rows, shortlist.WINDOW, axis=2) for rows in arrays[2:]]
    factors, bias = Factors(*map(ops.array, arrays)), np.linspace(-1, 1, 400, dtype="float32")
    logits = np.asarray(dense_scores(factors)) + bias
    targets = (logits == logits.min(axis=1, keepdims=True)).astype("float32")
    mask = np.ones((3, 3 * shortlist.WINDOW), bool)
    chosen = np.asarray(shortlist.choose_labels(factors, ops.array(bias), mask, targets, 10))
    np.testing.assert_array_equal(chosen[:, 0], logits.argmin(axis=1))
    np.testing.assert_array_equal(chosen[:, 1:], np.argsort(-logits, axis=1)[:, :9])


def test_the_shortlist_loss_counts_the_true_codes_and_that_many_negatives():
    keras.utils.set_random_seed(0)
    head = layers.LabelAttention(30, shortlist=6, max_true_labels=4)
    generator = np.random.default_rng(0)
    states = generator.normal(size=(2, 11, 8)).astype("float32")
    mask, targets = np.arange(11) < np.array([[11], [5]]), np.zeros((2, 30), "float32")
    targets[0, [3, 7]] = 1
    logits = np.asarray(head(states, mask))
    expected = [
        np.logaddexp(0, -row[true]).sum() + np.logaddexp(0, np.sort(row[~true])[-6:]).sum()
        for row, true in zip(logits, targets > 0, strict=True)
    ]
    loss = head.training_loss(*map(ops.array, (states, mask, targets)))
    np.testing.assert_allclose(loss, np.array(expected) / 30, rtol=1e-5)
