"""`fairseq-syntax forest-to-string` with a real Travatar."""

import itertools
import json
import math
import os
import random
import shutil
import signal
from unittest import mock

import pytest
from experiments import OWN, experiment, own_corpus, tiny
from helpers import PAIR, contents, exit_code, fork, lines_of, syntax, syntax_error, syntax_log, write_lines

from fairseq_syntax.experiment.forest_to_string import programs, stages, tuning
from fairseq_syntax.experiment.forest_to_string.model import DESCRIPTION
from fairseq_syntax.syntax.tree_files.egret import format_forest
from fairseq_syntax.syntax.trees.forest import Forest, Hyperedge, Node

pytestmark = pytest.mark.skipif(not programs.find("travatar"), reason="needs Travatar: set TRAVATAR_DIR")

# Each side's words are syntax to one of Travatar's formats.
LEXICON = {
    "(": '"(',
    "|||": "NULL",
    "NULL": "|||",
    '"a"': "<s>",
    "=>": "x0:NP",
    "x0": "%29",
    "@": "wi@@ th",
    "b": "|COL|",
}
NEW_WORDS = [")", "<unk>", '"new"', ")", "NP[0,1]", "猫"]
SPLITS = {"train": 100, "valid": 12, "test": 20}


def ambiguous_pair(words, start, probability):
    """A phrase is the first two of three words or the last two, and is translated backwards. Only scores say which."""
    forest = Forest(words)
    leaves = [forest.add_word("W", position) for position in range(3)]
    left, right = forest.add_phrase("P", leaves[:2]), forest.add_phrase("P", leaves[1:])
    forest.nodes.append(Node("ROOT", 0, 3))
    for index, tails in enumerate([(left, leaves[2]), (leaves[0], right)]):
        forest.edges.append(
            Hyperedge(len(forest.nodes) - 1, tails, math.log(probability if index == start else 1 - probability))
        )
    return forest, [LEXICON[words[index]] for index in ((1, 0, 2), (0, 2, 1))[start]]


def make_bin(folder, spell_source, spell_target, *flags, after_training=0.9):
    """Each split starts with an empty line, and the test set ends with a failed parse of new words.

    `after_training` is the right tree's probability in the valid and test sets.
    """
    sentences = list(itertools.permutations(LEXICON, 3))
    random.Random(1).shuffle(sentences)
    for split, size in SPLITS.items():
        probability = 0.9 if split == "train" else after_training
        pairs = [ambiguous_pair(list(sentences.pop()), number % 2, probability) for number in range(size)]
        pairs += [(Forest(NEW_WORDS), NEW_WORDS)] * (split == "test")
        write_lines(folder / f"{split}.en", ["", *(spell_source(forest.words) for forest, _ in pairs)])
        write_lines(folder / f"{split}.xx", ["", *(spell_target(target) for _, target in pairs)])
        write_lines(folder / f"{split}.en.forest", [format_forest(forest, 1) for forest, _ in pairs])
    text = [f"--{split}pref={folder / split}" for split in SPLITS]
    syntax("prepare", *PAIR, *text, "--layers", "forest,constituency", *flags, "--destdir", folder / "bin")
    return folder


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return make_bin(tmp_path_factory.mktemp("travatar"), " ".join, " ".join)


def training(data, out, *flags):
    files = ["--target", data / "train.xx", "--dev-reference", data / "valid.xx", "--out", out]
    return ["forest-to-string", "train", data / "bin", *files, "--tuning-rounds", 3, *flags]


def translate(data, model, *flags):
    return syntax("forest-to-string", "translate", data / "bin", "--model", model, *flags).split("\n")[:-1]


def references(data):
    return [line.replace("@@ ", "") for line in lines_of(data / "test.xx")]


@pytest.fixture(scope="module")
def model(data):
    syntax(*training(data, data / "a b, c"))
    return data / "a b, c"


def test_forests_are_translated_by_their_best_tree_and_every_line_and_word_survives(data, model):
    assert translate(data, model) == references(data)


def test_one_best_trees_work_too(data, tmp_path):
    syntax(*training(data, tmp_path, "--syntax-layer", "constituency"))
    assert translate(data, tmp_path) == references(data)


def test_tuning_learns_to_distrust_a_parser_whose_second_tree_is_right(tmp_path):
    data = make_bin(tmp_path, " ".join, " ".join, after_training=0.1)
    syntax(*training(data, data / "untuned", "--tokenize", "char", "--tuning-rounds", 1))
    syntax(*training(data, data / "tuned", "--tokenize", "char"))
    assert translate(data, data / "untuned") != references(data)
    assert translate(data, data / "tuned") == references(data)


def test_pieces_are_tuned_and_written_as_text_without_spaces(tmp_path):
    def in_pieces(words):
        return " ".join(f"▁{word}" for word in words)

    def unspaced(words):
        return "▁ " + " ".join(chr(0x4E00 + sum(map(ord, word))) + chr(0x3041 + len(word)) for word in words)

    data = make_bin(tmp_path, in_pieces, unspaced, "--subwords", "sentencepiece")
    valid, test = ([line[1:].replace(" ", "") for line in lines_of(data / f"{s}.xx")] for s in ("valid", "test"))
    write_lines(data / "valid.xx", ["まったく別の訳"] * len(valid))  # only the second reference can match
    second = write_lines(data / "second.xx", valid)
    assert "dev BLEU 100.00" in syntax(*training(data, data / "a b, c", "--dev-reference", second))
    assert translate(data, data / "a b, c") == [*test[:-1], " ".join(NEW_WORDS)]


@pytest.mark.parametrize(("owner", "name"), [(stages, "run"), (tuning, "output_of")])
def test_a_killed_training_goes_on_in_another_place_to_the_same_model(data, model, tmp_path, owner, name):
    def killed():
        with mock.patch.object(owner, name, lambda *args, **options: os.kill(os.getpid(), signal.SIGKILL)):
            syntax(*training(data, tmp_path / "first"))

    (tmp_path / "first").mkdir()
    (tmp_path / "first" / "train.log").write_text("the user's")
    assert exit_code(fork(killed)) == -signal.SIGKILL
    assert "no finished model" in syntax_error(
        "forest-to-string", "translate", data / "bin", "--model", tmp_path / "first"
    )
    moved = shutil.move(tmp_path / "first", tmp_path / "second")
    assert "alignment: finished earlier" in syntax_log(*training(data, moved, "--threads", 2))
    assert {path.name for path in moved.iterdir()} == {path.name for path in model.iterdir()} | {"train.log"}
    assert contents(moved, "*.json") == contents(model, "*.json")
    assert translate(data, shutil.move(moved, tmp_path / "third"), "--threads", 2) == references(data)


def test_other_inputs_are_refused(data, model, tmp_path):
    assert "other data or with other settings" in syntax_error(*training(data, model, "--seed", 2))
    swapped = write_lines(tmp_path / "swapped", lines_of(data / "train.xx")[::-1])
    assert "swapped:1: this is not sentence 1" in syntax_error(*training(data, tmp_path, "--target", swapped))
    assert "has 101 lines, but the split valid" in syntax_error(*training(data, tmp_path, "--dev-reference", swapped))
    assert "has no phrases" in syntax_error(*training(data, tmp_path, "--syntax-layer", "dependency"))
    (tmp_path / "work-of-mine").mkdir()
    assert "is in the way" in syntax_error(*training(data, tmp_path))
    other = shutil.copytree(model, tmp_path / "other")
    (other / DESCRIPTION).write_text(json.dumps(json.loads((model / DESCRIPTION).read_text()) | {"parser": "ab12"}))
    assert "another parser" in syntax_error("forest-to-string", "translate", data / "bin", "--model", other)


def test_an_experiment_compares_it_with_a_neural_model(tmp_path, constituency_parser, forked):
    options = [*OWN, *tiny(), "--data", own_corpus(tmp_path / "corpus"), "--constituency-parser", constituency_parser]
    experiment(*options, "--methods", "baseline,forest_to_string", "--updates", 4, "--work", tmp_path / "work")
    report = json.loads((tmp_path / "work/en-xx/own-small/lstm/report/test.json").read_text())
    barely_trained, statistical = (system["scores"]["BLEU"]["mean"] for system in report["systems"])
    assert statistical > barely_trained + 20
