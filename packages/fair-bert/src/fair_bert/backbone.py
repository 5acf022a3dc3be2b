"""The `bert` backbone: any Hugging Face text encoder, pooled over a text's own tokens."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import nn

from fair_bert.demo import Biographies
from fair_core import FairError
from fair_core.encoding import PretrainedBackbone, PretrainedOptions, Seen
from fair_core.tables import Table

_MEDIA_PATH = re.compile(r"\S{1,300}\.(jpe?g|png|webp|bmp|tiff?|gif|wav|flac|mp3|ogg)", re.IGNORECASE)


class Options(PretrainedOptions):
    model: str = Field(
        "google-bert/bert-base-uncased", min_length=1, description="A text encoder's name or folder."
    )
    max_tokens: int = Field(
        512, ge=4, le=1_000_000, description="Texts are cut here, or at the model's own limit if it is lower."
    )


class Bert(PretrainedBackbone):
    """Texts, through BERT or any other Hugging Face text encoder."""

    options: Options
    paper = "Devlin et al. (2019), BERT: Pre-training of Deep Bidirectional Transformers"
    demo = Biographies
    reads = "texts"
    padding = 0.3
    threads = 1  # A tokenizer keeps its truncation as state.

    def suits(self, sample: Table, name: str) -> bool:
        """Prose, unlike an identifier, a name or a category, is long and seldom repeats."""
        if sample.kind(name) != "text":
            return False
        texts = [text for text in sample.texts(name) if text]
        wordy = np.mean([len(text.split()) >= 4 or len(text.encode()) > 2 * len(text) for text in texts])
        return bool(wordy > 0.25 and len(set(texts)) > len(texts) / 10)

    def cells(self, table: Table) -> Sequence[str]:
        if table.kind(self.column) in ("array", "object"):
            raise FairError(f"Column {self.column!r} holds no texts. Name one that does with --input.")
        return table.texts(self.column)

    def inspect(self, cell: str) -> Seen:
        size = len(self._tokens(cell, self._limit + 1))
        if size > self._limit:
            return Seen(self._limit, f"were truncated to {self._limit} tokens")
        if _MEDIA_PATH.fullmatch(cell):
            return Seen(size, "are file names: for the files themselves, use --backbone resnet or audio")
        return Seen(size, "" if cell.strip() else "are empty")

    def collate(self, cells: Sequence[str]) -> dict[str, Any]:
        rows = [torch.tensor(self._tokens(text, self._limit)) for text in cells]
        ids = nn.utils.rnn.pad_sequence(
            rows, batch_first=True, padding_value=self._tokenizer.pad_token_id or 0
        )
        mask = nn.utils.rnn.pad_sequence([torch.ones_like(row) for row in rows], batch_first=True)
        return {"input_ids": ids, "attention_mask": mask, "keep": mask}

    def load_encoder(self) -> nn.Module:
        from transformers import AutoModel, logging

        return self.checkpoint.load_encoder(AutoModel, logging, "text_model")

    def _tokens(self, text: str, most: int) -> list[int]:
        """Tokenizers that add no special tokens, such as GPT-2's, give an empty text its end token."""
        ids = self._tokenizer(text, truncation=True, max_length=most, verbose=False)["input_ids"]
        return ids or [self._tokenizer.eos_token_id or 0]

    @cached_property
    def _tokenizer(self) -> Any:
        from transformers import AutoTokenizer

        tokenizer = self.checkpoint.load(AutoTokenizer, "tokenizer")
        if len(tokenizer) <= len(tokenizer.all_special_ids):  # Without its files, it comes up empty.
            raise FairError(
                f"{self.options.model} has no vocabulary. Save its tokenizer there with save_pretrained()."
            )
        return tokenizer

    @cached_property
    def _limit(self) -> int:
        config = self.checkpoint.config.get("text_config") or self.checkpoint.config
        positions = config.get("max_position_embeddings") or config.get("n_positions") or 0
        if positions > 0 and self._tokenizer.model_max_length > positions and config.get("pad_token_id") == 1:
            positions -= 2  # RoBERTa and its kin count positions from after the padding token.
        return min(n for n in (self.options.max_tokens, self._tokenizer.model_max_length, positions) if n > 0)
