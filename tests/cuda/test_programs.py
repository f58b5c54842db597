"""The Triton programs: their arithmetic in Triton's interpreter, and their compilation for two kinds of GPU."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from cuda.simulated.machine import simulated_gpu
from cuda.simulated.tensors import DEVICE, OPERATIONS
from fairseq_syntax.kernels import loss
from fairseq_syntax.kernels.base import Setting
from fairseq_syntax.kernels.choice import choose_kernels, find_fault, relative_error
from fairseq_syntax.kernels.decoder import DecoderSteps
from fairseq_syntax.kernels.gpu import residual_norm
from fairseq_syntax.kernels.loss import SmoothedLoss
from fairseq_syntax.kernels.residual_norm import ResidualNorm
from fairseq_syntax.kernels.tree import TreePass

# Odd sizes. The trees and the vocabulary take two blocks, and the wide decoder takes five tiles of positions.
KERNELS = [DecoderSteps(5, 7, True), DecoderSteps(33, 2049, False), TreePass(259, 2, 1), TreePass(3, 1, 2)]
KERNELS += [SmoothedLoss(4099), ResidualNorm(37)]
SETTINGS = [
    (Setting(DEVICE), 1e-5),
    (Setting(DEVICE, torch.bfloat16), 4e-2),
    (Setting(DEVICE, torch.float16), 5e-3),
    (Setting(DEVICE, torch.float16, torch.float16), 5e-3),
]


@pytest.mark.parametrize(("setting", "tolerance"), SETTINGS, ids=["fp32", "bf16", "amp", "fp16"])
@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: f"{kernel.name} {kernel.sizes}")
def test_a_program_equals_its_reference(monkeypatch, kernel, setting, tolerance):
    monkeypatch.setattr(loss, "CHUNK_ROWS", 2)
    OPERATIONS.clear()
    with simulated_gpu():
        assert relative_error(kernel, setting) < tolerance
    assert OPERATIONS["triton"] > 1


def test_dropout_follows_its_seed_and_drops_each_number_on_its_own():
    with simulated_gpu():
        zeros, weight = torch.zeros(8, 2048, device=DEVICE), torch.ones(2048, device=DEVICE)
        first, again, other = (ResidualNorm(2048)(zeros, zeros + 1, weight, weight, 0.2, s)[0].cpu() for s in (1, 1, 2))
    assert torch.equal(first, again) and first.unique().tolist() == [0, 1.25]
    assert first.mean().item() == pytest.approx(1, abs=0.015)
    torch.testing.assert_close(torch.cat([first, other]).corrcoef(), torch.eye(16), atol=0.09, rtol=0)


def test_the_check_notices_a_backward_pass_with_another_mask(monkeypatch):
    backward = residual_norm.backward
    monkeypatch.setattr(residual_norm, "backward", lambda *arguments: backward(*arguments[:-1], arguments[-1] + 1))
    with simulated_gpu():
        assert "differs from its reference" in find_fault(ResidualNorm(16), Setting(DEVICE))


@pytest.mark.parametrize(
    ("mode", "fused"), [("plain", [False, False]), ("auto", [True, False]), ("fused", [True, True])]
)
def test_the_residual_norm_is_fused_only_on_request(mode, fused):
    kernels = [SmoothedLoss(16), ResidualNorm(16)]
    with simulated_gpu():
        choose_kernels(kernels, mode, Setting(DEVICE))
    assert [kernel.fused for kernel in kernels] == fused


def test_every_program_compiles_for_sm80_and_sm90_once_whatever_the_lengths(data_bin, tmp_path):
    tests = Path(__file__).parents[1]
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "cuda.compile_programs", data_bin]
    result = json.loads(subprocess.run(command, cwd=tests, env=environment, stdout=subprocess.PIPE, check=True).stdout)
    sources = (tests.parent / "fairseq_syntax/kernels/gpu").glob("*.py")
    programs = sum(path.read_text().count("@triton.jit(do_not_specialize") for path in sources)
    assert [len(result["compiled"][target]) for target in ("80", "90")] == [programs] * 2
    assert result["compiled for later batches"] == 0
