"""An experiment's report tells what was really trained, and no run changes what another one has."""

import json
import shutil
import subprocess

import pytest
import torch
from experiments import OWN, experiment, own_corpus, start, steps, tiny
from helpers import lines_of, read_layer, syntax, weights, write_lines
from outside_models import raw, write_spacy
from spacy import load as load_spacy

from fairseq_syntax.common.errors import DIVERGED_STATUS
from fairseq_syntax.experiment.checkpoints import read_training
from fairseq_syntax.experiment.settings.effects import FOR_EACH_DEVICE
from fairseq_syntax.syntax.data_bin.manifest import Manifest
from fairseq_syntax.training.machine import code_version, processor_name

CORPUS = "en-xx/own-small"
OWN_METHOD = """
from fairseq_syntax import EncoderInput, Method, register_method

class Scaling(Method):
    enriches_tokens = True

    def forward(self, embeddings, lengths):
        return EncoderInput(embeddings * 1.0, lengths)

register_method(Scaling, "scaling", None)
"""


@pytest.fixture
def options(tmp_path):
    return [*OWN, "--data", own_corpus(tmp_path / "corpus"), "--updates", 3, "--work", tmp_path / "work"]


def test_the_settings_in_a_models_key_are_those_that_fairseq_trained_with(options, tmp_path, dependency_parser, forked):
    systems = ["--methods", "sawr,sawr-added,stock", "--dependency-parser", dependency_parser, "--until", "train"]
    experiment(
        *options, *systems, *tiny(), "--set", "optimizer.weight_decay=0.01", "--set", "optimization.update_freq=2"
    )
    for system in ("sawr", "sawr-added", "stock"):
        run = tmp_path / "work" / CORPUS / "lstm" / system / "seed1"
        trained = read_training(run / "checkpoint_best.pt").settings
        listed = {key: value for key, value in json.loads((run / "trained").read_text()).items() if key in trained}
        # fairseq fills in references, names, the languages and the layers.
        plain = {key for key, value in listed.items() if value is not None and not str(value).startswith(("$", "{"))}
        assert len(plain) > 100 and {key: listed[key] for key in plain} == {key: trained[key] for key in plain}
        assert {"optimization.lr", "model.dropout", FOR_EACH_DEVICE[0]} <= plain


def test_the_report_has_the_checkpoints_values_and_a_moved_model_serves_as_a_base(options, tmp_path, forked):
    options += ["--methods", "baseline", "--backbone", "transformer", "--dev-only", "--set=generation.max_len_b=8"]
    experiment(*options, *tiny("transformer"), "--set", "model.dropout=0.3", "--until", "train")
    moved = (tmp_path / "work").rename(tmp_path / "moved")
    base = shutil.copytree(moved / CORPUS / "transformer/baseline/seed1", tmp_path / "base") / "checkpoint_best.pt"
    options += ["--work", moved, "--base-model", base]
    runs = moved / CORPUS / "transformer-continued"

    def details(*flags):
        experiment(*options, *flags)
        return json.loads((runs / "report/valid.json").read_text())["systems"][0]["details"]

    assert {"model.dropout=0.3", f"from {base}", "transformer_baseline_small"} <= set(details()["settings"])
    swept = details("--sweep", "model.dropout=0.1,0.3", "--choose-by", "loss")  # 0.1 is the architecture's default
    first, second = (torch.load(runs / f"baseline/trial{n}/checkpoint_last.pt") for n in (1, 2))
    assert (first["cfg"]["model"]["dropout"], second["cfg"]["model"]["dropout"]) == (0.1, 0.3)
    assert not torch.equal(*(trial["model"]["decoder.embed_tokens.weight"] for trial in (first, second)))
    assert [trial["settings"] for trial in swept["trials"]] == [["model.dropout=0.1"], ["model.dropout=0.3"]]
    (machine,) = swept["machine"]
    assert (
        machine[:4] in ("fp32", "bf16")
        and machine[4:] == f", 1 thread, {processor_name()}, fairseq-syntax {code_version()}"
    )
    assert machine in (runs / "report/valid.txt").read_text()


def test_an_edited_method_trains_again(options, tmp_path):
    (package := tmp_path / "scaling_method").mkdir()
    options += ["--user-dir", package, "--methods", "scaling", *tiny(), "--until", "train"]
    found = []
    for source in (OWN_METHOD, OWN_METHOD, OWN_METHOD.replace("1.0", "0.00")):
        (package / "__init__.py").write_text(source)
        log = start("fairseq-syntax", "experiment", *options).communicate()[1]
        trained = weights(tmp_path / "work" / CORPUS / "lstm/scaling/seed1/checkpoint_last.pt")
        found.append(("train scaling, seed 1" in steps(log, "running"), trained["decoder.embed_tokens.weight"].sum()))
    assert [ran for ran, _ in found] == [True, False, True] and found[0][1] != found[2][1]
    assert "train scaling, seed 1: it has other inputs than before: --user-dir has changed" in log


def test_a_layer_has_the_same_words_whatever_other_runs_did(options, tmp_path, corpus, constituency_parser, forked):
    for path in (tmp_path / "corpus").glob("*.en"):
        write_lines(path, map(raw, lines_of(path)))
    # The pipeline cuts the first word in two, so its words are not those of any other tokenizer.
    pipeline = load_spacy(write_spacy(tmp_path / "spacy", corpus / "treebank.en.conllu"))
    first, *rest = lines_of(tmp_path / "corpus/train.en")[0].split()
    pipeline.tokenizer.add_special_case(first, [{"ORTH": first[0]}, {"ORTH": first[1:]}])
    pipeline.to_disk(tmp_path / "cutting")
    spacy = ["--dependency-parser", f"spacy:{tmp_path / 'cutting'}"]
    options += [
        "--preprocess=--source-tokenizer=none",
        "--constituency-parser",
        constituency_parser,
        "--until",
        "prepare",
    ]

    def words(work, *flags):
        """Those of the first sentence in the layer of phrases."""
        experiment(*options, "--work", tmp_path / work, "--methods", "forest_soa-1best", *flags)
        data_bin = tmp_path / work / CORPUS / "bin"
        (layer,) = (name for name in Manifest.load(data_bin).layers if name.startswith("constituency"))
        return list(read_layer(data_bin, "train", layer)[0].words)

    alone, with_spacy = words("first"), words("second", *spacy)
    assert alone[0] == first and with_spacy == [first[0], first[1:], *alone[1:]]
    assert words("first", "--prepare", "--tokenizer=none") == [first, *rest] != alone == words("first")
    assert words("second", *spacy, "--methods", "tree_gru,forest_soa-1best") == with_spacy
    assert words("first", *spacy, "--methods", "tree_gru,forest_soa-1best") == with_spacy and words("second") == alone


def test_corrected_trees_of_a_test_set_are_read_and_train_nothing(tmp_path, forked):
    data = own_corpus(tmp_path / "corpus", annotated=True)
    options = [*OWN, *tiny(), "--data", data, "--preprocess", "--tokenized", "--methods", "tree_gru", "--updates", 2]
    options += ["--work", tmp_path / "work", "--until", "train"]
    experiment(*options)
    rows = [line.split("\t") for line in lines_of(data / "test.en.conllu")]
    chains = [[*row[:6], str(int(row[0]) - 1), *row[7:]] if len(row) > 6 else row for row in rows]
    write_lines(data / "test.en.conllu", map("\t".join, chains))
    assert "train tree_gru, seed 1" in steps(experiment(*options)[1], "done already")
    data_bin = tmp_path / "work" / CORPUS / "bin"
    (layer,) = Manifest.load(data_bin).layers
    assert all(list(tree.heads) == list(range(len(tree.words))) for tree in read_layer(data_bin, "test", layer))


def test_a_diverged_training_has_an_exit_status_of_its_own(options, tmp_path, forked, scripts_on_path):
    options += ["--methods", "baseline", *tiny(), "--set", "optimization.lr=1e37", "--updates", 20]
    experiment(*options, "--until", "prepare")
    script = syntax("experiment", *options, "--until", "train", "--dry-run")
    result = subprocess.run(["sh"], input=script, capture_output=True, text=True, check=False)
    assert result.returncode == DIVERGED_STATUS and "training has diverged" in result.stderr.splitlines()[-1]
