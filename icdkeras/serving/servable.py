"""One version of an export in memory, and the folder whose highest version is served."""

import logging
import os
import re
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf import json_format
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from icdkeras.coder.running import without_grappler
from icdkeras.errors import InputError
from icdkeras.runs import markup
from icdkeras.runs.exported import ENCOUNTER, Export, versions
from icdkeras.runs.predictor import batches
from icdkeras.serving import served_name
from icdkeras.serving.protocol import Arrays

logger = logging.getLogger(__name__)

POLL_SECONDS = 1  # as TF Serving's
MAX_NOTES = 10_000  # in one request
MAX_REPLY_VALUES = 20_000_000  # about 400 MB of JSON
_FAILED_RULE = re.compile(r"assertion failed: \[([^\]]*)\]")


class TooLarge(InputError):
    """A request that is past one of the server's limits."""


class Servable:
    """The signatures of the export in `folder/<version>/`."""

    def __init__(self, folder: Path, version: int) -> None:
        self.version = version
        self.export = Export(folder / str(version))
        self.input_ranks = {
            name: {key: spec.shape.rank for key, spec in call.structured_input_signature[1].items()}
            for name, call in self.export.signatures.items()
        }
        # An export from before the output `markup` gets it from this server.
        self._signatures = {
            name: call
            if markup.OUTPUT in call.structured_outputs
            else markup.naming_markup(name, _by_name(call))
            for name, call in self.export.signatures.items()
        }
        # The first call of a signature is slow, and should not be a client's.
        empty = (
            {key: np.full([1] * rank, b"", object) for key, rank in ranks.items()}
            for ranks in self.input_ranks.values()
        )
        with ThreadPoolExecutor(os.cpu_count()) as threads:
            list(threads.map(self.predict, self.input_ranks, empty))

    @cached_property
    def signature_definitions(self) -> dict[str, Any]:
        """The signatures as TF Serving's metadata route describes them."""
        stored = SavedModel.FromString((self.export.path / "saved_model.pb").read_bytes())
        return {
            name: json_format.MessageToDict(
                signature,
                preserving_proto_field_name=True,
                always_print_fields_with_no_presence=True,
            )
            for name, signature in stored.meta_graphs[0].signature_def.items()
        }

    def predict(
        self, signature: str, inputs: Arrays, before_batch: Callable[[], None] = lambda: None
    ) -> Arrays:
        """What one call of the signature gives, computed a few notes at a time to bound memory.

        `before_batch` may raise, which ends the work.
        """
        notes = inputs["notes" if signature == ENCOUNTER else "text"]
        if (count := max(len(notes), notes.size)) > MAX_NOTES:
            raise TooLarge(f"A request may have {MAX_NOTES:,} notes. Received: {count:,}")
        texts: list[Any] = [b"".join(row) for row in notes] if notes.ndim > 1 else list(notes)
        groups, parts = list(batches(texts)) or [[]], []
        for rows in groups:
            before_batch()
            parts.append(self._call(signature, {name: x[rows] for name, x in inputs.items()}))
            values_per_note = sum(output[:1].size for output in parts[-1].values())
            if values_per_note * len(texts) > MAX_REPLY_VALUES:
                raise TooLarge(
                    f"The reply would hold over {MAX_REPLY_VALUES:,} values. Send fewer notes."
                )
        order = np.argsort([row for rows in groups for row in rows])
        return {name: _joined([part[name] for part in parts])[order] for name in sorted(parts[0])}

    def _call(self, signature: str, inputs: Arrays) -> Arrays:
        tensors = {name: tf.constant(array, tf.string) for name, array in inputs.items()}
        try:
            with without_grappler() if self.export.finds_mentions else nullcontext():
                outputs = self._signatures[signature](**tensors)
        except tf.errors.InvalidArgumentError as error:
            # The rest of TensorFlow's message is a stack trace, and might quote a note.
            rule = _FAILED_RULE.search(error.message)
            raise InputError(rule[1] if rule else "The model refused these inputs.") from None
        except tf.errors.ResourceExhaustedError:
            raise TooLarge("The server ran out of memory. Send fewer or shorter notes.") from None
        return {name: output.numpy() for name, output in outputs.items()}


def _by_name(signature: Callable[..., markup.Outputs]) -> Callable[..., markup.Outputs]:
    """A loaded signature takes its inputs by name only."""
    return lambda text, **others: signature(text=text, **others)


def _joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Join the outputs of several batches, padding each to the widest as one batch would be."""
    widest = np.max([part.shape for part in parts], axis=0)
    padding: Any = b"" if parts[0].dtype == object else 0
    padded = []
    for part in parts:
        missing = [(0, 0), *((0, count) for count in (widest - part.shape)[1:])]
        padded.append(np.pad(part, missing, constant_values=padding))
    return np.concatenate(padded)


class ModelFolder:
    """A folder of numbered exports. `current` is the highest, once that has loaded."""

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, served_name(path)
        self._last_tried = versions(path)[-1]
        self.current = Servable(path, self._last_tried)

    def refresh(self) -> None:
        """Switch to the highest version. If it is damaged, the one in use keeps answering."""
        highest = max(versions(self.path), default=self._last_tried)
        if highest == self._last_tried:
            return
        self._last_tried = highest
        try:
            self.current = Servable(self.path, highest)
        except (InputError, OSError) as error:
            logger.warning("%s Version %d is still served.", error, self.current.version)
        else:
            logger.info("Serving version %d.", highest)

    def watch(self, stop: threading.Event) -> None:
        while not stop.wait(POLL_SECONDS):
            self.refresh()
