"""An exported SavedModel, read through its signatures as a server would."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf
import tensorflow_text  # noqa: F401  (registers the tokenizers' ops)
from google.protobuf.message import DecodeError

from icdkeras.corpora import read_labels
from icdkeras.errors import InputError
from icdkeras.runs.predictor import Attended, Predictor, Scored
from icdkeras.storage import read_manifest
from icdkeras.tokenizers.base import as_tensor

FORMAT_VERSION = 1
MANIFEST = Path("assets", "export.json")
LABELS = Path("assets", "labels.csv")
MAX_CODES_EXPLAINED = 256  # in one request to `explain_codes`


def versions(folder: Path) -> list[int]:
    """The numbered versions in `folder`, rising."""
    names = (child.name for child in folder.iterdir()) if folder.is_dir() else ()
    return sorted(int(name) for name in names if name.isascii() and name.isdigit())


def find_export(path: Path) -> Path | None:
    """`path` if it is an export, or else its highest version, which TF Serving would serve."""
    candidates = [path, *(path / str(number) for number in versions(path)[-1:])]
    return next((folder for folder in candidates if (folder / MANIFEST).is_file()), None)


class Export(Predictor):
    def __init__(self, path: Path) -> None:
        manifest = read_manifest(path / MANIFEST, FORMAT_VERSION)
        self.path = path
        self.labels = read_labels(path / LABELS)
        try:
            self.preset = manifest["preset"]
            self.threshold = manifest["threshold"]
            self.synthetic = manifest["data"]["synthetic"]
            self.phrase_sizes = manifest["phrase_sizes"]
            if len(self.labels) != manifest["num_labels"]:
                raise ValueError("the label table was changed")
            self._module = tf.saved_model.load(str(path))
        except (KeyError, ValueError, OSError, IndexError, DecodeError, tf.errors.OpError):
            raise InputError(f"The export in {path} is damaged. Export the run again.") from None
        self.signatures = self._module.signatures
        self.explains = "explain" in self.signatures

    def _score(self, texts: Sequence[str]) -> Scored:
        outputs = self.signatures["all_probabilities"](text=as_tensor(texts))
        return Scored(*(outputs[name].numpy() for name in Scored._fields))

    def _attend(self, texts: Sequence[str], label_ids: np.ndarray) -> Attended:
        parts = []
        for first in range(0, label_ids.shape[1], MAX_CODES_EXPLAINED):
            ids = label_ids[:, first : first + MAX_CODES_EXPLAINED]
            codes = tf.constant([[self.codes[index] for index in row] for row in ids])
            outputs = self.signatures["explain_codes"](text=as_tensor(texts), codes=codes)
            parts.append(Attended(*(outputs[name].numpy() for name in Attended._fields)))
        return parts[0]._replace(
            energy=np.concatenate([part.energy for part in parts], axis=1),
            attention=np.concatenate([part.attention for part in parts], axis=1),
        )
