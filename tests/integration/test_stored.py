"""What earlier releases stored still opens and gives the same results.

make_stored.py generated the folders. `1` and the archive `recipe-1` come from release e03dc62.
"""

import json
import re
import shutil
import tarfile
from pathlib import Path

import pytest
import torch
from fairseq import checkpoint_utils
from helpers import (
    FUSED,
    PLUGIN,
    fairseq,
    generate,
    interactive,
    scores,
    syntax,
    syntax_error,
    train,
    training_flags,
    translations,
    weights,
)
from make_stored import ARCHITECTURES
from safetensors.torch import load_file

from fairseq_syntax.export.quantized import dequantized
from fairseq_syntax.model.kernels.packing import WEIGHT_LEVELS
from fairseq_syntax.model.start.dictionaries import find_dictionaries
from fairseq_syntax.syntax.data_bin.manifest import FORMAT_VERSION, Manifest

STORED = Path(__file__).parents[1] / "stored"
WORK_FOLDERS = {"e03dc62": STORED / "recipe-1.tar.gz", "ac4ff15": STORED / "ac4ff15/work.tar.gz"}
CORPUS = "en-xx/own-small"


def unpack(archive, folder):
    with tarfile.open(archive) as opened:
        opened.extractall(folder, filter="data")
    return folder


@pytest.fixture(params=[*range(1, FORMAT_VERSION + 1), "ac4ff15"])
def folder(request, tmp_path):
    return shutil.copytree(STORED / str(request.param), tmp_path / "stored")


@pytest.fixture
def expected(folder):
    return json.loads((folder / "expected.json").read_text(encoding="utf-8"))


def test_the_data_bin_is_whole_and_takes_a_new_layer(folder, expected):
    assert syntax("show", folder / "bin", "--split", "train", "--index", 0) == expected["show"]
    parser = ["--dependency-parser", folder / "dependency"]
    before = Manifest.load(folder / "bin")
    syntax("prepare", "--destdir", folder / "bin", "--layers", "states:second", *parser)
    assert "all 8 sentences are right" in syntax("check", folder / "bin")
    after = Manifest.load(folder / "bin")
    assert (after.splitting, after.tags, after.parsers) == (before.splitting, before.tags, before.parsers)
    assert before.splits["train"].layers.items() < after.splits["train"].layers.items()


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


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_checkpoint_is_averaged_with_its_finetuning_but_not_with_another_seed(folder, name):
    stored, model = folder / f"{name}.pt", (folder / "bin", ARCHITECTURES[name])
    tuned = train(*model, folder / "tuned", "--finetune-from-model", stored)
    other = train(*model, folder / "other", "--seed", 2)
    command = ["export", folder / "bin", "--average", "--out", folder / "mean", "--path"]
    assert "different random starts" in syntax_error(*command, f"{stored}:{other}")
    assert "the mean of 2" in syntax(*command, f"{stored}:{tuned}")


def test_the_exported_model_translates_as_it_did(folder, expected):
    assert syntax("translate", folder / "model", folder / "raw.en") == expected["translate"]


def test_the_stored_quantized_model_translates_as_it_did(tmp_path):
    """Version 2 of the exported model: the model of version 1's folder, with --quantize int8."""
    unpack(STORED / "model-2.tar.gz", tmp_path)
    for precision, flags in (("int8", []), ("fp32", ["--precision", "fp32"])):
        translated = syntax("translate", tmp_path / "model", STORED / "1/raw.en", *flags)
        assert translated == (tmp_path / f"expected.{precision}.txt").read_text(encoding="utf-8")
    for member in ("member0.safetensors", "member1.safetensors"):
        rounded, exact = dequantized(load_file(tmp_path / "model" / member)), load_file(STORED / "1/model" / member)
        assert rounded.keys() == exact.keys()
        for name, weight in exact.items():
            half_a_step = weight.abs().max() / WEIGHT_LEVELS / 2
            assert (rounded[name] - weight).abs().max() <= half_a_step * 1.001


@pytest.mark.parametrize("release", WORK_FOLDERS)
def test_reports_are_summarized_with_the_figures_that_they_had(tmp_path, release):
    def figures(summary):
        """The rows that have scores or differences, cut into words and without the marks of a verdict."""
        rows = [line.replace("*", "").split() for line in summary.splitlines()]
        return [row for row in rows if row and row[0] in systems and re.search(r"\d\.\d\d\)?$", row[-1])]

    report = unpack(WORK_FOLDERS[release], tmp_path) / "folder" / CORPUS / "lstm/report"
    systems = [system["name"] for system in json.loads((report / "test.json").read_text())["systems"]]
    stored = figures((report / "summary.txt").read_text())
    assert len(stored) >= 2 * len(systems) - 1
    assert figures(syntax("summarize", "--dev", report / "valid.json", report / "test.json")) == stored


@pytest.mark.parametrize("follows_links", [False, True], ids=["moved", "copied with links followed"])
@pytest.mark.parametrize(
    ("release", "system"),
    [("e03dc62", "lstm/baseline"), ("ac4ff15", "lstm/baseline"), ("ac4ff15", "transformer/stock")],
)
def test_a_model_of_a_work_folder_serves_as_a_base_elsewhere(tmp_path, release, system, follows_links):
    work = unpack(WORK_FOLDERS[release], tmp_path) / "folder"
    corpus = shutil.copytree(work, tmp_path / "elsewhere", symlinks=not follows_links) / CORPUS
    shutil.rmtree(work)
    (data_bin,), (keyed,) = corpus.glob("bin@*"), (corpus / system).glob("seed1@*")
    for base in (keyed / "checkpoint_best.pt", corpus / system / "seed1/checkpoint_best.pt"):
        files = find_dictionaries(checkpoint_utils.load_checkpoint_to_cpu(str(base)), ("en", "xx"), base)
        assert files == [data_bin / "dict.en.txt", data_bin / "dict.xx.txt"]
    model = ["--arch", f"{system.partition('/')[0]}_baseline", "--base-model", base]
    fairseq("train", data_bin, *PLUGIN, *model, *training_flags(tmp_path, 1), "--lr", 0)
    name = "decoder.embed_tokens.weight"
    assert torch.equal(weights(tmp_path / "checkpoint_last.pt")[name], weights(base)[name])
