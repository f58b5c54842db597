"""What each format version stored still opens and gives the same results. make_stored.py generated these files."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest
import torch
from helpers import FUSED, generate, interactive, scores, syntax, train, translations
from make_stored import ARCHITECTURES
from safetensors.torch import load_file

from fairseq_syntax.data.manifest import FORMAT_VERSION
from fairseq_syntax.kernels.packing import WEIGHT_LEVELS
from fairseq_syntax.portable.quantized import dequantized

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def folder(request, tmp_path):
    return shutil.copytree(STORED / str(request.param), tmp_path / "stored")


@pytest.fixture
def expected(folder):
    return json.loads((folder / "expected.json").read_text(encoding="utf-8"))


def test_the_data_bin_is_whole_and_takes_a_new_layer(folder, expected):
    assert syntax("show", folder / "bin", "--split", "train", "--index", 0) == expected["show"]
    parser = ["--dependency-parser", folder / "dependency"]
    syntax("prepare", "--destdir", folder / "bin", "--layers", "states:second", *parser)
    assert "all 8 sentences are right" in syntax("check", folder / "bin")


@pytest.mark.parametrize(("kind", "file_format"), [("dependency", "conllu"), ("constituency", "ptb")])
def test_parsers_give_the_same_trees(folder, expected, kind, file_format):
    assert syntax("parse", "--parser", folder / kind, "--format", file_format, folder / "train.en") == expected[kind]


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_checkpoints_give_the_same_translations_from_stored_layers_and_from_parsers(folder, expected, name):
    model = (folder / "bin", folder / f"{name}.pt")
    for output in (generate(*model, "--gen-subset", "train"), interactive(*model, folder / "train.en")):
        assert translations(output) == expected[name]["translations"]
        assert scores(output) == pytest.approx(expected[name]["scores"], abs=1e-3)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_training_goes_on(folder, name):
    (folder / f"{name}.pt").rename(folder / "checkpoint_last.pt")
    state = torch.load(train(folder / "bin", ARCHITECTURES[name], folder, *FUSED, updates=401))
    assert {moments["step"].item() for moments in state["last_optimizer_state"]["state"].values()} == {401}


def test_the_exported_model_translates_as_it_did(folder, expected):
    assert syntax("translate", folder / "model", folder / "raw.en") == expected["translate"]


def test_the_stored_quantized_model_translates_as_it_did(tmp_path):
    """Version 2 of the exported model: the model of version 1's folder, with --quantize int8."""
    with tarfile.open(STORED / "model-2.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    for precision, flags in (("int8", []), ("fp32", ["--precision", "fp32"])):
        translated = syntax("translate", tmp_path / "model", STORED / "1/raw.en", *flags)
        assert translated == (tmp_path / f"expected.{precision}.txt").read_text(encoding="utf-8")
    for member in ("member0.safetensors", "member1.safetensors"):
        rounded, exact = dequantized(load_file(tmp_path / "model" / member)), load_file(STORED / "1/model" / member)
        assert rounded.keys() == exact.keys()
        for name, weight in exact.items():
            half_a_step = weight.abs().max() / WEIGHT_LEVELS / 2
            assert (rounded[name] - weight).abs().max() <= half_a_step * 1.001
