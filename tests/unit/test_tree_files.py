import gzip
import math

import conllu
import nltk
import pytest
from helpers import AWKWARD, syntax, syntax_error
from hypothesis import given
from strategies import dependency_trees, forests

from fairseq_syntax.syntax.tree_files.brackets import format_brackets, read_brackets
from fairseq_syntax.syntax.tree_files.conllu import format_conllu, read_conllu
from fairseq_syntax.syntax.tree_files.egret import format_forest, read_forests
from fairseq_syntax.syntax.trees.forest import in_visiting_order


@pytest.mark.parametrize(
    ("file", "flags", "expected"),
    [
        ("john.forest", ["--scheme", "forest"], "john.symbols"),
        ("john.forest", ["--scheme", "forest", "--weights"], "john.weights"),
        ("trees.conllu", ["--scheme", "mixed"], "trees.mixed"),
        ("trees-windows.conllu", ["--scheme", "mixed"], "trees.mixed"),
        ("treebank.ptb", ["--scheme", "mixed"], "treebank.mixed"),
    ],
)
def test_awkward_files_linearize_as_stated(tmp_path, file, flags, expected):
    assert syntax("linearize", *flags, AWKWARD / file) == (AWKWARD / expected).read_text()
    windows = (
        b"\xef\xbb\xbf" + (AWKWARD / file).read_bytes().removeprefix(b"\xef\xbb\xbf").replace(b"\n", b"\r\n").rstrip()
    )
    (tmp_path / f"{file}.gz").write_bytes(gzip.compress(windows))
    assert syntax("linearize", *flags, tmp_path / f"{file}.gz") == (AWKWARD / expected).read_text()


def test_a_cycle_is_named():
    message = syntax_error("linearize", "--scheme", "mixed", AWKWARD / "cycle.conllu")
    assert 'cycle.conllu:7: sentence 2 has a cycle: 1 "Dogs" -> 2 "chase" -> 1 "Dogs"' in message


def row(index, head):
    return f"{index}\tw\t_\t_\t_\t_\t{head}\tdep\t_\t_\n"


FOREST = "sentence 1 :\na b\nA[0,0] => a ||| 0\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("f.conllu", row(1, 0) + "\n" + row(1, 0) + row(2, 3), ":4: sentence 2 has the head 3, out of range"),
        ("f.conllu", row(1, -1), ":1: sentence 1 has the head -1, out of range"),
        ("f.conllu", row(1, 1), ":1: sentence 1 has a cycle"),
        ("f.conllu", row(1, "_"), ':1: sentence 1 has the head "_"'),
        ("f.conllu", row(1, 0) + row(1, 0), ":2: sentence 1 has the word number"),
        ("f.conllu", row("1-3", "_") + row(1, 0), ":1: sentence 1 has a multiword token"),
        ("f.conllu", "just some text\n", ":1: sentence 1 has a row of 1 columns"),
        ("f.ptb", "(S (A a))\n(S (A a)\n", ":2: sentence 2 has unbalanced brackets"),
        ("f.ptb", "(S (A a))\n(S (A a)))\n", ":2: sentence 2 has unbalanced brackets"),
        ("f.ptb", "( (S (A a)\n( (S (A a)))))\n", ":1: sentence 1 has unbalanced brackets"),
        ("f.ptb", "(ROOT (S (A a))\n(ROOT (S (A a))))\n", ":1: sentence 1 has unbalanced brackets"),
        ("f.ptb", "(S a (B b))\n", ':1: sentence 1 has the word "a" beside a phrase'),
        ("f.ptb", "just some text\n", ':1: sentence 1 starts with "just"'),
        ("f.forest", FOREST + "S[0,1] => A[0,0] B[1,1]  ||| 0\n", ":4: sentence 1 has the tail B[1,1], which is never"),
        ("f.forest", FOREST + "S[0,1] => A[0,0]  ||| 0\n", ":4: sentence 1 has tails that do not cover"),
        ("f.forest", FOREST + "B[1,2] => b ||| 0\n", ":4: sentence 1 has the node B[1,2], outside"),
        ("f.forest", FOREST + "B[1,1] => c ||| 0\n", ':4: sentence 1 has "c"'),
        ("f.forest", FOREST + "B[1,1] => b ||| nan\n", ':4: sentence 1 has the score "nan"'),
        ("f.forest", FOREST + "B[0,0] => A[0,0] ||| 0\nA[0,0] => B[0,0] ||| 0\n", ":4: sentence 1 has a cycle"),
        ("f.forest", FOREST, ":3: sentence 1 ends with A[0,0], not with a root"),
        ("f.forest", "(S (A a))\n", ":1: sentence 1 does not start with"),
        ("f.ptb.gz", "(S (A a))\n", ": cannot be unpacked"),
    ],
)
def test_bad_files_are_refused_with_line_and_sentence(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    assert f"{tmp_path / name}{message}" in syntax_error("linearize", "--scheme", "forest", tmp_path / name)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("f.ptb", "( (S (SYM () (NN a) (SYM ))))\n(())\n", "S SYM ( NN a SYM )\n\n"),
        ("f.ptb", "( (A a) (B=2 (C b c)))", "A a B C b_c\n"),
        ("f.ptb", "( (S (A a) ( (S (B b)))))", "S A a S B b\n"),
        ("f.conll", row(1, 0) + row(2, 0), "dep w dep w\n"),
        ("f.forest", "sentence 2 :\n? !\n\n\n", "X ? X !\n"),
    ],
)
def test_unusual_files_are_read(tmp_path, name, content, expected):
    (tmp_path / name).write_text(content)
    assert syntax("linearize", "--scheme", "mixed", tmp_path / name) == expected


def test_egret_scores_are_base_two():
    ((_, forest),) = read_forests(AWKWARD / "john.forest")
    assert math.exp(forest.edges[6].score) == pytest.approx(0.25)


def read_back(reader, text, folder):
    (folder / "file").write_text(text, encoding="utf-8")
    return [annotation for _, annotation in reader(folder / "file")]


@given(dependency_trees())
def test_conllu_round_trip(tmp_path_factory, tree):
    text = format_conllu(tree, 1) * 2
    assert read_back(read_conllu, text, tmp_path_factory.getbasetemp()) == [tree, tree]
    assert [token["form"] for token in conllu.parse(text)[1]] == tree.words


def test_multiword_tokens_survive_a_round_trip(tmp_path):
    trees = [tree for _, tree in read_conllu(AWKWARD / "trees.conllu")]
    assert trees[2].multiword_tokens == [(0, 2, "Don't")]
    assert read_back(read_conllu, "".join(format_conllu(tree, 1) for tree in trees), tmp_path) == trees


@given(forests(max_alternatives=1, scored=False))
def test_bracket_round_trip(tmp_path_factory, tree):
    text = format_brackets(tree)
    assert read_back(read_brackets, f"{text}\n{text}", tmp_path_factory.getbasetemp()) == [tree, tree]
    assert len(nltk.Tree.fromstring(text).leaves()) == len(tree.words)


@given(forests())
def test_forest_round_trip(tmp_path_factory, forest):
    _, again = map(
        in_visiting_order, read_back(read_forests, format_forest(forest, 1) * 2, tmp_path_factory.getbasetemp())
    )
    assert (again.words, again.nodes) == (forest.words, forest.nodes)
    assert again.edges == [(head, tails, pytest.approx(score)) for head, tails, score in forest.edges]


def test_nothing_recurses_on_depth(tmp_path):
    size = 3000
    (tmp_path / "deep.conllu").write_text("".join(row(word, word - 1) for word in range(1, size + 1)))
    (tmp_path / "deep.ptb").write_text("(S " * size + "(A a)" + ")" * size)
    ((_, tree),) = read_brackets(tmp_path / "deep.ptb")
    (tmp_path / "deep.forest").write_text(format_forest(tree, 1))
    assert format_brackets(tree).count("(") == size + 2
    assert len(syntax("linearize", "--scheme", "mixed", tmp_path / "deep.conllu").split()) == 3 * size - 1
    assert len(syntax("linearize", "--scheme", "forest", tmp_path / "deep.forest").split()) == 2 * size + 3
