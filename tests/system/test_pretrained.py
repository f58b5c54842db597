"""Parsers on a tiny Hugging Face model that is made here."""

import shutil
from unittest import mock

import pytest
import torch
import transformers
from experiments import OWN, experiment, own_corpus
from helpers import (
    AWKWARD,
    generate,
    interactive,
    make_model,
    make_task,
    scores,
    syntax,
    syntax_error,
    train,
    train_parser,
)
from outside_models import write_hugging_face

from fairseq_syntax import InputError
from fairseq_syntax.syntax.data_bin.reading import DataBin
from fairseq_syntax.syntax.parsers.saved_parser import load_parser


@pytest.fixture(scope="module")
def parsers(tmp_path_factory, corpus):
    """The model's own folder is gone when they are used."""
    folder = tmp_path_factory.mktemp("pretrained")
    flags = ["--encoder", write_hugging_face(folder / "model"), "--epochs", 2]
    found = {kind: train_parser(corpus, kind, folder / kind, *flags) for kind in ("dependency", "constituency")}
    shutil.rmtree(folder / "model")
    return found


@torch.no_grad()
def test_a_state_is_the_models_mean_over_a_words_subwords(tmp_path, corpus):
    model = write_hugging_face(tmp_path / "model")
    parser = load_parser(train_parser(corpus, "dependency", tmp_path / "parser", "--encoder", model, "--epochs", 0))
    inputs = transformers.AutoTokenizer.from_pretrained(model)(
        "the dog", return_tensors="pt"
    )  # [CLS] the d ##o ##g [SEP]
    layers = transformers.AutoModel.from_pretrained(model)(**inputs, output_hidden_states=True).hidden_states
    mixed = torch.stack(layers[2:]).mean(0)[0]
    expected = torch.stack([mixed[1], mixed[2:5].mean(0), mixed[0]])
    for others in ([], [["[PAD]", "[SEP]", "\u200b", *["long"] * 60]]):  # which is longer than the model's positions
        found = parser.states([["the", "dog"], *others])
        torch.testing.assert_close(torch.from_numpy(found[0]).float(), expected, atol=5e-3, rtol=0)
    assert torch.from_numpy(found[1]).isfinite().all() and (parser.lexicon.encode([["[SEP]"]])[0, 1, 1:] != 3).all()
    assert str(tmp_path) not in (tmp_path / "parser/parser.json").read_text()


@torch.no_grad()
def test_a_word_of_many_subwords_pads_no_other_sentence(parsers):
    parser, shapes = load_parser(parsers["dependency"]), []
    sentences = [["the", "the"], ["x" * 19, "the"], ["the", "the"], ["dog", "dog"]]
    alone = [parser.states([sentence])[0] for sentence in sentences]
    parser.encoder.bert.register_forward_pre_hook(lambda _, inputs: shapes.append(tuple(inputs[0].shape)))
    for found, expected in zip(parser.states(sentences), alone, strict=True):
        assert found == pytest.approx(expected, abs=5e-3)
    assert shapes == [(2, 4), (1, 8), (1, 22)]


def test_bfloat16_changes_the_stored_states_only_a_little(parsers, text_flags, tmp_path):
    states = []
    for precision in ("fp32", "bf16"):
        flags = ["--dependency-parser", parsers["dependency"], "--parser-precision", precision]
        syntax("prepare", *text_flags, *flags, "--layers", "states", "--destdir", tmp_path / precision)
        store = DataBin.prepared(tmp_path / precision).store("train", "states")
        states.append(torch.tensor(store[0]["states"]).float())
    assert 0 < (states[0] - states[1]).norm() < 0.02 * states[0].norm()


def test_training_moves_the_encoder_and_learns(parsers, corpus, tmp_path):
    parser = load_parser(parsers["dependency"])
    start = transformers.AutoModel.from_pretrained(write_hugging_face(tmp_path)).embeddings.word_embeddings.weight
    assert 0 < (parser.encoder.bert.embeddings.word_embeddings.weight - start).abs().max() < 0.01
    assert parser.encoder.scalar_mix.weights.abs().max() > 0.005  # at the encoder's rate it could not get there
    assert parser.evaluate(parser.read_treebank(corpus / "test.en.conllu"))["LAS"] > 40


def test_every_layer_comes_from_it_for_stored_and_for_new_text(parsers, corpus, text_flags, tmp_path):
    flags = [part for kind, folder in parsers.items() for part in (f"--{kind}-parser", folder)]
    syntax("prepare", *text_flags, *flags, "--max-symbols", 70, "--destdir", tmp_path / "bin")
    model = train(tmp_path / "bin", "sawr_forest_soa_small", tmp_path)
    stored = scores(generate(tmp_path / "bin", model))
    assert scores(interactive(tmp_path / "bin", model, corpus / "test.en")) == pytest.approx(stored, abs=1e-3)
    live = generate(tmp_path / "bin", model, "--model-overrides", "{'live_parser': True}")
    assert scores(live) == pytest.approx(stored, abs=1e-3)
    assert (
        syntax("parse", "--parser", parsers["constituency"], "--format", "ptb", AWKWARD / "sentences.en").count("\n")
        == 16
    )


def test_an_experiments_control_keeps_the_pretraining_of_the_given_parser(parsers, tmp_path, forked):
    model = write_hugging_face(tmp_path / "model")
    options = [*OWN, "--data", own_corpus(tmp_path / "corpus"), "--dependency-parser", parsers["dependency"]]
    options += ["--methods", "sawr", "--controls", "--until", "parser", "--work", tmp_path / "work"]
    assert "Name that with --parser-encoder" in experiment(*options, status=1)[1]
    experiment(*options, "--parser-encoder", model)
    control = load_parser(tmp_path / "work/parsers/en/dependency-small-untrained")
    pretrained = transformers.AutoModel.from_pretrained(model)
    torch.testing.assert_close(control.encoder.bert.encoder.state_dict(), pretrained.encoder.state_dict())
    assert control.labels == load_parser(parsers["dependency"]).labels

    transformers.AutoModel.from_config(pretrained.config).save_pretrained(model)  # the same sizes, and other weights
    assert "was not built on" in experiment(*options, "--parser-encoder", model, status=1)[1]


def test_what_would_mislead_is_refused_or_warned_of(parsers, text_flags, tmp_path):
    untrained = ["--untrained-like", parsers["dependency"], "--out", tmp_path / "control"]
    assert "its control must keep" in syntax_error("train-parser", "dependency", *untrained)
    for flag in (["--epochs", 0], ["--limit", 1], ["--share", 5], ["--size", "paper"]):
        assert f"{flag[0]} shapes" in syntax_error("train-parser", "dependency", *untrained, *flag)
    copying = ["--copy-of", parsers["dependency"], "--out", tmp_path / "copy", "--encoder", "x"]
    assert "--encoder shapes" in syntax_error("train-parser", "dependency", *copying)
    flags = ["--layers", "words", "--dependency-parser", parsers["dependency"], "--destdir", tmp_path / "bin"]
    syntax("prepare", *text_flags, *flags)
    with pytest.raises(InputError, match="several recurrent layers"):
        make_model(make_task(tmp_path / "bin"), "lstm_sawr", mix_parser_layers=True)
    tuned = make_model(make_task(tmp_path / "bin"), "lstm_sawr", finetune_parser=True)
    assert tuned.encoder.method.parser.highest_rate == 0.0001


def test_only_training_a_parser_turns_bfloat16_on(tmp_path, corpus):
    treebanks = ["--train", corpus / "test.en.conllu", "--dev", corpus / "test.en.conllu", "--epochs", 1, "--cpu"]
    flags = [*treebanks, "--encoder", write_hugging_face(tmp_path / "model"), "--out", tmp_path / "parser"]
    with (
        mock.patch.object(torch.cpu, "_is_avx512_bf16_supported", return_value=True),
        mock.patch.object(torch, "autocast", wraps=torch.autocast) as autocast,
    ):
        syntax("train-parser", "dependency", *flags)
        assert mock.call("cpu", torch.bfloat16) in autocast.call_args_list
        autocast.reset_mock()
        parser = load_parser(tmp_path / "parser").train()
        parser.encoder(parser.lexicon.encode([["the", "dog"]]))
        assert mock.call("cpu", torch.bfloat16) not in autocast.call_args_list


def test_a_folder_without_a_model_is_named(tmp_path, corpus):
    treebanks = ["--train", corpus / "valid.en.conllu", "--dev", corpus / "valid.en.conllu", "--out", tmp_path / "out"]
    assert "could not be loaded" in syntax_error("train-parser", "dependency", *treebanks, "--encoder", corpus)
