"""The CRF constituency parser (Zhang, Zhou and Li 2020), with tags as the innermost labels of one-word spans."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from supar.models import CRFConstituencyModel
from torch import Tensor

from fairseq_syntax.syntax.parsers.batching import Words, in_pieces
from fairseq_syntax.syntax.parsers.chart.cky import inside, outside
from fairseq_syntax.syntax.parsers.chart.forests import best_trees, packed_forests
from fairseq_syntax.syntax.parsers.chart.labels import HELPER, LabelTable, labelled_spans
from fairseq_syntax.syntax.parsers.chart.scores import Chart, normalize_labels
from fairseq_syntax.syntax.parsers.interface import TREES, Request
from fairseq_syntax.syntax.parsers.lexicon import Lexicon
from fairseq_syntax.syntax.parsers.parser import OwnParser, score_pairs, supar_arguments
from fairseq_syntax.syntax.tree_files.formats import read_phrases
from fairseq_syntax.syntax.trees.forest import UNKNOWN_TAG, Forest
from fairseq_syntax.syntax.trees.joining import join_forest_pieces
from fairseq_syntax.syntax.trees.pruning import Pruning, rooted_best_tree


class ConstituencyParser(OwnParser[Forest]):
    kind = "constituency"
    layers = ("constituency", "forest")
    main_score = "F1"

    def __init__(self, lexicon: Lexicon, labels: dict[str, list[list[str]]]) -> None:
        sizes = {"n_span_mlp": lexicon.config.structure_dim, "n_label_mlp": lexicon.config.label_dim}
        count = len(labels["word"]) + len(labels["phrase"])
        super().__init__(lexicon, labels, CRFConstituencyModel(n_labels=count, **sizes, **supar_arguments(lexicon)))
        self.word_labels, self.phrase_labels = LabelTable(labels["word"]), LabelTable(labels["phrase"])

    @staticmethod
    def read_treebank(path: Path) -> list[Forest]:
        return [rooted_best_tree(forest) for _, forest in read_phrases(path, keeps_tags=False) if forest.edges]

    @staticmethod
    def collect_labels(trees: Sequence[Forest]) -> dict[str, list[list[str]]]:
        found = {(end - start == 1, chain) for tree in trees for start, end, chain in labelled_spans(tree)}
        phrases = {chain for narrow, chain in found if not narrow} or {(UNKNOWN_TAG,)}
        words = {chain for narrow, chain in found if narrow}
        return {"word": sorted(map(list, words)), "phrase": sorted(map(list, phrases | {HELPER}))}

    def _score_spans(self, sentences: Sequence[Words]) -> tuple[Tensor, Tensor, Tensor]:
        """Return s_span [batch, n + 1, n + 1], and the label scorer's vectors of each fence as start and as end."""
        states = self.model.encoder_dropout(
            self.encoder(self.lexicon.encode(sentences, closed=True).to(self.device))[-1]
        )
        rightward, leftward = states.chunk(2, -1)
        fences = torch.cat([rightward[:, :-1], leftward[:, 1:]], -1)  # [batch, n + 1, dim]
        s_span = self.model.span_attn(self.model.span_mlp_l(fences), self.model.span_mlp_r(fences))
        return s_span, self.model.label_mlp_l(fences), self.model.label_mlp_r(fences)

    def _label_weights(self) -> tuple[Tensor, Tensor]:
        return self.model.label_attn.weight.split([len(self.word_labels.chains), len(self.phrase_labels.chains)])

    def loss(self, trees: Sequence[Forest]) -> Tensor:
        s_span, starts, ends = self._score_spans([tree.words for tree in trees])
        lengths = torch.tensor([len(tree.words) for tree in trees])
        spans = [(row, *span) for row, tree in enumerate(trees) for span in labelled_spans(tree)]
        total = _log_partition(s_span, lengths)
        for weight, table in zip(self._label_weights(), (self.word_labels, self.phrase_labels), strict=True):
            gold = [(*s[:3], table.ids[s[3]]) for s in spans if (s[2] - s[1] == 1) == (table is self.word_labels)]
            row, start, end, label = torch.tensor(gold, dtype=torch.long, device=self.device).view(-1, 4).T
            s_label = score_pairs(weight, starts[row, start], ends[row, end])
            total = total - s_span[row, start, end].sum() + F.cross_entropy(s_label, label, reduction="sum")
        return total / lengths.sum()

    @torch.no_grad()
    def chart(self, sentences: Sequence[Words]) -> Chart:
        s_span, starts, ends = self._score_spans(sentences)
        word_weight, phrase_weight = self._label_weights()
        s_word = score_pairs(word_weight, starts[:, :-1].flatten(0, 1), ends[:, 1:].flatten(0, 1))
        starts, ends = (F.pad(side, (0, 1), value=1.0) for side in (starts, ends))
        s_phrase = ends[:, None] @ torch.einsum("bxi,oij->bxjo", starts, phrase_weight)  # [batch, start, end, labels]
        lengths = torch.tensor([len(words) for words in sentences])
        # Without tags, a bare X stands for a helper.
        word_helpers = np.array([len(c) == 1 and not self.lexicon.config.tagged for c in self.word_labels.chains])
        return Chart(
            s_span.cpu(),
            normalize_labels(s_word.unflatten(0, (len(lengths), -1)), word_helpers, (lengths.eq(1).nonzero()[:, 0], 0)),
            normalize_labels(s_phrase, self.phrase_labels.is_helper, (torch.arange(len(lengths)), 0, lengths)),
            lengths,
            self.word_labels,
            self.phrase_labels,
        )

    def parse(self, sentences: Sequence[Words], scored: bool = False) -> list[Forest]:
        """Return the 1-best trees. If `scored`, their hyperedges carry log posteriors."""
        trees = in_pieces(sentences, lambda batch, _: best_trees(self.chart(batch), batch, scored))
        return [join_forest_pieces(pieces) for pieces in trees]

    def forests(self, sentences: Sequence[Words], pruning: Pruning) -> list[tuple[Forest, bool]]:
        return self.analyse(sentences, [pruning])[pruning]

    def analyse(self, sentences: Sequence[Words], requests: Collection[Request]) -> dict[Request, list[Any]]:
        """Read the trees and the forests of every pruning from one chart."""
        prunings = [request for request in requests if isinstance(request, Pruning)]

        def run(batch: list[Words], shares: list[float]) -> list[dict[Request, Any]]:
            chart = self.chart(batch)
            found: dict[Request, list[Any]] = {TREES: best_trees(chart, batch, True)} if TREES in requests else {}
            for pruning in prunings:
                each = [replace(pruning, max_symbols=int(pruning.max_symbols * share)) for share in shares]
                found[pruning] = packed_forests(chart, batch, each)
            return [{request: results[row] for request, results in found.items()} for row in range(len(batch))]

        parsed = in_pieces(sentences, run)
        joiners: dict[Request, Callable[[list[Any]], Any]] = {
            r: join_forest_pieces if r == TREES else _join_pruned for r in requests
        }
        return {r: [joined([piece[r] for piece in pieces]) for pieces in parsed] for r, joined in joiners.items()}


def _join_pruned(pieces: list[tuple[Forest, bool]]) -> tuple[Forest, bool]:
    return join_forest_pieces([forest for forest, _ in pieces]), any(tightened for _, tightened in pieces)


def _log_partition(s_span: Tensor, lengths: Tensor) -> Tensor:
    """Sum log Z over the batch. Its gradient is the span posteriors, so autograd need not trace the chart."""
    scores = s_span.detach().cpu()
    inner = inside(scores)
    posteriors = (inner + outside(scores, inner, lengths)).exp().to(s_span.device)
    log_z = inner[torch.arange(len(lengths)), 0, lengths].sum().to(s_span.device)
    return log_z + (posteriors * (s_span - s_span.detach())).sum()
