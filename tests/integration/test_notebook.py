"""`load_parser`: parsing from Python."""

from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import lines_of, read_layer

from fairseq_syntax import InputError, load_parser
from fairseq_syntax.syntax.trees.linearization import forest_sequence


def test_raw_sentences_get_what_a_data_bin_stores(raw_corpus, data_bin, dependency_parser, constituency_parser):
    lines, parser = lines_of(raw_corpus / "test.raw"), load_parser(str(dependency_parser))
    stored = read_layer(data_bin, "test", "dependency")
    assert [(tree.words, tree.heads) for tree in parser.parse(lines)] == [(tree.words, tree.heads) for tree in stored]
    for found, states in zip(parser.states(lines), read_layer(data_bin, "test", "states"), strict=True):
        np.testing.assert_array_equal(found, states)
    forests = load_parser(constituency_parser).forests(iter(lines), max_symbols=70)
    sizes = [[len(forest_sequence(f)) for f in group] for group in (forests, read_layer(data_bin, "test", "forest"))]
    assert sizes[0] == sizes[1]


def test_lists_of_words_are_taken_as_they_are(dependency_parser):
    parser = load_parser(dependency_parser)
    assert [tree.words for tree in parser.parse([["a", "cat."], "", "a cat."])] == [
        ["a", "cat."],
        [],
        ["a", "cat", "."],
    ]
    assert parser.parse([]) == parser.states([]) == []


def test_trees_and_forests_draw_themselves(dependency_parser, constituency_parser):
    sentence, phrases = [["the", "<b>&", "dog"]], load_parser(constituency_parser)
    for tree in (*load_parser(dependency_parser).parse(sentence), *phrases.parse(sentence), *phrases.forests(sentence)):
        assert set(sentence[0]) <= set(ElementTree.fromstring(tree._repr_svg_()).itertext())
    assert "posterior" in tree._repr_svg_() and phrases.parse([""])[0]._repr_svg_() is None


def test_mistakes_are_named(dependency_parser, constituency_parser):
    with pytest.raises(TypeError, match="not one string"):
        load_parser(dependency_parser).parse("the dog")
    with pytest.raises(InputError, match="not forest"):
        load_parser(dependency_parser).forests(["the dog"])
    with pytest.raises(InputError, match="not states"):
        load_parser(constituency_parser).states(["the dog"])
    with pytest.raises(InputError, match="tokenizer='nltk' is unknown"):
        load_parser(dependency_parser, tokenizer="nltk")
