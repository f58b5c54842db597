"""Tree-to-sequence (Eriguchi et al. 2016): a Tree-LSTM over the encoder's states, and attention on its phrases too.

c = i*g + fL*cL + fR*cR and h = o*tanh(c), where the gates and g are affine in [hL; hR]. A leaf's cell is its state,
since the fused encoder does not expose its cells. Labels are not read.
"""

from dataclasses import dataclass

from fairseq_syntax.model.kernels.table import NodeTable
from fairseq_syntax.model.method import EncoderInput, Method, SyntaxSource
from fairseq_syntax.model.option import option
from fairseq_syntax.model.parts.binary_trees import BinaryBatch, BinarySchedule, as_positions, levels_of, token_rows
from fairseq_syntax.model.parts.scaled import ScaledLinear


class TreeToSequence(Method[BinaryBatch]):
    @dataclass
    class Config:
        syntax_layer: str = option(
            "constituency", "read the trees from this layer, which may hold constituency or dependency trees"
        )
        tree_scale: float = option(
            0.1, "multiply the tree's gates and maps by this factor, which keeps its states from growing", added=1.0
        )

    keeps_embeddings = True

    def __init__(self, config: Config, embed_dim: int, state_dim: int, source: SyntaxSource) -> None:
        super().__init__(config, embed_dim, state_dim, source)
        self.feeds = [BinarySchedule(source.layer(config.syntax_layer, ["constituency", "dependency"]))]
        self.gates = ScaledLinear(2 * state_dim, 5 * state_dim, config.tree_scale)  # i, fL, fR, o and g

    def refine(self, encoded: EncoderInput, batch: BinaryBatch) -> EncoderInput:
        """Compute c = i*g + fL*cL + fR*cR and h = o*tanh(c) for each phrase. All gates are affine in [hL; hR]."""
        dim, levels, tokens = self.state_dim, levels_of(batch), token_rows(encoded, batch)
        to_gates = self.gates.in_steps([len(level.phrases) for level in levels], tokens)
        cells, states = NodeTable(tokens.clone()), NodeTable(tokens)  # a token's cell is its state
        for index, (phrases, children) in reversed(list(enumerate(levels))):
            gates, candidate = to_gates(index, states.read(children).view(-1, 2 * dim)).split([4 * dim, dim], 1)
            update, forget, output = gates.sigmoid().split([dim, 2 * dim, dim], 1)
            cell = update * candidate.tanh() + (forget.view(-1, 2, dim) * cells.read(children).view(-1, 2, dim)).sum(1)
            cells.add(phrases, cell)
            states.add(phrases, output * cell.tanh())
        return as_positions(states.finished(), batch)
