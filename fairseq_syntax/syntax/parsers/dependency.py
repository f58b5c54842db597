"""The biaffine dependency parser (Dozat and Manning 2017), and the states of its encoder."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from supar.models import BiaffineDependencyModel
from supar.utils.common import MIN
from torch import Tensor, nn

from fairseq_syntax.common.tensors.sequences import select
from fairseq_syntax.syntax.parsers.batching import Words, in_pieces, in_sorted_batches
from fairseq_syntax.syntax.parsers.lexicon import PAD, Lexicon
from fairseq_syntax.syntax.parsers.parser import OwnParser, score_pairs, supar_arguments
from fairseq_syntax.syntax.parsers.spanning_tree import best_single_rooted_tree
from fairseq_syntax.syntax.tree_files.conllu import read_conllu
from fairseq_syntax.syntax.trees.dependency import DependencyTree
from fairseq_syntax.syntax.trees.joining import join_dependency_pieces
from fairseq_syntax.syntax.trees.tags import without_tags


class DependencyParser(OwnParser[DependencyTree]):
    kind = "dependency"
    layers = ("states", "dependency")
    main_score = "LAS"

    def __init__(self, lexicon: Lexicon, labels: list[str]) -> None:
        config = lexicon.config
        sizes = {"n_arc_mlp": config.structure_dim, "n_rel_mlp": config.label_dim, "scale": config.arc_scale}
        model = BiaffineDependencyModel(n_rels=len(labels), **sizes, **supar_arguments(lexicon))
        super().__init__(lexicon, labels, model)
        self._label_ids = {label: index for index, label in enumerate(labels)}

    @staticmethod
    def read_treebank(path: Path) -> list[DependencyTree]:
        return [without_tags(tree) for _, tree in read_conllu(path)]

    @staticmethod
    def collect_labels(trees: Sequence[DependencyTree]) -> list[str]:
        return sorted({relation for tree in trees for relation in tree.relations})

    def score_arcs(self, sentences: Sequence[Words]) -> tuple[Tensor, Tensor, Tensor]:
        """Return the states [batch, n + 1, dim], s_arc [batch, dependent, head], and the words' mask [batch, n + 1]."""
        ids = self.lexicon.encode(sentences).to(self.device)
        states = self.model.encoder_dropout(self.encoder(ids)[-1])
        s_arc = self.model.arc_attn(self.model.arc_mlp_d(states), self.model.arc_mlp_h(states))
        present = ids[..., 0].ne(PAD)
        return states, s_arc.masked_fill(~present[:, None], MIN), F.pad(present[:, 1:], (1, 0))

    def _score_relations(self, states: Tensor, heads: Tensor, mask: Tensor) -> Tensor:
        """Score each relation for each word under its given head: [words, relations]."""
        dependent, head = self.model.rel_mlp_d(states), select(self.model.rel_mlp_h(states), heads)
        return score_pairs(self.model.rel_attn.weight, dependent[mask], head[mask])

    def loss(self, trees: Sequence[DependencyTree]) -> Tensor:
        states, s_arc, mask = self.score_arcs([tree.words for tree in trees])
        arcs = torch.tensor([head for tree in trees for head in tree.heads], device=self.device)
        relations = torch.tensor([self._label_ids[r] for tree in trees for r in tree.relations], device=self.device)
        s_rel = self._score_relations(states, arcs.new_zeros(mask.shape).masked_scatter(mask, arcs), mask)
        return F.cross_entropy(s_arc[mask], arcs) + F.cross_entropy(s_rel, relations)

    @torch.no_grad()
    def parse(self, sentences: Sequence[Words], scored: bool = False) -> list[DependencyTree]:
        """Return trees that have a single root, and may be non-projective."""
        trees = in_pieces(sentences, lambda batch, _: self._best_trees(batch, *self.score_arcs(batch)))
        return [join_dependency_pieces(pieces) for pieces in trees]

    @torch.no_grad()
    def states_and_trees(self, sentences: Sequence[Words]) -> tuple[list[np.ndarray], list[DependencyTree]]:
        def run(batch: list[Words], _: list[float]) -> list[tuple[np.ndarray, DependencyTree]]:
            states, s_arc, mask = self.score_arcs(batch)
            return list(zip(_root_last(states, batch), self._best_trees(batch, states, s_arc, mask), strict=True))

        found = in_pieces(sentences, run)
        # States are those of the whole sentence, so one that was parsed in pieces, or is empty, is encoded apart.
        apart = iter(self.states([words for words, pieces in zip(sentences, found, strict=True) if len(pieces) != 1]))
        states = [pieces[0][0] if len(pieces) == 1 else next(apart) for pieces in found]
        return states, [join_dependency_pieces([tree for _, tree in pieces]) for pieces in found]

    def _best_trees(self, sentences: list[Words], states: Tensor, s_arc: Tensor, mask: Tensor) -> list[DependencyTree]:
        heads = s_arc.argmax(-1) * mask
        for row in (~_is_tree(heads, mask)).nonzero()[:, 0].tolist():
            size = len(sentences[row]) + 1
            heads[row, :size] = best_single_rooted_tree(s_arc[row, :size, :size].cpu())
        relations = iter(self._score_relations(states, heads, mask).argmax(-1).tolist())
        return [
            DependencyTree(words, row[1 : len(words) + 1], [self.labels[next(relations)] for _ in words])
            for words, row in zip(sentences, heads.tolist(), strict=True)
        ]

    @torch.no_grad()
    def head_probabilities(self, sentences: Sequence[Words]) -> list[list[float]]:
        """Return the probability of each word's likeliest head."""

        def run(batch: list[Words], _: list[float]) -> list[list[float]]:
            _states, s_arc, is_word = self.score_arcs(batch)
            best = s_arc.softmax(-1).amax(-1)  # [batch, words + 1]
            return [row[present].tolist() for row, present in zip(best, is_word, strict=True)]

        return [[probability for piece in pieces for probability in piece] for pieces in in_pieces(sentences, run)]

    def states(self, sentences: Sequence[Words]) -> list[np.ndarray]:
        return encoder_states(self.encoder, self.lexicon, sentences)


@torch.no_grad()
def encoder_states(encoder: nn.Module, lexicon: Lexicon, sentences: Sequence[Words]) -> list[np.ndarray]:
    """Return the encoder's top layer in float16, for each sentence as [words + 1, dim] with the root last."""
    device = next(encoder.parameters()).device

    def run(indices: list[int]) -> list[np.ndarray]:
        batch = [sentences[index] for index in indices]
        return _root_last(encoder(lexicon.encode(batch).to(device))[-1], batch)

    return in_sorted_batches(sentences, run)


def _root_last(states: Tensor, sentences: list[Words]) -> list[np.ndarray]:
    """[batch, 1 + length, dim] -> for each sentence [words + 1, dim] in float16"""
    rows = zip(states.half().cpu().numpy(), sentences, strict=True)
    return [np.roll(row[: len(words) + 1], -1, axis=0) for row, words in rows]


def _is_tree(heads: Tensor, mask: Tensor) -> Tensor:
    """Tell whether each row has one root and no cycle: 2 x [batch, n + 1] -> [batch]."""
    ancestors = heads
    for _ in range(heads.size(1).bit_length()):
        ancestors = ancestors.gather(1, ancestors)
    return ancestors.eq(0).all(1) & (heads.eq(0) & mask).sum(1).eq(1)
