"""The unmodified fairseq scripts as processes of their own, started outside the checkout."""

import json
import shutil

import pytest
import torch
from helpers import PLUGIN, as_flags, generate, shell, syntax, tiny_sizes, training_flags, translations

STOCK_TRANSFORMER = tiny_sizes("transformer")
STOCK_LSTM = {"encoder_embed_dim": 16, "decoder_embed_dim": 16, "decoder_out_embed_dim": 16}
MODELS = {"lstm": STOCK_LSTM, "transformer": STOCK_TRANSFORMER, "lstm_sawr_small": tiny_sizes("lstm")}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def succeed(*command, **options):
    result = shell(*command, **options)
    assert result.returncode == 0, result.stderr
    return result


@pytest.mark.parametrize("arch", MODELS)
def test_each_command_runs(corpus, data_bin, text_flags, tmp_path, arch):
    data = [data_bin, *PLUGIN]
    if "sawr" not in arch:  # stock from start to end
        succeed("fairseq-preprocess", *text_flags, "--destdir", "bin")
        data = ["bin"]
    bleu = ["--eval-bleu", "--eval-bleu-args", '{"beam": 2, "max_len_b": 9}', "--best-checkpoint-metric", "bleu"]
    trained = succeed("fairseq-train", *data, "--arch", arch, *as_flags(MODELS[arch]), *training_flags("out", 2), *bleu)
    assert "| bleu " in trained.stdout + trained.stderr
    model = ["--path", "out/checkpoint_best.pt"]
    stored = succeed("fairseq-generate", *data, *model, "--max-len-b", 9).stdout
    typed = succeed(
        "fairseq-interactive", *data, *model, "--max-len-b", 9, input=(corpus / "test.en").read_text()
    ).stdout
    assert len(translations(stored)) == 9
    assert translations(typed) == translations(stored)
    validated = succeed("fairseq-validate", *data, *model, "--batch-size", 4, "--log-format", "json")
    report = json.loads("{" + (validated.stdout + validated.stderr).rpartition("| {")[2].splitlines()[0])
    saved = torch.load(tmp_path / "out/checkpoint_best.pt")["extra_state"]["val_loss"]
    assert float(report["valid_bleu"]) == pytest.approx(saved, abs=0.01)


def hydra_config(folder, data, model):
    config = {
        "common": {"user_dir": "fairseq_syntax", "cpu": True},
        "task": {"_name": "syntax_translation", "data": str(data)},
        "model": model,
        "criterion": {"_name": "cross_entropy"},
        "optimizer": {"_name": "adam"},
        "lr_scheduler": {"_name": "fixed"},
        "optimization": {"max_update": 2},
        "dataset": {"batch_size": 8, "num_workers": 0},
        "checkpoint": {"save_dir": str(folder / "out")},
    }
    (folder / "run.yaml").write_text("# @package _group_\n" + json.dumps(config))
    return ["--config-dir", folder, "--config-name", "run"]


@pytest.mark.parametrize("arch", MODELS)
def test_hydra_trains_saves_and_decodes(data_bin, tmp_path, arch):
    succeed("fairseq-hydra-train", *hydra_config(tmp_path, data_bin, {"_name": arch, **MODELS[arch]}))
    assert len(translations(generate(data_bin, tmp_path / "out/checkpoint_last.pt"))) == 9


def test_hydra_takes_a_preset_from_the_command_line(data_bin, tmp_path):
    choices = [
        "task=syntax_translation",
        "model=transformer_forest_soa_small",
        "optimizer=adam",
        "model.decoder_layers=1",
    ]
    options = [
        f"task.data={data_bin}",
        "dataset.batch_size=8",
        "optimization.max_update=1",
        f"checkpoint.save_dir={tmp_path}",
    ]
    succeed("fairseq-hydra-train", "common.user_dir=fairseq_syntax", *choices, *options)
    model = torch.load(tmp_path / "checkpoint_last.pt")["cfg"]["model"]
    assert (model["encoder_embed_dim"], model["encoder_layers"], model["decoder_layers"]) == (256, 3, 1)
    assert len(translations(generate(data_bin, tmp_path / "checkpoint_last.pt"))) == 9


def failure(*command):
    result = shell(*command)
    errors = [line for line in result.stderr.splitlines() if line.startswith("error: ")]
    assert result.returncode == 1 and len(errors) == 1 and "Traceback" not in result.stderr, result.stderr
    return errors[0]


def test_bad_input_gives_one_message_and_no_traceback(data_bin, checkpoint, untrained_parser, tmp_path):
    other = shutil.copytree(data_bin, tmp_path / "other")
    syntax("prepare", "--destdir", other, "--layers", "states", "--dependency-parser", untrained_parser)
    sawr = checkpoint("lstm_sawr")
    message = failure("fairseq-generate", "other", *PLUGIN, "--path", f"{checkpoint('tree_gru')}:{sawr}")
    assert f"{sawr} was trained on parser" in message and "states layer of other" in message
    assert "missing.pt" in failure("fairseq-validate", "other", *PLUGIN, "--path", "missing.pt", "--batch-size", 1)
    training = ["fairseq-train", "other", *PLUGIN, "--arch", "lstm_sawr", *as_flags(tiny_sizes("lstm", 32))]
    message = failure(*training, *training_flags("out", 1), "--finetune-from-model", sawr)
    assert "Another parser's states" in message
    model = {"_name": "lstm_sawr_small", "syntax_layer": "states:x"}
    assert "has no states:x layer" in failure("fairseq-hydra-train", *hydra_config(tmp_path, other, model))
    assert "nowhere" in failure("fairseq-syntax", "linearize", "--scheme", "mixed", "nowhere")


def test_parse_reads_standard_input_and_prints_nothing_else(dependency_parser):
    result = succeed("fairseq-syntax", "parse", "--parser", dependency_parser, "--format", "conllu", input="東京\n")
    assert result.stdout.startswith("# sent_id = 1\n1\t東京\t")
    assert [line.partition("| ")[2] for line in result.stderr.splitlines()] == [
        "1 sentences, 0 over 200 words and parsed in pieces"
    ]
