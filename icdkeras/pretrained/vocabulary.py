"""A checkpoint's tokenizer files, turned into a tokenizer that runs in the graph."""

import json
from dataclasses import dataclass
from typing import Any, Self

from icdkeras.errors import InputError
from icdkeras.tokenizers.base import Tokenizer
from icdkeras.tokenizers.bpe import BytePairTokenizer, gpt2_character_classes
from icdkeras.tokenizers.wordpiece import WordPieceTokenizer, bert_character_rules

# The normalizer, pre-tokenizer and model of each supported kind, by Hugging Face's names.
WORDPIECE = ("BertNormalizer", "BertPreTokenizer", "WordPiece")
BYTE_PAIR = (None, "ByteLevel", "BPE")
BYTE_PAIR_EXTRAS = ("dropout", "continuing_subword_prefix", "end_of_word_suffix", "ignore_merges")


@dataclass(frozen=True)
class Vocabulary:
    definition: dict[str, Any]  # in the format of a tokenizer.json
    start_id: int
    end_id: int

    @classmethod
    def read(cls, source: str, num_embeddings: int) -> Self:
        from transformers import AutoTokenizer

        unreadable = InputError(
            f"The tokenizer of {source} is missing, damaged or could not be downloaded. A "
            "checkpoint needs tokenizer.json, or vocab.txt, or vocab.json and merges.txt."
        )
        try:
            found = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        except Exception as error:  # its Rust core raises plain Exception
            raise unreadable from error
        # Without its files, transformers makes up a vocabulary of the special tokens alone.
        if len(found) <= len(found.all_special_tokens):
            raise unreadable
        fault = _fault(found, num_embeddings)
        if fault:
            raise InputError(
                f"The tokenizer of {source} is not supported: {fault}. Choose a checkpoint with "
                "BERT's WordPiece or RoBERTa's byte-level BPE."
            )
        definition = json.loads(found.backend_tokenizer.to_str())
        return cls(definition, found.cls_token_id, found.sep_token_id)

    def tokenizer(self, max_tokens: int) -> Tokenizer:
        model = self.definition["model"]
        shared = {
            "vocabulary": model["vocab"],
            "start_id": self.start_id,
            "end_id": self.end_id,
            "max_tokens": max_tokens,
        }
        if model["type"] == "BPE":
            return BytePairTokenizer(
                merges=[m if isinstance(m, str) else " ".join(m) for m in model["merges"]],
                character_classes=gpt2_character_classes(),
                add_prefix_space=self.definition["pre_tokenizer"]["add_prefix_space"],
                **shared,
            )
        normalizer = {k: v for k, v in self.definition["normalizer"].items() if k != "type"}
        return WordPieceTokenizer(
            unknown_id=model["vocab"][model["unk_token"]],
            max_word_length=model["max_input_chars_per_word"],
            continuation=model["continuing_subword_prefix"],
            **bert_character_rules(**normalizer),
            **shared,
        )


def _fault(tokenizer: Any, num_embeddings: int) -> str | None:
    """Why the graph could not give the same ids as this Hugging Face tokenizer, if so."""
    if not hasattr(tokenizer, "backend_tokenizer"):
        return f"it is a {type(tokenizer).__name__}"
    definition = json.loads(tokenizer.backend_tokenizer.to_str())
    model = definition["model"]
    steps = tuple(
        (definition[step] or {}).get("type") for step in ("normalizer", "pre_tokenizer", "model")
    )
    if steps not in (WORDPIECE, BYTE_PAIR):
        return f"its steps are {', '.join(filter(None, steps))}"
    if steps == BYTE_PAIR and (
        any(map(model.get, BYTE_PAIR_EXTRAS)) or not definition["pre_tokenizer"]["use_regex"]
    ):
        return "it is a variant of byte-level BPE"
    if steps == WORDPIECE and model["unk_token"] not in model["vocab"]:
        return "it has no unknown token"
    if tokenizer.cls_token_id is None or tokenizer.sep_token_id is None:
        return "it has no start or end token"
    if added := sum(not token["special"] for token in definition["added_tokens"]):
        return f"it has {added} added words"
    largest = max(*model["vocab"].values(), tokenizer.cls_token_id, tokenizer.sep_token_id)
    if largest >= num_embeddings:
        return f"its ids go up to {largest}, but the model has {num_embeddings} embeddings"
    return None
