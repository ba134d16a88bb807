"""A Hugging Face checkpoint as a tokenizer, an encoder's settings and its weights."""

from icdkeras.pretrained.checkpoint import PATTERNS, Checkpoint

__all__ = ["PATTERNS", "Checkpoint"]
