"""--syntax-form added: the model starts as its baseline, and each kind of method is added in its own way."""

from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F
from helpers import ARCHITECTURES, fresh_model, log_probs, make_batch, make_model, make_task, tiny_sizes
from omegaconf import OmegaConf
from torch import nn

from fairseq_syntax import EncoderInput, InputError, Method, Sawr, combine, register_method
from fairseq_syntax.model.added.attention import KEY_DIM, SpanAttention
from fairseq_syntax.model.added.gates import Addition
from fairseq_syntax.model.added.pace import equalize_pace


def baseline_of(arch):
    return "transformer_baseline" if arch.startswith("transformer") else "lstm_baseline"


def outputs(task, arch, **options):
    model = fresh_model(task, arch, **tiny_sizes(arch), **options)
    task.datasets.clear()  # which were loaded for the last model's feeds
    return model, log_probs(model, make_batch(task, range(5)))


@pytest.mark.parametrize("arch", ARCHITECTURES)
@torch.no_grad()
def test_a_seed_gives_exactly_the_baseline_that_it_gives_without_syntax(data_bin, arch):
    task = make_task(data_bin)
    added, plain = outputs(task, arch, syntax_form="added")[1], outputs(task, baseline_of(arch))[1]
    torch.testing.assert_close(added, plain, atol=1e-5, rtol=0)


@pytest.mark.parametrize("arch", [arch for arch in ARCHITECTURES if not arch.endswith("baseline")])
def test_shut_gates_get_a_gradient_and_distributed_training_finds_no_unused_weight(data_bin, arch):
    task = make_task(data_bin)
    model = fresh_model(task, arch, **tiny_sizes(arch), syntax_form="added").train()
    with torch.autocast("cpu", torch.bfloat16):
        model(**make_batch(task, range(12))["net_input"])[0].float().square().sum().backward()
    gradients = {name: weight.grad for name, weight in model.named_parameters()}
    assert all(gradient is not None and gradient.isfinite().all() for gradient in gradients.values())
    gates = [gradient for name, gradient in gradients.items() if name.endswith(".gain")]
    assert gates and all(gradient.any() for gradient in gates)


@torch.no_grad()
def test_the_addition_is_a_share_of_the_plain_vector_whatever_the_methods_scale():
    addition, plain, syntax = Addition(6, 8, dropout=0.0), torch.randn(2, 3, 8), torch.randn(2, 3, 6)
    addition.gain.fill_(0.5)
    added = addition(plain, syntax) - plain
    torch.testing.assert_close(added.norm(dim=2), 0.5 * plain.norm(dim=2), atol=1e-3, rtol=0)
    torch.testing.assert_close(addition(plain * 0.01, syntax * 100), (plain + added) * 0.01, atol=1e-5, rtol=0)


def test_equalizing_keeps_the_function_and_makes_adams_step_a_small_share_of_the_weights():
    first, second, x = nn.Linear(400, 400), nn.Linear(400, 400), torch.randn(3, 400)
    second.weight = first.weight
    module = nn.Sequential(first, second)
    before, weight = module(x), first.weight.detach().clone()
    equalize_pace(module)
    torch.testing.assert_close(module(x), before)
    module(x).sum().backward()
    torch.optim.Adam(module.parameters(), lr=0.01).step()
    assert (first.weight - weight).abs().max().item() == pytest.approx(0.01 / 20, rel=0.01)


@torch.no_grad()
def test_a_token_attends_to_the_spans_that_hold_it_with_weighted_logits():
    attention, tokens, states = SpanAttention(6, 8), torch.randn(1, 3, 6), torch.randn(1, 5, 8)
    spans, weights = torch.tensor([[[0, 1], [0, 2], [1, 2], [0, 2], [0, 3]]]), torch.rand(1, 5)
    positions = EncoderInput(states, torch.tensor([4]), weights=weights, spans=spans)
    result = attention(EncoderInput(tokens, torch.tensor([3])), positions)[0]
    values = F.layer_norm(states[0], [8])
    queries = attention.to_queries(F.layer_norm(tokens[0], [6])).view(3, 4, KEY_DIM)
    keys = attention.to_keys(values).view(5, 4, KEY_DIM)
    for token, seen in enumerate(
        [[0, 1, 3], [1, 2, 3], [0, 1, 2, 3]]
    ):  # no span holds the last, and the fifth is padding
        for head in range(4):
            shares = ((keys[seen, head] @ queries[token, head] / KEY_DIM**0.5 + 2**head) * weights[0, seen]).softmax(0)
            torch.testing.assert_close(result[token].view(4, 2)[head], shares @ values.view(5, 4, 2)[seen, head])


@torch.no_grad()
def test_pascals_gate_goes_from_no_factors_to_the_papers(data_bin):
    task = make_task(data_bin)
    paper, added = (make_model(task, "transformer_pascal", syntax_form=form) for form in ("paper", "added"))
    gate = {"encoder.method.factor_gate.gain": torch.zeros(16), "encoder.method.factor_gate.bias": torch.ones(1)}
    added.load_state_dict(paper.state_dict() | gate)
    batch = make_batch(task, range(4))
    torch.testing.assert_close(log_probs(added, batch), log_probs(paper, batch), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("arch", "name"),
    [
        ("lstm_sawr_small", "sawr_scale"),
        ("sawr_tree_gru_small", "sawr_scale"),
        ("dependency_context_small", "context_scale"),
        ("tree_to_sequence", "tree_scale"),
        ("transformer_bidirectional_tree_small", "tree_scale"),
    ],
)
def test_no_preset_scales_a_method_in_the_added_form_but_a_flag_still_does(data_bin, arch, name):
    for given, expected in (({}, 1), ({name: 0.7}, 0.7)):
        config = OmegaConf.create({"_name": arch, "syntax_form": "added", **tiny_sizes(arch), **given})
        make_task(data_bin).build_model(config)
        assert config[name] == expected


class Prepended(Method):
    """Written as for the first release: it declares nothing, changes the positions and gives no spans."""

    def __init__(self, config, embed_dim, state_dim, source):
        super().__init__(config, embed_dim, state_dim, source)
        self.first = nn.Parameter(torch.randn(embed_dim))

    def forward(self, embeddings, lengths):
        return EncoderInput(torch.cat([self.first.expand(len(embeddings), 1, -1), embeddings], 1), lengths + 1)


class Widened(Method):
    """It puts its part before the states."""

    def __init__(self, config, embed_dim, state_dim, source):
        super().__init__(config, embed_dim, state_dim, source)
        self.layer = nn.Linear(state_dim, 3)
        self.state_dim += 3

    def refine(self, encoded):
        return replace(encoded, vectors=torch.cat([self.layer(encoded.vectors).sigmoid(), encoded.vectors], 2))


@pytest.mark.parametrize("method", [Prepended, Widened, combine(Sawr, Prepended)], ids=lambda method: method.__name__)
def test_a_method_of_ones_own_gets_the_added_form(data_bin, own_architectures, method):
    names = f"added_{method.__name__}".lower(), f"transformer_added_{method.__name__}".lower()
    register_method(method, *names)
    task = make_task(data_bin)
    for arch in names:
        added, plain = outputs(task, arch, syntax_form="added")[1], outputs(task, baseline_of(arch))[1]
        torch.testing.assert_close(added, plain, atol=1e-5, rtol=0)
        model = make_model(task, arch, syntax_form="added")
        log_probs(model, make_batch(task, range(5)))[0].sum().backward()
        idle = {name.split(".")[0] for name, weight in model.encoder.method.named_parameters() if not weight.grad.any()}
        assert idle == ({"attention"} if method is Widened else set())  # there each token has only its own state to see


@pytest.mark.parametrize(
    ("options", "message"),
    [({"syntax_form": "added", "tree_coverage": True}, "no added form"), ({"syntax_form": "add"}, "paper or added")],
)
def test_what_has_no_added_form_is_refused(data_bin, options, message):
    with pytest.raises(InputError, match=message):
        make_model(make_task(data_bin), "bidirectional_tree", **options)
