"""A checkpoint's record of the parsers behind its inputs."""

import logging
from typing import Any

from torch import nn

from fairseq_syntax.errors import InputError
from fairseq_syntax.modules.labels import from_tensor, to_tensor
from fairseq_syntax.modules.method import LayerInfo

logger = logging.getLogger(__name__)


class Provenance(nn.Module):
    """Saves each layer's parser with the weights, and on loading compares it with the data-bin's."""

    def __init__(self, layers: list[LayerInfo]) -> None:
        super().__init__()
        self.layers = layers
        self.checkpoint_name = "the checkpoint"
        self.register_buffer("parsers", to_tensor([layer.parser for layer in layers]))

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        if prefix + "parsers" in state_dict:
            for layer, parser in zip(self.layers, from_tensor(state_dict[prefix + "parsers"]), strict=False):
                if parser != layer.parser:
                    self._report(layer, parser)
        state_dict[prefix + "parsers"] = self.parsers
        super()._load_from_state_dict(state_dict, prefix, *args)

    def _report(self, layer: LayerInfo, trained_on: str | None) -> None:
        old, new = (f"parser {parser}" if parser else "annotation files" for parser in (trained_on, layer.parser))
        mismatch = (
            f"{self.checkpoint_name} was trained on {old}, but the {layer.name} layer of {layer.origin} uses {new}"
        )
        if layer.dim:  # states have the right shape, and mean nothing to this model
            raise InputError(
                f"{mismatch}. Another parser's states give nonsense. Use the data-bin it was trained on, "
                "or make one for new text with `fairseq-syntax prepare --like THAT_DATA_BIN`."
            )
        logger.warning("%s. Translations may be worse.", mismatch)
