"""How methods start, and what a user's own may do."""

from __future__ import annotations

from dataclasses import dataclass

import pytest
import torch
from fairseq.models import MODEL_DATACLASS_REGISTRY
from helpers import fresh_model, log_probs, make_batch, make_model, make_task, tiny_sizes
from torch import nn

from fairseq_syntax import EncoderInput, InputError, Method, Sawr, combine, option, register_method
from fairseq_syntax.common.tensors.sequences import length_mask
from fairseq_syntax.model.methods import factors
from fairseq_syntax.model.methods.bidirectional_tree import BidirectionalTree
from fairseq_syntax.model.methods.label_sequence import TreeHierarchical, TreeParallel
from fairseq_syntax.model.methods.pascal import Pascal
from fairseq_syntax.model.methods.tree_linear import TreeLinear


class Doubled(Method):
    """It reads no layer, widens its output, and has annotations in quotes."""

    @dataclass
    class Config:
        factor: float = option(2.0, "on the copy")

    enriches_tokens = True

    def __init__(self, config, embed_dim, state_dim, source):
        super().__init__(config, embed_dim, state_dim, source)
        self.norm, self.factor, self.output_dim = nn.LayerNorm(embed_dim), config.factor, 2 * embed_dim
        self.frozen = nn.Embedding.from_pretrained(torch.ones(2, 2))

    def forward(self, embeddings, lengths):
        return EncoderInput(torch.cat([embeddings, self.factor * self.norm(embeddings)], 2), lengths)


pytestmark = pytest.mark.usefixtures("own_architectures")


def size(vectors):
    return vectors.square().mean().sqrt()


@torch.no_grad()
def test_graph_convolutions_start_smaller_than_the_states(data_bin):
    task = make_task(data_bin)
    method = fresh_model(task, "syntax_gcn_small").encoder.method
    net_input = make_batch(task, range(3))["net_input"]
    lengths = net_input["src_lengths"]
    states = 0.04 * torch.randn(3, max(lengths), 512)  # as the encoder's start
    gain = method.refine(EncoderInput(states, lengths), *net_input["syntax"].values()).vectors - states
    assert 0 < size(gain[length_mask(lengths, max(lengths))]) < 0.04


def test_a_method_without_a_layer_keeps_its_norms_and_frozen_weights(data_bin):
    register_method(Doubled, "doubled", "transformer_doubled")
    task = make_task(data_bin)
    for arch in ("doubled", "transformer_doubled"):
        model = fresh_model(task, arch, **tiny_sizes(arch))
        assert model.encoder.method.norm.weight.eq(1).all() and model.encoder.method.frozen.weight.eq(1).all()
        assert log_probs(model, make_batch(task, [0]))[0].isfinite().all()


@pytest.mark.parametrize(
    ("lower", "upper", "options", "last"),
    [
        (TreeHierarchical, TreeParallel, {}, "upper.labels.weight"),
        (Doubled, Sawr, {}, "upper.projection.weight"),
        (Sawr, BidirectionalTree, {"tree_coverage": True}, "upper.root.weight"),
    ],
)
def test_both_parts_of_a_combined_method_learn(data_bin, lower, upper, options, last):
    register_method(combine(lower, upper), arch := f"{lower.__name__}_{upper.__name__}".lower(), None)
    task = make_task(data_bin)
    model = make_model(task, arch, **options)
    log_probs(model, make_batch(task, [0]))[0].sum().backward()
    learning = [name for name, weight in model.named_parameters() if weight.grad is not None and weight.grad.any()]
    assert f"encoder.method.{last}" in learning and any(".lower." in name for name in learning)
    assert any("coverage" in name for name in learning) == bool(options)


@pytest.mark.parametrize("arch", ["lstm_baseline", "transformer_baseline"])
def test_weights_and_spans_follow_the_positions_that_are_kept(data_bin, arch):
    backbone = make_model(make_task(data_bin), arch).encoder.backbone
    source = EncoderInput(torch.randn(1, 3, tiny_sizes(arch)["encoder_embed_dim"]), torch.tensor([3]))
    source.keep, source.weights = torch.tensor([[2, 0]]), torch.tensor([[1.0, 2.0, 3.0]])
    source.spans, source.for_coverage = torch.tensor([[[1, 2], [0, 2], [0, 1]]]), {"mine": torch.ones(1)}
    kept = backbone(source, torch.tensor([2]))
    assert (kept.weights.tolist(), kept.spans.tolist()) == ([[3, 1]], [[[0, 1], [1, 2]]])
    assert list(kept.for_coverage) == ["mine"]


@pytest.mark.parametrize(
    ("arch", "name", "tuned"),
    [
        ("dependency_context", "context_scale", 0.1),
        ("lstm_sawr", "sawr_scale", 0.3),
        ("sawr_tree_linear", "sawr_scale", 0.05),
    ],
)
def test_only_the_small_recurrent_preset_has_the_tuned_scale(arch, name, tuned):
    presets = f"{arch}_small", arch, f"transformer_{arch.removeprefix('lstm_')}_small"
    assert [getattr(MODEL_DATACLASS_REGISTRY[preset](), name) for preset in presets] == [tuned, 1, 1]


def test_a_method_of_ones_own_keeps_its_presets_and_inherits_sawrs():
    class Tuned(Sawr):
        @dataclass
        class Config(Sawr.Config):
            context_scale: float = option(1.0, "named like another method's")
            factor: float = option(1.0, "its own", small_recurrent=0.5, small_below=0.25)

    register_method(Tuned, "tuned", None)
    register_method(combine(Tuned, TreeLinear), "tuned_below", None)
    presets = [MODEL_DATACLASS_REGISTRY[name]() for name in ("tuned", "tuned_small", "tuned_below_small")]
    values = [(preset.factor, preset.sawr_scale, preset.context_scale) for preset in presets]
    assert values == [(1, 1, 1), (0.5, 0.3, 1), (0.25, 0.05, 1)]


def test_mistakes_are_named(data_bin):
    register_method(Pascal, "recurrent_pascal", None)
    with pytest.raises(InputError, match="only the Transformer has"):
        make_model(make_task(data_bin), "recurrent_pascal")


def test_what_has_no_meaning_is_refused(data_bin):
    with pytest.raises(ValueError, match="TreeLinear cannot go under Sawr"):
        combine(TreeLinear, Sawr)
    for arch, options, message in [
        ("transformer_bidirectional_tree", {"tree_coverage": True}, "needs the recurrent decoder"),
        ("bidirectional_tree", {"tree_coverage": True, "no_input_feeding": True}, "Leave out --no-input-feeding"),
        ("transformer_pascal", {"pascal_heads": 3}, "at most --encoder-attention-heads"),
    ]:
        with pytest.raises(InputError, match=message):
            make_model(make_task(data_bin), arch, **options)


def test_feeds_of_one_name_from_two_packages_share_no_batch(data_bin):
    class Relations(factors.Relations):
        __qualname__ = "Relations"

    layer = make_task(data_bin).data_bin.layer("dependency", ["dependency"])
    assert Relations(layer).key != factors.Relations(layer).key
