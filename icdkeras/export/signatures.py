"""The graph from raw text to codes, energy and attention.

TF Serving's row format and its batching need every output to be dense and batch-first, and its
JSON needs finite numbers and valid UTF-8.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from icdkeras.runs.exported import MAX_CODES_EXPLAINED
from icdkeras.runs.keras_run import KerasRun
from icdkeras.tokenizers.base import Tokens, as_tensor, readable_text

Outputs = dict[str, tf.Tensor]
TEXT = tf.TensorSpec([None], tf.string, name="text")
CODES = tf.TensorSpec([None, None], tf.string, name="codes")


class _Read(NamedTuple):
    tokens: Tokens
    states: tf.Tensor
    probabilities: tf.Tensor
    facts: Outputs


class Signatures:
    def __init__(self, run: KerasRun, top_k: int, explain_k: int) -> None:
        self.run = run
        self.top_k, self.explain_k = (min(k, len(run.labels)) for k in (top_k, explain_k))
        # With the Keras model attached, the export would load and then fail every request in
        # the C++ runtime. So the module holds only its variables.
        self.module = tf.Module()
        self.module.weights = [variable.value for variable in run.model.variables]
        self.module.tokenizer = run.tokenizer
        self.module.codes = tf.Variable(as_tensor(run.codes), trainable=False)
        self.module.titles = tf.Variable(as_tensor([x.title for x in run.labels]), trainable=False)
        self.module.label_ids = tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(as_tensor(run.codes), tf.range(len(run.codes))), -1
        )
        # Traced once, for all signatures.
        self._read = tf.function(self._read_notes, input_signature=[TEXT], autograph=False)

    def functions(self) -> dict[str, Any]:
        functions = {
            "serving_default": _signature(self._serving_default, TEXT),
            "all_probabilities": _signature(self._all_probabilities, TEXT),
        }
        if self.run.explains:
            functions["explain"] = _signature(self._explain, TEXT)
            functions["explain_codes"] = _signature(self._explain_codes, TEXT, CODES)
        return functions

    def _all_probabilities(self, text: tf.Tensor) -> Outputs:
        read = self._read(text)
        return {"probabilities": read.probabilities, **read.facts}

    def _serving_default(self, text: tf.Tensor) -> Outputs:
        read = self._read(text)
        return self._describe(read, tf.math.top_k(read.probabilities, self.top_k).indices)

    def _explain(self, text: tf.Tensor) -> Outputs:
        read = self._read(text)
        label_ids = tf.math.top_k(read.probabilities, self.explain_k).indices
        return {**self._describe(read, label_ids), **self._evidence(read, label_ids)}

    def _explain_codes(self, text: tf.Tensor, codes: tf.Tensor) -> Outputs:
        """An unknown code gets zeros and `known` false, so that it cannot fail a shared batch."""
        fits = (tf.shape(codes)[0] == tf.size(text)) & (tf.shape(codes)[1] <= MAX_CODES_EXPLAINED)
        rule = f"codes needs one row for each text, of at most {MAX_CODES_EXPLAINED} codes."
        with tf.control_dependencies([tf.debugging.Assert(fits, [rule])]):
            text, width = tf.identity(text), tf.shape(codes)[1]
            # A spare column keeps every tensor from being empty.
            found = self.module.label_ids.lookup(
                tf.pad(codes, [[0, 0], [0, 1]], constant_values="")
            )
        read, known, label_ids = self._read(text), found >= 0, tf.maximum(found, 0)
        outputs = {**self._describe(read, label_ids), **self._evidence(read, label_ids)}
        for name in ("titles", "probabilities", "assigned", "energy", "attention"):
            mask = known[:, :, None, None] if name in ("energy", "attention") else known
            outputs[name] = tf.where(mask, outputs[name], tf.zeros_like(outputs[name]))[:, :width]
        return {**outputs, "codes": readable_text(codes, 200)[0], "known": known[:, :width]}

    def _read_notes(self, text: tf.Tensor) -> _Read:
        model, calibration = self.run.model, self.run.manifest.calibration
        tokens = self.run.tokenizer(text)
        states = model.encode({"token_ids": tokens.token_ids, "padding_mask": tokens.padding_mask})
        logits = model.head(states, tokens.padding_mask)
        num_tokens = tf.math.count_nonzero(tokens.ends > tokens.starts, axis=1, dtype=tf.int32)
        probabilities = tf.sigmoid(calibration.scale * logits + calibration.shift)
        probabilities = tf.where(num_tokens[:, None] > 0, probabilities, 0.0)
        assigned = probabilities >= self.run.threshold
        facts = {
            "num_assigned": tf.math.count_nonzero(assigned, axis=1, dtype=tf.int32),
            "num_tokens": num_tokens,
            "truncated": tokens.truncated,
        }
        return _Read(tokens, states, probabilities, facts)

    def _describe(self, read: _Read, label_ids: tf.Tensor) -> Outputs:
        probabilities = tf.gather(read.probabilities, label_ids, batch_dims=1)
        return {
            "codes": tf.gather(self.module.codes, label_ids),
            "titles": tf.gather(self.module.titles, label_ids),
            "probabilities": probabilities,
            "assigned": probabilities >= self.run.threshold,
            **read.facts,
        }

    def _evidence(self, read: _Read, label_ids: tf.Tensor) -> Outputs:
        tokens = read.tokens
        energy, attention = self.run.model.head.explain(read.states, tokens.padding_mask, label_ids)
        return {
            "energy": energy,
            "attention": attention,
            "token_starts": tokens.starts,
            "token_ends": tokens.ends,
            "padding_mask": tokens.padding_mask,
        }


def _signature(function: Callable[..., Outputs], *specs: tf.TensorSpec) -> Any:
    """Trace `function`. An empty batch runs as one empty note, whose row is then dropped."""

    def padded(*inputs: tf.Tensor) -> Outputs:
        size = tf.size(inputs[0])
        extra = [[0, tf.cast(size == 0, tf.int32)], [0, 0]]
        filled = (tf.pad(x, extra[: x.shape.rank], constant_values="") for x in inputs)
        return {name: output[:size] for name, output in function(*filled).items()}

    return tf.function(padded, autograph=False).get_concrete_function(*specs)
