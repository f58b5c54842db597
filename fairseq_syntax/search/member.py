"""One model of an ensemble during a search: from the last tokens to the log-probabilities of the next."""

from typing import Any

import torch
from torch import Tensor

from fairseq_syntax.kernels.packing import Packing
from fairseq_syntax.models.model import SyntaxModel
from fairseq_syntax.modules.backbones.base import Decoder, Memory
from fairseq_syntax.modules.backbones.recurrent import RecurrentDecoder
from fairseq_syntax.modules.backbones.transformer import TransformerDecoder
from fairseq_syntax.search.recurrent import RecurrentSteps
from fairseq_syntax.search.steps import AnyDecoderSteps, Moves, Steps
from fairseq_syntax.search.transformer import TransformerSteps


class Member:
    def __init__(self, model: SyntaxModel, net_input: dict[str, Any], expected_rows: int, packing: Packing) -> None:
        memory = model.encoder.forward_torchscript(net_input)
        self.decoder = model.decoder
        self.token_shares = memory.pop("token_shares", None)  # [sentences, positions, tokens]
        self.steps = _steps_of(model.decoder.backbone, memory, expected_rows, packing)

    def step(self, tokens: Tensor, temperature: float) -> tuple[Tensor, Tensor | None]:
        """Return the next log-probabilities [sentences, width, vocabulary], and the attention on the source tokens."""
        features, attention = self.steps.step(self.decoder.embed_tokens(tokens), self.decoder.need_attention)
        if attention is not None:
            attention = attention.float() if self.token_shares is None else attention.float() @ self.token_shares
        logits = self.decoder.output_layer(features).float()
        if temperature != 1:
            logits /= temperature
        return torch.log_softmax(logits, 2, out=logits), attention

    def move(self, moves: Moves) -> None:
        self.steps.move(moves)
        if self.token_shares is not None:
            self.token_shares = moves.compact(self.token_shares)


def _steps_of(decoder: Decoder, memory: Memory, expected_rows: int, packing: Packing) -> Steps:
    """Choose the decoder's steps by its exact class, since a subclass may compute something else."""
    if type(decoder) is TransformerDecoder:
        return TransformerSteps(decoder, memory, expected_rows)
    if type(decoder) is RecurrentDecoder and not decoder.coverage:
        return RecurrentSteps(decoder, memory, expected_rows, packing)
    return AnyDecoderSteps(decoder, memory)
