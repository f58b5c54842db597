"""The states of a dependency parser's encoder."""

import numpy as np

from fairseq_syntax.syntax.data_bin.layers.base import Layer
from fairseq_syntax.syntax.data_bin.records import Record
from fairseq_syntax.syntax.parsers.interface import STATES, Request


class StatesLayer(Layer):
    parser_kind = "dependency"
    bytes_per_word = 30

    @property
    def request(self) -> Request:
        return STATES

    def with_tags(self, tags: list[str], annotation: np.ndarray) -> np.ndarray:
        """Give each tag the root's state, which is the last row."""
        return np.concatenate([annotation[-1:].repeat(len(tags), 0), annotation]) if tags else annotation

    def encode(self, annotation: np.ndarray) -> Record:
        return {"states": annotation}

    def decode(self, record: Record) -> np.ndarray:
        return record["states"]

    def is_well_formed(self, record: Record) -> bool:
        states = record["states"]
        return states.shape == (len(record["word_tokens"]) + 1, self.spec.dim) and bool(np.isfinite(states).all())
