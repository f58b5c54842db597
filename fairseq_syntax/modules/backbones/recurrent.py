"""The attentional recurrent model of Zhang et al. 2019."""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fairseq_syntax.errors import InputError
from fairseq_syntax.kernels.cells import gru_update, lstm_update
from fairseq_syntax.kernels.decoder import DecoderSteps
from fairseq_syntax.kernels.dropout import Dropout
from fairseq_syntax.kernels.packing import PackableLinear
from fairseq_syntax.kernels.products import differentiable_linear
from fairseq_syntax.kernels.steps import StepProducts
from fairseq_syntax.modules.backbones.base import Backbone, BackboneConfig, Decoder, DecoderState, Encoder, Memory
from fairseq_syntax.modules.method import EncoderInput, Method
from fairseq_syntax.modules.option import Role, option
from fairseq_syntax.modules.sequences import BidirectionalRNN, run_rnn

Steps = tuple[Tensor, Tensor, list[Tensor]]  # top states, contexts, and the attention in runs of steps
CELLS = {"lstm": (nn.LSTMCell, nn.LSTM), "gru": (nn.GRUCell, nn.GRU)}


@dataclass
class RecurrentConfig(BackboneConfig):
    rnn_cell: str = option("lstm", "use this kind of recurrent cell: lstm or gru")
    encoder_hidden_size: int = option(1024, "set the size of each direction of the encoder")
    encoder_layers: int = option(1, "stack this many bidirectional layers in the encoder")
    decoder_hidden_size: int = option(1024, "set the size of the decoder's state")
    decoder_layers: int = option(1, "stack this many layers in the decoder")
    decoder_out_embed_dim: int = option(512, "set the hidden size of the output network")
    no_input_feeding: bool = option(False, "do not feed the last context to the decoder, which then runs in one call")
    dropout: float = option(
        0.0, "apply this much dropout to the embeddings, between layers and to the encoder's states", role=Role.TRAINING
    )
    decoder_dropout_out: float = option(0.5, "apply this much dropout in the output network", role=Role.TRAINING)


class RecurrentEncoder(Encoder):
    def __init__(self, config: RecurrentConfig, method: Method) -> None:
        super().__init__(config, method)
        if config.rnn_cell not in CELLS:
            raise InputError(f"--rnn-cell {config.rnn_cell} is unknown. Choose lstm or gru.")
        inputs = [method.output_dim] + [self.state_dim(config)] * (config.encoder_layers - 1)
        self.layers = nn.ModuleList(BidirectionalRNN(config.rnn_cell, n, config.encoder_hidden_size) for n in inputs)
        self.dropout = Dropout(config.dropout, owner="LSTMEncoder")
        self.to_keys = PackableLinear(method.state_dim, config.decoder_hidden_size, bias=False)
        self.to_initial_state = PackableLinear(method.state_dim, config.decoder_layers * config.decoder_hidden_size)

    @staticmethod
    def state_dim(config: RecurrentConfig) -> int:
        return 2 * config.encoder_hidden_size

    def encode(self, source: EncoderInput) -> Tensor:
        if source.self_weights is not None:
            raise InputError("this method scales self-attention, which only the Transformer has.")
        vectors = source.vectors
        for layer in self.layers:
            vectors = layer(self.dropout(vectors), source.lengths)
        return vectors

    def memorize(self, states: Tensor, mask: Tensor, weights: Tensor | None) -> Memory:
        states = self.dropout(states)
        keys = self.to_keys(states)
        shares = (mask / mask.sum(1, keepdim=True)).to(states.dtype)
        return {
            "keys": keys if weights is None else keys * weights[..., None],  # [batch, positions, decoder dim]
            "values": states.to(keys.dtype),
            "bias": keys.new_zeros(mask.shape).masked_fill(~mask, -torch.inf)[:, None],  # [batch, 1, positions]
            "initial": self.to_initial_state((shares[:, None] @ states)[:, 0]).tanh(),
        }


class RecurrentDecoder(Decoder):
    """Each step computes s_j = cell([emb(y_{j-1}); c_{j-1}], s_{j-1}), and attends with the logits s_j' W h_k.

    The result of the attention is the context c_j. The output network reads both s_j and c_j.
    """

    def __init__(self, config: RecurrentConfig, method: Method) -> None:
        super().__init__(config, method)
        self.feeding = not config.no_input_feeding
        self.is_lstm = config.rnn_cell == "lstm"
        self.context_dim, hidden = method.state_dim, config.decoder_hidden_size
        self.coverage = method.make_coverage(hidden)
        if self.coverage and not self.feeding:
            raise InputError("coverage needs a decoder that goes step by step. Leave out --no-input-feeding.")
        inputs = [config.decoder_embed_dim + self.feeding * self.context_dim] + [hidden] * (config.decoder_layers - 1)
        cell, rnn = CELLS[config.rnn_cell]
        self.layers = nn.ModuleList(
            cell(n, hidden) if self.feeding else rnn(n, hidden, batch_first=True) for n in inputs
        )
        has_kernel = self.feeding and config.decoder_layers == 1 and not self.coverage
        self.kernel = DecoderSteps(hidden, self.context_dim, self.is_lstm) if has_kernel else None
        self.dropout = Dropout(config.dropout, owner="LSTMDecoder")
        self.output_dim = config.decoder_out_embed_dim
        self.output = nn.Sequential(
            PackableLinear(hidden + self.context_dim, self.output_dim),
            nn.Tanh(),
            Dropout(config.decoder_dropout_out, owner="LSTMDecoder"),
        )

    def forward(
        self, embeddings: Tensor, memory: Memory, state: DecoderState | None, need_attention: bool
    ) -> tuple[Tensor, Tensor | None]:
        if self.kernel and self.kernel.fused and state is None and not need_attention:
            return self.output(self._fused_steps(self.kernel, self.dropout(embeddings), memory)), None
        state = {} if state is None else state
        if not state:
            for index, hidden in enumerate(memory["initial"].chunk(len(self.layers), 1)):
                state[f"hidden{index}"], state[f"cell{index}"] = hidden, torch.zeros_like(hidden)
            state["context"] = memory["values"].new_zeros(len(embeddings), self.context_dim)
            if self.coverage:
                self.coverage.start(memory, state)
        run = self._step_by_step if self.feeding else self._all_steps
        queries, contexts, attention = run(self.dropout(embeddings), memory, state)
        features = self.output(torch.cat([queries, contexts], -1))
        return features, torch.cat(attention, 1) if need_attention else None

    def _fused_steps(self, kernel: DecoderSteps, embeddings: Tensor, memory: Memory) -> Tensor:
        """[batch, steps, dim] -> each step's state and context, [batch, steps, hidden size + context_dim]."""
        cell: Any = self.layers[0]
        for_input, input_bias, for_hidden, hidden_bias = cell.weight_ih, cell.bias_ih, cell.weight_hh, cell.bias_hh
        if not self.is_lstm:  # the kernel keeps the two parts of a GRU's candidate in gates of their own
            for_input, input_bias = (_with_zero_gate(part, 3) for part in (for_input, input_bias))
            for_hidden, hidden_bias = (_with_zero_gate(part, 2) for part in (for_hidden, hidden_bias))
        for_embedding, for_context = for_input.split([embeddings.size(2), self.context_dim], 1)
        known = differentiable_linear(embeddings.transpose(0, 1).contiguous(), for_embedding, input_bias + hidden_bias)
        weight = torch.cat([for_hidden, for_context], 1)
        (carried,) = kernel(known, weight, memory["initial"], memory["keys"], memory["values"], memory["bias"])
        return carried.transpose(0, 1).contiguous()  # as on the plain path, so that a seed drops the same numbers

    def _all_steps(self, x: Tensor, memory: Memory, state: DecoderState) -> Steps:
        """Decode `x` [batch, steps, dim] without input feeding, so that each layer is one call."""
        for index, layer in enumerate(self.layers):
            names = (f"hidden{index}", f"cell{index}")[: 1 + self.is_lstm]
            old = tuple(state[name][None].contiguous() for name in names)
            x, new = run_rnn(layer, self.dropout(x) if index else x, old if self.is_lstm else old[0])
            state.update(zip(names, [part[0] for part in new] if self.is_lstm else new, strict=True))
        attention = _softmax(torch.baddbmm(memory["bias"], x, memory["keys"].mT))
        return x, attention @ memory["values"], [attention]

    def _step_by_step(self, embeddings: Tensor, memory: Memory, state: DecoderState) -> Steps:
        """Decode with input feeding. The loop holds only the work that depends on the step before."""
        batch, steps, _ = embeddings.shape
        keys, values = memory["keys"], memory["values"]
        to_logits = StepProducts(keys.mT, memory["bias"].expand(-1, steps, -1), [1] * steps)
        to_context = StepProducts(values, values.new_zeros(()).expand(batch, steps, self.context_dim), [1] * steps)
        products, update = self._cell_products(embeddings), lstm_update if self.is_lstm else gru_update
        queries, contexts, attention = [], [], []
        for step in range(steps):
            x = state["context"]
            for index, (from_input, from_hidden) in enumerate(products):
                hidden, cell = state[f"hidden{index}"], state[f"cell{index}"]
                gates = from_input(step, self.dropout(x) if index else x), from_hidden(step, hidden)
                x, state[f"cell{index}"] = update(*gates, hidden, cell)
                state[f"hidden{index}"] = x
            logits = to_logits(step, x.unsqueeze(1))  # [batch, 1, positions]
            attention.append(_softmax(logits + self.coverage.logits(x, state) if self.coverage else logits))
            if self.coverage:
                self.coverage.update(x, attention[-1], memory, state)
            state["context"] = to_context(step, attention[-1]).squeeze(1)
            queries.append(x)
            contexts.append(state["context"])
        return torch.stack(queries, 1), torch.stack(contexts, 1), attention

    def _cell_products(self, embeddings: Tensor) -> list[tuple[StepProducts, StepProducts]]:
        """Prepare each layer's products with its input and its state.

        The embeddings are multiplied here, all at once.
        """
        batch, steps, dim = embeddings.shape
        cells: Any = self.layers
        for_embedding, for_context = cells[0].weight_ih.split([dim, self.context_dim], 1)
        known = F.linear(embeddings.transpose(0, 1).flatten(0, 1), for_embedding, cells[0].bias_ih)

        def products(weight: Tensor, offsets: Tensor) -> StepProducts:
            return StepProducts(weight.T, offsets.to(known.dtype).expand_as(known), [batch] * steps)

        inputs = [products(for_context, known)] + [products(cell.weight_ih, cell.bias_ih) for cell in list(cells)[1:]]
        return list(zip(inputs, [products(cell.weight_hh, cell.bias_hh) for cell in cells], strict=True))


def _with_zero_gate(three_gates: Tensor, place: int) -> Tensor:
    """[3 * hidden size, ...] -> [4 * hidden size, ...]"""
    gates = list(three_gates.chunk(3))
    gates.insert(place, torch.zeros_like(gates[0]))
    return torch.cat(gates)


def _softmax(logits: Tensor) -> Tensor:
    return F.softmax(logits, -1, dtype=torch.promote_types(logits.dtype, torch.float32)).to(logits.dtype)


def initialize(module: nn.Module, embeddings: list[Tensor] | None = None) -> None:
    """Draw every new parameter from U(-0.1, 0.1), except in norms and in modules that ask to keep their own start."""
    if not (getattr(module, "keeps_initialization", False) or isinstance(module, (nn.LayerNorm, nn.RMSNorm))):
        for parameter in module.parameters(recurse=False):
            if parameter.requires_grad:
                nn.init.uniform_(parameter, -0.1, 0.1)
        for child in module.children():
            initialize(child)


RECURRENT = Backbone(
    RecurrentConfig,
    {
        "encoder_embed_dim": 256,
        "decoder_embed_dim": 256,
        "encoder_hidden_size": 256,
        "decoder_hidden_size": 256,
        "decoder_out_embed_dim": 256,
        "dropout": 0.2,
        "decoder_dropout_out": 0.3,
    },
    RecurrentEncoder,
    RecurrentDecoder,
    initialize,
)
