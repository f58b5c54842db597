"""Tree targets: while it learns to translate, the encoder learns to name each token's head and relation."""

from typing import TypedDict

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fairseq_syntax.common.tensors.sequences import length_mask
from fairseq_syntax.model.method import Feed, Objective, Scores
from fairseq_syntax.model.parts.labels import LabelEmbedding
from fairseq_syntax.syntax.data_bin.layer_info import LayerInfo
from fairseq_syntax.syntax.data_bin.records import UNKNOWN_LABEL, Record, pad_rows

ARC_DIM = 128  # the width of a token's vector as a child, and of its vector as a head
USUAL_WEIGHT = 0.3


class ArcBatch(TypedDict):
    heads: Tensor  # [batch, tokens]: the first token of the word's head, or EOS for the root word and for EOS
    relations: Tensor  # [batch, tokens]


class Arcs(Feed[ArcBatch]):
    def collate(self, records: list[Record], width: int) -> ArcBatch:
        # Words count from 1, as a record's heads do. Word 0 is the root, which EOS stands for.
        words = pad_rows([record["token_words"] + 1 for record in records], width)  # [batch, tokens]
        eos = torch.tensor([[len(record["token_words"])] for record in records])
        first_tokens = torch.cat([eos, pad_rows([record["word_tokens"][:, 0] for record in records])], 1)
        heads = F.pad(pad_rows([record["heads"] for record in records]), (1, 0))  # [batch, words + 1]
        relations = F.pad(pad_rows([record["relations"] for record in records]), (1, 0), value=UNKNOWN_LABEL)
        return {"heads": first_tokens.gather(1, heads.gather(1, words)), "relations": relations.gather(1, words)}


class TreeTargets(Objective[ArcBatch]):
    def __init__(self, layer: LayerInfo, state_dim: int, weight: float) -> None:
        super().__init__([Arcs(layer)], weight)
        self.to_arcs = nn.Linear(state_dim, 2 * ARC_DIM)
        self.relations = LabelEmbedding(layer.labels, state_dim + 1)  # each row is a relation's weights and its bias
        nn.init.uniform_(self.relations.weight, -(state_dim**-0.5), state_dim**-0.5)

    def forward(self, states: Tensor, lengths: Tensor, batch: ArcBatch) -> Scores:
        is_token = length_mask(lengths, states.size(1))
        children, heads = self.to_arcs(states).chunk(2, 2)
        head_logits = (children @ heads.mT).float() * ARC_DIM**-0.5  # [batch, tokens, tokens]
        head_logits = head_logits.masked_fill(~is_token[:, None], -torch.inf)
        relation_logits = F.linear(states, self.relations.weight[:, :-1], self.relations.weight[:, -1]).float()
        head_loss, has_head = _classify(head_logits, batch["heads"])
        relation_loss, has_relation = _classify(relation_logits, batch["relations"])
        return Scores(head_loss + relation_loss, is_token, has_head & has_relation)


def _classify(logits: Tensor, answers: Tensor) -> tuple[Tensor, Tensor]:
    """Return each token's cross-entropy, and whether its best class is the answer: [batch, tokens] each."""
    losses = F.cross_entropy(logits.flatten(0, 1), answers.flatten(), reduction="none")
    return losses.view_as(answers), logits.argmax(2) == answers
