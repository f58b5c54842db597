"""The parsers' encoder: supar's architecture on fused LSTM kernels, and able to run on words alone."""

import torch
from supar.modules import CharLSTM, IndependentDropout, SharedDropout
from torch import Tensor, nn

from fairseq_syntax.common.tensors.sequences import BidirectionalRNN
from fairseq_syntax.syntax.parsers.lexicon import PAD, RESERVED, Lexicon


class AffixEmbedding(nn.EmbeddingBag):
    def forward(self, pieces: Tensor) -> Tensor:  # type: ignore[override]
        """[batch, length, pieces] -> [batch, length, dim]"""
        return super().forward(pieces.flatten(0, 1)).unflatten(0, pieces.shape[:2])


class ParserEncoder(nn.Module):
    is_pretrained = False

    def __init__(self, lexicon: Lexicon) -> None:
        super().__init__()
        config = lexicon.config
        self.output_dim, self.depth = 2 * config.hidden_size, config.layers
        self.words = nn.Embedding(RESERVED + len(lexicon.words), config.word_dim)
        nn.init.normal_(self.words.weight, std=0.2)
        self.pieces: nn.Module | None = None
        piece_count = RESERVED + len(lexicon.pieces)
        if config.pieces == "affixes":
            self.pieces = AffixEmbedding(piece_count, config.piece_dim, mode="sum")
            nn.init.normal_(self.pieces.weight, std=0.1)
        elif config.pieces == "characters":
            self.pieces = CharLSTM(piece_count, config.character_dim, config.character_hidden_size, config.piece_dim)
        self.embedding_dropout = IndependentDropout(config.dropout)
        self.dropout = SharedDropout(config.dropout)
        inputs = [config.word_dim + config.piece_dim] + [self.output_dim] * (config.layers - 1)
        self.layers = nn.ModuleList(BidirectionalRNN("lstm", dim, config.hidden_size) for dim in inputs)

    def forward(self, ids: Tensor) -> list[Tensor]:
        """Lexicon ids [batch, length, 1 + pieces] -> each layer's states [batch, length, output_dim]."""
        words = ids[..., 0]
        embeddings = [self.words(words)]
        if self.pieces is not None:
            embeddings.append(self.pieces(ids[..., 1:]))
        states = [torch.cat(self.embedding_dropout(*embeddings), -1)]
        lengths = words.ne(PAD).sum(1)
        for layer in self.layers:
            states.append(layer(self.dropout(states[-1]), lengths))
        return states[1:]
