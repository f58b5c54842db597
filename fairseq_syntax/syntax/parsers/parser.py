"""What our two parsers share."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from fairseq_syntax.syntax.parsers.encoder import ParserEncoder
from fairseq_syntax.syntax.parsers.interface import Parser, TorchEncoder, Tree
from fairseq_syntax.syntax.parsers.lexicon import Lexicon
from fairseq_syntax.syntax.parsers.pretrained import PretrainedEncoder, SubwordLexicon


class OwnParser(nn.Module, Parser[Tree]):
    """A parser is our encoder under the scoring layers of a supar model."""

    main_score: ClassVar[str]  # the name of the score that picks the best epoch
    gives_scores = True
    parses_in_pieces = True

    def __init__(self, lexicon: Lexicon, labels: Any, model: nn.Module) -> None:
        """`labels` is what `collect_labels` returned, possibly saved as JSON and read back."""
        super().__init__()
        self.lexicon = lexicon
        self.labels = labels
        self.encoder = PretrainedEncoder(lexicon) if isinstance(lexicon, SubwordLexicon) else ParserEncoder(lexicon)
        del model.word_embed, model.encoder
        for name, weight in model.named_parameters():
            if name.endswith("_attn.weight"):  # supar's zeros would make all trees of an untrained parser tie
                nn.init.normal_(weight, std=0.01)
        self.model: Any = model

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def state_dim(self) -> int:
        return self.encoder.output_dim

    @property
    def torch_encoder(self) -> TorchEncoder:
        return TorchEncoder(self.lexicon, self.encoder)

    @staticmethod
    @abstractmethod
    def read_treebank(path: Path) -> list[Tree]: ...

    @staticmethod
    @abstractmethod
    def collect_labels(trees: Sequence[Tree]) -> Any: ...

    @abstractmethod
    def loss(self, trees: Sequence[Tree]) -> Tensor:
        """Return the mean loss per word."""


def supar_arguments(lexicon: Lexicon) -> dict[str, Any]:
    """Return the arguments for a supar model whose embeddings and encoder are empty, since ours replace them."""
    config = lexicon.config
    empty_encoder = {"n_words": 1, "feat": [], "n_lstm_layers": 0, "n_lstm_hidden": config.hidden_size}
    return {**empty_encoder, "encoder_dropout": config.dropout, "mlp_dropout": config.dropout}


def score_pairs(weight: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """Score the labels of given pairs only: [labels, dim + 1, dim + 1], 2 x [pairs, dim] -> [pairs, labels]."""
    left, right = (nn.functional.pad(side, (0, 1), value=1.0) for side in (left, right))
    return (left[:, :, None] * right[:, None, :]).flatten(1) @ weight.flatten(1).T
