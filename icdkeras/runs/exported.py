"""An exported SavedModel, read through its signatures as a server would."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf
import tensorflow_text  # noqa: F401  (registers the tokenizers' ops)
from google.protobuf.message import DecodeError

from icdkeras.coder.fact_columns import FactColumns
from icdkeras.coder.running import without_grappler
from icdkeras.codes import SETTINGS
from icdkeras.codes.code_set import CodeSet
from icdkeras.corpora import read_labels
from icdkeras.encounter_facts import EncounterFacts
from icdkeras.errors import InputError, is_out_of_memory
from icdkeras.families.loaded import Attended, by_note
from icdkeras.hashes import changed, check_hashes
from icdkeras.migrate import exports
from icdkeras.runs.markup import Outputs
from icdkeras.runs.predictor import Predictor, Scored
from icdkeras.runs.version import model_version
from icdkeras.storage import read_manifest
from icdkeras.tokenizers.base import as_tensor

FORMAT_VERSION = 3
PLAIN_FORMAT_VERSION = 2  # of a model that finds no mentions, whose export has not changed since
ENCOUNTER = "encounter"  # the signature that takes an encounter's notes and facts
MANIFEST = Path("assets", "export.json")
LABELS = Path("assets", "labels.csv")
CODE_SET = Path("assets", "code_set")  # only the coder has one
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
        manifest = exports.with_current_fields(read_manifest(path / MANIFEST, FORMAT_VERSION))
        check_hashes(path, manifest["hashes"])
        self.path = path
        self.labels = read_labels(path / LABELS)
        try:
            self.preset = manifest["preset"]
            self.threshold = manifest["threshold"]
            self.max_tokens = manifest["max_tokens"]
            self.synthetic = manifest["data"] is not None and manifest["data"]["synthetic"]
            self.phrase_sizes = manifest["phrase_sizes"]
            self.code_systems = (manifest["data"] or manifest)["code_systems"]
            self.version = manifest["model_version"] or model_version(
                self.preset, exports.graph_hashes(path)
            )
            self._module = tf.saved_model.load(str(path))
        except (KeyError, ValueError, OSError, IndexError, DecodeError, tf.errors.OpError) as error:
            if is_out_of_memory(error):
                raise
            raise InputError(f"The export in {path} is damaged. Export the run again.") from None
        # The graph has its own list of the codes, which shows an edit even without hashes.
        if self.codes != [code.decode() for code in self._module.codes.numpy()]:
            raise changed(path / LABELS)
        self.signatures = self._module.signatures
        self.explains = "explain" in self.signatures
        self.finds_mentions = "mentions" in self.signatures
        self.release = manifest["release"]
        self.survivors = manifest["survivors"]
        self._takes_facts = ENCOUNTER in self.signatures
        own = manifest["setting"] or SETTINGS[0]
        self.settings = list(dict.fromkeys([own, *SETTINGS])) if self._takes_facts else [own]

    def _score(self, texts: Sequence[str], facts: Sequence[EncounterFacts]) -> Scored:
        if self.finds_mentions:
            return self._score_survivors(texts, facts)
        return _as_scored(self.signatures["all_probabilities"](text=as_tensor(texts)), {})

    def _score_survivors(self, texts: Sequence[str], facts: Sequence[EncounterFacts]) -> Scored:
        if self._takes_facts:
            return _as_scored(*self._code(texts, np.zeros((len(texts), 1), np.int32), facts))
        if self.finds_mentions and any(x.notes or x.sex or x.age is not None for x in facts):
            self._warn_once(
                f"{self.path} reads an encounter as one note, and without the patient's age and "
                "sex. Export the run again."
            )
        return _as_scored(*self._module.find(as_tensor(texts)))

    def _code(
        self, texts: Sequence[str], label_ids: np.ndarray, facts: Sequence[EncounterFacts]
    ) -> tuple[Outputs, Outputs]:
        """The graph behind the signature `encounter`, with every label's score and finding."""
        columns = map(tf.constant, FactColumns.of(facts))
        with without_grappler():
            return self._module.code(as_tensor(texts), tf.constant(label_ids), *columns)

    def _own_code_set(self) -> CodeSet | None:
        folder = self.path / CODE_SET
        return CodeSet.load(folder) if folder.is_dir() else None

    def _billable(self) -> np.ndarray:
        stored = exports.stored_billable(self._module)
        return super()._billable() if stored is None else stored

    def _attend(
        self, texts: Sequence[str], label_ids: np.ndarray, facts: Sequence[EncounterFacts]
    ) -> Attended:
        parts = []
        for first in range(0, label_ids.shape[1], MAX_CODES_EXPLAINED):
            ids = label_ids[:, first : first + MAX_CODES_EXPLAINED]
            if self._takes_facts:
                outputs, _ = self._code(texts, ids, facts)
            else:
                codes = tf.constant([[self.codes[index] for index in row] for row in ids])
                outputs = self.signatures["explain_codes"](text=as_tensor(texts), codes=codes)
            parts.append(Attended(*(outputs[name].numpy() for name in Attended._fields)))
        return parts[0]._replace(
            energy=np.concatenate([part.energy for part in parts], axis=1),
            attention=np.concatenate([part.attention for part in parts], axis=1),
        )


def _as_scored(outputs: Outputs, findings: Outputs) -> Scored:
    return Scored(
        outputs["probabilities"].numpy(),
        outputs["num_tokens"].numpy(),
        outputs["truncated"].numpy(),
        by_note({name: column.numpy() for name, column in findings.items()}),
    )
