"""The forest-to-string system's formats and its way of running programs. None of this needs Travatar."""

import math
import re
import subprocess
import sys

import pytest
import sacrebleu
from helpers import syntax_error

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.corpus.text.word_alignment import align
from fairseq_syntax.evaluation.scoring.metrics import Metric
from fairseq_syntax.experiment.forest_to_string import programs
from fairseq_syntax.experiment.forest_to_string.notation import as_brackets, as_egret, as_line, as_text
from fairseq_syntax.experiment.forest_to_string.tuning import in_travatars_order
from fairseq_syntax.syntax.trees.forest import Forest, Hyperedge, Node

SIGNS = [
    "(",
    ")",
    '"',
    '"x"',
    "|||",
    "|COL|",
    "=>",
    "@",
    "x0:NP",
    "NP[0,1]",
    "<s>",
    "<unk>",
    "NULL",
    "%28",
    "\\",
    "猫。",
]


def two_trees():
    """The better tree has two NP nodes over the same words."""
    nodes = [Node("-LRB-", 0, 1), Node("PRP$", 1, 2), Node("NP", 0, 2), Node("NP", 0, 2), Node("ROOT", 0, 2)]
    edges = [Hyperedge(0, ()), Hyperedge(1, ()), Hyperedge(2, (0, 1)), Hyperedge(3, (2,))]
    return Forest(
        ["(", "|||"], nodes, [*edges, Hyperedge(4, (0, 1), math.log(0.25)), Hyperedge(4, (3,), math.log(0.75))]
    )


def test_any_word_is_plain_to_travatar_and_comes_back():
    line = as_line(SIGNS)
    assert all(re.fullmatch(r"[\w%.~-]+", word) and word != "NULL" for word in line.split(" "))
    assert as_text(line + "\n", in_pieces=False).split(" ") == SIGNS


def test_a_forest_has_natural_logarithms_and_keeps_the_labels_of_equal_nodes():
    assert as_egret(two_trees(), in_pieces=False).splitlines() == [
        "sentence :",
        "%28 %7C%7C%7C",
        "-LRB-[0,0] => %28 ||| 0",
        "PRP%24[1,1] => %7C%7C%7C ||| 0",
        "NP[0,1] => -LRB-[0,0] PRP%24[1,1] ||| 0",
        "NP[00,1] => NP[0,1] ||| 0",
        "ROOT[0,1] => -LRB-[0,0] PRP%24[1,1] ||| -1.38629",
        "ROOT[0,1] => NP[00,1] ||| -0.287682",
    ]


def test_rules_come_from_the_best_tree():
    assert as_brackets(two_trees(), in_pieces=False) == "(ROOT (NP (NP (-LRB- %28) (PRP%24 %7C%7C%7C))))"


def test_pieces_are_joined_and_a_copied_word_stands_apart():
    assert as_text(as_line(["猫", "が", "<0xE5>", "<0xA5>", "<0xBD>", "き"]), in_pieces=True) == "猫が好き"
    copied = as_egret(two_trees(), in_pieces=True).splitlines()[1]
    assert as_text(f"{as_line(['▁the', '▁c', 'at'])} {copied}", in_pieces=True) == "the cat ( |||"


def test_bleus_counts_are_reordered_with_the_closest_reference():
    bleu = Metric("BLEU", sacrebleu.BLEU(references=[["a b c d e f g h i"], ["a b c x"]]))
    (statistics,) = bleu.statistics(["a b c y x"]).astype(int).tolist()
    assert in_travatars_order(statistics) == "4 5 4 2 4 3 1 3 2 0 2 1"


def test_the_aligner_finds_a_reordering_and_repeats_itself():
    triples = [(a, b, c) for a in range(4) for b in range(4, 8) for c in range(8, 12)]
    sources, targets = [f"s{a} s{b} s{c}" for a, b, c in triples], [f"t{a} t{c} t{b}" for a, b, c in triples]
    # Shorter pairs, since in the others any order would explain the words of one position equally well.
    sources, targets = sources + [f"s{n}" for n in range(12)], targets + [f"t{n}" for n in range(12)]
    links = list(align(sources, targets, seed=1))
    assert set(links[: len(triples)]) == {"0-0 1-2 2-1"}
    assert links == list(align(sources, targets, seed=1))


def test_a_failure_anywhere_in_a_pipeline_is_an_error_with_its_log(tmp_path):
    fails = [sys.executable, "-c", "import sys; print('half'); sys.exit('out of memory')"]
    with pytest.raises(InputError, match=r"failed with status 1.*out of memory"):
        programs.run(fails, ["sort"], folder=tmp_path)
    with pytest.raises(InputError, match=r"failed with status 1.*out of memory"):
        programs.run(["yes"], fails, folder=tmp_path)


def test_travatar_is_found_through_its_folder_or_its_decoder(tmp_path, monkeypatch):
    for name, folder in programs.FOLDERS.items():
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        (tmp_path / folder / name).touch(0o755)
    monkeypatch.setenv("TRAVATAR_DIR", str(tmp_path))
    programs.check_installed()
    monkeypatch.delenv("TRAVATAR_DIR")
    monkeypatch.setenv("PATH", str(tmp_path / "src/bin"), prepend=":")
    assert programs.find("score-t2s.pl") == str(tmp_path / "script/train/score-t2s.pl")
    programs.check_installed()


def test_without_travatar_or_the_aligner_the_message_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("TRAVATAR_DIR", raising=False)
    monkeypatch.setitem(sys.modules, "thot", None)
    files = ["--target", "train.xx", "--dev-reference", "valid.xx", "--out", tmp_path / "model"]
    message = syntax_error("forest-to-string", "train", tmp_path, *files)
    assert all(part in message for part in ("github.com/neubig/travatar", "TRAVATAR_DIR", "[forest-to-string]"))
    assert not (tmp_path / "model").exists()
    message = syntax_error("forest-to-string", "translate", tmp_path, "--model", tmp_path)
    assert "TRAVATAR_DIR" in message
    assert "aligner" not in message


def test_the_check_needs_no_torch():
    code = "import sys, fairseq_syntax.experiment.forest_to_string.programs; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
