"""Weights that were trained without a revision keep their meaning, by whatever way a model gets them."""

import shutil

import pytest
import torch
from fairseq import checkpoint_utils
from helpers import as_flags, fairseq, make_batch, make_task, tiny_sizes, train, training_flags

from fairseq_syntax.common.errors import InputError

STILL = ["--lr", 0]


def loaded(path, data_bin):
    """A checkpoint's logits for one batch, and its model's config."""
    task = make_task(data_bin)
    (model,), config = checkpoint_utils.load_model_ensemble([str(path)], task=task)
    return model.eval()(**make_batch(task, [0, 1, 2])["net_input"])[0], config.model


def without_option(path, name):
    """Make a checkpoint that opted out look like one from before that option existed."""
    checkpoint = torch.load(path)
    del checkpoint["cfg"]["model"][name]
    checkpoint["cfg"]["model"]["given_options"] = checkpoint["cfg"]["model"]["given_options"].replace(name, "")
    torch.save(checkpoint, path)
    return path


@pytest.fixture(scope="module")
def earlier(data_bin, tmp_path_factory):
    """An earlier release's checkpoint, and its logits."""
    path = train(data_bin, "lstm_baseline", tmp_path_factory.mktemp("earlier"), "--no-attention-scale", updates=5)
    logits = loaded(path, data_bin)[0]
    return without_option(path, "no_attention_scale"), logits


def test_an_earlier_checkpoint_decodes_without_the_scale_that_a_new_one_has(data_bin, earlier, tmp_path):
    path, logits = earlier
    assert torch.equal(loaded(path, data_bin)[0], logits)
    checkpoint = torch.load(train(data_bin, "lstm_baseline", tmp_path, updates=1))
    checkpoint["model"] |= torch.load(path)["model"]
    torch.save(checkpoint, tmp_path / "scaled.pt")
    assert not torch.equal(loaded(tmp_path / "scaled.pt", data_bin)[0], logits)


@pytest.mark.parametrize(
    ("arch", "flag"),
    [("lstm_baseline", "--restore-file"), ("lstm_baseline", "--finetune-from-model"), ("tree_gru", "--base-model")],
)
def test_training_from_an_earlier_checkpoint_keeps_and_records_its_attention(data_bin, earlier, tmp_path, arch, flag):
    path, expected = earlier
    flags = [*STILL, flag, path]
    for updates in (6, 7):  # the same command then goes on from its own checkpoint
        logits, config = loaded(train(data_bin, arch, tmp_path, *flags, updates=updates), data_bin)
        assert torch.equal(logits, expected) and config.no_attention_scale
        flags = STILL if flag == "--restore-file" else flags


def test_an_earlier_checkpoint_resumes_under_fairseqs_own_task(data_bin, earlier, tmp_path):
    path, expected = earlier
    shutil.copy(path, tmp_path)
    model = ["--user-dir", "fairseq_syntax", "--arch", "lstm_baseline", *as_flags(tiny_sizes("lstm"))]
    fairseq("train", data_bin, *model, *training_flags(tmp_path, 6), *STILL)
    assert torch.equal(loaded(tmp_path / "checkpoint_last.pt", data_bin)[0], expected)


@pytest.mark.parametrize("flag", ["--restore-file", "--finetune-from-model", "--base-model"])
def test_weights_with_the_scale_cannot_opt_out(data_bin, tmp_path, flag):
    scaled = train(data_bin, "lstm_baseline", tmp_path / "scaled", updates=1)
    with pytest.raises(InputError, match="no --no-attention-scale"):
        train(data_bin, "lstm_baseline", tmp_path, flag, scaled, "--no-attention-scale")
