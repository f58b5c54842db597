"""Penn Treebank bracket files."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from fairseq_syntax.common import limits
from fairseq_syntax.common.files import Place, read_lines
from fairseq_syntax.syntax.trees.forest import ROOT, Forest

BRACKET_ESCAPES = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
ESCAPE = re.compile("|".join(BRACKET_ESCAPES))
ROOT_SPELLINGS = ("", ROOT, "TOP")
# It is a root only at the top of a tree, since other treebanks have phrases of that name.
BLLIP_ROOT = "S1"
TRACE = "-NONE-"
TOKEN = re.compile(r"[()]|[^\s()]+")
# Egret leaves parentheses unescaped: (SYM () and (SYM )).
BARE_PARENTHESIS = re.compile(r"(\((?!ROOT |TOP |S1 )[^\s()]+ )([()])(?=\))")
FUNCTION_TAGS = re.compile(r"^([^-=]+)[-=].*")


@dataclass
class _OpenBracket:
    starts_line: bool
    label: str | None = None  # None until the token after the bracket has been read
    atoms: list[str] = field(default_factory=list)
    children: list[int] = field(default_factory=list)
    has_brackets: bool = False


def read_brackets(path: Path) -> Iterator[tuple[Place, Forest]]:
    """Read trees, each under one ROOT and without traces and function tags. A failed parse, `(())`, has no words."""
    stack: list[_OpenBracket] = []
    place, tree = Place(path, 1, 0), Forest([])
    closed: list[tuple[Place, Forest]] = []
    for number, line in read_lines(path):
        if not stack and line.lstrip().startswith("#"):
            continue
        line = BARE_PARENTHESIS.sub(lambda match: match[1] + _escape(match[2]), line)
        for index, token in enumerate(TOKEN.findall(line)):
            if token == "(":
                if stack:
                    stack[-1].label = stack[-1].label or ""
                    stack[-1].has_brackets = True
                else:
                    place, tree = Place(path, number, place.sentence + 1), Forest([])
                stack.append(_OpenBracket(starts_line=index == 0 and line[0] == "("))
                if len(stack) > limits.NESTING.most:
                    raise place.error(limits.NESTING, number)
            elif not stack and token == ")":
                raise place.error("has unbalanced brackets: one closes that was never opened.", number)
            elif not stack:
                outside = Place(path, number, place.sentence + 1)
                raise outside.error(f'starts with "{token}", outside any bracket. Is this a bracket file?')
            elif token == ")":
                _close(stack, tree, place, number)
                if not stack:
                    closed.append((place, tree))
            elif stack[-1].label is None:
                stack[-1].label = ROOT if token == BLLIP_ROOT and len(stack) == 1 else FUNCTION_TAGS.sub(r"\1", token)
            else:
                stack[-1].atoms.append(token)
                if len(stack[-1].atoms) > limits.CHARACTERS.most:
                    raise place.error(limits.CHARACTERS, number)
        # Trees are yielded only at the line's end, so that a bracket too many is reported before the tree it cut short.
        yield from closed
        closed.clear()
    if stack:
        raise place.error(f"has unbalanced brackets: {len(stack)} still open at the end of the file.")


def _close(stack: list[_OpenBracket], tree: Forest, place: Place, line: int) -> None:
    bracket = stack.pop()
    label, nodes = bracket.label or "", bracket.children
    if bracket.atoms and bracket.has_brackets:
        raise place.error(f'has the word "{bracket.atoms[0]}" beside a phrase. Put each word under a tag.', line)
    if bracket.atoms and label != TRACE:
        tree.words.append(ESCAPE.sub(lambda match: BRACKET_ESCAPES[match[0]], " ".join(bracket.atoms)))
        if len(tree.words[-1]) > limits.CHARACTERS.most:
            raise place.error(limits.CHARACTERS, line)
        if len(tree.words) > limits.WORDS.most:
            raise place.error(limits.WORDS, line)
        nodes = [tree.add_word(label, len(tree.words) - 1)]
    elif nodes and label not in ROOT_SPELLINGS:
        nodes = [tree.add_phrase(label, nodes)]
    elif nodes and bracket.starts_line and any(outer.children or outer.label not in ROOT_SPELLINGS for outer in stack):
        # An unindented root inside a tree. Elsewhere an unlabelled bracket is a slip, and its children move up.
        raise place.error(f"has unbalanced brackets: it is still open around the tree that ends on line {line}.")
    if len(tree.edges) > limits.HYPEREDGES.most:
        raise place.error(limits.HYPEREDGES, line)
    if stack:
        stack[-1].children += nodes
    elif nodes:
        tree.add_phrase(ROOT, nodes)


def _escape(text: str) -> str:
    return text.replace("(", "-LRB-").replace(")", "-RRB-")


def format_brackets(tree: Forest) -> str:
    """Write a tree as one line, without its newline. An empty sentence is `(ROOT)`."""
    if not tree.edges:
        return f"({ROOT})"
    incoming = tree.incoming()
    parts: list[str] = []
    stack: list[int | None] = [tree.root]
    while stack:
        node = stack.pop()
        if node is None:
            parts.append(" )" if parts[-1].endswith("\\") else ")")  # nltk reads \) as part of the word
            continue
        label, start, _ = tree.nodes[node]
        tails = incoming[node][0].tails
        parts.append(f" ({_escape(label)}" if tails else f" ({_escape(label)} {_escape(tree.words[start])}")
        stack += [None, *reversed(tails)]
    return "".join(parts)[1:]
