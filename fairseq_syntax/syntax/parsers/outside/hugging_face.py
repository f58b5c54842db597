"""`hf:NAME_OR_FOLDER`: the states of a Hugging Face encoder as it is. It has seen no treebank, and gives no trees."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.syntax.parsers.batching import Words
from fairseq_syntax.syntax.parsers.config import ParserConfig
from fairseq_syntax.syntax.parsers.dependency import encoder_states
from fairseq_syntax.syntax.parsers.interface import TorchEncoder
from fairseq_syntax.syntax.parsers.outside.base import OutsideParser, Settings
from fairseq_syntax.syntax.parsers.pretrained import PretrainedEncoder, SubwordLexicon, fetch_pretrained

WEIGHTS = "encoder.safetensors"


class HuggingFaceEncoder(OutsideParser):
    layers = ("states",)
    has_tokenizer = False  # the model's tokenizer cuts words into subwords, but finds no words

    def __init__(self, folder: Path, kind: str, settings: Settings) -> None:
        super().__init__(folder, kind, settings)
        self.lexicon = SubwordLexicon(ParserConfig(), [], [], settings)
        self.encoder = PretrainedEncoder(self.lexicon).eval()
        try:
            self.encoder.bert.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS))
        except (safetensors.SafetensorError, RuntimeError):
            raise InputError(f"{folder / WEIGHTS} is damaged, or another model's. Copy the folder again.") from None

    @staticmethod
    def gather(name: str, kind: str, folder: Path) -> Settings:
        if kind != "dependency":
            raise InputError(f"hf:{name} gives only states. Name it with --dependency-parser.")
        lexicon, weights = fetch_pretrained(name, ParserConfig(), f"hf:{name}")
        _save(weights, folder)
        # The library's version is left out, or the same model would get another fingerprint after an upgrade.
        lexicon.pretrained["model"].pop("transformers_version", None)
        return lexicon.pretrained

    @property
    def state_dim(self) -> int:
        return self.encoder.output_dim

    @property
    def torch_encoder(self) -> TorchEncoder:
        return TorchEncoder(self.lexicon, self.encoder)

    def to(self, device: torch.device | str) -> "HuggingFaceEncoder":
        self.encoder.to(device)
        return super().to(device)

    def states(self, sentences: Sequence[Words]) -> list[np.ndarray]:
        return encoder_states(self.encoder, self.lexicon, sentences)

    def forget_training(self, copy: Path) -> None:
        _save(PretrainedEncoder(self.lexicon).bert.state_dict(), copy)


def _save(weights: dict[str, torch.Tensor], folder: Path) -> None:
    safetensors.torch.save_file(
        {name: weight.contiguous().clone() for name, weight in weights.items()}, folder / WEIGHTS
    )
