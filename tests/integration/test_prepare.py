import json
import pickle
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import (
    AWKWARD,
    PAIR,
    contents,
    fairseq,
    follow_advice,
    make_batch,
    make_model,
    make_task,
    read_layer,
    syntax,
    syntax_error,
    syntax_log,
    write_pair,
)

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import read_lines
from fairseq_syntax.corpus.text.words import split_sentence
from fairseq_syntax.syntax.data_bin.layers import LAYERS
from fairseq_syntax.syntax.data_bin.reading import DataBin
from fairseq_syntax.syntax.data_bin.records import unpack_strings
from fairseq_syntax.syntax.parsers.saved_parser import fingerprint_parser, load_parser
from fairseq_syntax.syntax.trees.pruning import Pruning

DOG_AGAINST_CAT = 'They part at word 4: "dog" against "cat".'


@pytest.mark.parametrize(
    "flags", [[], ["--joined-dictionary", "--workers", 2], ["--thresholdsrc", 2, "--nwordstgt", 16], ["--only-source"]]
)
def test_the_stock_files_are_those_of_fairseq_preprocess(text_flags, tmp_path, flags):
    syntax("prepare", *text_flags, *flags, "--destdir", tmp_path / "ours")
    fairseq("preprocess", *text_flags, *flags, "--destdir", tmp_path / "stock")
    assert contents(tmp_path / "ours", "*") == contents(tmp_path / "stock")


def test_awkward_lines_each_get_their_own_syntax(
    data_bin, dependency_parser, constituency_parser, tmp_path, monkeypatch
):
    monkeypatch.setattr("fairseq_syntax.syntax.parsers.batching.CHUNK_WORDS", 20)
    lines = [line for _, line in read_lines(AWKWARD / "sentences.en")]
    report = syntax(
        "prepare", "--like", data_bin, "--testpref", write_pair(tmp_path / "new", lines), "--destdir", tmp_path / "bin"
    )
    assert "test: 16 sentences" in report
    assert "symbols per word" in report and "tightened to fit 70 symbols, 1 over 200 words" in report
    dependencies, phrases = load_parser(dependency_parser), load_parser(constituency_parser)
    layers = [read_layer(tmp_path / "bin", "test", name) for name in LAYERS]
    for line, states, tree, brackets, forest in zip(lines, *layers, strict=True):
        words = split_sentence(line).words
        assert tree.words == brackets.words == forest.words == words
        assert states.dtype == np.float16 and len(states) == len(words) + 1
        np.testing.assert_allclose(states, dependencies.states([words])[0], atol=1e-3)
        assert tree.heads == dependencies.parse([words])[0].heads
        assert [node[1:] for node in brackets.nodes] == [node[1:] for node in phrases.parse([words])[0].nodes]
        pruning = Pruning(DataBin.prepared(data_bin).spec("forest").margin, 70)
        assert forest.count_symbols() == phrases.forests([words], pruning)[0][0].count_symbols()
    task = make_task(tmp_path / "bin")
    task.load_dataset("test")
    assert task.dataset("test")[7]["source"][:4].tolist() == [task.src_dict.unk()] * 4  # <pad> <unk> </s> <s>
    assert task.dataset("test")[1]["source"].tolist() == [task.src_dict.eos()]


def test_like_copies_dictionaries_parsers_and_options(corpus, data_bin, tmp_path):
    shutil.copy(corpus / "test.en", tmp_path)
    syntax(
        "prepare", "--like", data_bin, "--testpref", tmp_path / "test", "--only-source", "--destdir", tmp_path / "bin"
    )
    old, new = (json.loads((folder / "syntax/manifest.json").read_text()) for folder in (data_bin, tmp_path / "bin"))
    assert (new["layers"], new["parsers"]) == (old["layers"], old["parsers"])
    for pattern in ("dict.*", "test.*.en.*", "syntax/parsers/*/*", "syntax/splits/test/*/*"):
        assert contents(tmp_path / "bin", pattern) == contents(data_bin, pattern) != {}


def test_labels_come_from_the_training_split(tmp_path):
    for split, tree in (("train", "(S (A a))"), ("test", "(S (B b))")):
        write_pair(tmp_path / split, [tree[-3]])
        (tmp_path / f"{split}.en.ptb").write_text(tree)
    text = [*PAIR, "--trainpref", tmp_path / "train", "--testpref", tmp_path / "test"]
    report = syntax("prepare", *text, "--layers", "constituency", "--destdir", tmp_path / "bin")
    assert report.endswith("1 labels not seen in training\n")
    assert "test: 1 sentences, 1 words, 100.0% unknown tokens" in report
    assert [node.label for node in read_layer(tmp_path / "bin", "test", "constituency")[0].nodes] == [
        "<unknown>",
        "S",
        "ROOT",
    ]


def test_own_forests_are_pruned_on_request_and_failures_counted(tmp_path):
    prefix = write_pair(tmp_path / "train", ["John has a dog .", "", "oh no"])
    (tmp_path / "train.en.forest").write_text((AWKWARD / "john.forest").read_text() + "sentence 3 :\noh no\n\n")

    def run(*flags):
        report = syntax(
            "prepare", *PAIR, "--trainpref", prefix, "--layers", "forest", *flags, "--destdir", tmp_path / "bin"
        )
        return report, [forest.count_symbols() for forest in read_layer(tmp_path / "bin", "train", "forest")]

    report, symbols = run()
    assert symbols == [18, 0, 4]
    assert "7 words, 3.14 symbols per word, 0 tightened to fit 300 symbols, 1 failed parses made flat trees" in report
    assert run("--forest-margin", 1)[1] == [13, 0, 4]
    report, symbols = run("--forest-margin", 9, "--max-symbols", 17)
    assert symbols == [13, 0, 4] and "1 tightened" in report


def test_disk_space_is_announced_and_checked_first(text_flags, dependency_parser, tmp_path, monkeypatch):
    command = ["prepare", *text_flags, "--layers", "states", "--dependency-parser", dependency_parser]
    log = syntax_log(*command, "--destdir", tmp_path / "bin")
    announced = float(log.partition("needs about ")[2].partition("MB")[0]) * 1e6
    assert announced == pytest.approx(sum(map(len, contents(tmp_path / "bin").values())), rel=0.02)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    assert "--live-parser" in syntax_error(*command, "--destdir", tmp_path / "full")
    assert not (tmp_path / "full").exists()


def test_sentencepiece_text_is_parsed_as_words(dependency_parser, tmp_path):
    prefix = write_pair(tmp_path / "train", ["▁the ▁d og ▁ ."])
    flags = ["--subwords", "sentencepiece", "--dependency-parser", dependency_parser]
    syntax("prepare", *PAIR, "--trainpref", prefix, *flags, "--destdir", tmp_path / "bin")
    record = pickle.loads(pickle.dumps(DataBin.prepared(tmp_path / "bin").store("train", "states")))[0]
    assert (unpack_strings(record["words"]), record["token_words"].tolist()) == (["the", "dog", "."], [0, 1, 1, 2, 2])


@pytest.mark.parametrize(
    ("text", "annotation", "message"),
    [
        ("trees-other-text.en", "trees.conllu", ":1: sentence 1 is not the text of {}:1. " + DOG_AGAINST_CAT),
        ("trees.en", "cycle.conllu", ":7: sentence 2 has a cycle"),
        (3, "trees.conllu", ":23: sentence 4 is one too many: {} ends after line 3"),
        (5, "trees.conllu", ":23: too few sentences. The file ends after sentence 4, with none for {}:5"),
    ],
)
def test_bad_annotation_leaves_nothing_half_written(tmp_path, text, annotation, message):
    """`text` is a file, or how many lines of the right text to take."""
    right = (AWKWARD / "trees.en").read_text().splitlines()
    lines = (AWKWARD / text).read_text().splitlines() if isinstance(text, str) else (right * 2)[:text]
    prefix = write_pair(tmp_path / "x", lines)
    shutil.copy(AWKWARD / annotation, tmp_path / "x.en.conllu")
    error = syntax_error(
        "prepare", *PAIR, "--trainpref", prefix, "--layers", "dependency", "--destdir", tmp_path / "new"
    )
    assert "x.en.conllu" + message.format(tmp_path / "x.en") in error
    assert not (tmp_path / "new").exists()

    syntax("prepare", *PAIR, "--trainpref", prefix, "--destdir", tmp_path / "old")
    before = contents(tmp_path / "old")
    assert syntax_error("prepare", "--layers", "dependency", "--destdir", tmp_path / "old") == error
    assert contents(tmp_path / "old") == before


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--validpref", "short"], "short.en has 2 lines, but short.xx has 1"),
        (["--validpref", "missing"], "missing.en: no such file"),
        (["--validpref", "empty"], "empty.en is empty"),
        (["--layers", "states"], "Give --dependency-parser"),
        (["--layers", "forest"], "good.en.forest: no such file"),
        (["--layers", "trees"], '"trees" is no layer'),
        (["--dependency-parser", "nowhere"], "nowhere/parser.json: no such file"),
        (["--like", "nowhere"], "nowhere/syntax/manifest.json: no such file"),
        (["--srcdict", "nowhere"], "nowhere: no such file"),
        (["--srcdict", "good.en"], "good.en is not a fairseq dictionary"),
        (["--subwords", "sentencepiece"], "good.en has no line that starts with"),
        (["--validpref", "pieces"], "pieces.en is SentencePiece text"),
        (["--workers", 0], "Give 1 or more"),
        (["--only-source", "--joined-dictionary"], "is built from both sides"),
        (["--max-symbols", 5], "shape a forest layer"),
        (["--dataset-impl", "raw"], "--dataset-impl raw is not supported"),
        (["--trainpref", "", "--testpref", "good"], "nothing to build dictionaries from"),
    ],
)
def test_bad_input_is_refused(tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    for name, lines in {"good": ["a"], "short": ["a", "b"], "empty": [], "pieces": ["▁a b"]}.items():
        write_pair(name, lines)
    (tmp_path / "short.xx").write_text("a\n")
    assert message in syntax_error("prepare", *PAIR, "--trainpref", "good", *flags, "--destdir", "bin")
    assert not (tmp_path / "bin").exists()


def test_a_missing_layer_names_the_command_that_adds_it(corpus, text_flags, dependency_parser, tmp_path):
    folder = tmp_path / "a bin"
    fairseq("preprocess", *text_flags, "--thresholdsrc", 2, "--destdir", folder)
    stock = contents(folder)
    placeholders = {split.upper(): corpus / split for split in ("train", "valid", "test")} | {
        "PARSER": dependency_parser
    }
    for arch, layer in (("lstm_sawr", "states"), ("tree_gru", "dependency")):
        with pytest.raises(InputError, match=f"a bin has no {layer} layer") as error:
            make_model(make_task(folder), arch)
        follow_advice(error.value, **placeholders)
        placeholders = {}  # by now the data-bin knows its text and its parser
    task = make_task(folder)
    make_model(task, "lstm_sawr"), make_model(task, "tree_gru")
    assert len(make_batch(task, [0])["net_input"]["syntax"]) == 2
    assert contents(folder, "*") == stock


def test_a_stale_layer_is_refused_until_it_is_made_again(corpus, dependency_parser, tmp_path):
    prefix, folder = write_pair(tmp_path / "train", ["the dog", "a cat"]), tmp_path / "bin"
    syntax("prepare", *PAIR, "--trainpref", prefix, "--dependency-parser", dependency_parser, "--destdir", folder)
    write_pair(prefix, ["a cat", "the dog"])  # the same counts and lengths
    assert "comes from other text" in syntax_error("prepare", "--trainpref", prefix, "--destdir", folder)
    dictionaries = ["--srcdict", folder / "dict.en.txt", "--tgtdict", folder / "dict.xx.txt"]
    fairseq("preprocess", *PAIR, "--trainpref", prefix, *dictionaries, "--destdir", folder)
    task = make_task(folder)
    make_model(task, "lstm_sawr")
    with pytest.raises(InputError, match="layers of .*train.en-xx.en.bin are stale") as error:
        task.load_dataset("train")
    follow_advice(error.value)
    assert read_layer(folder, "train", "dependency")[0].words == ["a", "cat"]
    assert len(list((folder / "syntax/splits/train").iterdir())) == 3  # the old ones are gone


def test_a_new_split_gets_all_layers_and_finished_ones_are_kept(corpus, data_bin, tmp_path):
    folder = shutil.copytree(data_bin, tmp_path / "bin")
    report = syntax("prepare", "--testpref", f"{corpus / 'test'},{corpus / 'valid'}", "--destdir", folder)
    assert [line.partition(":")[0] for line in report.splitlines()] == [
        "test",
        "test1",
        *(f"test1 {n}" for n in LAYERS),
    ]
    assert read_layer(folder, "test1", "forest") == read_layer(data_bin, "valid", "forest")


def test_a_named_layer_does_not_take_over_the_parser(text_flags, dependency_parser, untrained_parser, tmp_path):
    syntax("prepare", *text_flags, "--layers", "words", "--dependency-parser", dependency_parser, "--destdir", tmp_path)
    syntax("prepare", "--layers", "states:untrained", "--dependency-parser", untrained_parser, "--destdir", tmp_path)
    assert DataBin.prepared(tmp_path).live_parser("states")[0].parser == fingerprint_parser(dependency_parser)


def test_a_layer_changes_its_source_only_by_name(text_flags, dependency_parser, tmp_path):
    syntax("prepare", *text_flags, "--layers", "dependency", "--destdir", tmp_path)
    command = ["prepare", "--dependency-parser", dependency_parser, "--destdir", tmp_path]
    assert "has a dependency layer from annotation files" in syntax_error(*command)
    assert "from annotation files is replaced by one from parser" in syntax_log(*command, "--layers", "dependency")
    assert syntax("prepare", "--layers", "dependency", "--destdir", tmp_path) == ""


def test_a_forest_keeps_its_options_until_they_are_changed(data_bin, constituency_parser, tmp_path):
    command = ["prepare", "--destdir", shutil.copytree(data_bin, tmp_path / "bin")]
    assert syntax(*command, "--layers", "forest", "--constituency-parser", constituency_parser) == ""
    assert syntax(*command, "--forest-margin", 0).count("forest: ") == 3
    assert DataBin.prepared(tmp_path / "bin").spec("forest").max_symbols == 70
    assert (
        read_layer(tmp_path / "bin", "test", "forest")[0].nodes == read_layer(data_bin, "test", "constituency")[0].nodes
    )


def test_edited_annotation_is_read_again(tmp_path):
    command = ["prepare", *PAIR, "--trainpref", write_pair(tmp_path / "x", ["a"]), "--destdir", tmp_path / "bin"]
    for tag, flags in (("A", ["--layers", "constituency"]), ("B", [])):
        (tmp_path / "x.en.ptb").write_text(f"({tag} a)")
        syntax(*command, *flags)
        assert read_layer(tmp_path / "bin", "train", "constituency")[0].nodes[0].label == tag


def test_new_text_meets_no_leftovers_of_the_old(data_bin, tmp_path):
    folder, prefix = shutil.copytree(data_bin, tmp_path / "bin"), write_pair(tmp_path / "new", ["new words"] * 9)
    for path in [*folder.glob("train.*"), *folder.glob("test.en-xx.en.*")]:
        path.unlink()
    assert "dict.en.txt exists and comes from other" in syntax_error(
        "prepare", "--trainpref", prefix, "--destdir", folder
    )
    message = syntax_error("prepare", "--testpref", prefix, "--only-source", "--destdir", folder)
    assert "test.en-xx.xx.bin exists" in message and message.endswith("test.en-xx.* first.")


def test_the_advice_mends_all_splits_after_a_new_dictionary(corpus, dependency_parser, tmp_path):
    text = [*PAIR, "--trainpref", corpus / "train", "--validpref", f"{corpus / 'valid'},{corpus / 'test'}"]
    syntax("prepare", *text, "--layers", "states", "--dependency-parser", dependency_parser, "--destdir", tmp_path)
    for path in tmp_path.glob("dict.*"):
        path.unlink()
    fairseq("preprocess", *text, "--thresholdsrc", 3, "--destdir", tmp_path)
    with pytest.raises(InputError, match="stale") as error:
        DataBin.prepared(tmp_path).check_text("valid1")
    follow_advice(error.value)
    for split in ("train", "valid", "valid1"):
        DataBin.prepared(tmp_path).check_text(split)
