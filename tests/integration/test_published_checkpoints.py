"""fairseq's checkpoints as they are published, and files that only look like one."""

import argparse
import gzip
import io
import tarfile
import zipfile

import numpy as np
import pytest
import safetensors.torch
import torch
from experiments import experiment
from fairseq import checkpoint_utils
from fairseq.logging import meters
from helpers import fresh_model, lines_of, log_probs, make_batch, make_task, syntax, train, write_lines

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.corpus.text.pipeline import load_pipelines


@pytest.fixture(scope="module")
def stock(data_bin, tmp_path_factory):
    return train(data_bin, "transformer", tmp_path_factory.mktemp("stock"))


def as_in_fairseq_0_9(state, path, monkeypatch):
    kept = {}
    for kind in (meters.AverageMeter, meters.TimeMeter, meters.StopwatchMeter):
        monkeypatch.setattr(kind, "__module__", "fairseq.meters")
        kept[kind.__name__] = kind()
    flags = {name: value for name, value in vars(state["cfg"]["model"]).items() if value is not None}
    old = {"args": argparse.Namespace(**flags), "extra_state": {"train_meters": kept, "epoch": 1}}
    old |= {name: state[name] for name in ("model", "optimizer_history")}
    torch.save(old, path, _use_new_zipfile_serialization=False)


def as_under_numpy_1(state, path, monkeypatch):
    state["extra_state"]["bleu"] = [np.float64(1), np.arange(4)]
    torch.save(state, content := io.BytesIO())
    with zipfile.ZipFile(content) as new, zipfile.ZipFile(path, "w") as old:
        for name in new.namelist():
            old.writestr(name, new.read(name).replace(b"numpy._core.", b"numpy.core."))
    assert b"numpy.core." in path.read_bytes()


@pytest.mark.parametrize("save", [as_in_fairseq_0_9, as_under_numpy_1])
@torch.no_grad()
def test_an_older_checkpoint_is_the_same_base(data_bin, stock, tmp_path, monkeypatch, save):
    save(torch.load(stock), tmp_path / "old.pt", monkeypatch)
    task = make_task(data_bin)
    models = [fresh_model(task, "transformer_baseline", base_model=str(path)) for path in (stock, tmp_path / "old.pt")]
    torch.testing.assert_close(*(log_probs(model, make_batch(task, range(4))) for model in models))


def packed(path, checkpoint):
    with tarfile.open(path, "w") as archive:
        archive.add(checkpoint)


def zipped(path, checkpoint):
    with zipfile.ZipFile(path, "w") as archive:
        archive.write(checkpoint)


@pytest.mark.parametrize(
    ("name", "write", "expected"),
    [
        ("model.tar", packed, "is an archive"),
        ("model.zip", zipped, "is an archive"),
        ("model.pt.gz", lambda path, stock: path.write_bytes(gzip.compress(stock.read_bytes())), "is an archive"),
        ("model.npz", lambda path, _: np.savez(path, Wemb=np.zeros(3)), "holds arrays of NumPy"),
        (
            "model.safetensors",
            lambda path, _: safetensors.torch.save_file({"a": torch.ones(2)}, path),
            "as safetensors",
        ),
        ("pytorch_model.bin", lambda path, _: torch.save({"shared": torch.ones(2)}, path), "is a file of PyTorch"),
        ("tensor.pt", lambda path, _: torch.save([torch.ones(2)], path), "is a file of PyTorch"),
        (
            "whole.pt",
            lambda path, _: torch.save(torch.nn.ReLU(), path),
            "an object of torch.nn.modules.activation.ReLU",
        ),
        ("model.pt", lambda path, _: path.write_text("version https://git-lfs.github.com/spec/v1\n"), "Git LFS"),
        ("model.pt", lambda path, _: path.write_text("<!DOCTYPE html>\n<title>Sign in</title>"), "is a web page"),
        ("dict.txt", lambda path, _: path.write_text("the 12\n"), "is no checkpoint"),
    ],
)
def test_a_whole_file_is_named_for_what_it_is_and_never_called_damaged(stock, tmp_path, name, write, expected):
    write(tmp_path / name, stock)
    with pytest.raises(InputError, match=expected) as error:
        checkpoint_utils.load_checkpoint_to_cpu(str(tmp_path / name))
    assert "damaged" not in str(error.value)


@pytest.mark.parametrize(
    "tokens",
    [
        "It &apos;s a well @-@ kept &quot; garden &quot; .",
        "It &apos;s a well-kept &quot; garden &quot; .",
        'It \'s a well @-@ kept " garden " .',
    ],
)
def test_text_is_cut_as_the_dictionaries_of_the_base_show_and_is_restored(tmp_path, forked, tokens):
    line, pair = 'It\'s a well-kept "garden".', ["en", "nl"]
    (tmp_path / "corpus").mkdir()
    for language, (raw, cut) in zip(pair, [(line, tokens), ("Een tuin.", "Een tuin .")], strict=True):
        write_lines(tmp_path / f"text.{language}", [cut])
        for split in ("train", "valid", "test"):
            write_lines(tmp_path / f"corpus/{split}.{language}", [raw])
    text = ["--trainpref", tmp_path / "text", "--validpref", tmp_path / "text"]
    syntax("prepare", "-s", pair[0], "-t", pair[1], *text, "--destdir", tmp_path / "bin")
    base = train(tmp_path / "bin", "transformer", tmp_path / "base")
    flags = ["--data", tmp_path / "corpus", "--keep-repeats", "--methods", "baseline", "--work", tmp_path / "work"]
    experiment("en-nl", *flags, "--base-model", base, "--until", "data")
    files = tmp_path / "work/en-nl/own-small/data/files"
    assert lines_of(files / "train.en") == [tokens]
    assert load_pipelines(files / "text.json")[0].detokenize(tokens.split()) == line
