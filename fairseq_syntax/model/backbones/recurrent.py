"""The attentional recurrent model of Zhang et al. 2019."""

from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import cast

import torch
from torch import Tensor, nn

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.tensors.sequences import BidirectionalRNN, attention_bias, run_rnn
from fairseq_syntax.model.backbones.base import Backbone, BackboneConfig, Decoder, DecoderState, Encoder, Memory
from fairseq_syntax.model.kernels.decoder import DecoderSteps
from fairseq_syntax.model.kernels.dropout import Dropout
from fairseq_syntax.model.kernels.packing import PackableLinear, packed
from fairseq_syntax.model.kernels.recurrent import (
    CellWeights,
    Maps,
    State,
    Weigh,
    first_state,
    known_steps,
    recurrent_step,
    softmax,
)
from fairseq_syntax.model.method import EncoderInput, Method
from fairseq_syntax.model.option import Role, option
from fairseq_syntax.model.parts.revision import Revision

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
    no_attention_scale: bool = option(
        False, "do not divide the attention's logits by the root of the decoder's size; alignment may then fail"
    )
    no_frequency_bias: bool = option(
        False,
        "start the output's bias at random, and not at the target tokens' log frequencies; alignment may then fail",
        role=Role.TRAINING,
    )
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
        self.scales_logits = Revision(config, "no_attention_scale")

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
        if self.scales_logits:  # a softmax that saturates before the model can align gets no gradient to learn it from
            keys = keys * keys.size(2) ** -0.5
        shares = (mask / mask.sum(1, keepdim=True)).to(states.dtype)
        return {
            "keys": keys if weights is None else keys * weights[..., None],  # [batch, positions, decoder dim]
            "values": states.to(keys.dtype),
            "bias": attention_bias(mask, keys)[:, None],  # [batch, 1, positions]
            "initial": self.to_initial_state((shares[:, None] @ states)[:, 0]).tanh(),
        }


class _ForEachHypothesis(dict[str, Tensor]):
    """A coverage knows nothing of beams, so what it reads of the memory is repeated for each hypothesis."""

    def __init__(self, memory: Memory, hypotheses: int) -> None:
        super().__init__(memory)
        self.hypotheses = hypotheses

    def __getitem__(self, name: str) -> Tensor:
        return super().__getitem__(name).repeat_interleave(self.hypotheses, 0)


class RecurrentDecoder(Decoder):
    """Each step computes s_j = cell([emb(y_{j-1}); c_{j-1}], s_{j-1}), and attends to get the context c_j.

    The attention's logits are s_j' W h_k / sqrt(dim). The output network reads both s_j and c_j.
    """

    def __init__(self, config: RecurrentConfig, method: Method) -> None:
        super().__init__(config, method)
        self.feeding = not config.no_input_feeding
        self.is_lstm = config.rnn_cell == "lstm"
        self.context_dim, hidden = method.state_dim, config.decoder_hidden_size
        self.coverage = method.make_coverage(hidden)
        self.scales_coverage = Revision(config, "no_attention_scale") if self.coverage else None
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

    def forward(self, embeddings: Tensor, memory: Memory, need_attention: bool) -> tuple[Tensor, Tensor | None]:
        embeddings, cells = self.dropout(embeddings), self._cells()
        if not self.feeding:
            carried, attention = self._without_feeding(embeddings, memory)
        elif self.kernel and not need_attention:
            (carried,) = self.kernel(embeddings, *itemgetter("initial", "keys", "values", "bias")(memory), *cells[0])
        else:
            state = self._first_state(memory, self.context_dim)
            weigh = self._weigh(memory, state)
            carried, attention = known_steps(embeddings, memory, cells, state, self.is_lstm, self.dropout, weigh)
        return self.output(carried), torch.cat(attention, 1) if need_attention else None

    def _without_feeding(self, x: Tensor, memory: Memory) -> tuple[Tensor, list[Tensor]]:
        """Return what `known_steps` does. No step needs the last one's context, so each layer is one call."""
        for index, initial in enumerate(memory["initial"].chunk(len(self.layers), 1)):
            hidden = initial[None].contiguous()
            first = (hidden, torch.zeros_like(hidden)) if self.is_lstm else hidden
            x = run_rnn(self.layers[index], self.dropout(x) if index else x, first)[0]
        attention = softmax(torch.baddbmm(memory["bias"], x, memory["keys"].mT))
        return torch.cat([x, attention @ memory["values"]], 2), [attention]

    def start(self, memory: Memory, beam: int, expected_steps: int) -> DecoderState:
        """In a search, the state's context is mapped already: to its part of the output, and of the next gates.

        A context is a mean of the values, so a map of it is the same mean of the mapped values. Where a sentence has
        fewer positions than it will have hypotheses, the values are mapped once. That spares a step's widest product.
        """
        memory = {name: tensor.contiguous() for name, tensor in memory.items()}
        gates = len(self._cells()[0].weight_ih) * self.feeding
        first = self._first_state(memory, self.output_dim + gates)
        # The factor 3 is there because most translations are shorter than expected, and mapped values are wider.
        if not self.coverage and 3 * memory["values"].size(1) <= expected_steps * beam:
            memory["mapped_values"] = self._map_context(memory.pop("values"))
        own = {name: tensor[:, None].expand(-1, beam, *tensor.shape[1:]).contiguous() for name, tensor in first.items()}
        return {"memory": memory, "cache": {}, "own": own}

    def step(
        self, embeddings: Tensor, state: DecoderState, position: Tensor, steps: int | None, need_attention: bool
    ) -> tuple[Tensor, Tensor | None]:
        memory, shape, rows = state["memory"], embeddings.shape[:2], embeddings.shape[:2].numel()
        own = {name: tensor.flatten(0, 1) for name, tensor in state["own"].items()}

        def layer_input(index: int, x: Tensor) -> Tensor:
            if index:
                return self._gates(index, "ih", self.dropout(x))
            gates = self._gates(0, "ih", self.dropout(embeddings).flatten(0, 1))
            return gates.add_(x[:, self.output_dim :]) if self.feeding else gates

        def to_logits(query: Tensor) -> Tensor:
            return torch.baddbmm(memory["bias"], query.unflatten(0, shape), memory["keys"].mT).view(rows, 1, -1)

        def to_context(attention: Tensor) -> Tensor:
            if "mapped_values" in memory:
                return (attention.view(*shape, -1) @ memory["mapped_values"]).flatten(0, 1)
            return self._map_context((attention.view(*shape, -1) @ memory["values"]).flatten(0, 1))

        cells = [(partial(layer_input, index), partial(self._gates, index, "hh")) for index in range(len(self.layers))]
        weigh = self._weigh(_ForEachHypothesis(memory, shape[1]), own)
        query, attention = recurrent_step(Maps(cells, to_logits, to_context), own, self.is_lstm, weigh)
        state["own"] = {name: tensor.unflatten(0, shape) for name, tensor in own.items()}
        linear, *rest = cast(list[nn.Linear], self.output)
        from_query = packed((linear, "query"), lambda: (linear.weight[:, : query.size(1)], linear.bias))
        features = from_query(query).add_(own["context"][:, : self.output_dim]).unflatten(0, shape)
        for module in rest:
            features = module(features)
        return features, attention.view(*shape, -1) if need_attention else None

    def _first_state(self, memory: Memory, context_dim: int) -> State:
        state = first_state(memory["initial"], len(self.layers), context_dim)
        if self.coverage:
            self.coverage.start(memory, state)
        return state

    def _weigh(self, memory: Memory, state: State) -> Weigh | None:
        """With a coverage, return the attention that reads and updates it."""
        if not (coverage := self.coverage):
            return None

        def weigh(query: Tensor, logits: Tensor) -> Tensor:
            scale = query.size(1) ** -0.5 if self.scales_coverage else 1
            attention = softmax(logits + coverage.logits(query, state) * scale)
            coverage.update(query, attention, memory, state)
            return attention

        return weigh

    def _cells(self) -> list[CellWeights]:
        suffix = "" if self.feeding else "_l0"  # as torch names the weights of a layer for whole sequences
        return [CellWeights(*(getattr(layer, name + suffix) for name in CellWeights._fields)) for layer in self.layers]

    def _gates(self, index: int, kind: str, x: Tensor) -> Tensor:
        """Multiply by a layer's weights for its input (`ih`, without the context's columns) or for its state (`hh`)."""

        def weights() -> tuple[Tensor, Tensor]:
            cell = self._cells()[index]
            return getattr(cell, f"weight_{kind}")[:, : x.size(1)], getattr(cell, f"bias_{kind}")

        return packed((self, index, kind), weights)(x)

    def _map_context(self, context: Tensor) -> Tensor:
        """Map a context [..., context dim] to its part of the output and, with input feeding, of the next gates."""

        def weights() -> tuple[Tensor, None]:
            readers = [cast(nn.Linear, self.output[0]).weight] + [self._cells()[0].weight_ih] * self.feeding
            return torch.cat([weight[:, -self.context_dim :] for weight in readers]), None

        return packed((self, "context"), weights)(context)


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
    # Until the attention aligns, the translation hardly moves the encoder. An objective at full weight then saturates
    # the states, and the attention sticks to a few of them.
    objective_warmup=400,
)
