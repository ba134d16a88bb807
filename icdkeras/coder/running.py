"""Run a function of the coder on raw notes."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context

from icdkeras.coder.fact_columns import FactColumns
from icdkeras.coder.stay.reading import read_encounters
from icdkeras.coder.text import ClinicalTokenizer
from icdkeras.tokenizers.base import as_tensor

BATCHES_WORTH_A_GRAPH = 12  # building one takes as long as it saves on so many


def on_arrays(function: Callable[..., Any], *arrays: Any) -> Any:
    """Run a function of few steps without a graph, from NumPy to NumPy."""
    with tf.device("CPU"):
        results = function(*keras.tree.map_structure(keras.ops.convert_to_tensor, arrays))
    return keras.tree.map_structure(np.asarray, results)


class OnTexts:
    """`function(texts, *arguments)` of tensors, as one of Python's strings and NumPy.

    It runs on the CPU, since its work is looking things up. It goes step by step until a graph
    is worth building, and so does a call that comes while another thread is building that.
    """

    def __init__(self, function: Callable[..., Any], *specs: Any) -> None:
        self._function, self._specs = function, [tf.TensorSpec([None], tf.string), *specs]
        self._graph: Callable[..., Any] | None = None
        self._calls = self._expected = 0
        self._building = threading.Lock()

    def expect(self, batches: int = BATCHES_WORTH_A_GRAPH + 1) -> Self:
        """Say that so many calls are about to come, or by default many."""
        self._expected = max(self._expected, self._calls + batches)
        return self

    def __call__(self, texts: Sequence[str], *arguments: Any) -> Any:
        self._calls += 1
        is_worth_it = max(self._calls, self._expected) > BATCHES_WORTH_A_GRAPH
        tensors = [as_tensor(texts), *map(tf.convert_to_tensor, tf.nest.flatten(arguments))]
        with without_grappler():
            if is_worth_it and self._graph is None and self._building.acquire(blocking=False):
                try:
                    results = self._build(tensors)
                finally:
                    self._building.release()
            else:
                results = (self._graph or self._step_by_step)(*tensors)
        return keras.tree.map_structure(np.asarray, results)

    def _step_by_step(self, *tensors: tf.Tensor) -> Any:
        with tf.device("CPU"):
            return self._function(*tf.nest.pack_sequence_as(self._specs, tensors))

    def _build(self, tensors: Sequence[tf.Tensor]) -> Any:
        """Others get the graph only after its first call, which takes seconds too.

        `tf.function` would take an eighth longer, to put writes in order, and there are none.
        """
        specs = tf.nest.flatten(self._specs)
        graph = self._graph or tf.compat.v1.wrap_function(self._step_by_step, specs)
        results = graph(*tensors)
        self._graph = graph
        return results


def on_encounters(
    tokenizer: ClinicalTokenizer, function: Callable[..., Any], *specs: Any
) -> OnTexts:
    """Turn `function(tokens, inputs, *arguments)` into one of `(texts, facts, *arguments)`.

    `inputs` are the model's.
    """

    def read(texts: tf.Tensor, facts: FactColumns, *arguments: Any) -> Any:
        return function(*read_encounters(tokenizer, texts, facts), *arguments)

    return OnTexts(read, FactColumns.specs(), *specs)


@contextmanager
def without_grappler() -> Iterator[None]:
    """It takes seconds over the coder's graph, and makes it no faster.

    The public switch is the whole process's, and this one is the thread's.
    """
    eager = context.context()
    before, config = eager.function_call_options, eager.config
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    eager.function_call_options = context.FunctionCallOptions(config_proto=config)
    try:
        yield
    finally:
        eager.function_call_options = before
