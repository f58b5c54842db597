"""What a kind of layer is, and the fields that all kinds share."""

from abc import ABC, abstractmethod
from collections import Counter
from typing import Any, ClassVar

import numpy as np

from fairseq_syntax.corpus.text.words import Sentence
from fairseq_syntax.syntax.aligning.alignment import Alignment, own_alignment
from fairseq_syntax.syntax.data_bin.manifest import LayerSpec
from fairseq_syntax.syntax.data_bin.records import UNKNOWN_LABEL, Record, pack_strings
from fairseq_syntax.syntax.parsers.interface import TREES, Request
from fairseq_syntax.syntax.trees.controls import control_for
from fairseq_syntax.syntax.trees.tags import with_tags

UNKNOWN_LABEL_NAME = "<unknown>"


def integers(values: Any, *row_shape: int) -> np.ndarray:
    return np.array(values, dtype="<i4").reshape(-1, *row_shape)


def alignment_fields(words: list[str], alignment: Alignment) -> Record:
    """Make the fields that align words with tokens.

    Each layer has its own, since the user's annotation may split the text into other words than a parser saw.
    """
    return {
        "words": pack_strings(words),
        "token_words": integers(alignment.token_words),
        "word_tokens": integers(alignment.word_tokens, 2),
    }


def words_record(sentence: Sentence) -> Record:
    """Make a record of the `words` layer, which every split has."""
    record = {**alignment_fields(sentence.words, own_alignment(sentence)), "tokens": pack_strings(sentence.tokens)}
    return record if sentence.raw is None else record | {"raw": pack_strings([sentence.raw])}


class Layer(ABC):
    parser_kind: ClassVar[str]
    formats: ClassVar[tuple[str, ...]] = ()  # the formats of the user's annotation that it reads, best first
    bytes_per_word: ClassVar[int]  # a generous guess, without states

    def __init__(self, spec: LayerSpec, learns_labels: bool = False) -> None:
        """With `learns_labels`, new labels join `spec.labels`. Otherwise they become the unknown label."""
        self.spec = spec
        self.learns_labels = learns_labels
        self.counts: Counter[str] = Counter()  # for the report
        self._label_ids = {label: index for index, label in enumerate(spec.labels, 1)}

    @property
    def request(self) -> Request:
        """What the layer asks of a parser."""
        return TREES

    def accept(self, answers: list[Any]) -> list[Any]:
        """Make the layer's annotations from a parser's answers to its request."""
        return answers

    def with_tags(self, tags: list[str], annotation: Any) -> Any:
        """Extend a parser's annotation to the tags in front of the sentence."""
        return with_tags(tags, annotation)

    def adopt(self, annotation: Any) -> Any:
        """Make the layer's annotation from a record of the user's file, or from None for an empty line."""
        raise NotImplementedError

    def store(self, annotation: Any) -> Record:
        """Encode the annotation or, in a control layer, what stands in for it."""
        return self.encode(control_for(annotation, self.spec.control) if self.spec.control else annotation)

    @abstractmethod
    def encode(self, annotation: Any) -> Record:
        """Turn an annotation into the layer's own fields."""

    @abstractmethod
    def decode(self, record: Record) -> Any:
        """Turn a record back into its annotation."""

    @abstractmethod
    def is_well_formed(self, record: Record) -> bool:
        """Tell whether the layer's own fields fit each other and the record's words."""

    def has_known_labels(self, ids: np.ndarray) -> bool:
        return bool(((ids >= 0) & (ids <= len(self.spec.labels))).all())

    def label_id(self, label: str) -> int:
        if label not in self._label_ids and self.learns_labels:
            self.spec.labels.append(label)
            self._label_ids[label] = len(self.spec.labels)
        if label not in self._label_ids:
            self.counts["unknown labels"] += 1
        return self._label_ids.get(label, UNKNOWN_LABEL)

    def label_name(self, index: int) -> str:
        return UNKNOWN_LABEL_NAME if index == UNKNOWN_LABEL else self.spec.labels[index - 1]
