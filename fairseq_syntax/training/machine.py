"""Where a model is trained. The same settings give other weights on another machine, so a checkpoint records it."""

import platform
import subprocess
from functools import cache
from pathlib import Path
from typing import TypedDict

import torch

from fairseq_syntax.version import VERSION


class Machine(TypedDict):
    precision: str  # fp32, bf16, fp16 or amp
    threads: int  # of each process
    hardware: str
    devices: int
    version: str


def this_machine(device: torch.device, precision: str, devices: int = 1) -> Machine:
    return Machine(
        precision=precision,
        threads=torch.get_num_threads(),
        hardware=torch.cuda.get_device_name(device) if device.type == "cuda" else processor_name(),
        devices=devices,
        version=code_version(),
    )


def processor_name() -> str:
    cpu_info = Path("/proc/cpuinfo")
    lines = cpu_info.read_text().splitlines() if cpu_info.exists() else []
    return next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine())


@cache
def code_version() -> str:
    """Return this package's version, and in a clone also its commit, as in `1.2.0+0a1b2c3`."""
    commit = _commit_of(Path(__file__).parents[2])
    return f"{VERSION}+{commit}" if commit else VERSION


def _commit_of(folder: Path) -> str:
    if not (folder / ".git").exists():
        return ""
    # Through a shell, a machine without git prints no commit instead of raising an error.
    described = subprocess.run("git describe --always --dirty", shell=True, cwd=folder, capture_output=True, text=True)
    return described.stdout.strip()
