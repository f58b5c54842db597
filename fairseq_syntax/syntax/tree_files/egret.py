"""Forests in the text format of the Egret parser."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from fairseq_syntax.common import limits
from fairseq_syntax.common.files import Place, read_rows
from fairseq_syntax.syntax.trees.forest import Forest, Hyperedge, Node, visiting_order

HEADER = re.compile(r"sentence(\s+[0-9]+)?\s*:")  # Travatar leaves the number out
NODE = re.compile(r"(\S[^\s^]*)(?:\^\S*)?\[([0-9]{1,9}),([0-9]{1,9})\]")
LN2 = math.log(2)
LARGEST_SCORE = 3e38  # the largest that float32 can store


def read_forests(path: Path) -> Iterator[tuple[Place, Forest]]:
    """Read forests, with their hyperedges in file order and their scores as natural logs."""
    record: _Record | None = None
    lines = read_rows(path)
    for number, line in lines:
        line = line.strip()
        if HEADER.fullmatch(line):
            if record:
                yield record.finish()
            place = Place(path, number, record.place.sentence + 1 if record else 1)
            record = _Record(place, next(lines, (0, ""))[1].split())
        elif not line or (line.startswith("#") and "|||" not in line):
            continue
        elif record:
            record.add_hyperedge(line, number)
        else:
            raise Place(path, number, 1).error('does not start with "sentence 1 :". Is this an Egret forest file?')
    if record:
        yield record.finish()


class _Record:
    def __init__(self, place: Place, words: list[str]) -> None:
        if limit := limits.exceeded(words):
            raise place.error(limit, place.line + 1)
        self.place = place
        self.forest = Forest(words)
        self.ids: dict[str, int] = {}
        self.lines: list[int] = []  # the line number of each hyperedge
        self.tails = 0

    def add_hyperedge(self, line: str, number: int) -> None:
        rule, _, score = line.rpartition("|||")
        fields = rule.split()
        if len(fields) < 3 or fields[1] != "=>":
            raise self.place.error('has a line that is not "HEAD => TAILS ||| SCORE".', number)
        self.tails += len(fields) - 2
        if len(self.lines) >= limits.HYPEREDGES.most or self.tails > limits.TAILS.most:
            raise self.place.error(limits.TAILS if self.tails > limits.TAILS.most else limits.HYPEREDGES, number)
        head = self._node(fields[0], number)
        _, start, end = self.forest.nodes[head]
        lexical = end - start == 1 and fields[2:] == [self.forest.words[start]]
        tails = () if lexical else tuple(self._node(name, number) for name in fields[2:])
        spans = [self.forest.nodes[tail] for tail in tails]
        if tails and [start, *(span.end for span in spans)] != [*(span.start for span in spans), end]:
            raise self.place.error(f"has tails that do not cover {fields[0]} from left to right.", number)
        self.forest.edges.append(Hyperedge(head, tails, self._score(score, number)))
        self.lines.append(number)

    def _score(self, text: str, number: int) -> float:
        try:
            score = float(text)
        except ValueError:
            score = math.nan
        if not abs(score) <= LARGEST_SCORE:
            raise self.place.error(f'has the score "{text.strip()}", which is no finite log probability.', number)
        return score * LN2

    def _node(self, name: str, number: int) -> int:
        if name not in self.ids:
            match = NODE.fullmatch(name)
            if not match:
                raise self.place.error(f'has "{name}", which is neither a node nor the word at that place.', number)
            if not int(match[2]) <= int(match[3]) < len(self.forest.words):
                raise self.place.error(f"has the node {name}, outside its {len(self.forest.words)} words.", number)
            self.ids[name] = len(self.forest.nodes)
            self.forest.nodes.append(Node(match[1], int(match[2]), int(match[3]) + 1))
        return self.ids[name]

    def finish(self) -> tuple[Place, Forest]:
        forest, names = self.forest, list(self.ids)
        if not forest.edges:
            return self.place, forest
        incoming = forest.incoming()
        rank = {node: position for position, node in enumerate(visiting_order(incoming, forest.root))}
        for edge, number in zip(forest.edges, self.lines, strict=True):
            for tail in edge.tails:
                if not incoming[tail]:
                    raise self.place.error(f"has the tail {names[tail]}, which is never defined.", number)
                if edge.head in rank and rank[tail] >= rank[edge.head]:
                    raise self.place.error(f"has a cycle through {names[edge.head]} and {names[tail]}.", number)
        if forest.nodes[forest.root][1:] != (0, len(forest.words)):
            problem = f"ends with {names[forest.root]}, not with a root over all its words. Is the file cut short?"
            raise self.place.error(problem, self.lines[-1])
        return self.place, forest


def format_forest(forest: Forest, sentence_id: int) -> str:
    """Write a forest as one record with its closing blank line.

    Nodes that share a label and a span are told apart by `^1`, `^2` and so on.
    """
    copies: Counter[Node] = Counter()
    names = []
    for node in forest.nodes:
        copy = copies.get(node, 0)
        copies[node] = copy + 1
        names.append(f"{node.label}{f'^{copy}' if copy else ''}[{node.start},{node.end - 1}]")
    lines = [f"sentence {sentence_id} :", " ".join(forest.words)]
    for head, tails, score in forest.edges:
        body = " ".join([names[tail] for tail in tails]) + " " if tails else forest.words[forest.nodes[head].start]
        lines.append(f"{names[head]} => {body} ||| {score / LN2:.12g}")
    return "\n".join(lines) + "\n\n"
