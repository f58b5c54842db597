"""The products of a CPU. tests/simulated_cuda has the fused forms."""

import itertools
import re

import pytest
import torch
from helpers import make_batch, make_model, make_task

from fairseq_syntax.model.kernels import packing, products
from fairseq_syntax.model.kernels.table import NodeTable

needs_onednn = pytest.mark.skipif(not products.HAS_TWO_LIBRARIES, reason="this torch has one library for products")


def loss_and_gradients(model, batch):
    torch.manual_seed(1)
    loss = model(**batch["net_input"])[0].log_softmax(2).gather(2, batch["target"][..., None]).sum()
    return loss, torch.autograd.grad(loss, [weight for weight in model.parameters() if weight.requires_grad])


def test_a_node_table_has_the_gradients_of_plain_indexing():
    def run(rows, x):
        table = NodeTable(torch.cat([torch.zeros_like(x[:1]), rows]))
        table.add(torch.tensor([3, 0, 3]), table.read(torch.tensor([1, 2, 0])).sin() * x)
        table.add(torch.tensor([4, 0, 0]), table.read(torch.tensor([3, 1, 0])).cos() * x)
        return table.finished()

    rows, x = (torch.randn(count, 2, dtype=torch.double, requires_grad=True) for count in (4, 3))
    third = rows[2] + rows[0].sin() * x[0]
    torch.testing.assert_close(run(rows, x), torch.stack([rows[0], rows[1], third, rows[3] + third.cos() * x[0]]))
    assert torch.autograd.gradcheck(run, (rows, x))


@needs_onednn
@pytest.mark.parametrize("arch", ["tree_gru", "transformer_baseline"])
def test_both_libraries_give_the_same_gradients(data_bin, monkeypatch, arch):
    task, results = make_task(data_bin), []
    model, batch = make_model(task, arch), make_batch(task, range(7))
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
