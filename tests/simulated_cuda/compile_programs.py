"""Compiles what models of paper width launch, through Triton's own cache. It cannot run beside the interpreter."""

import simulated_cuda.device  # noqa: F401

# isort: split
import json
import sys
from collections import defaultdict
from types import SimpleNamespace

import torch
import triton
from helpers import fresh_model, make_batch, make_task
from triton.backends.compiler import GPUTarget

from fairseq_syntax.model.kernels import loss
from fairseq_syntax.model.kernels.base import Setting
from fairseq_syntax.model.kernels.decoder import DecoderSteps
from fairseq_syntax.model.kernels.loss import SmoothedLoss
from fairseq_syntax.model.kernels.tree import TreePass
from simulated_cuda.device.machine import simulated_gpu
from simulated_cuda.passes import moved, train_step

BINARIES = defaultdict(lambda: defaultdict(set))  # by target and program
PAPER_WIDTH = [DecoderSteps(1024, 2048, True), DecoderSteps(1024, 2048, False), TreePass(512, 2, 1)]
PAPER_WIDTH += [TreePass(512, 1, 2), SmoothedLoss(32_000)]
SMALL = {"encoder_embed_dim": 16, "decoder_embed_dim": 16, "encoder_layers": 1, "decoder_layers": 1}


def compiler(*capabilities):
    def compile_program(program, grid, arguments, constants):
        for capability in capabilities:
            driver = SimpleNamespace(
                get_current_device=lambda capability=capability: capability,
                get_current_stream=lambda device: 0,
                get_current_target=lambda capability=capability: GPUTarget("cuda", capability, 32),
            )
            triton.runtime.driver.set_active(driver)
            binary = program.warmup(*arguments, grid=grid, **constants)
            assert binary.asm["cubin"]
            BINARIES[capability][f"{program.fn.__module__}.{program.fn.__name__}"].add(binary.hash)

    return compile_program


def compilations():
    return sum(len(hashes) for programs in BINARIES.values() for hashes in programs.values())


def compile_paper_widths():
    for dtype in (torch.float32, torch.bfloat16, torch.float16):
        for kernel in PAPER_WIDTH:
            inputs = kernel.example(Setting(torch.device("cuda", 0), dtype, dtype))
            sum(result.sum() for result in kernel.fused_form(*inputs)).backward()


def compilations_for_later_batches(data_bin):
    loss.CHUNK_LOGITS, later = 7 * 64, 0
    for arch, sizes in (
        ("tree_gru", {"encoder_hidden_size": 9, "decoder_hidden_size": 9}),
        ("transformer_baseline", {}),
    ):
        task = make_task(data_bin)
        model = fresh_model(task, f"{arch}_small", **SMALL | sizes).train()
        for number, indices in enumerate(([0, 1], [2], [3, 4, 5], [*range(12), *range(4)])):
            before = compilations()
            train_step(task, *moved(model, make_batch(task, indices)), "bf16", fused=True)
            later += (compilations() - before) * bool(number)
    return later


if __name__ == "__main__":
    with simulated_gpu(compiler(80, 90)):
        compile_paper_widths()
    with simulated_gpu(compiler(90)):
        later = compilations_for_later_batches(sys.argv[1])
    print(
        json.dumps(
            {"compiled": {key: list(names) for key, names in BINARIES.items()}, "compiled for later batches": later}
        )
    )
