"""Two gloo processes on this machine."""

import os
import subprocess
import sys
from fractions import Fraction

import pytest
import torch
from fairseq.models import distributed_fairseq_model
from helpers import (
    FUSED,
    PLUGIN,
    as_flags,
    exit_code,
    fork,
    free_port,
    shell,
    tiny_sizes,
    train,
    training_flags,
    weights,
)
from torch.nn.parallel import DistributedDataParallel

from fairseq_syntax.common.errors import InputError

REFUSED = 3
STOCK_TASK = ["--task", "translation"]
GLOO = ["--distributed-backend", "gloo", "--ddp-backend", "legacy_ddp", "--distributed-world-size", 2]
# Three batches an epoch, so one process has none for every second update, and none at all to validate.
UNEVEN = [*FUSED, "--batch-size", 4, "--batch-size-valid", 16, "--adam-eps", 1e-4, "--lr", 0.01]


def on_two_processes(data_bin, arch, folder, *flags, updates=4):
    """Train, and return the exit code of each process."""

    def worker(rank, port):
        place = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "WORLD_SIZE": 2, "RANK": rank, "LOCAL_RANK": rank}
        os.environ.update({name: str(value) for name, value in place.items()})
        # fairseq names a GPU to torch's wrapper even for a model on the CPU, which torch refuses.
        distributed_fairseq_model.DistributedDataParallel = lambda device_ids, output_device, **options: (
            DistributedDataParallel(**options)
        )
        try:
            train(data_bin, arch, folder, *UNEVEN, *GLOO, *flags, updates=updates)
        except InputError:
            sys.exit(REFUSED)

    port = free_port()
    return [exit_code(process) for process in [fork(worker, rank, port) for rank in range(2)]]


def assert_equals_one_process(folder, data_bin, arch, *flags):
    alone = weights(train(data_bin, arch, folder / "alone", *flags, "--update-freq", 2, updates=4))
    torch.testing.assert_close(weights(folder / "checkpoint_last.pt"), alone, atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("arch", "flags"),
    [
        ("lstm_sawr", []),
        ("transformer_sawr", ["--live-parser"]),
        ("tree_gru", []),
        ("transformer_tree_linear", ["--syntax-layer", "constituency"]),
        ("forest_soa", []),
        ("transformer_tree_targets", []),
        (
            "tree_targets",
            [
                "--ddp-backend=pytorch_ddp",
                "--find-unused-parameters",
                "--criterion=cross_entropy",
                "--objective-warmup=2",
            ],
        ),
        ("transformer_forest_soe", ["--batch-size", 16]),  # one process never has a batch
    ],
)
def test_two_processes_make_the_updates_of_one_with_update_freq_2(data_bin, tmp_path, arch, flags):
    assert on_two_processes(data_bin, arch, tmp_path, *flags) == [0, 0]
    assert_equals_one_process(tmp_path, data_bin, arch, *UNEVEN, *flags)


@pytest.mark.parametrize(
    ("arch", "flags", "stop"),
    [("tree_gru", [], 2), ("transformer_sawr", [], 3), ("lstm", STOCK_TASK, 3)],
)
def test_a_resumed_run_equals_an_unbroken_one(data_bin, tmp_path, arch, flags, stop):
    """An epoch has two updates, so one run stops at an epoch's end and the others within one."""
    flags = [*flags, "--dropout", 0.2]
    for folder, updates in (("unbroken", 6), ("resumed", stop), ("resumed", 6)):
        assert on_two_processes(data_bin, arch, tmp_path / folder, *flags, updates=updates) == [0, 0]
    unbroken, resumed = (torch.load(tmp_path / folder / "checkpoint_last.pt") for folder in ("unbroken", "resumed"))
    torch.testing.assert_close(resumed["model"], unbroken["model"], atol=0, rtol=0)
    assert [attempt["num_updates"] for attempt in resumed["optimizer_history"]] == [stop, 6]


@pytest.mark.parametrize(("arch", "flag"), [("lstm_baseline", "--finetune-from-model"), ("tree_gru", "--base-model")])
def test_two_processes_start_from_a_trained_model_and_go_on(data_bin, tmp_path, arch, flag):
    flags = [flag, train(data_bin, "lstm_baseline", tmp_path / "start", "--seed", 7), "--addition-dropout", 0]
    for updates in (2, 4):
        assert on_two_processes(data_bin, arch, tmp_path, *flags, updates=updates) == [0, 0]
    assert_equals_one_process(tmp_path, data_bin, arch, *UNEVEN, *flags)
    (machine,) = torch.load(tmp_path / "checkpoint_last.pt")["task_state"]["machines"]
    assert machine["devices"] == 2


def test_every_process_refuses_a_wrong_checkpoint(data_bin, tmp_path):
    path = train(data_bin, "forest_soa", tmp_path, *UNEVEN)
    assert on_two_processes(data_bin, "forest_soe", tmp_path) == [REFUSED, REFUSED]
    assert on_two_processes(data_bin, "forest_soa", tmp_path, "--optimizer", "adam") == [REFUSED, REFUSED]
    torch.save(torch.load(path) | {"extra": Fraction(1, 2)}, path)  # a type that only an unprotected load accepts
    assert on_two_processes(data_bin, "forest_soa", tmp_path) == [REFUSED, REFUSED]


def arguments(data_bin, folder):
    model = ["--arch", "tree_gru", *as_flags(tiny_sizes("tree_gru"))]
    return [data_bin, *PLUGIN, *model, *training_flags(folder, 4), *UNEVEN, *GLOO]


def test_torchrun(data_bin, tmp_path):
    launch = ["--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--master-port", free_port()]
    result = shell("torchrun", *launch, "-m", "fairseq_cli.train", *arguments(data_bin, tmp_path), timeout=180)
    assert result.returncode == 0, result.stderr
    assert_equals_one_process(tmp_path, data_bin, "tree_gru", *UNEVEN)


def test_the_processes_that_fairseq_spawns_load_the_hook_and_the_plugin(data_bin, tmp_path):
    # fairseq spawns one process per GPU, so the parent is told of two.
    parent = "import torch; torch.cuda.device_count = lambda: 2; from fairseq_cli.train import cli_main; cli_main()"
    command = [sys.executable, "-c", parent, *map(str, arguments(data_bin, tmp_path))]
    result = subprocess.run(command, capture_output=True, text=True, check=False, timeout=180)
    assert result.returncode == 0, result.stderr
    assert "training on 2 devices" in result.stdout + result.stderr
    assert_equals_one_process(tmp_path, data_bin, "tree_gru", *UNEVEN)
