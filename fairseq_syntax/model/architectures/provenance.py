"""A checkpoint's record of the dictionaries and parsers behind its inputs."""

import hashlib
import logging
from typing import Any

from fairseq.data import Dictionary
from torch import Tensor, nn

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.model.parts.labels import from_tensor, to_tensor
from fairseq_syntax.syntax.data_bin.layer_info import LayerInfo
from fairseq_syntax.syntax.parsers.tokenizing import NAMED, NONE, OWN

logger = logging.getLogger(__name__)

FIX = "Use the data-bin it was trained on, or make one for new text with `fairseq-syntax prepare --like THAT_ONE`."


def fingerprint_dictionaries(dictionaries: list[Dictionary]) -> str:
    symbols = "\n\n".join("\n".join(dictionary.symbols) for dictionary in dictionaries)
    return hashlib.sha256(symbols.encode()).hexdigest()[:16]


def recorded_fingerprint(checkpoint: dict[str, Any]) -> str | None:
    """Return the fingerprint of a checkpoint's dictionaries. A stock model has one only if our task saved it."""
    if "provenance.dictionaries" in checkpoint["model"]:
        return from_tensor(checkpoint["model"]["provenance.dictionaries"])
    return checkpoint.get("task_state", {}).get("dictionaries")


def _origin(layer: LayerInfo) -> str | None:
    return f"{layer.parser} {layer.tokenizer}" if layer.tokenizer else layer.parser


def _flag_for(tokenizer: str) -> str:
    """Return the choice of --tokenizer that gives this entry of a manifest."""
    if not tokenizer:
        return NONE
    return tokenizer if tokenizer in NAMED else OWN


class Provenance(nn.Module):
    """Saves the fingerprints of dictionaries and parsers with the weights, and checks them on loading."""

    def __init__(self, dictionaries: list[Dictionary], layers: list[LayerInfo]) -> None:
        super().__init__()
        self.layers = layers
        self.checkpoint_name = "the checkpoint"
        self.dictionaries: Tensor
        self.register_buffer("dictionaries", to_tensor(fingerprint_dictionaries(dictionaries)))
        self.parsers: Tensor
        self.register_buffer("parsers", to_tensor([_origin(layer) for layer in layers]))

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *args: Any) -> None:
        self.check(state_dict, prefix)
        super()._load_from_state_dict(state_dict, prefix, *args)

    def check(self, state_dict: dict[str, Tensor], prefix: str) -> None:
        """Compare a checkpoint's record with the data-bin's, and put the data-bin's parsers into `state_dict`."""
        if prefix + "parsers" in state_dict:
            if from_tensor(state_dict[prefix + "dictionaries"]) != from_tensor(self.dictionaries):
                raise InputError(
                    f"{self.checkpoint_name} was trained with other dictionaries than this data-bin's. {FIX}"
                )
            if len(parsers := from_tensor(state_dict[prefix + "parsers"])) > len(self.layers):
                raise InputError(f"{self.checkpoint_name} was trained on a layer that this data-bin lacks. {FIX}")
            for layer, origin in zip(self.layers, parsers, strict=False):
                parser, _, tokenizer = (origin or "").partition(" ")
                if (parser or None) != layer.parser:
                    self._report(layer, parser)
                elif (tokenizer or None) != layer.tokenizer:
                    logger.warning(
                        "%s was trained on a parser whose words came from another tokenizer than in %s. "
                        "Translations may be worse. Prepare with --tokenizer %s.",
                        *(self.checkpoint_name, layer.origin, _flag_for(tokenizer)),
                    )
        state_dict[prefix + "parsers"] = self.parsers

    def _report(self, layer: LayerInfo, trained_on: str | None) -> None:
        old, new = (f"parser {parser}" if parser else "annotation files" for parser in (trained_on, layer.parser))
        mismatch = (
            f"{self.checkpoint_name} was trained on {old}, but the {layer.name} layer of {layer.origin} uses {new}"
        )
        if layer.dim:  # another parser's states may have the right shape, but mean nothing to this model
            raise InputError(f"{mismatch}. Another parser's states give nonsense. {FIX}")
        logger.warning("%s. Translations may be worse.", mismatch)
