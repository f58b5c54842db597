"""Drawings of trees and forests. A panel's origin is under its first word, and it grows upwards."""

import math
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from html import escape
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from fairseq_syntax.syntax.trees.dependency import DependencyTree
from fairseq_syntax.syntax.trees.forest import Forest, in_visiting_order

if TYPE_CHECKING:  # it imports torch, which drawing does not need
    from fairseq_syntax.syntax.display.example import StoredSentence

CHARACTER, GAP, MARGIN = 8.5, 18, 20
ARC_STEP, NODE_STEP = 24, 46
INK, ACCENT = "#1f2933", "#1d5fbf"
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def _width(text: str) -> float:
    return CHARACTER * sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def _escape(text: str) -> str:
    return escape(NOT_IN_XML.sub("\ufffd", text))


@dataclass
class Panel:
    width: float = 0
    height: float = 0
    lines: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)

    def add_words(self, words: list[str], labels: list[str]) -> list[float]:
        """Write the words in columns wide enough for their labels, and return the columns' centres."""
        widths = [max(_width(word), _width(label)) + GAP for word, label in zip(words, labels, strict=True)]
        centres = [end - width / 2 for end, width in zip(accumulate(widths), widths, strict=True)]
        for centre, word in zip(centres, words, strict=True):
            self.add_text(centre, 0, word, 'font-size="14" font-weight="bold"')
        return centres

    def add_text(self, x: float, y: float, text: str, style: str = "") -> None:
        half = _width(text) / 2
        self.width, self.height = max(self.width, x + half), max(self.height, y + 14)
        self.texts.append(f'<text x="{x:.0f}" y="{-y:.0f}" {style}>{_escape(text)}</text>')

    def add_path(self, path: str, style: str = "", tip: str = "") -> None:
        self.lines.append(f'<path d="{path}" {style}>{f"<title>{_escape(tip)}</title>" if tip else ""}</path>')


def draw_arcs(tree: DependencyTree) -> Panel:
    """Draw an arrow from each head to its dependent, with the shorter arcs below the longer ones."""
    panel = Panel()
    centres = panel.add_words(tree.words, tree.relations)
    levels = [0] * len(centres)  # of the highest arc so far between each word and the next
    arcs = sorted((abs(head - word), word, head) for word, head in enumerate(tree.heads, 1) if head)
    for _, word, head in arcs:
        left, right = sorted((word - 1, head - 1))
        level = max(levels[left:right]) + 1
        levels[left:right] = [level] * (right - left)
        top, end = 16 + level * ARC_STEP, centres[word - 1]
        start = centres[head - 1] + math.copysign(5, word - head)
        panel.add_path(f"M{start:.0f} -16V{-top}H{end:.0f}V-16m-4 -7l4 7l4 -7", f'stroke="{ACCENT}"')
        panel.add_text((start + end) / 2, top + 4, tree.relations[word - 1])
    top = 16 + (max(levels) + 1) * ARC_STEP
    for centre, head, relation in zip(centres, tree.heads, tree.relations, strict=True):
        if not head:
            panel.add_path(f"M{centre:.0f} {-top}V-16m-4 -7l4 7l4 -7", f'stroke="{ACCENT}"')
            panel.add_text(centre, top + 4, relation)
    return panel


def draw_forest(forest: Forest, scored: bool) -> Panel:
    """Draw each node above its tails. The darker a hyperedge, the higher its posterior."""
    forest = in_visiting_order(forest)
    incoming = forest.incoming()
    levels: list[int] = []
    for edges in incoming:
        levels.append(1 + max((levels[tail] for edge in edges for tail in edge.tails), default=0))
    rows = defaultdict(list)
    above_word: dict[tuple[int, int], list[str]] = defaultdict(list)
    for node, (level, (label, start, end)) in enumerate(zip(levels, forest.nodes, strict=True)):
        rows[level].append(node)
        above_word[start, level] += [label] if end - start == 1 else []
    widest = [""] * len(forest.words)
    for (word, _), labels in above_word.items():
        widest[word] = max(widest[word], " ".join(labels), key=_width)
    panel = Panel()
    centres = panel.add_words(forest.words, widest)

    x = [0.0] * len(forest.nodes)
    for level, nodes in rows.items():
        groups = defaultdict(list)  # nodes that want the same place stand side by side
        for node in nodes:
            groups[(centres[forest.nodes[node].start] + centres[forest.nodes[node].end - 1]) / 2].append(node)
        edge = 0.0
        for centre, group in sorted(groups.items()):
            widths = [_width(forest.nodes[node].label) + CHARACTER for node in group]
            edge = max(edge, centre - sum(widths) / 2)
            for node, width in zip(group, widths, strict=True):
                x[node], edge = edge + width / 2, edge + width
                panel.add_text(x[node], level * NODE_STEP, forest.nodes[node].label)

    for node, edges in enumerate(incoming):
        bottom = 5 - levels[node] * NODE_STEP
        for index, (_, tails, score) in enumerate(edges):
            if not tails:
                panel.add_path(f"M{x[node]:.0f} {bottom}L{centres[forest.nodes[node].start]:.0f} -15", 'stroke="#bbb"')
                continue
            fork = f"{x[node] + 10 * index - 5 * (len(edges) - 1):.0f} {bottom + 9}"
            path = f"M{x[node]:.0f} {bottom}L{fork}"
            path += "".join(f"M{fork}L{x[tail]:.0f} {-levels[tail] * NODE_STEP - 12}" for tail in tails)
            posterior = math.exp(min(score, 0))
            style = f'stroke="{ACCENT}" opacity="{0.12 + 0.88 * posterior:.2f}" stroke-width="{1 + posterior:.1f}"'
            panel.add_path(path, style, f"posterior {posterior:.3f}" if scored else "")
    return panel


def draw_example(example: "StoredSentence") -> str:
    """Draw one SVG document, with a panel for each layer of trees or forests."""
    return _document([(layer.name, layer.annotation, layer.scored) for layer in example.layers])


def draw_tree(tree: DependencyTree | Forest | None, scored: bool = False) -> str:
    """Draw one SVG document, or return an empty string for a sentence that has no tree."""
    return _document([("", tree, scored)]) if _is_drawn(tree) else ""


def _is_drawn(tree: object) -> bool:
    return bool(tree.words if isinstance(tree, DependencyTree) else isinstance(tree, Forest) and tree.edges)


def _document(trees: list[tuple[str, Any, bool]]) -> str:
    """Stack the trees in one document. Each is given with its title, and with whether it has scores."""
    parts, width, y = [], 200.0, 0.0
    for title, tree, scored in trees:
        if not _is_drawn(tree):
            continue
        panel = draw_arcs(tree) if isinstance(tree, DependencyTree) else draw_forest(tree, scored)
        parts.append(f'<text x="{MARGIN}" y="{y + 24:.0f}" text-anchor="start" fill="#777">{_escape(title)}</text>')
        y += (34 if title else 4) + panel.height
        parts += [
            f'<g transform="translate({MARGIN} {y:.0f})"><g fill="none">',
            *panel.lines,
            '</g><g stroke="white" stroke-width="4" paint-order="stroke">',
            *panel.texts,
            "</g></g>",
        ]
        y += MARGIN
        width = max(width, panel.width + 2 * MARGIN)
    size = f'width="{width:.0f}" height="{y:.0f}" viewBox="0 0 {width:.0f} {y:.0f}"'
    text = f'font-family="monospace" font-size="13" text-anchor="middle" fill="{INK}"'
    background = '<rect width="100%" height="100%" fill="white"/>'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size} {text}>', background, *parts, "</svg>\n"])
