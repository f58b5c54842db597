"""The Triton programs: their arithmetic in Triton's interpreter, and their compilation for two kinds of GPU."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import make_batch, make_model, make_task

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.model.kernels import loss
from fairseq_syntax.model.kernels.base import Kernel, Setting
from fairseq_syntax.model.kernels.choice import choose_kernels, relative_error
from fairseq_syntax.model.kernels.decoder import DecoderSteps
from fairseq_syntax.model.kernels.gpu import decoder
from fairseq_syntax.model.kernels.loss import SmoothedLoss
from fairseq_syntax.model.kernels.tree import TreePass
from simulated_cuda.device.machine import simulated_gpu
from simulated_cuda.device.tensors import DEVICE, OPERATIONS
from simulated_cuda.passes import error, moved, train_step

# Odd sizes. The trees and the vocabulary take two blocks, and the wide decoder takes five tiles of positions.
KERNELS = [DecoderSteps(5, 7, True), DecoderSteps(33, 2049, False), TreePass(259, 2, 1), TreePass(3, 1, 2)]
KERNELS += [SmoothedLoss(4099)]
SETTINGS = [
    (Setting(DEVICE), 1e-5),
    (Setting(DEVICE, torch.bfloat16), 4e-2),
    (Setting(DEVICE, torch.float16), 5e-3),
    (Setting(DEVICE, torch.float16, torch.float16), 5e-3),
]


@pytest.mark.parametrize(("setting", "tolerance"), SETTINGS, ids=["fp32", "bf16", "amp", "fp16"])
@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: f"{kernel.name} {kernel.sizes}")
def test_a_program_equals_its_reference(monkeypatch, kernel, setting, tolerance):
    monkeypatch.setattr(loss, "CHUNK_LOGITS", 2 * 4099)
    OPERATIONS.clear()
    with simulated_gpu():
        assert relative_error(kernel, setting) < tolerance
    assert OPERATIONS["triton"] > 1


def test_awkward_trees_give_the_same_on_either_path(own_bin):
    task = make_task(own_bin)
    model = make_model(task, "transformer_tree_gru")
    for indices in ([0, 1, 2, 3, 4], [3], [4, 3]):  # the fourth line is empty
        batch = make_batch(task, indices)
        with simulated_gpu():
            fused = train_step(task, *moved(model, batch), fused=True)
        assert error(fused.gradients, train_step(task, model, batch).gradients) < 1e-5


def fused_kernels(model):
    return {module.name for module in model.modules() if isinstance(module, Kernel) and module.fused}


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
    with simulated_gpu():
        choose_kernels([model], "auto", Setting(DEVICE))
        assert fused_kernels(model) == {"Tree-GRU"}
        assert "the fused recurrent decoder" in caplog.text and "takes the plain path" in caplog.text
        with pytest.raises(InputError, match=f"the fused recurrent decoder {message}.*--kernels auto"):
            choose_kernels([model], "fused", Setting(DEVICE))
        choose_kernels([model], "plain", Setting(DEVICE))
    assert not fused_kernels(model)


def test_the_check_leaves_the_random_numbers_and_the_weights_names_alone(data_bin):
    model, before = make_model(make_task(data_bin), "tree_gru"), torch.get_rng_state()
    names = list(model.state_dict())
    with simulated_gpu():
        choose_kernels([model], "fused", Setting(DEVICE))
    assert fused_kernels(model) and torch.equal(torch.get_rng_state(), before) and list(model.state_dict()) == names


def test_every_program_compiles_for_sm80_and_sm90_once_whatever_the_lengths(data_bin, tmp_path):
    tests = Path(__file__).parents[1]
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "simulated_cuda.compile_programs", data_bin]
    result = json.loads(subprocess.run(command, cwd=tests, env=environment, stdout=subprocess.PIPE, check=True).stdout)
    sources = (tests.parent / "fairseq_syntax/model/kernels/gpu").glob("*.py")
    programs = sum(path.read_text().count("@triton.jit(do_not_specialize") for path in sources)
    assert [len(result["compiled"][target]) for target in ("80", "90")] == [programs] * 2
    assert result["compiled for later batches"] == 0
