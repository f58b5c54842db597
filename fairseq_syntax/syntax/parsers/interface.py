"""What every parser offers, whether it is ours or another library's."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np
import torch

from fairseq_syntax.syntax.parsers.batching import Words
from fairseq_syntax.syntax.parsers.encoder import ParserEncoder
from fairseq_syntax.syntax.parsers.lexicon import Lexicon
from fairseq_syntax.syntax.parsers.pretrained import PretrainedEncoder
from fairseq_syntax.syntax.parsers.scores import attachment_scores, bracket_scores
from fairseq_syntax.syntax.trees.dependency import DependencyTree
from fairseq_syntax.syntax.trees.forest import Forest
from fairseq_syntax.syntax.trees.pruning import Pruning

Tree = TypeVar("Tree", DependencyTree, Forest)
STATES, TREES = "states", "trees"
Request = str | Pruning  # STATES, TREES, or the forests that are left after a pruning


class TorchEncoder(NamedTuple):
    """The part of a parser that can run and learn inside a translator."""

    lexicon: Lexicon
    module: ParserEncoder | PretrainedEncoder


class Parser(ABC, Generic[Tree]):
    """A parser need have only the methods behind its `layers`, and `tokenize` only if it `has_tokenizer`."""

    kind: str  # dependency or constituency
    has_tokenizer = False
    gives_scores = False
    parses_in_pieces = False  # whether a sentence over the window is cut up

    @property
    @abstractmethod
    def layers(self) -> tuple[str, ...]:
        """The kinds of layer that it can make."""

    @property
    @abstractmethod
    def state_dim(self) -> int: ...

    @property
    def torch_encoder(self) -> TorchEncoder | None:
        return None

    @abstractmethod
    def to(self, device: torch.device | str) -> Self: ...

    def tokenize(self, texts: list[str]) -> Sequence[Words]:
        """Cut each text into words. Each text is one sentence, and none is empty."""
        raise NotImplementedError

    def parse(self, sentences: Sequence[Words], scored: bool = False) -> list[Tree]:
        """Return one tree for each sentence, over exactly its words. `scored` asks for hyperedges' log posteriors."""
        raise NotImplementedError

    def states(self, sentences: Sequence[Words]) -> list[np.ndarray]:
        """Return each sentence's states, [words + 1, dim] in float16, with the state of the whole sentence last."""
        raise NotImplementedError

    def forests(self, sentences: Sequence[Words], pruning: Pruning) -> list[tuple[Forest, bool]]:
        """Return each sentence's packed forest, and whether the length limit tightened its margin."""
        raise NotImplementedError

    def evaluate(self, gold: Sequence[Tree]) -> dict[str, float]:
        """Parse the words of a treebank's trees, and score the result against them."""
        score: Any = attachment_scores if self.kind == "dependency" else bracket_scores
        return score(gold, self.parse([tree.words for tree in gold]))

    def states_and_trees(self, sentences: Sequence[Words]) -> tuple[list[np.ndarray], list[Tree]]:
        """A parser overrides this to encode the sentences only once."""
        return self.states(sentences), self.parse(sentences)

    def analyse(self, sentences: Sequence[Words], requests: Collection[Request]) -> dict[Request, list[Any]]:
        """Answer several requests with as few passes over the sentences as the parser can."""
        found: dict[Request, list[Any]] = {}
        if STATES in requests and TREES in requests:
            found[STATES], found[TREES] = self.states_and_trees(sentences)
        elif STATES in requests:
            found[STATES] = self.states(sentences)
        elif TREES in requests:
            found[TREES] = self.parse(sentences, scored=True)
        return found | {wish: self.forests(sentences, wish) for wish in requests if isinstance(wish, Pruning)}
