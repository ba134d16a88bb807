"""The files of an encoder with a head, which the training loop trains, and how to load them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from icdkeras import datasets
from icdkeras import manifest as files
from icdkeras.backends import leave_accelerators_to_jax
from icdkeras.corpora import Corpus, Label
from icdkeras.errors import reading_stored
from icdkeras.families.keras_model import KerasModel, Tensor
from icdkeras.families.loaded import StoredRun
from icdkeras.layers import Coder, ConvolutionalEncoder, FactoredHead
from icdkeras.layers.devices import on_cpu
from icdkeras.manifest import Manifest
from icdkeras.tokenizers.base import Tokenizer
from icdkeras.tokenizers.loading import load_tokenizer

WORDS_WARNING = (
    "The vocabulary comes from the training notes, and may hold names and other identifiers. "
    "Protect this export as you protect those notes."
)


class CoderModel(KerasModel):
    """A loaded `Coder`. `build` makes one of the right shape from the run's manifest."""

    def __init__(
        self, run: StoredRun, build: Callable[[Manifest], Coder], privacy_warning: str
    ) -> None:
        leave_accelerators_to_jax()
        with reading_stored(run.folder / files.MANIFEST):
            model, kind = build(run.manifest), run.manifest.sizes["tokenizer"]
        with reading_stored(run.folder / files.TOKENIZER) as folder:
            tokenizer = load_tokenizer(kind, folder)
        super().__init__(run, model, tokenizer)
        self.explains = model.head.explains
        self.bfloat16 = model.compute_dtype == "bfloat16"
        self.can_prune = isinstance(model.head, FactoredHead) and model.head.can_prune
        self.privacy_warning = privacy_warning
        # Splitting words and searching labels leave a core idle. Other encoders need the memory.
        if isinstance(model.encoder, ConvolutionalEncoder) and on_cpu():
            self.batches_at_once = 2
        self.load_weights()

    def forward(self, inputs: Mapping[str, Tensor]) -> tuple[Tensor, Any]:
        states, padding_mask = self.model.encode(inputs), inputs["padding_mask"]
        return self.model.head(states, padding_mask), (states, padding_mask)

    def forward_pruned(self, inputs: Mapping[str, Tensor], survivors: int) -> tuple[Tensor, Any]:
        if not (survivors and self.can_prune):
            return self.forward(inputs)
        states = self.model.encode(inputs), inputs["padding_mask"]
        return self.model.head.pruned_logits(*states, survivors), states

    def explain(self, states: Any, label_ids: Tensor) -> tuple[Tensor, Tensor]:
        return self.model.head.explain(*states, label_ids)


def save_tokenizer(folder: Path, tokenizer: Tokenizer) -> dict[str, str]:
    """Write the tokenizer into a run's `folder`, and return its entry in the run's sizes."""
    (folder / files.TOKENIZER).mkdir()
    tokenizer.save(folder / files.TOKENIZER)
    return {"tokenizer": tokenizer.kind}


def examples(
    corpus: Corpus, split: str, tokenizer: Tokenizer, labels: Sequence[Label]
) -> Iterable[datasets.Example]:
    """A split's tokenized notes, with a progress bar."""
    tokenized = datasets.tokenize(corpus.documents(split), tokenizer, [x.code for x in labels])
    return tqdm(tokenized, f"Reading {split}", corpus.counts[split], leave=False, disable=None)
