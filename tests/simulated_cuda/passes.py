"""A training step and a search on the simulated device, in each precision."""

import copy
from typing import NamedTuple

import torch
from fairseq import utils
from fairseq.dataclass.configs import GenerationConfig

from fairseq_syntax.model.kernels.base import Kernel
from fairseq_syntax.training.criterion import FusedCriterion
from simulated_cuda.device.tensors import DEVICE, OPERATIONS, WAITS

AUTOCAST = {"fp32": None, "bf16": torch.bfloat16, "amp": torch.float16, "fp16": None}
STEPS = 4


class Step(NamedTuple):
    gradients: torch.Tensor
    operations: int
    waits: dict


def moved(model, batch, precision="fp32", device=DEVICE):
    """Copies on the device, as fairseq's trainer would make them."""
    model, batch = copy.deepcopy(model).to(device), utils.apply_to_sample(lambda tensor: tensor.to(device), batch)
    return (model.half(), utils.apply_to_sample(_half, batch)) if precision == "fp16" else (model, batch)


def _half(tensor):
    return tensor.half() if tensor.dtype == torch.float32 else tensor


def train_step(task, model, batch, precision="fp32", fused=False):
    criterion = FusedCriterion(task, False, 0.1)
    for module in (*model.modules(), *criterion.modules()):
        if isinstance(module, Kernel):
            module.fused = fused
    OPERATIONS.clear(), WAITS.clear()
    with torch.autocast("cuda", AUTOCAST[precision], enabled=bool(AUTOCAST[precision])):
        loss = criterion(model, batch)[0]
    gradients = torch.autograd.grad(loss, [weight for weight in model.parameters() if weight.requires_grad])
    counts = OPERATIONS.total(), dict(WAITS)
    return Step(torch.cat([gradient.cpu().flatten().float() for gradient in gradients]), *counts)


def search(task, model, batch):
    """The best hypotheses' scores after exactly STEPS steps, and how often the host waited."""
    generator = task.build_generator([model], GenerationConfig(beam=2, min_len=STEPS - 1, max_len_b=STEPS - 1))
    WAITS.clear()
    hypotheses = task.inference_step(generator, [model], batch)
    waits = WAITS.total()
    assert all(best["tokens"].device == batch["id"].device for best, _ in hypotheses)
    return torch.stack([best["score"].cpu() for best, _ in hypotheses]), waits


def error(found, expected):
    return ((found - expected).norm() / expected.norm()).item()
