"""Controls as layers of a data-bin."""

import shutil

import pytest
import torch
from helpers import generate, interactive, read_layer, scores, syntax, syntax_error, train

from fairseq_syntax.syntax.parsers.saved_parser import load_parser


def spans(forest):
    return {(start, end) for _, start, end in forest.nodes if 1 < end - start < len(forest.words)}


@pytest.fixture(scope="module")
def controlled(tmp_path_factory, data_bin, dependency_parser, constituency_parser):
    folder = shutil.copytree(data_bin, tmp_path_factory.mktemp("controls") / "bin")
    parsers = ["--dependency-parser", dependency_parser, "--constituency-parser", constituency_parser]
    for control in ("random", "chain"):
        layers = ",".join(f"{kind}:{control}" for kind in ("dependency", "constituency", "forest"))
        report = syntax(
            "prepare", "--destdir", folder, "--layers", layers, "--control", control, *parsers, "--max-symbols", 70
        )
        assert report.count(f"{control} control") == 9
    syntax("check", folder)
    return folder


@pytest.mark.parametrize("control", ["random", "chain"])
@pytest.mark.parametrize("kind", ["constituency", "forest"])
def test_a_control_has_as_many_symbols_as_the_real_forest(controlled, kind, control):
    pairs = list(zip(*(read_layer(controlled, "train", name) for name in (kind, f"{kind}:{control}")), strict=True))
    for real, ours in pairs:
        assert (ours.words, ours.count_symbols()) == (real.words, real.count_symbols())
        assert {node.label for node in ours.nodes} <= {"ROOT", "XP", "X"}
        assert {e.score for e in ours.edges if e.tails} <= {e.score for e in real.edges if e.tails}
        assert kind == "forest" or len(ours.edges) == len(ours.nodes)
    shared = sum(len(spans(real) & spans(ours)) for real, ours in pairs)
    assert shared < 0.4 * sum(len(spans(real)) for real, _ in pairs)


@pytest.mark.parametrize(("arch", "layer"), [("tree_gru", "dependency:random"), ("forest_soa", "forest:random")])
def test_new_text_gets_the_stored_control(tmp_path, corpus, controlled, arch, layer):
    model = train(controlled, f"{arch}_small", tmp_path, "--syntax-layer", layer, updates=10)
    stored = scores(generate(controlled, model))
    assert scores(interactive(controlled, model, corpus / "test.en")) == pytest.approx(stored, abs=1e-4)
    syntax(
        "prepare", "--like", controlled, "--layers", layer, "--testpref", corpus / "test", "--destdir", tmp_path / "new"
    )
    assert read_layer(tmp_path / "new", "test", layer) == read_layer(controlled, "test", layer)


@pytest.mark.parametrize("layers", [[], ["--layers", "dependency"], ["--layers", "states:random"]])
def test_a_control_never_replaces_real_trees(controlled, layers):
    assert "--control is for" in syntax_error("prepare", "--destdir", controlled, "--control", "random", *layers)


def test_an_untrained_copy_is_the_parser_before_its_first_epoch(tmp_path, dependency_parser, untrained_parser):
    syntax("train-parser", "dependency", "--untrained-like", dependency_parser, "--out", tmp_path / "copy")
    ours, theirs = (load_parser(folder).state_dict() for folder in (tmp_path / "copy", untrained_parser))
    torch.testing.assert_close(ours, theirs)
