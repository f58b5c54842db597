"""Grafting, on pairs whose trees and word alignments are written out here."""

import pytest

from fairseq_syntax.syntax.grafting.grafts import graft
from fairseq_syntax.syntax.grafting.modifiers import AlignedPair, heads_of


def pair(source, target, links):
    """A source word is WORD/HEAD/RELATION. `links` has the source position of each target word, or - for none."""
    words, heads, relations = zip(*(word.split("/") for word in source.split()), strict=True)
    linked = [(int(position), index) for index, position in enumerate(links.split()) if position != "-"]
    return AlignedPair(tuple(zip(words)), tuple(zip(target.split())), list(map(int, heads)), list(relations), linked)


def text(words):
    return " ".join(word for (word,) in words)


def grafted(pairs):
    return {(text(source), text(target)) for seed in range(20) for source, target in graft(pairs, seed)}


def modifiers(of_pair, word):
    heads = [head for head in heads_of(of_pair) if head.words[0] == (word,)]
    return [(text(found.source), text(found.target)) for head in heads for found in head.modifiers]


ON_OBJECT = "i/2/subj saw/0/root cats/2/obj near/5/case dogs/3/nmod", "I DOGS NEAR CATS O SAW"
DONOR = pair(*ON_OBJECT, "0 4 3 2 1 1")
TAKER = pair("cats/2/subj ran/0/root", "CATS GA RAN", "0 1 1")
SEAMS = pair("dogs/2/subj ran/0/root", "DOGS GA RAN", "0 1 1")  # it shows "dogs ran", and DOGS at the start
NEW = ("cats near dogs ran", "DOGS NEAR CATS GA RAN")


def test_an_objects_modifier_moves_to_a_subject_on_each_languages_own_side():
    assert grafted([DONOR, TAKER, SEAMS]) == {NEW}


def test_no_graft_makes_neighbours_that_the_text_lacks():
    assert not grafted([DONOR, TAKER])
    assert not grafted([DONOR, TAKER, pair("dogs/2/subj ran/0/root", "HOUNDS GA RAN", "0 1 1")])


def test_a_word_with_another_translation_takes_nothing():
    assert not grafted([DONOR, pair("cats/2/subj ran/0/root", "KITTENS GA RAN", "0 1 1"), SEAMS])


def test_a_word_takes_no_relation_twice():
    red, big = (pair(f"{word}/2/amod cats/0/root", f"{word.upper()} CATS", "0 1") for word in ("red", "big"))
    seams = pair("big/0/root red/1/conj", "BIG RED", "- -")
    assert not grafted([red, big, seams])
    big.relations[0] = "size"
    assert grafted([red, big, seams]) == {("big red cats", "BIG RED CATS")}


@pytest.mark.parametrize(
    ("links", "found"),
    [
        ("0 4 3 2 1 1", [("near dogs", "DOGS NEAR")]),
        ("- 4 3 2 1 1", []),  # I might belong to the modifier
        ("0 4 3 2 - 1", []),  # O might belong to its head
        ("4 0 3 2 1 1", []),  # another word's translation lies within it
        ("3 4 0 2 1 1", []),  # it does not touch its head
    ],
)
def test_a_modifier_needs_an_alignment_without_doubt(links, found):
    assert modifiers(pair(*ON_OBJECT, links), "cats") == found


def test_a_phrase_with_a_gap_is_no_modifier():
    crossing = pair("a/3/det b/4/x c/4/obj d/0/root", "B A C D", "1 0 2 3")
    assert modifiers(crossing, "d") == []
