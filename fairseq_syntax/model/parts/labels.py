"""Label embeddings that keep their meaning when a checkpoint meets another data-bin."""

import json
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from fairseq_syntax.syntax.data_bin.records import UNKNOWN_LABEL


def to_tensor(value: Any) -> Tensor:
    """Encode a value's JSON as small whole floats, which survive half precision and the averaging of checkpoints."""
    return torch.tensor(list(json.dumps(value).encode()), dtype=torch.float32)


def from_tensor(tensor: Tensor) -> Any:
    return json.loads(bytes(tensor.round().long().tolist()))


class LabelEmbedding(nn.Embedding):
    """Saves the labels with the weights, and on loading matches the rows to the data-bin's labels by name."""

    def __init__(self, labels: Sequence[str], dim: int) -> None:
        super().__init__(1 + len(labels), dim)
        self.labels = list(labels)
        self.register_buffer("names", to_tensor(self.labels))

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        if prefix + "names" in state_dict:
            saved = {label: row for row, label in enumerate(from_tensor(state_dict[prefix + "names"]), 1)}
            rows = [UNKNOWN_LABEL, *(saved.get(label, UNKNOWN_LABEL) for label in self.labels)]
            state_dict[prefix + "weight"] = state_dict[prefix + "weight"][rows]
            state_dict[prefix + "names"] = self.names
        super()._load_from_state_dict(state_dict, prefix, *args)
