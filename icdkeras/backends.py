"""Run a model's methods compiled, on TensorFlow or on JAX."""

import contextlib
from collections.abc import Callable
from typing import Any

import keras
import numpy as np

Inputs = dict[str, np.ndarray]


def on_jax() -> bool:
    return keras.backend.backend() == "jax"


def leave_accelerators_to_jax() -> None:
    """On JAX, keep TensorFlow, which only reads text there, from taking the devices' memory."""
    if on_jax():
        import tensorflow as tf

        for kind in ("GPU", "TPU"):
            with contextlib.suppress(RuntimeError):  # TensorFlow has started already
                tf.config.set_visible_devices([], kind)


def fixed_lengths(max_tokens: int) -> list[int]:
    """The few lengths to pad to where each new shape costs a compilation."""
    steps = (32, 128, 256, 512, 1024, 1536, 2048, 3072)
    return [*(length for length in steps if length < 0.9 * max_tokens), max_tokens]


def compile_inference(
    model: keras.Model, function: Callable[[Any], Any], max_tokens: int
) -> Callable[[Inputs], Any]:
    """Wrap a function of (batch, n) arrays by name, so that it takes and returns NumPy arrays.

    On JAX its results may be padded on every axis that comes from an input.
    """
    if on_jax():
        return _compile_for_jax(model, function, fixed_lengths(max_tokens))
    import tensorflow as tf

    traces: dict[tuple[str, ...], Any] = {}

    def call(inputs: Inputs) -> Any:
        if (names := tuple(inputs)) not in traces:
            specs = {name: tf.TensorSpec([None, None], x.dtype) for name, x in inputs.items()}
            traces[names] = tf.function(function, input_signature=[specs], autograph=False)
        return keras.tree.map_structure(np.asarray, traces[names](inputs))

    return call


def _compile_for_jax(
    model: keras.Model, function: Callable[[Any], Any], lengths: list[int]
) -> Callable[[Inputs], Any]:
    import jax

    @jax.jit
    def stateless(values: list[Any], inputs: Inputs) -> Any:
        with keras.StatelessScope(list(zip(model.variables, values, strict=True))):
            return function(inputs)

    def pad(name: str, array: np.ndarray) -> np.ndarray:
        rows, width = array.shape
        if name == "label_ids":
            wanted = 16 * -(-width // 16)
        else:
            wanted = next(length for length in lengths if length >= width)
        return np.pad(array, [(0, -rows % 16 if rows > 1 else 0), (0, wanted - width)])

    def call(inputs: Inputs) -> Any:
        padded = {name: pad(name, array) for name, array in inputs.items()}
        results = stateless([variable.value for variable in model.variables], padded)
        return keras.tree.map_structure(np.asarray, results)

    return call
