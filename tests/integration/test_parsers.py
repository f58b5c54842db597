import gzip
import itertools
import json
import re
import shutil

import conllu
import nltk
import numpy as np
import pytest
import torch
from helpers import AWKWARD, syntax, syntax_error, syntax_log, train_parser
from supar.structs.fn import mst

from fairseq_syntax.common.files import read_lines
from fairseq_syntax.corpus.text.words import split_sentence
from fairseq_syntax.syntax.parsers.batching import WINDOW, sorted_batches, split_to_window
from fairseq_syntax.syntax.parsers.chart.labels import labelled_spans
from fairseq_syntax.syntax.parsers.constituency import ConstituencyParser
from fairseq_syntax.syntax.parsers.dependency import DependencyParser
from fairseq_syntax.syntax.parsers.saved_parser import load_parser
from fairseq_syntax.syntax.parsers.scores import attachment_scores, bracket_scores
from fairseq_syntax.syntax.parsers.spanning_tree import best_single_rooted_tree
from fairseq_syntax.syntax.tree_files.brackets import read_brackets
from fairseq_syntax.syntax.tree_files.conllu import read_conllu
from fairseq_syntax.syntax.tree_files.formats import READERS
from fairseq_syntax.syntax.trees.dependency import DependencyTree, find_cycle
from fairseq_syntax.syntax.trees.pruning import Pruning

SENTENCES = [split_sentence(line).words for _, line in read_lines(AWKWARD / "sentences.en")]


@pytest.mark.parametrize("kind", ["dependency", "constituency"])
def test_a_parser_learns_the_grammar(request, corpus, kind):
    parser = load_parser(request.getfixturevalue(f"{kind}_parser"))
    assert parser.evaluate(parser.read_treebank(corpus / "test.en.conllu"))[parser.main_score] > 80


def test_the_best_dev_epoch_is_kept(corpus, tmp_path, monkeypatch):
    seen = []

    def evaluate(parser, gold):
        seen.append(parser.encoder.words.weight.detach().clone())
        return {"LAS": [10.0, 30.0, 20.0, 0.0][len(seen) - 1]}

    monkeypatch.setattr(DependencyParser, "evaluate", evaluate)
    kept = load_parser(train_parser(corpus, "dependency", tmp_path, "--epochs", 3, "--limit", 20))
    assert [torch.equal(kept.encoder.words.weight, weight) for weight in seen[:3]] == [False, True, False]


def test_the_paper_parser_reads_words_only_from_several_files(corpus, tmp_path):
    (tmp_path / "more.conllu.gz").write_bytes(gzip.compress((AWKWARD / "trees.conllu").read_bytes()))
    files = ["--train", corpus / "train.en.conllu", tmp_path / "more.conllu.gz", "--dev", corpus / "valid.en.conllu"]
    options = ["--test", corpus / "test.en.conllu", "--size", "paper", "--epochs", 1, "--lowercase"]
    report = syntax("train-parser", "dependency", *files, *options, "--out", tmp_path / "parser")
    assert re.fullmatch(r"dev UAS [\d.]+ LAS [\d.]+\ntest UAS [\d.]+ LAS [\d.]+\n", report)
    parser = load_parser(tmp_path / "parser")
    assert (parser.encoder.pieces, len(parser.encoder.layers)) == (None, 3)
    assert "obl:tmod" in parser.labels
    upper, lower, other = parser.states([["THE", "Dog"], ["the", "dog"], ["a", "dog"]])
    assert np.array_equal(upper, lower) and not np.array_equal(lower, other)


def test_a_constituency_parser_trains_on_brackets(tmp_path):
    files = ["--train", AWKWARD / "treebank.ptb", "--dev", AWKWARD / "treebank.ptb"]
    assert "F1 100.00" in syntax("train-parser", "constituency", *files, "--epochs", 25, "--out", tmp_path)
    (tmp_path / "text").write_text("I want to go ( now ) .\n")
    expected = "(VP (VB go) (PRN (-LRB- -LRB-) (ADVP (RB now)) (-RRB- -RRB-)))"
    assert expected in syntax("parse", "--parser", tmp_path, "--format", "ptb", tmp_path / "text")


def test_binarization_collapses_chains_and_adds_helpers(tmp_path):
    (tmp_path / "tree").write_text("(S (VP (V a) (NP (N b)) (P c)))")
    ((_, tree),) = read_brackets(tmp_path / "tree")
    expected = {(0, 1, ("V",)), (1, 2, ("NP", "N")), (2, 3, ("P",)), (0, 2, ()), (0, 3, ("S", "VP"))}
    assert set(labelled_spans(tree)) == expected


@pytest.mark.parametrize("file_format", ["conllu", "ptb", "forest"])
def test_parse_gives_each_awkward_line_its_own_record(request, tmp_path, file_format):
    parser = request.getfixturevalue("dependency_parser" if file_format == "conllu" else "constituency_parser")
    command = ["parse", "--parser", parser, "--format", file_format, AWKWARD / "sentences.en"]
    output = syntax(*command)
    (tmp_path / "parsed").write_text(output, encoding="utf-8")
    records = [record for _, record in READERS[file_format](tmp_path / "parsed")]
    if file_format == "conllu":
        assert [[token["form"] for token in sentence] for sentence in conllu.parse(output)] == SENTENCES
        assert [tree.heads.count(0) for tree in records] == [bool(words) for words in SENTENCES]
    assert [record.words for record in records] == SENTENCES
    if file_format == "ptb":
        assert [len(nltk.Tree.fromstring(line).leaves()) for line in output.splitlines()] == list(map(len, SENTENCES))
    assert "16 sentences, 1 over 200 words and parsed in pieces" in syntax_log(*command)


def test_an_untrained_parser_gives_single_rooted_trees(untrained_parser):
    for tree in load_parser(untrained_parser).parse(SENTENCES):
        assert tree.heads.count(0) == bool(tree.words) and not find_cycle(tree.heads)


@pytest.mark.parametrize("seed", range(10))
def test_the_best_single_rooted_tree_equals_enumeration(seed):
    s_arc = torch.randn(5, 5, generator=torch.Generator().manual_seed(seed))
    s_arc[:, 0] += 1
    trees = [h for h in map(list, itertools.product(range(5), repeat=4)) if h.count(0) == 1 and not find_cycle(h)]
    assert best_single_rooted_tree(s_arc)[1:].tolist() == max(trees, key=lambda heads: s_arc[range(1, 5), heads].sum())


@pytest.mark.parametrize("words", [1, 2, 7, 20, 60])
def test_the_best_single_rooted_tree_equals_supars(words):
    scores = torch.randn(10, words + 1, words + 1, generator=torch.Generator().manual_seed(words))
    expected = mst(scores.clone(), (torch.arange(words + 1) > 0).expand(10, -1))
    assert [best_single_rooted_tree(s_arc).tolist() for s_arc in scores] == expected.tolist()


@pytest.mark.parametrize("score", [0, torch.nan, torch.inf, -torch.inf])
def test_tied_or_broken_scores_still_give_a_tree(score):
    heads = best_single_rooted_tree(torch.full((9, 9), score))[1:].tolist()
    assert heads.count(0) == 1 and not find_cycle(heads)


def test_a_parse_does_not_depend_on_its_batch(corpus, dependency_parser, constituency_parser):
    sentences = [tree.words for _, tree in read_conllu(corpus / "test.en.conllu")] + [[], ["dog"]]
    dependencies, phrases = load_parser(dependency_parser), load_parser(constituency_parser)
    together = dependencies.states(sentences), dependencies.parse(sentences), phrases.forests(sentences, Pruning(3))
    for words, states, tree, (forest, _) in zip(sentences, *together, strict=True):
        np.testing.assert_allclose(dependencies.states([words])[0], states, atol=1e-3)
        assert dependencies.parse([words]) == [tree]
        ((alone, _),) = phrases.forests([words], Pruning(3))
        assert alone.nodes == forest.nodes
        assert [edge.score for edge in alone.edges] == pytest.approx([edge.score for edge in forest.edges], abs=1e-3)


def test_long_sentences_are_cut_after_punctuation_and_batched_alone():
    words = ["w"] * 150 + [","] + ["w"] * 260
    assert [len(piece) for piece in split_to_window(words)] == [151, WINDOW, 60]
    assert sorted_batches([5, 400, 3, 4]) == [[2, 3, 0], [1]]


def test_attachment_scores_count_punctuation_and_ignore_subtypes():
    gold = DependencyTree(list("abc."), [2, 0, 2, 2], ["nsubj", "root", "obl:tmod", "punct"])
    guess = DependencyTree(list("abc."), [2, 0, 2, 3], ["obj", "root", "obl", "punct"])
    assert attachment_scores([gold], [guess]) == {"UAS": 75, "LAS": 50}


def test_bracket_scores_follow_evalb(tmp_path):
    # Punctuation, tags and ROOT do not count, PRT is ADVP, and a repeated bracket matches once per copy.
    (tmp_path / "trees").write_text(
        "(S (NP (NP (N a))) (VP (V b) (PRT (R c))) (. .))\n(S (NP (X a)) (VP (V b) (ADVP (R c)) (N .)))"
    )
    gold, guess = (tree for _, tree in read_brackets(tmp_path / "trees"))
    assert bracket_scores([gold], [guess]) == pytest.approx({"precision": 100, "recall": 80, "F1": 800 / 9})


def test_bad_parsers_are_refused(dependency_parser, tmp_path):
    def error(parser, file_format="conllu"):
        return syntax_error("parse", "--parser", parser, "--format", file_format, AWKWARD / "trees.en")

    assert "parser.json: no such file" in error(tmp_path / "nothing")
    assert "is a dependency parser. This needs a constituency parser" in error(dependency_parser, "ptb")
    assert "--from-supar" in error(AWKWARD / "trees.en")
    copy = shutil.copytree(dependency_parser, tmp_path / "copy")
    (copy / "weights.safetensors").write_bytes((copy / "weights.safetensors").read_bytes()[:-9])
    assert "weights.safetensors is damaged" in error(copy)
    (copy / "parser.json").write_text(json.dumps({"format_version": 99}))
    assert "format version 99" in error(copy)


def test_bad_treebanks_are_refused_before_training(corpus, tmp_path):
    def error(train, *flags):
        return syntax_error("train-parser", "dependency", "--train", train, *flags, "--out", tmp_path / "parser")

    dev = ["--dev", corpus / "valid.en.conllu"]
    (tmp_path / "empty").touch()
    assert "empty holds no sentences" in error(tmp_path / "empty", *dev)
    assert "cycle.conllu:7" in error(AWKWARD / "cycle.conllu", *dev)
    assert "missing: no such file" in error(corpus / "train.en.conllu", *dev, "--test", tmp_path / "missing")
    assert "needs --dev" in error(corpus / "train.en.conllu")
    assert not (tmp_path / "parser").exists()


def test_a_parser_is_not_overwritten(corpus, dependency_parser):
    files = ["--train", corpus / "train.en.conllu", "--dev", corpus / "valid.en.conllu"]
    assert "holds a parser already" in syntax_error("train-parser", "dependency", *files, "--out", dependency_parser)


def test_a_forest_files_own_root_is_a_phrase_to_learn():
    (tree,) = ConstituencyParser.read_treebank(AWKWARD / "john.forest")
    assert (0, 5, ("S",)) in labelled_spans(tree)
