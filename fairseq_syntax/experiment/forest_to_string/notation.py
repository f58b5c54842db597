"""Words, trees and forests as Travatar reads them, and its translations as text again."""

import re
from collections import Counter
from urllib.parse import quote, unquote

from fairseq_syntax.corpus.text.subwords import join_subwords
from fairseq_syntax.corpus.text.words import SENTENCEPIECE_MARKER
from fairseq_syntax.syntax.tree_files.brackets import format_brackets
from fairseq_syntax.syntax.trees.forest import Forest, Node
from fairseq_syntax.syntax.trees.pruning import best_tree


def escape(word: str) -> str:
    """Signs are percent-encoded, since many are syntax to Travatar. So is NULL, its name for no word."""
    return "%4EULL" if word == "NULL" else re.sub(r"\W", lambda match: quote(match[0], safe=""), word)


def as_line(words: list[str]) -> str:
    return " ".join(map(escape, words))


def as_text(line: str, in_pieces: bool) -> str:
    """Travatar's translation as a reference would have it. `in_pieces` says that its words are SentencePiece's."""
    text = " ".join(map(unquote, line.split()))
    return join_subwords(f"{SENTENCEPIECE_MARKER} {text}", "sentencepiece") if in_pieces else text


def source_words(forest: Forest, in_pieces: bool) -> list[str]:
    """An unknown word is copied to the translation. Among pieces it needs a marker, or it would join the one before."""
    return [SENTENCEPIECE_MARKER * in_pieces + word for word in forest.words]


def as_brackets(forest: Forest, in_pieces: bool) -> str:
    """The forest's best tree on one line."""
    return format_brackets(_escaped(best_tree(forest), in_pieces))


def as_egret(forest: Forest, in_pieces: bool) -> str:
    """One record, without its closing blank line.

    Unlike our own files, it has natural logarithms. Travatar would read `NP^1` as another label than `NP`,
    so nodes that share a label and a span are told apart by zeros in front of their first position.
    """
    forest = _escaped(forest, in_pieces)
    copies: Counter[Node] = Counter()
    names = []
    for node in forest.nodes:
        names.append(f"{node.label}[{'0' * copies[node]}{node.start},{node.end - 1}]")
        copies[node] += 1
    lines = ["sentence :", " ".join(forest.words)]
    for head, tails, score in forest.edges:
        body = " ".join(names[tail] for tail in tails) if tails else forest.words[forest.nodes[head].start]
        lines.append(f"{names[head]} => {body} ||| {score:.6g}")
    return "\n".join(lines) + "\n"


def _escaped(forest: Forest, in_pieces: bool) -> Forest:
    nodes = [node._replace(label=escape(node.label)) for node in forest.nodes]
    return Forest([escape(word) for word in source_words(forest, in_pieces)], nodes, forest.edges)
