"""Whole `fairseq-train` runs as users start them: a new process, a default environment, and no batch seen twice."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.speed.contenders import COMMON, Contender
from benchmarks.speed.instruments import rates
from fairseq_syntax.common.progress import progress
from fairseq_syntax.training.process import KERNEL_CACHES

# As the fairseq-train script, but also where no .pth file has installed the import hook.
TRAIN = "import fairseq_syntax_compat; from fairseq_cli.train import cli_main; cli_main()"
TUNING = ("LD_PRELOAD", *KERNEL_CACHES)
LIMITS = "--max-source-positions 51 --max-target-positions 51 --skip-invalid-size-inputs-valid-test"


def compare_runs(
    contenders: list[Contender], data: Path, device: str, updates: int, rounds: int, batch_size: int
) -> list[dict[str, Any]]:
    """All have one seed, and so the same batches."""
    extent = f"--max-update {updates} --batch-size {batch_size} {LIMITS} --distributed-world-size 1"
    extent += " --disable-validation --no-save --log-format none" + " --cpu" * (device == "cpu")
    times: dict[str, list[float]] = {contender.name: [] for contender in contenders}
    for contender in progress(contenders * rounds, "training"):
        plugin = "--user-dir fairseq_syntax" * ("syntax_translation" in contender.flags)
        times[contender.name].append(_seconds(data, f"{plugin} {COMMON} {contender.flags} {extent}"))
    return rates(times, updates, "updates/s")


def _seconds(data: Path, flags: str) -> float:
    """fairseq's own figure, which runs from before the first batch is loaded to after the last update."""
    environment = {name: value for name, value in os.environ.items() if name not in TUNING}
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", TRAIN, str(data), "--save-dir", folder, *shlex.split(flags)]
        run = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if not (done := re.search(r"done training in ([\d.]+) seconds", run.stdout + run.stderr)):
        raise RuntimeError(f"fairseq-train {flags} failed:\n{run.stderr[-2000:]}")
    return float(done[1])
