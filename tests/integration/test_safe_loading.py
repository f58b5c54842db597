"""Nothing that is opened runs code."""

import json
import os
import shutil
from argparse import Namespace

import pytest
import torch
from fairseq import utils
from helpers import generate, make_task, syntax_error

from fairseq_syntax.common.errors import InputError


class MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_a_checkpoints_pickle_is_not_run(data_bin, tmp_path):
    torch.save({"model": MakesFolder(tmp_path / "ran")}, tmp_path / "bad.pt")
    with pytest.raises(InputError, match="bad.pt .* could run code"):
        generate(data_bin, tmp_path / "bad.pt")
    assert not (tmp_path / "ran").exists()


def test_a_checkpoints_settings_are_not_run(data_bin, checkpoint, tmp_path):
    state = torch.load(checkpoint("lstm_baseline"))
    code = f"__import__('os').mkdir({str(tmp_path / 'ran')!r})"
    state["cfg"]["model"] = Namespace(_name="fconv", arch="fconv", encoder_layers=code)
    torch.save(state, tmp_path / "bad.pt")
    with pytest.raises(InputError, match="is code, which is never run"):
        generate(data_bin, tmp_path / "bad.pt")
    assert not (tmp_path / "ran").exists()
    assert utils.eval_str_list(" [1, -2] * 2 + [1e1]", int) == [1, -2, 1, -2, 10]


def test_a_parsers_files_are_not_run(corpus, dependency_parser, tmp_path):
    folder = shutil.copytree(dependency_parser, tmp_path / "parser")
    torch.save(MakesFolder(tmp_path / "ran"), folder / "weights.safetensors")
    assert "is damaged" in syntax_error("parse", "--parser", folder, "--format", "conllu", corpus / "test.en")
    (tmp_path / "new").mkdir()
    torch.save(MakesFolder(tmp_path / "ran"), tmp_path / "new/training-state.pt")
    trees = ["--train", corpus / "test.en.conllu", "--dev", corpus / "test.en.conllu"]
    assert "is damaged" in syntax_error("train-parser", "dependency", *trees, "--out", tmp_path / "new")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("old", "new"), [('"<i4"', '"O"'), ('"heads"', '"../heads"'), ('"valid"', '"../valid"')])
def test_a_manifest_chooses_no_object_arrays_and_no_paths(data_bin, tmp_path, old, new):
    manifest = shutil.copytree(data_bin, tmp_path / "bin") / "syntax/manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text().replace(old, new))))
    assert "manifest.json is damaged" in syntax_error("check", tmp_path / "bin")


def test_a_file_that_fairseq_would_read_with_a_shell_is_refused(tmp_path):
    (tmp_path / "train.en-xx.en.fasta").touch()
    with pytest.raises(InputError, match="fasta is no binarized text"):
        make_task(tmp_path)
