"""Two gloo processes on this machine."""

import os
import socket
import subprocess
import sys

import pytest
import torch
from helpers import FUSED, PLUGIN, as_flags, exit_code, fork, shell, tiny_sizes, train, training_flags, weights

GLOO = ["--distributed-backend", "gloo", "--ddp-backend", "legacy_ddp", "--distributed-world-size", 2]
# Three batches an epoch, so one process has none for every second update, and none at all to validate.
UNEVEN = [*FUSED, "--batch-size", 4, "--batch-size-valid", 16, "--adam-eps", 1e-4, "--lr", 0.01]


def free_port():
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        return server.getsockname()[1]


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
        ("transformer_forest_soe", ["--batch-size", 16]),  # one process never has a batch
    ],
)
def test_two_processes_make_the_updates_of_one_with_update_freq_2(data_bin, tmp_path, arch, flags):
    def worker(rank, port):
        place = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "WORLD_SIZE": 2, "RANK": rank, "LOCAL_RANK": rank}
        os.environ.update({name: str(value) for name, value in place.items()})
        train(data_bin, arch, tmp_path, *UNEVEN, *flags, *GLOO, updates=4)

    port = free_port()
    assert [exit_code(process) for process in [fork(worker, rank, port) for rank in range(2)]] == [0, 0]
    assert_equals_one_process(tmp_path, data_bin, arch, *UNEVEN, *flags)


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
