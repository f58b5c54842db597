"""The fused forms on a CPU, and how they are chosen. tests/cuda has their Triton programs."""

import copy
import itertools
import re

import pytest
import torch
from helpers import ARCHITECTURES, make_batch, make_model, make_task

from fairseq_syntax.errors import InputError
from fairseq_syntax.kernels import decoder, packing, products
from fairseq_syntax.kernels.base import Kernel, Setting
from fairseq_syntax.kernels.choice import TOLERANCES, choose_kernels, relative_error
from fairseq_syntax.kernels.decoder import DecoderSteps
from fairseq_syntax.kernels.loss import SmoothedLoss
from fairseq_syntax.kernels.tree import TreePass

CPU = Setting(torch.device("cpu"))
KERNELS = [DecoderSteps(5, 7, True), DecoderSteps(5, 7, False), TreePass(5, 2, 1), TreePass(5, 1, 2), SmoothedLoss(11)]
needs_onednn = pytest.mark.skipif(not products.HAS_TWO_LIBRARIES, reason="this torch has one library for products")


def fused_kernels(model):
    return {module.name for module in model.modules() if isinstance(module, Kernel) and module.fused}


def loss_and_gradients(model, batch):
    torch.manual_seed(1)
    loss = model(**batch["net_input"])[0].log_softmax(2).gather(2, batch["target"][..., None]).sum()
    return loss, torch.autograd.grad(loss, [weight for weight in model.parameters() if weight.requires_grad])


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: f"{kernel.name} {kernel.sizes}")
def test_a_fused_form_equals_its_reference(kernel, dtype):
    assert relative_error(kernel, Setting(CPU.device, dtype, dtype)) <= TOLERANCES[dtype]


@pytest.mark.parametrize(
    ("arch", "options"),
    [(arch, {}) for arch in ARCHITECTURES if "tree_gru" in arch or not arch.startswith("transformer")]
    + [("lstm_baseline", {"rnn_cell": "gru"}), ("tree_gru", {"syntax_form": "added"})]
    + [("tree_gru", {"dropout": 0.2, "decoder_dropout_out": 0.3})],
)
def test_a_model_has_the_same_loss_gradients_and_weights_on_either_path(data_bin, arch, options):
    task = make_task(data_bin)
    model, batch = make_model(task, arch, **options).train(), make_batch(task, range(7))
    names, plain = list(model.state_dict()), loss_and_gradients(model, batch)
    choose_kernels([model], "fused", CPU)
    assert fused_kernels(model) and list(model.state_dict()) == names
    torch.testing.assert_close(loss_and_gradients(model, batch), plain, atol=2e-4, rtol=1e-4)


def test_awkward_trees_give_the_same_on_either_path(own_bin):
    task = make_task(own_bin)
    plain = make_model(task, "tree_gru").double()
    fused = copy.deepcopy(plain)
    choose_kernels([fused], "fused", CPU)
    for indices in ([0, 1, 2, 3, 4], [3], [4, 3]):  # the fourth line is empty
        batch = make_batch(task, indices)
        torch.testing.assert_close(loss_and_gradients(fused, batch), loss_and_gradients(plain, batch))


def wrong_step(tape, step, is_lstm, right=decoder.step_forward):
    right(tape, step, is_lstm)
    tape.cells[step + 1] *= 1.05


@pytest.mark.parametrize(
    ("fault", "message"),
    [(wrong_step, "differs from its reference"), (lambda *_: 1 / 0, r"does not run here \(ZeroDivisionError")],
)
def test_a_faulty_kernel_is_named_and_left_out_or_refused(data_bin, monkeypatch, caplog, fault, message):
    model = make_model(make_task(data_bin), "tree_gru")
    monkeypatch.setattr(decoder, "step_forward", fault)
    choose_kernels([model], "auto", CPU)
    assert fused_kernels(model) == {"Tree-GRU"}
    assert "the fused recurrent decoder" in caplog.text and "takes the plain path" in caplog.text
    with pytest.raises(InputError, match=f"the fused recurrent decoder {message}.*--kernels auto"):
        choose_kernels([model], "fused", CPU)
    choose_kernels([model], "plain", CPU)
    assert not fused_kernels(model)


def test_the_check_leaves_the_random_numbers_alone(data_bin):
    model, before = make_model(make_task(data_bin), "tree_gru"), torch.get_rng_state()
    choose_kernels([model], "fused", CPU)
    assert torch.equal(torch.get_rng_state(), before)


@needs_onednn
@pytest.mark.parametrize("arch", ["tree_gru", "transformer_baseline"])
def test_both_libraries_give_the_same_gradients(data_bin, monkeypatch, arch):
    task, results = make_task(data_bin), []
    model, batch = make_model(task, arch), make_batch(task, range(7))
    choose_kernels([model], "fused", CPU)
    monkeypatch.setattr(products, "LEAST_FOR_ONEDNN", 1)
    for onednn in (False, True):
        monkeypatch.setattr(products, "PREFERS_ONEDNN", onednn)
        with torch.profiler.profile() as profile:
            results.append(loss_and_gradients(model, batch))
        assert any("_linear_pointwise" in event.name for event in profile.events()) == onednn
    torch.testing.assert_close(*results, atol=2e-4, rtol=1e-4)


@needs_onednn
@pytest.mark.parametrize("arch", ["tree_gru", "transformer_baseline"])
def test_no_product_goes_to_the_slow_reference_kernel_of_onednn(data_bin, monkeypatch, capfd, arch):
    task = make_task(data_bin)
    model, batch = make_model(task, arch), make_batch(task, range(7))
    choose_kernels([model], "fused", CPU)
    monkeypatch.setattr(products, "LEAST_FOR_ONEDNN", 1)
    monkeypatch.setattr(products, "PREFERS_ONEDNN", True)
    with torch.backends.mkldnn.verbose(torch.backends.mkldnn.VERBOSE_ON):
        loss_and_gradients(model, batch)
    implementations = set(re.findall(r",inner_product,([^,]+),", capfd.readouterr().out))
    assert implementations and not any(name.startswith("ref") for name in implementations)


@needs_onednn
@pytest.mark.parametrize(("precision", "most"), [("fp32", 1e-6), ("bf16", 0.01), ("int8", 0.03)])
def test_packed_weights_give_nearly_the_product_whatever_else_is_in_the_batch(monkeypatch, precision, most):
    torch.manual_seed(1)
    weight, x = torch.randn(37, 90)[:, :67], torch.randn(2, 3, 67) * torch.tensor([[1e-3], [1.0], [1e3]])
    for onednn, bias in itertools.product((False, True), (None, torch.randn(37))):
        monkeypatch.setattr(products, "HAS_WIDE_ONEDNN", onednn)
        found, expected = packing.pack(weight, bias, precision)(x), torch.nn.functional.linear(x, weight, bias)
        assert found.dtype == x.dtype and ((found - expected).norm(dim=2) / expected.norm(dim=2)).max() < most


@needs_onednn
def test_int8_sums_do_not_saturate():
    ones = torch.ones(16, 256)
    torch.testing.assert_close(packing.pack(ones, None, "int8")(ones), torch.full((16, 16), 256.0))
