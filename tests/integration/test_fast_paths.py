"""Each fast path against its plain form."""

import copy
import re

import pytest
import torch
from fairseq import utils
from fairseq.criterions.label_smoothed_cross_entropy import LabelSmoothedCrossEntropyCriterion, label_smoothed_nll_loss
from fairseq.optim.adam import FairseqAdam
from helpers import ARCHITECTURES, FUSED, make_batch, make_model, make_task, train, weights
from omegaconf import OmegaConf
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.model.kernels import loss
from fairseq_syntax.model.kernels.cells import gru_update, lstm_update
from fairseq_syntax.model.kernels.dropout import Dropout
from fairseq_syntax.model.kernels.steps import StepProducts
from fairseq_syntax.training import precision
from fairseq_syntax.training.criterion import FusedCriterion
from fairseq_syntax.training.optimizer import FusedAdam

VARIANTS = [(arch, {}) for arch in ARCHITECTURES] + [
    ("lstm_baseline", {"rnn_cell": "gru", "decoder_layers": 2}),
    ("lstm_baseline", {"rnn_cell": "gru", "no_input_feeding": True}),
    ("lstm_baseline", {"no_input_feeding": True, "share_decoder_input_output_embed": True}),
    ("lstm_sawr", {"finetune_parser": True, "mix_parser_layers": True}),
]


def random(*shape):
    return torch.randn(*shape, dtype=torch.double, requires_grad=True)


def gradients(value, model):
    return dict(zip(dict(model.named_parameters()), torch.autograd.grad(value, model.parameters()), strict=True))


@pytest.mark.parametrize("batch", [(), (2,)])
def test_step_products_have_the_gradients_of_plain_ones(batch):
    def run(matrix, offsets, x):
        products, results = StepProducts(matrix, offsets, [1, 0, 2]), []
        for step, rows in ((2, 2), (0, 1), (1, 0)):  # in any order, and with an empty one
            x = products(step, x[..., :rows, :]).tanh()
            results.append(x)
        return torch.cat(results, -2)

    assert torch.autograd.gradcheck(run, (random(*batch, 3, 3), random(*batch, 3, 3), random(*batch, 2, 3)))


@pytest.mark.parametrize(("module", "update"), [(torch.nn.LSTMCell, lstm_update), (torch.nn.GRUCell, gru_update)])
def test_cell_updates_equal_torchs_cells(module, update):
    cell, x, hidden, memory = module(3, 4).double(), random(2, 3), random(2, 4), random(2, 4)
    ours = update(x @ cell.weight_ih.T + cell.bias_ih, hidden @ cell.weight_hh.T + cell.bias_hh, hidden, memory)
    theirs = cell(x, (hidden, memory)) if update is lstm_update else (cell(x, hidden), memory)
    torch.testing.assert_close(tuple(ours), theirs)
    sums, inputs = (h.square().sum() + c.cos().sum() for h, c in (ours, theirs)), [x, hidden, memory]
    torch.testing.assert_close(*(torch.autograd.grad(total, [*inputs, *cell.parameters()]) for total in sums))


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_dropout_drops_its_share_independently_and_keeps_the_mean(share):
    torch.manual_seed(0)
    ones = torch.ones(100_001, 3, requires_grad=True)
    result = Dropout(share)(ones)
    assert result.unique().tolist() == pytest.approx([0, 1 / (1 - share)], rel=1e-3)
    dropped = result.detach().flatten()[:-3].view(-1, 4).eq(0).float()  # a row shares one draw
    assert dropped.mean(0).tolist() == pytest.approx([share] * 4, abs=0.007)
    torch.testing.assert_close(dropped.T.corrcoef(), torch.eye(4), atol=0.015, rtol=0)
    assert torch.equal(torch.autograd.grad(result.sum(), ones)[0], result)
    assert Dropout(share).eval()(ones).eq(1).all()


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_the_chunked_loss_equals_fairseqs(monkeypatch, smoothing):
    monkeypatch.setattr(loss, "CHUNK_ROWS", 4)
    inputs = features, weight, bias = random(11, 5), random(7, 5), random(7)
    targets = torch.arange(11) % 7
    log_probs = (100 * features @ weight.T + bias).log_softmax(-1)  # so large that exp() alone would overflow
    theirs = label_smoothed_nll_loss(log_probs, targets, smoothing, ignore_index=1)
    ours = loss.smoothed_loss(100 * features, weight, bias, targets, targets.ne(1), smoothing)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(3 * total, inputs) for total, _ in (ours, theirs)))


class Spy(TorchDispatchMode):
    """Notes every call's name and the shapes of its results."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        self.calls += [(function.__name__, tuple(t.shape)) for t in tree_leaves(result) if torch.is_tensor(t)]
        return result


def test_the_criterion_never_holds_all_logits(data_bin, monkeypatch):
    monkeypatch.setattr(loss, "CHUNK_ROWS", 10)
    task = make_task(data_bin)
    model, batch = make_model(task, "lstm_baseline", decoder_hidden_size=21), make_batch(task, range(12))
    with Spy() as spy:
        FusedCriterion(task, False, 0.1)(model, batch)[0].backward()
    vocabulary = len(task.target_dictionary)
    assert max(shape[0] for name, shape in spy.calls if shape[1:] == (vocabulary,) and "softmax" in name) <= 10
    assert not any(len(shape) == 3 and shape[2] == vocabulary for _, shape in spy.calls)


@pytest.mark.parametrize(
    ("arch", "weight"), [("lstm_baseline", "layers.0.weight_hh"), ("tree_gru", "up.to_gates.weight")]
)
def test_a_looped_weight_gets_its_gradient_from_one_product(data_bin, arch, weight):
    task = make_task(data_bin)
    model = make_model(task, arch, decoder_hidden_size=21)
    (shape,) = (tuple(value.shape) for name, value in model.named_parameters() if name.endswith(weight))
    total = model(**make_batch(task, range(12))["net_input"])[0].sum()
    with Spy() as spy:
        total.backward()
    assert spy.calls.count(("mm.default", shape)) + spy.calls.count(("mm.default", shape[::-1])) == 1


@pytest.mark.parametrize(
    ("options", "padding"),
    [({}, {}), ({"sentence_avg": True}, {"left_pad_target": True}), ({"report_accuracy": True}, {})],
)
def test_the_fused_criterion_equals_fairseqs(data_bin, options, padding):
    task = make_task(data_bin, **padding)
    model, batch = make_model(task, "lstm_sawr", share_decoder_input_output_embed=True), make_batch(task, range(12))
    options = {"sentence_avg": False, "label_smoothing": 0.1} | options
    ours, theirs = (
        kind(task, **options)(model, batch) for kind in (FusedCriterion, LabelSmoothedCrossEntropyCriterion)
    )
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(gradients(ours[0], model), gradients(theirs[0], model), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("max_norm", [0, 0.5, 100])
def test_fused_adam_makes_fairseqs_updates_also_after_a_restart(max_norm):
    options = {"lr": [0.1], "adam_betas": "(0.9, 0.98)", "adam_eps": 0.01, "weight_decay": 0.1}
    cfg, results = OmegaConf.create({**options, "fp16_adam_stats": False}), []
    for kind in (FusedAdam, FairseqAdam):
        torch.manual_seed(0)
        parameters, norms = [torch.nn.Parameter(torch.randn(size)) for size in (3, 40, 2)], []
        optimizer = kind(cfg, parameters)
        for step in range(6):
            if step == 3:
                state, optimizer = copy.deepcopy(optimizer.state_dict()), kind(cfg, parameters)
                optimizer.load_state_dict(state)
            optimizer.zero_grad()
            torch.cat(parameters[:2]).sin().sum().backward()
            optimizer.multiply_grads(0.3)
            norms.append(optimizer.clip_grad_norm(max_norm))
            optimizer.step()
        results.append((parameters, norms))
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("arch", ["tree_gru_small", "lstm"])
def test_fused_training_ends_where_plain_training_does(data_bin, tmp_path, arch):
    plain = ["--criterion", "label_smoothed_cross_entropy"]
    flags = ["--label-smoothing", 0.1, "--adam-eps", 1e-4]
    ends = [weights(train(data_bin, arch, tmp_path / path[1], *flags, *path, updates=3)) for path in (FUSED, plain)]
    torch.testing.assert_close(*ends, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("arch", "options"), VARIANTS)
def test_no_value_is_read_back_from_the_device(data_bin, arch, options):
    """A meta tensor has no values, so whatever would wait for a GPU fails. So does a tensor that was left behind."""
    task = make_task(data_bin)
    model = make_model(task, arch, **options).train().to("meta")
    batch = utils.apply_to_sample(lambda tensor: tensor.to("meta"), make_batch(task, range(3)))
    assert all(leaf.is_meta if torch.is_tensor(leaf) else isinstance(leaf, int) for leaf in tree_leaves(batch))
    FusedCriterion(task, False, 0.1)(model, batch)[0].backward()
    assert all(parameter.grad.is_meta for parameter in model.parameters())


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize(("arch", "options"), VARIANTS)
def test_half_precision_stays_close(data_bin, arch, options, dtype):
    """bfloat16 as under --precision and --amp, and float16 as under --fp16."""
    task = make_task(data_bin)
    model, batch = make_model(task, arch, **options), make_batch(task, range(6))
    criterion = FusedCriterion(task, False, 0.1)
    exact, _, exact_log = criterion(model, batch)
    expected = torch.cat([value.flatten() for value in gradients(exact, model).values()])
    with torch.autocast("cpu", enabled=dtype == torch.bfloat16):
        rough, _, rough_log = criterion(model.half() if dtype == torch.float16 else model, batch)
    found = torch.cat([value.flatten().float() for value in gradients(rough, model).values()])
    # The narrow type must show in the forward pass. One sum alone can round to the exact value by chance.
    assert (rough, rough_log["nll_loss"]) != (exact, exact_log["nll_loss"])
    assert rough.dtype == torch.float32 and rough.item() == pytest.approx(exact.item(), rel=0.01)
    assert torch.cosine_similarity(found, expected, 0) > 0.98


def test_fused_adam_refuses_float16_moments_by_name(data_bin, tmp_path):
    with pytest.raises(InputError, match="--memory-efficient-fp16 cannot go with --optimizer fused_adam"):
        train(data_bin, "lstm_baseline", tmp_path, *FUSED, "--memory-efficient-fp16")


def test_precision_follows_the_hardware(data_bin, monkeypatch, caplog):
    caplog.set_level("INFO")
    for native in (True, False):
        monkeypatch.setattr(precision, "has_native_bfloat16", lambda device, native=native: native)
        chosen = [make_task(data_bin, precision=name).bfloat16 for name in ("auto", "fp32", "bf16")]
        assert chosen == [native, False, True]
        assert ("no native bfloat16" in caplog.text) != native
        assert ("bfloat16 is on" if native else "bfloat16 is off") in caplog.text
        assert not make_task(data_bin, precision="auto", fp16=True).bfloat16


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"precision": "fp8"}, "--precision fp8 is unknown"),
        ({"precision": "bf16", "amp": True}, "cannot go with --fp16 or --amp"),
        ({"bf16": True}, "Give --precision bf16"),
        ({"precision": "int8"}, "--precision int8 is for decoding"),
        ({"kernels": "fast"}, "--kernels fast is unknown"),
        ({"graphs": "yes"}, "--graphs yes is unknown"),
    ],
)
def test_impossible_precisions_are_named(data_bin, options, message):
    with pytest.raises(InputError, match=re.escape(message)):
        make_task(data_bin, **options)


@pytest.mark.parametrize("mode", ["on", "off", "auto"])
def test_a_config_file_can_give_graphs_without_quotes(data_bin, mode):
    assert make_task(data_bin, **OmegaConf.create(f"graphs: {mode}")).graphs.mode == mode


@pytest.mark.parametrize("flags", [["--precision", "bf16"], ["--fp16", "--fp16-init-scale", 1]])
def test_half_precision_trains_through_fairseq(data_bin, tmp_path, monkeypatch, flags):
    monkeypatch.setattr(torch.cuda, "current_device", lambda: None)  # the CPU's index, by which --fp16 finds weights
    common = [*FUSED, "--adam-eps", 0.01]
    exact, rough = (weights(train(data_bin, "forest_soa", tmp_path / str(len(f)), *common, *f)) for f in ([], flags))
    assert not torch.equal(exact["decoder.embed_tokens.weight"], rough["decoder.embed_tokens.weight"].float())
    torch.testing.assert_close(rough, exact, atol=2e-3, rtol=0, check_dtype=False)
