"""A Hugging Face model as a parser's encoder, through supar's transformer embedding."""

import logging
import math
import pickle
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from typing import Any

import torch
from safetensors import SafetensorError
from supar.modules import ScalarMix, TransformerEmbedding
from torch import Tensor, nn
from torch.nn.attention import sdpa_kernel

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.extras import import_extra
from fairseq_syntax.common.tensors.attention import WITHOUT_CUDNN
from fairseq_syntax.syntax.parsers.config import ParserConfig
from fairseq_syntax.syntax.parsers.lexicon import PAD, UNKNOWN, Lexicon

MIXED_LAYERS, MOST_PIECES = 4, 20  # how many top layers are mixed, and how many subwords of a word are read
MOST_PADDING = 1.4  # the longest sentence of a group has at most this many times the subwords of its shortest

# supar's padding causes this warning, and users can do nothing about it.
warnings.filterwarnings("ignore", "Using a non-tuple sequence", module="supar")


@dataclass
class SubwordLexicon(Lexicon):
    """`pretrained` is stored with the parser, and is all that is needed to build the model and its tokenizer again."""

    pretrained: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.tokenizer = import_extra("tokenizers", "pretrained").Tokenizer.from_str(self.pretrained["tokenizer"])
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()

    def encode(self, sentences: Sequence[Sequence[str]], closed: bool = False) -> Tensor:
        """Give each word a mark that it is present, and then its subwords.

        The model always sees an end token, even if the sentence is not `closed`.
        """
        start, end, padding = (self.pretrained[name] for name in ("start", "end", "padding"))
        known = {word: self._subwords(word) for word in {word for sentence in sentences for word in sentence}}
        length, width = max(map(len, sentences)) + 2, max(map(len, known.values()), default=1)
        batch = []
        for sentence in sentences:
            rows = [
                [UNKNOWN, start],
                *([UNKNOWN, *known[word]] for word in sentence),
                [UNKNOWN if closed else PAD, end],
            ]
            rows += [[PAD]] * (length - len(rows))
            batch.append([row + [padding] * (1 + width - len(row)) for row in rows])
        return torch.tensor(batch)

    def _subwords(self, word: str) -> list[int]:
        # This spells out a "[SEP]" in the text. It is set on each call, since a copy of the tokenizer forgets it.
        self.tokenizer.encode_special_tokens = True
        # The word follows a space, or a byte-level tokenizer would take it for the inside of a word.
        ids = self.tokenizer.encode(
            " " + (word.lower() if self.config.lowercase else word), add_special_tokens=False
        ).ids
        return [i for i in ids[:MOST_PIECES] if i != self.pretrained["padding"]] or [self.pretrained["unknown"]]


class PretrainedEncoder(TransformerEmbedding):
    """A word's state is the mean over its subwords of a learned mix of the top layers."""

    is_pretrained = True
    depth = 1  # it returns one layer of states
    # These two hold for a parser by itself. Inside a translator, --precision decides.
    trains_in_bfloat16 = False
    parses_in_bfloat16 = False

    def __init__(self, lexicon: SubwordLexicon, model: nn.Module | None = None) -> None:
        """Without a `model`, one with random weights is built from the lexicon's settings."""
        nn.Module.__init__(self)  # supar's own __init__ would fetch the model by its name
        transformers = import_extra("transformers", "pretrained")
        config = transformers.AutoConfig.for_model(**lexicon.pretrained["model"] | {"output_hidden_states": True})
        self.bert: Any = transformers.AutoModel.from_config(config).float() if model is None else model
        self.model, self.n_layers = config.model_type, min(MIXED_LAYERS, config.num_hidden_layers)
        self.hidden_size = self.n_out = self.output_dim = config.hidden_size
        self.pooling, self.pad_index, self.dropout, self.requires_grad = "mean", lexicon.pretrained["padding"], 0, True
        self.max_len = config.max_position_embeddings - 2  # longer sentences are read in overlapping windows
        self.stride = self.max_len // 2
        self.tokenizer = SimpleNamespace(padding_side="right")  # all that supar asks of it
        self.scalar_mix, self.projection = ScalarMix(self.n_layers), nn.Identity()
        if getattr(self.bert, "pooler", None) is not None:  # it would get no gradient
            self.bert.pooler = None

    def forward(self, ids: Tensor) -> list[Tensor]:
        """Lexicon ids [batch, length, 1 + subwords] -> [[batch, length, output_dim]]"""
        with sdpa_kernel(WITHOUT_CUDNN):
            if not (self.trains_in_bfloat16 if self.training else self.parses_in_bfloat16):
                return [self._states(ids[..., 1:])]
            with torch.autocast(ids.device.type, torch.bfloat16):
                return [self._states(ids[..., 1:]).to(self.scalar_mix.gamma.dtype)]

    def _states(self, subwords: Tensor) -> Tensor:
        """[batch, length, subwords] -> [batch, length, output_dim]

        One web address can have more subwords than a short sentence, and would pad its whole batch. A processor
        pays for all padding, so there the sentences run in groups with similar numbers of subwords.
        """
        if subwords.device.type != "cpu":
            return super().forward(subwords)
        counts = subwords.ne(self.pad_index).sum(2)  # [batch, length]
        lengths = counts.sum(1)  # [batch]
        bands = ((lengths / lengths.min()).log() / math.log(MOST_PADDING)).long()  # [batch]
        groups = [(bands == band).nonzero()[:, 0] for band in bands.unique()]
        states = [TransformerEmbedding.forward(self, subwords[rows, :, : counts[rows].max()]) for rows in groups]
        return torch.cat(states)[torch.cat(groups).argsort()]


def fetch_pretrained(name: str, config: ParserConfig, given_as: str = "") -> tuple[SubwordLexicon, dict[str, Tensor]]:
    """Load the lexicon and weights of a model on the hub or in a folder. `given_as` names the model in messages."""
    given_as = given_as or f"--encoder {name}"
    transformers = import_extra("transformers", "pretrained")
    for noisy in ("httpx", "httpx2"):  # they log every request
        logging.getLogger(noisy).setLevel(logging.WARNING)
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        model = transformers.AutoModel.from_pretrained(name, trust_remote_code=False)
    except pickle.UnpicklingError:
        raise InputError(f"{given_as} could not be loaded: its weights are damaged, or could run code.") from None
    except (OSError, ValueError, SafetensorError) as error:
        raise InputError(f"{given_as} could not be loaded: {str(error).splitlines()[0]}") from None
    refusal = f"{given_as} is a model of the type {model.config.model_type}, which cannot be run here"
    advice = "Choose an encoder of BERT's kind, such as BERT, RoBERTa, XLM-R or ELECTRA."
    ids = {"start": tokenizer.cls_token_id, "end": tokenizer.sep_token_id}
    ids |= {"padding": tokenizer.pad_token_id, "unknown": tokenizer.unk_token_id}
    if None in ids.values() or model.config.is_encoder_decoder or not hasattr(tokenizer, "backend_tokenizer"):
        raise InputError(f"{refusal}: it is no encoder with a fast tokenizer and its special tokens. {advice}")
    settings = {key: value for key, value in model.config.to_dict().items() if key != "_name_or_path"}
    pretrained = {"model": settings, "tokenizer": tokenizer.backend_tokenizer.to_str(), **ids}
    weights = {key: weight for key, weight in model.state_dict().items() if not key.startswith("pooler.")}
    try:
        lexicon = SubwordLexicon(replace(config, hidden_size=model.config.hidden_size // 2), [], [], pretrained)
        _try_out(model, lexicon)
    except Exception as error:  # each architecture fails in its own way
        raise InputError(f"{refusal} ({type(error).__name__} on a trial sentence). {advice}") from None
    return lexicon, weights


@torch.no_grad()
def _try_out(model: Any, lexicon: SubwordLexicon) -> None:
    """Encode a batch, since no setting tells whether a model takes BERT's inputs and keeps one state for each."""
    model.config.output_hidden_states = True
    PretrainedEncoder(lexicon, model).eval()(lexicon.encode([["a", "trial", "sentence"], ["a", "trial", "."]]))
