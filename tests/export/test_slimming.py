import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from icdkeras.export import slimming


def steps(folder):
    graph = SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs[0].graph_def
    return [node.op for function in graph.library.function for node in function.node_def]


def test_repeated_and_unused_steps_go_and_all_effects_stay(tmp_path, monkeypatch):
    module = tf.Module()
    module.calls = tf.Variable(0.0)

    @tf.function(input_signature=[tf.TensorSpec([None])], autograph=False)
    def function(x):
        tf.debugging.assert_positive(x, "x must be positive")
        tf.cos(x)
        before = module.calls.read_value()
        module.calls.assign_add(1.0)
        loop = tf.while_loop(lambda y: y[0] < 9, lambda y: [tf.sqrt(y) * tf.sqrt(y) + 1], [x])
        noise = tf.random.uniform([]) - tf.random.uniform([])
        return tf.sin(x) + tf.sin(x), module.calls - before, loop[0], noise

    module.function = function
    tf.saved_model.save(module, tmp_path)
    monkeypatch.setattr(slimming, "FEWEST_STEPS", 1)
    assert [steps(tmp_path).count(op) for op in ("Sin", "Sqrt", "Cos")] == [2, 2, 1]
    slimming.slim(tmp_path)
    assert [steps(tmp_path).count(op) for op in ("Sin", "Sqrt", "Cos")] == [1, 1, 0]

    loaded = tf.saved_model.load(tmp_path)
    twice, change, looped, noise = loaded.function(tf.constant([1.5]))
    np.testing.assert_allclose([twice[0], change, looped[0]], [2 * np.sin(1.5), 1, 9.5], 1e-5)
    assert noise != 0
    with pytest.raises(tf.errors.InvalidArgumentError, match="x must be positive"):
        loaded.function(tf.constant([-1.0]))
