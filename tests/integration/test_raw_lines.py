"""A parser reads the raw line, whatever the translator's tokens are, and gets the same words by every way."""

import shutil
from dataclasses import replace
from pathlib import Path
from unittest import mock

import pytest
import spacy
import torch
from helpers import (
    contents,
    interactive,
    lines_of,
    make_batch,
    make_model,
    make_task,
    read_layer,
    syntax,
    syntax_error,
    train,
    write_lines,
)
from spacy.pipeline import Tok2Vec

import fairseq_syntax
from fairseq_syntax.corpus.text.pieces import learn_model
from fairseq_syntax.corpus.text.pipeline import Pipeline, load_pipelines, save_pipelines
from fairseq_syntax.corpus.text.tags import USUAL_TAGS
from fairseq_syntax.export import exporting as export
from fairseq_syntax.model.batches import new_text
from fairseq_syntax.syntax.aligning.cutting import WordCutter
from fairseq_syntax.syntax.data_bin.manifest import Manifest
from fairseq_syntax.syntax.parsers.dependency import DependencyParser
from fairseq_syntax.syntax.parsers.encoder import ParserEncoder
from fairseq_syntax.syntax.parsers.outside.stanza_parser import stanza_language

RAW = ["I don't get it.", '>>fr<< <BT> She can\'t say "R&D".', "", "[news] Ann won’t go", "<BT>"]
WORDS = [line.split() for line in ("I do n't get it .", 'She ca n\'t say " R&D " .', "", "Ann wo n’t go", "")]
CODES = "#version: 0.2\nd o\ng e\n"
TREATMENTS = {
    "moses and bpe": {"tokenizer": "moses", "bpe_codes": CODES},
    "escaped and lowercased": {"tokenizer": "moses-escaped", "lowercase": True, "bpe_codes": CODES},
    "moses and pieces": {"tokenizer": "moses", "pieces": True},
    "pieces": {"pieces": True},
    "lowercased pieces": {"pieces": True, "lowercase": True},
}


def write_text(folder, lines=RAW, language="en", pieces=False, **treatment):
    """A folder as `preprocess` leaves it. Returns the flags that name its text."""
    model = learn_model([line.lower() for line in lines] + lines, 60, "the text") if pieces else None
    source = Pipeline(language, tags=USUAL_TAGS, sentencepiece_model=model, **treatment).with_tags(["[news]"])
    (folder / "raw").mkdir(parents=True)
    save_pipelines(folder / "text.json", source, Pipeline("xx"))
    write_lines(folder / f"raw/train.{language}", lines)
    write_lines(folder / f"train.{language}", [" ".join(source.tokens(source.words(line))) for line in lines])
    write_lines(folder / "train.xx", ["a line"] * len(lines))
    return ["-s", language, "-t", "xx", "--trainpref", folder / "train"]


def parsed_words(data, layer="dependency"):
    trees = read_layer(data, "train", layer)
    return [Manifest.load(data).tags.without(tree.words) for tree in trees]


@pytest.fixture(scope="module")
def spacy_parser(tmp_path_factory):
    nlp, folder = spacy.blank("en"), tmp_path_factory.mktemp("pipeline")
    embed = {"@architectures": "spacy.HashEmbedCNN.v2", "width": 8, "depth": 1, "embed_size": 50}
    nlp.add_pipe("tok2vec", config={"model": embed})
    listener = {"@architectures": "spacy.Tok2VecListener.v1", "width": 8}
    nlp.add_pipe("parser", config={"min_action_freq": 1, "model": {"tok2vec": listener}})
    gold = {"heads": [1, 2, 2], "deps": ["det", "nsubj", "ROOT"]}
    nlp.initialize(lambda: [spacy.training.Example.from_dict(nlp.make_doc("the dog sees"), gold)])
    nlp.to_disk(folder)
    return f"spacy:{folder}"


@pytest.mark.parametrize("treatment", TREATMENTS)
def test_a_layer_that_is_added_later_is_made_from_the_raw_lines(tmp_path, spacy_parser, treatment):
    data = tmp_path / "bin"
    syntax("prepare", *write_text(tmp_path / "text", **TREATMENTS[treatment]), "--layers", "words", "--destdir", data)
    shutil.rmtree(tmp_path / "text")
    syntax("prepare", "--destdir", data, "--layers", "dependency", "--dependency-parser", spacy_parser)
    assert parsed_words(data) == WORDS
    syntax("check", data)


@pytest.fixture(scope="module")
def lowercased(tmp_path_factory, dependency_parser):
    """A folder with escaped and lowercased text, and its data-bin with a parser of ours."""
    folder = tmp_path_factory.mktemp("lowercased")
    text = write_text(folder, **TREATMENTS["escaped and lowercased"])
    parser = ["--dependency-parser", dependency_parser]
    syntax("prepare", *text, "--validpref", folder / "train", *parser, "--destdir", folder / "bin")
    return folder


def test_parse_and_like_find_the_raw_lines_too(lowercased, dependency_parser, tmp_path):
    syntax("prepare", "--like", lowercased / "bin", "--trainpref", lowercased / "train", "--destdir", tmp_path)
    assert parsed_words(lowercased / "bin") == parsed_words(tmp_path) == WORDS
    printed = syntax("parse", "--parser", dependency_parser, "--format", "conllu", lowercased / "train.en")
    rows = [row.split("\t") for row in printed.splitlines() if "\t" in row]
    assert [row[1] for row in rows if row[7] != "tag"] == [word for words in WORDS for word in words]


def test_a_live_parser_reads_the_raw_lines(lowercased):
    outputs = []
    for live in (False, True):
        task = make_task(lowercased / "bin")
        model = make_model(task, "lstm_sawr", live_parser=live)
        (batch,) = make_batch(task, list(range(len(RAW))))["net_input"]["syntax"].values()
        outputs.append(next(m for m in model.modules() if hasattr(m, "finetune"))(**batch) if live else batch["states"])
    lengths = sorted((len(line.split()) + 1 for line in lines_of(lowercased / "train.en")), reverse=True)
    for stored, computed, length in zip(*outputs, lengths, strict=True):
        torch.testing.assert_close(stored[:length].float(), computed[:length], atol=2e-3, rtol=0)


def test_new_text_gets_the_words_of_training(lowercased, tmp_path):
    def shown(work, *args, **options):
        with mock.patch.object(DependencyParser, "states", autospec=True, side_effect=DependencyParser.states) as run:
            work(*args, **options)
        return run.call_args.args[1]

    data = lowercased / "bin"
    model = train(data, "lstm_sawr_small", tmp_path)
    syntax("export", data, "--path", model, "--out", tmp_path / "model")
    translate = fairseq_syntax.load(tmp_path / "model").translate
    assert shown(translate, RAW, max_len_b=2) == WORDS
    assert shown(translate, ["<BT> I don &apos;t get it ."], max_len_b=2, tokenized=True) == WORDS[:1]
    # fairseq-interactive has only the tokens, which have lost their case.
    with mock.patch.object(new_text.logger, "warning") as warning:
        found = shown(interactive, data, model, lowercased / "train.en")
    assert found[0] == ["i", "do", "n't", "get", "it", "."] and warning.call_count == 1

    # Without raw lines in training, the parser must not get them now.
    replace(Manifest.load(tmp_path / "model"), raw_lines=None, tokenizers={}).save(tmp_path / "model")
    found = shown(fairseq_syntax.load(tmp_path / "model").translate, RAW[:1], max_len_b=2)
    assert found == [["i", "don", "'t", "get", "it", "."]]


def test_export_takes_the_treatment_from_the_data_bin_or_warns(lowercased, tmp_path):
    data = shutil.copytree(lowercased / "bin", tmp_path / "bin")
    command = ["export", data, "--path", train(data, "lstm_sawr_small", tmp_path), "--out"]
    with mock.patch.object(export.logger, "warning") as warning:
        syntax(*command, tmp_path / "whole")
        assert load_pipelines(tmp_path / "whole/text.json") == load_pipelines(lowercased / "text.json")
        assert not warning.called
        (data / "text.json").unlink()
        syntax(*command, tmp_path / "bare")
    assert all(f"have to be {what}" in str(warning.call_args_list) for what in ("tokenized", "lowercased"))


def test_a_data_bin_keeps_its_settings_and_refuses_a_new_tag(tmp_path):
    data, text = tmp_path / "bin", write_text(tmp_path / "first", RAW[:2], tokenizer="moses")
    for _ in range(2):
        syntax("prepare", *text, "--layers", "words", "--destdir", data)
    other = write_text(tmp_path / "other", RAW[:2], lowercase=True)
    assert "text.json exists and differs" in syntax_error("prepare", *other, "--destdir", data)
    syntax("prepare", "--testpref", other[-1], "--destdir", data)
    assert (data / "text.json").read_bytes() == (tmp_path / "first/text.json").read_bytes()

    tagged = write_text(tmp_path / "tagged", [RAW[0], "<web> Hello"])[-1]
    save_pipelines(tagged.with_name("text.json"), Pipeline("en").with_tags(["<web>"]), Pipeline("xx"))
    for flags in (["--destdir", data], ["--like", data, "--destdir", tmp_path / "like"]):
        assert f"train.en:2: {data} does not know the tag <web>" in syntax_error(
            "prepare", "--validpref", tagged, *flags
        )


def test_raw_lines_count_only_beside_their_settings_and_must_be_as_many(tmp_path, dependency_parser):
    command = ["prepare", *write_text(tmp_path, RAW[:1], tokenizer="moses"), "--dependency-parser", dependency_parser]
    for lines, shorter in ((RAW[:2], "train.en"), ([], "raw/train.en")):
        write_lines(tmp_path / "raw/train.en", lines)
        assert f"{tmp_path / shorter} ends before this line" in syntax_error(*command, "--destdir", tmp_path / "bin")
    write_lines(tmp_path / "raw/train.en", ["Another line."])
    syntax(*command, "--destdir", tmp_path / "restored")
    assert parsed_words(tmp_path / "restored") == WORDS[:1]
    (tmp_path / "text.json").unlink()
    syntax(*command, "--destdir", tmp_path / "own")
    assert parsed_words(tmp_path / "own") == [["I", "don", "'t", "get", "it", "."]]


@pytest.mark.parametrize(
    ("language", "line", "words", "treatment"),
    [
        ("eng_Latn", "I don't.", "I do n't .", {"pieces": True}),
        ("pt-BR", "O Sr. Li vem.", "O Sr. Li vem .", {"pieces": True}),
        ("tr_TR", "Irmak İzmir'de.", "Irmak İzmir'de .", {"tokenizer": "moses", "lowercase": True}),
        ("zh_CN", "我们明天去北京。", "我们 明天 去 北京 。", {"pieces": True}),
        ("zho_Hant", "我們明天去北京。", "我们 明天 去 北京 。", {"tokenizer": "jieba", "simplify": True}),
        ("jpn", "私は学校へ行く。", "私 は 学校 へ 行く 。", {"pieces": True}),
    ],
)
def test_any_code_chooses_its_languages_tokenizer(tmp_path, dependency_parser, language, line, words, treatment):
    data = tmp_path / "bin"
    syntax("prepare", *write_text(tmp_path, [line], language, **treatment), "--layers", "words", "--destdir", data)
    syntax("prepare", "--destdir", data, "--layers", "dependency", "--dependency-parser", dependency_parser)
    assert parsed_words(data) == [words.split()]
    syntax("check", data)


def test_stanza_gets_its_own_name_of_a_language():
    names = {"eng_Latn": "en", "pt-BR": "pt", "zh_CN": "zh-hans", "zh_TW": "zh-hant", "zho_Hant": "zh-hant"}
    names |= {code: code for code in ("zh-hant", "lzh", "nb", "english")}
    assert {code: stanza_language(code) for code in names} == names


def test_an_older_data_bin_keeps_its_moses_and_takes_no_raw_lines(tmp_path):
    old = shutil.copytree(Path(__file__).parents[1] / "stored/2/bin", tmp_path / "old")
    text = write_text(tmp_path, ["Ann won’t go"], lowercase=True)
    parser = ["--dependency-parser", old / Manifest.parser_folder(Manifest.load(old).parsers["dependency"])]
    flags = [*text, "--layers", "dependency", *parser, "--tokenizer", "moses", "--destdir"]
    syntax("prepare", *flags, tmp_path / "new")
    syntax("prepare", "--like", old, *flags, tmp_path / "like")
    assert parsed_words(tmp_path / "new") == [["Ann", "won", "’t", "go"]]
    assert parsed_words(tmp_path / "like") == [["ann", "won", "’", "t", "go"]]


@pytest.mark.parametrize("is_ours", [False, True])
def test_a_line_is_cut_and_encoded_once_for_all_layers(
    tmp_path, spacy_parser, dependency_parser, constituency_parser, is_ours
):
    text = write_text(tmp_path, [RAW[0], RAW[3]], pieces=True)
    flags = ["--dependency-parser", dependency_parser if is_ours else spacy_parser]
    flags += ["--constituency-parser", constituency_parser]
    with (
        mock.patch.object(ParserEncoder, "forward", autospec=True, side_effect=ParserEncoder.forward) as ours,
        mock.patch.object(Tok2Vec, "predict", autospec=True, side_effect=Tok2Vec.predict) as theirs,
        mock.patch.object(WordCutter, "cut", autospec=True, side_effect=WordCutter.cut) as cut,
    ):
        syntax("prepare", *text, *flags, "--destdir", tmp_path / "together")
    encoded = [doc.text for call in theirs.call_args_list for doc in call.args[1]]
    assert (ours.call_count, encoded.count(RAW[0])) == ((2, 0) if is_ours else (1, 1))
    assert cut.call_count == 1 + 2  # each parser's words are also counted for the disk space
    for layer in ("states", "dependency", "constituency", "forest"):
        syntax("prepare", *text, *flags, "--layers", layer, "--destdir", tmp_path / "apart")
    assert contents(tmp_path / "apart") == contents(tmp_path / "together")


def test_an_encoder_that_cannot_run_is_refused_by_name(tmp_path, corpus):
    import transformers

    vocabulary = {piece: index for index, piece in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a"])}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(tmp_path)
    config = transformers.XLNetConfig(vocab_size=len(vocabulary), d_model=8, n_layer=1, n_head=2, d_inner=8)
    transformers.XLNetModel(config).save_pretrained(tmp_path)
    trees = corpus / "valid.en.conllu"
    for flags in (["--train", trees, "--dev", trees, "--encoder", tmp_path], ["--copy-of", f"hf:{tmp_path}"]):
        error = syntax_error("train-parser", "dependency", *flags, "--out", tmp_path / "out")
        assert "the type xlnet, which cannot be run" in error
