"""How many operations a training step launches. These are what its graph holds."""

import pytest
from fairseq.logging import metrics
from helpers import make_batch, make_model, make_task, syntax, write_pair

from benchmarks.speed.contenders import ours
from simulated_cuda.device.machine import simulated_gpu, skip
from simulated_cuda.device.tensors import WAITS
from simulated_cuda.passes import moved, train_step

SENTENCES, TOKENS, LEVELS = 80, 50, 12
MOST = {"lstm_baseline": 600, "tree_gru": 950}


@pytest.fixture(scope="module")
def long_bin(tmp_path_factory):
    """49 words and the end of the sentence on each side. Every level of a tree has left and right children."""
    folder, words, middle = tmp_path_factory.mktemp("long"), TOKENS - 1, TOKENS // 2
    prefix = write_pair(folder / "train", [" ".join("w" * words)] * SENTENCES)
    (folder / "train.xx").write_text((folder / "train.en").read_text())

    def head(word):
        towards_middle = word + (1 if word < middle else -1)
        return 0 if word == middle else towards_middle if abs(word - middle) <= LEVELS - 2 else middle

    tree = "".join(f"{word}\tw\t_\t_\t_\t_\t{head(word)}\tdep\t_\t_\n" for word in range(1, words + 1))
    (folder / "train.en.conllu").write_text(f"{tree}\n" * SENTENCES)
    syntax(
        "prepare", "-s", "en", "-t", "xx", "--trainpref", prefix, "--layers", "dependency", "--destdir", folder / "bin"
    )
    return folder / "bin"


@pytest.mark.parametrize("arch", [*MOST, "transformer_baseline"])
def test_the_fused_path_launches_fewer(long_bin, arch):
    task = make_task(long_bin)
    sizes = {"encoder_layers": 6, "decoder_layers": 6, "dropout": 0.1} if arch.startswith("transformer") else {}
    model = make_model(task, arch, **sizes or {"decoder_dropout_out": 0.5}).train()
    batch = make_batch(task, range(SENTENCES))
    assert batch["target"].shape == batch["net_input"]["src_tokens"].shape == (SENTENCES, TOKENS)
    assert all(len(trees["levels"]) == LEVELS for trees in batch["net_input"].get("syntax", {}).values())
    with simulated_gpu(skip):
        plain, fused = (train_step(task, *moved(model, batch), "bf16", fused).operations for fused in (False, True))
    assert fused < plain and fused <= MOST.get(arch, plain)


def test_an_update_without_graphs_waits_only_for_the_norm_and_the_two_losses(data_bin):
    with simulated_gpu(skip):
        trainer = ours("lstm_baseline_small", "--precision bf16 --kernels plain").trainer(data_bin, "cuda")
        dataset = trainer.task.dataset("train")
        for _ in range(2):  # the first update also sets up the optimizer
            WAITS.clear()
            with metrics.aggregate("train_inner"):
                trainer.train_step([dataset.collater([dataset[0]])])
    assert WAITS.total() == 3
