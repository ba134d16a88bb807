"""Run a function of the coder on raw notes."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context
from tensorflow.python.framework import ops

from icdkeras.coder.fact_columns import FactColumns
from icdkeras.coder.stay.reading import read_encounters
from icdkeras.coder.text import ClinicalTokenizer
from icdkeras.tokenizers.base import as_tensor

BATCHES_WORTH_A_GRAPH = 12  # building one takes as long as it saves on so many
_CREATE_OP = ops._create_c_op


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
        self._building, self._is_built = threading.Lock(), False

    def expect(self, batches: int = BATCHES_WORTH_A_GRAPH + 1) -> Self:
        """Say that so many calls are about to come, or by default many."""
        self._expected = max(self._expected, self._calls + batches)
        return self

    def trace(self) -> Callable[..., Any]:
        """The graph. Its first call takes seconds more, but leaves Python free for other work.

        `tf.function` would take an eighth longer, to put writes in order, and there are none.
        """
        if self._graph is None:
            specs = tf.nest.flatten(self._specs)
            with _without_stack_traces():
                self._graph = tf.compat.v1.wrap_function(self._step_by_step, specs)
        return self._graph

    def __call__(self, texts: Sequence[str], *arguments: Any) -> Any:
        self._calls += 1
        is_worth_it = max(self._calls, self._expected) > BATCHES_WORTH_A_GRAPH
        tensors = [as_tensor(texts), *map(tf.convert_to_tensor, tf.nest.flatten(arguments))]
        builds = is_worth_it and not self._is_built and self._building.acquire(blocking=False)
        try:
            with without_grappler():
                function = self.trace() if builds or self._is_built else self._step_by_step
                results = function(*tensors)
            if builds:
                self._is_built = True
        finally:
            if builds:
                self._building.release()
        return keras.tree.map_structure(np.asarray, results)

    def _step_by_step(self, *tensors: tf.Tensor) -> Any:
        with tf.device("CPU"):
            return self._function(*tf.nest.pack_sequence_as(self._specs, tensors))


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


@contextmanager
def _without_stack_traces() -> Iterator[None]:
    """Keeping Python's stack for each of 20,000 ops takes a fifth of the time to build a graph.

    TensorFlow has no public switch. An error in such an op still gives the op's name.
    """
    ops._create_c_op = partial(_CREATE_OP, extract_traceback=False)
    try:
        yield
    finally:
        ops._create_c_op = _CREATE_OP
