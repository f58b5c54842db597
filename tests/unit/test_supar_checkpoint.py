"""Parsers built and saved by supar itself must score the same after conversion."""

import pytest
import supar
import torch
from helpers import AWKWARD, syntax, syntax_error

from fairseq_syntax.syntax.parsers.saved_parser import load_parser
from fairseq_syntax.syntax.trees.forest import Node
from fairseq_syntax.syntax.trees.pruning import Pruning

SENTENCES = [["I", "love", "Unseen", "DOGS", "zebra"], ["John", "has", "extraordinarily"]]
SIZES = {"n_embed": 8, "n_feat_embed": 6, "n_char_embed": 5, "n_char_hidden": 4, "n_lstm_hidden": 7, "n_lstm_layers": 2}
MLPS = {"n_arc_mlp": 9, "n_rel_mlp": 5, "n_span_mlp": 9, "n_label_mlp": 5}


def build(kind, treebank, folder, pretrained):
    embeddings = folder / "embeddings"
    embeddings.write_text("".join(f"{word} {' '.join([str(n)] * 8)}\n" for n, word in enumerate(["unk", "zebra", "i"])))
    options = {"encoder": "lstm", "feat": ["char"], "embed": str(embeddings) if pretrained else None, "unk": "unk"}
    options |= {"n_pretrained": 8, "build": True, "train": str(treebank), "min_freq": 1, "fix_len": 6}
    parser = kind.build(str(folder / "pickle"), **options, **SIZES, **MLPS)
    torch.manual_seed(0)
    for parameter in parser.model.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    parser.save(str(folder / "pickle"))
    fields = {field.name: field for field in parser.transform.flattened_fields}
    words, characters = (fields[name].compose(fields[name].transform(SENTENCES)) for name in ("words", "chars"))
    with torch.no_grad():
        return parser.model.cpu().eval()(words.cpu(), [characters.cpu()])


def convert(kind, folder):
    syntax("train-parser", kind, "--from-supar", folder / "pickle", "--trust-pickle", "--out", folder / "parser")
    return load_parser(folder / "parser")


@pytest.mark.parametrize("pretrained", [False, True])
def test_a_dependency_parser_converts(corpus, tmp_path, pretrained):
    s_arc, s_rel = build(supar.BiaffineDependencyParser, corpus / "train.en.conllu", tmp_path, pretrained)
    parser = convert("dependency", tmp_path)
    _, ours, _ = parser.score_arcs(SENTENCES)
    for row, tree in enumerate(parser.parse(SENTENCES)):
        words = range(1, len(tree.words) + 1)
        torch.testing.assert_close(ours[row, words], s_arc[row, words], atol=1e-4, rtol=1e-4)
        assert tree.relations == [parser.labels[label] for label in s_rel[row, words, tree.heads].argmax(-1)]


def test_a_constituency_parser_converts(tmp_path):
    (tmp_path / "trees").write_text("(TOP (S (NP (N I)) (VP (V love) (NP (N dogs)) (S (VP (V go) (R on)))) (. .)))\n")
    s_span, s_label = build(supar.CRFConstituencyParser, tmp_path / "trees", tmp_path, pretrained=True)
    parser = convert("constituency", tmp_path)
    chart = parser.chart(SENTENCES)
    torch.testing.assert_close(chart.s_span[0], s_span[0], atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(chart.phrase_scores[0, 1, 4], s_label[0, 1, 4].log_softmax(-1), atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(chart.word_scores[0, 2], s_label[0, 2, 3].log_softmax(-1), atol=1e-4, rtol=1e-4)
    for forest, _ in parser.forests([*SENTENCES, ["I"]], Pruning(3)):
        tags = {forest.nodes[edge.head] for edge in forest.edges if not edge.tails}
        assert tags == {Node("X", word, word + 1) for word in range(len(forest.words))}
        assert not any("|" in node.label or "::" in node.label for node in forest.nodes)


def test_a_pickle_is_opened_only_when_trusted(corpus, tmp_path):
    def error(kind, source, *flags):
        return syntax_error("train-parser", kind, "--from-supar", source, "--out", tmp_path / "parser", *flags)

    build(supar.BiaffineDependencyParser, corpus / "train.en.conllu", tmp_path, pretrained=False)
    assert "add --trust-pickle" in error("dependency", tmp_path / "pickle")
    assert "is a biaffine-dependency parser" in error("constituency", tmp_path / "pickle", "--trust-pickle")
    assert "does not open as a supar" in error("dependency", AWKWARD / "trees.en", "--trust-pickle")
    assert "no such file, and no parser" in error("dependency", "biaffine-dep-xx", "--trust-pickle")


def test_a_published_name_is_fetched_by_supar(corpus, tmp_path, monkeypatch):
    build(supar.BiaffineDependencyParser, corpus / "train.en.conllu", tmp_path, pretrained=False)
    fetched = {supar.MODEL["github"]["biaffine-dep-en"]: tmp_path / "pickle"}
    monkeypatch.setattr("fairseq_syntax.syntax.parsers.supar_checkpoint.download", fetched.pop)
    syntax("train-parser", "dependency", "--from-supar", "biaffine-dep-en", "--trust-pickle", "--out", tmp_path / "out")
    assert not fetched
    assert load_parser(tmp_path / "out").lexicon.config.pieces == "characters"
