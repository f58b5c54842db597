import io
import json
import shutil
from collections import Counter
from functools import cache

import pytest
import sentencepiece
import torch
from helpers import (
    AWKWARD,
    PLUGIN,
    fairseq,
    generate,
    interactive,
    lines_of,
    scores,
    shell,
    syntax,
    syntax_error,
    syntax_log,
    train,
    training_flags,
    translations,
)
from safetensors.torch import load_file

import fairseq_syntax
from fairseq_syntax.corpus.text.subwords import learn_codes
from fairseq_syntax.export.quantized import dequantized
from fairseq_syntax.model.kernels import packing
from fairseq_syntax.task import syntax_translation

SHORT = {"max_len_b": 30}
# A beam stops once five hypotheses have ended, however unlikely, and rounding decides among such ones.
GREEDY = ("--beam", 1)


@pytest.fixture(scope="module")
def members(checkpoint):
    return ":".join(str(checkpoint(arch)) for arch in ("lstm_sawr", "tree_gru", "tree_linear"))


@pytest.fixture(scope="module")
def hybrid(tmp_path_factory, data_bin, members):
    """Exported from a copy of the data-bin that is then deleted, and moved."""
    folder = tmp_path_factory.mktemp("export")
    shutil.copytree(data_bin, folder / "bin")
    report = syntax("export", folder / "bin", "--path", members, "--out", folder / "made")
    assert "3 models, layers: states, dependency" in report
    shutil.rmtree(folder / "bin")
    return (folder / "made").rename(folder / "moved elsewhere")


def test_a_moved_hybrid_gives_the_translations_of_generate(hybrid, members, corpus, data_bin):
    expected = translations(generate(data_bin, members, "--max-len-a", 3, "--max-len-b", 10))
    assert len(set(expected)) > 3
    result = shell("fairseq-syntax", "translate", hybrid, input=(corpus / "test.en").read_text(), cwd="/")
    assert result.stdout.splitlines() == expected
    translator = fairseq_syntax.load(str(hybrid))
    assert translator.translate(lines_of(corpus / "test.en"), beam=5, annotations=None) == expected
    assert translator.translate(lines_of(corpus / "test.en"), buffer_size=2) == expected
    assert translator.translate([]) == []


def test_the_folder_holds_no_pickle_no_unused_parser_and_no_local_path(hybrid, tmp_path_factory):
    files = [path for path in hybrid.glob("**/*") if path.is_file()]
    assert {path.suffix for path in files} == {".json", ".md", ".txt", ".safetensors"}
    assert len(list(hybrid.glob("syntax/parsers/*"))) == 1
    assert not any(str(tmp_path_factory.getbasetemp()).encode() in path.read_bytes() for path in files)


def test_awkward_lines_keep_their_places(hybrid, members, data_bin):
    expected = translations(interactive(data_bin, members, AWKWARD / "sentences.en"))
    expected[1] = ""  # fairseq invents a translation of the empty line
    assert fairseq_syntax.load(hybrid).translate(lines_of(AWKWARD / "sentences.en"), **SHORT) == expected


def test_commands_tune_their_process_and_the_library_does_not(hybrid, members, data_bin, corpus, monkeypatch):
    calls = []
    monkeypatch.setattr(syntax_translation, "tune_process", lambda: calls.append("tuned"))
    fairseq_syntax.load(hybrid, cpu=True).translate(["the dog"], **SHORT)
    assert not calls
    syntax("translate", hybrid, corpus / "test.en", "--cpu")
    assert len(calls) == 1
    generate(data_bin, members)
    assert len(calls) == 2


def test_own_annotation_as_a_file_or_as_text(tmp_path, corpus, text_flags):
    syntax("prepare", *text_flags, "--layers", "dependency", "--destdir", tmp_path / "bin")
    model = train(tmp_path / "bin", "tree_gru_small", tmp_path, updates=30)
    syntax("export", tmp_path / "bin", "--path", model, "--out", tmp_path / "model")
    expected = translations(generate(tmp_path / "bin", model))
    translator, text, trees = (
        fairseq_syntax.load(tmp_path / "model"),
        lines_of(corpus / "test.en"),
        corpus / "test.en.conllu",
    )
    records = trees.read_text().strip().split("\n\n")
    for annotations in (trees, str(trees), [trees], records):
        assert translator.translate(text, annotations=annotations, **SHORT) == expected
    with pytest.raises(fairseq_syntax.InputError, match="is not the text of the input:1"):
        translator.translate(text, annotations=records[::-1])
    with pytest.raises(fairseq_syntax.InputError, match="one too many"):
        translator.translate(text[:1], annotations=trees, **SHORT)
    assert "--annotation FILE.conllu" in syntax_error("translate", tmp_path / "model", corpus / "test.en")


def test_stock_live_and_forest_models_travel(tmp_path, corpus, data_bin, checkpoint):
    sizes = ["--encoder-embed-dim", 16, "--decoder-embed-dim", 16, "--decoder-out-embed-dim", 16]
    fairseq("train", data_bin, *PLUGIN, "--arch", "lstm", *sizes, *training_flags(tmp_path / "stock", 2))
    tuned = train(data_bin, "lstm_sawr_small", tmp_path / "tuned", "--finetune-parser")
    path = f"{tmp_path}/stock/checkpoint_last.pt:{tuned}:{checkpoint('transformer_forest_soa')}"
    syntax("export", data_bin, "--path", path, "--out", tmp_path / "model")
    assert str(tmp_path) not in (tmp_path / "model" / "model.json").read_text()
    found = fairseq_syntax.load(tmp_path / "model").translate(lines_of(corpus / "test.en"), **SHORT)
    assert found == translations(generate(data_bin, path))


def test_raw_text_goes_in_and_comes_out(tmp_path, corpus, data_bin, checkpoint):
    words = [line.replace("@@ ", "") for line in lines_of(corpus / "test.en")]
    (codes := tmp_path / "codes").write_text(learn_codes(Counter(" ".join(words).split()), 25))
    path = checkpoint("lstm_sawr")
    assert "Give --bpe-codes" in syntax_log("export", data_bin, "--path", path, "--out", tmp_path / "bare")
    settings = ["--source-tokenizer", "moses", "--target-tokenizer", "moses", "--lowercase", "--bpe-codes", codes]
    syntax("export", data_bin, "--path", path, "--out", tmp_path / "model", *settings)
    segmented = shell("subword-nmt", "apply-bpe", "-c", codes, input="\n".join(words) + "\n").stdout
    (tmp_path / "segmented").write_text(segmented)
    expected = translations(interactive(data_bin, path, tmp_path / "segmented"))
    assert "@@" in segmented and any(line.endswith(" .") for line in expected)
    translator, raw = fairseq_syntax.load(tmp_path / "model"), [w.replace(" .", ".").capitalize() for w in words]
    assert translator.translate(raw, **SHORT) == [line.replace(" .", ".") for line in expected]
    assert translator.translate(words, tokenized=True, **SHORT) == expected


def test_a_sentencepiece_model_travels(tmp_path, corpus, data_bin, checkpoint):
    model = io.BytesIO()
    text = lines_of(corpus / "treebank.en")
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(text), model_writer=model, vocab_size=40, minloglevel=2
    )
    (tmp_path / "sp").write_bytes(model.getvalue())
    flags = [data_bin, "--path", checkpoint("lstm_sawr"), "--out", tmp_path / "model", "--sentencepiece-model"]
    assert "is no SentencePiece model" in syntax_error("export", *flags, corpus / "test.en")
    syntax("export", *flags, tmp_path / "sp")
    expected = sentencepiece.SentencePieceProcessor(model_file=str(tmp_path / "sp")).encode(text[0], out_type=str)
    assert fairseq_syntax.load(tmp_path / "model").source.tokens(text[0].split()) == expected


def test_faults_are_named(tmp_path, hybrid, members, corpus, data_bin):
    out = ["--out", tmp_path / "out"]
    assert "is not empty" in syntax_error("export", data_bin, "--path", members, "--out", hybrid)
    assert "no.pt: no such file" in syntax_error("export", data_bin, "--path", tmp_path / "no.pt", *out)
    assert "test.en:1: this is no pair" in syntax_error(
        "export", data_bin, "--path", members, *out, "--bpe-codes", corpus / "test.en"
    )
    assert not list(tmp_path.iterdir())
    assert "`fairseq-syntax export` wrote" in syntax_error("translate", data_bin, corpus / "test.en")
    copy = shutil.copytree(hybrid, tmp_path / "copy")
    (copy / "member1.safetensors").write_bytes((copy / "member1.safetensors").read_bytes()[:-9])
    assert "member1.safetensors is damaged" in syntax_error("translate", copy, corpus / "test.en")
    (copy / "model.json").write_text(json.dumps({"format_version": 99}))
    assert "Upgrade" in syntax_error("translate", copy, corpus / "test.en")


@pytest.fixture(scope="module")
def converged(checkpoint, data_bin, tmp_path_factory):
    """For an architecture, a model that knows its sentences. An unsure one has ties, which rounding breaks."""

    @cache
    def get(arch):
        folder = tmp_path_factory.mktemp(arch)
        shutil.copyfile(checkpoint(arch), folder / "checkpoint_last.pt")
        return train(data_bin, f"{arch}_small", folder, updates=250, dim=48)

    return get


@pytest.mark.parametrize("arch", ["tree_gru", "transformer_sawr"])
def test_a_quantized_model_is_smaller_and_multiplies_in_int8(converged, corpus, data_bin, tmp_path, monkeypatch, arch):
    for name, flags in (("whole", []), ("small", ["--quantize", "int8"])):
        syntax("export", data_bin, "--path", converged(arch), "--out", tmp_path / name, *flags)
    whole, small = (load_file(tmp_path / name / "member0.safetensors") for name in ("whole", "small"))
    torch.testing.assert_close(dequantized(small), whole, atol=0.01, rtol=0)
    sizes = [sum(w.nbytes for name, w in stored.items() if ".method." not in name) for stored in (whole, small)]
    assert sizes[1] < 0.35 * sizes[0]
    versions = [
        json.loads((tmp_path / name / "model.json").read_text())["format_version"] for name in ("whole", "small")
    ]
    assert versions == [2, 2]

    precisions, pack = [], packing.pack
    monkeypatch.setattr(packing, "pack", lambda *arguments: precisions.append(arguments[2]) or pack(*arguments))
    translated = syntax("translate", tmp_path / "small", corpus / "train.en", *GREEDY)
    assert set(precisions) == {"int8"}
    assert translated == syntax("translate", tmp_path / "whole", corpus / "train.en", *GREEDY)
    assert translated.splitlines() == lines_of(corpus / "train.xx")


@pytest.mark.parametrize("precision", ["bf16", "int8"])
def test_generate_decodes_in_the_precision_that_is_asked_for(converged, data_bin, precision):
    members = f"{converged('tree_gru')}:{converged('transformer_sawr')}"
    flags = ["--gen-subset", "train", *GREEDY]
    exact, rough = (generate(data_bin, members, *flags, "--precision", kind) for kind in ("fp32", precision))
    assert translations(rough) == translations(exact)
    assert scores(rough) != scores(exact) and scores(rough) == pytest.approx(scores(exact), abs=0.02)
