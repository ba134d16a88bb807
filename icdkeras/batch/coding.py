"""What a worker does, whether it is a local process or one of Spark's."""

import io
import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import pyarrow as pa

from icdkeras.corpora import Document
from icdkeras.encounter_facts import ReleaseName, fiscal_year_named
from icdkeras.errors import SYNTHETIC_WARNING, InputError
from icdkeras.outputs import Claiming, CodedNote, code_notes
from icdkeras.outputs.table import table_schema, write_parquet_table
from icdkeras.own_classes import Allowed, module_names
from icdkeras.quiet import import_tensorflow
from icdkeras.storage import PathLike, portable_source

if TYPE_CHECKING:
    from icdkeras.runs import Predictor

logger = logging.getLogger(__name__)

TRIAL_NOTE = "Admitted with pneumonia."

_loaded: dict[str, "Predictor"] = {}  # the one model that this process holds, by its source


@dataclass(frozen=True)
class Coding:
    """How to code notes. It names its model, so that it is small enough to send to every worker.

    Attributes:
        source: What `icdkeras.load` opens.
        model_version: The `version` that the model there must have.
        synthetic: Whether that model was trained on synthetic notes.
        top_k: List this many codes for each note, or with None the assigned ones.
        evidence: Whether to quote each code's evidence.
        allow_import: The modules that the model's own head or encoder may be imported from.
        survivors: The number of labels that are scored for a note, or 0 for all.
        bfloat16: Whether the model computes in that type.
        claiming: How to make each encounter's claim, if one is wanted.
    """

    source: str
    model_version: str
    synthetic: bool
    top_k: int | None
    evidence: bool
    allow_import: tuple[str, ...] = ()
    survivors: int = 0
    bfloat16: bool = False
    claiming: Claiming | None = None

    @classmethod
    def plan(
        cls,
        model: PathLike,
        top_k: int | None,
        evidence: bool | None,
        settings: Collection[str | None] = (None,),
        allow_import: Allowed = (),
        exact: bool | None = None,
        bfloat16: bool = False,
        *,
        release: ReleaseName = None,
        claiming: Claiming | None = None,
    ) -> Self:
        """Load the model, and check that it can do what is asked for notes of these `settings`."""
        allow_import = module_names(allow_import)
        source = portable_source(model)  # a worker may have another working folder
        loaded = _load(source, allow_import, bfloat16, exact)
        evidence = loaded.explains if evidence is None else evidence
        facts = (source, loaded.version, loaded.synthetic)
        loading = (allow_import, loaded.survivors, loaded.bfloat16)
        coding = cls(*facts, top_k, evidence, *loading, claiming)
        for setting in settings:
            trial = Document(
                "trial", TRIAL_NOTE, setting=setting, release=fiscal_year_named(release)
            )
            coding.code([trial])
        return coding

    @property
    def schema(self) -> pa.Schema:
        return table_schema(with_claim=self.claiming is not None)

    def warn_if_synthetic(self) -> None:
        if self.synthetic:
            logger.warning(SYNTHETIC_WARNING)

    def code(self, documents: Sequence[Document]) -> list[CodedNote]:
        model = _loaded.get(self.source)
        if model is None or (model.version, model.bfloat16) != (self.model_version, self.bfloat16):
            model = _load(self.source, self.allow_import, self.bfloat16)
        if model.version != self.model_version:
            raise InputError(
                f"The job began with the model {self.model_version}, and a worker found "
                f"{model.version} at {self.source}. Leave a model as it is while a job uses it."
            )
        model.survivors = self.survivors
        return code_notes(model, documents, self.top_k, self.evidence, claiming=self.claiming)

    def parquet(self, documents: Sequence[Document]) -> bytes:
        """The contents of a Parquet file with the documents' codes."""
        file = io.BytesIO()
        write_parquet_table(self.code(documents), file)
        return file.getvalue()


def _load(
    source: str, allow_import: Allowed, bfloat16: bool, exact: bool | None = None
) -> "Predictor":
    import_tensorflow()
    from icdkeras.runs import load

    _loaded.clear()
    _loaded[source] = load(source, exact=exact, bfloat16=bfloat16, allow_import=allow_import)
    return _loaded[source]
