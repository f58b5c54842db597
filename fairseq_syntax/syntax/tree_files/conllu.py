"""CoNLL-U, CoNLL-X and CoNLL-2009 files. Only forms, heads and relations are kept."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from fairseq_syntax.common import limits
from fairseq_syntax.common.files import Place, read_blocks
from fairseq_syntax.syntax.trees.dependency import DependencyTree, MultiwordToken, find_cycle

NUMBER = re.compile(r"-?[0-9]{1,9}")
RANGE = re.compile(r"([0-9]{1,9})-([0-9]{1,9})")
SENTENCE_ID = re.compile(r"#\s*sent_id\b")
EMPTY_NODE = re.compile(r"[0-9]+\.[0-9]+")
CONLL_2009_COLUMNS = 12  # up to its predicted relation; those of semantic roles follow


def read_conllu(path: Path) -> Iterator[tuple[Place, DependencyTree]]:
    sentence = 0
    for block in read_blocks(path):
        first, has_id = 0, False
        for number, line in block:
            if not line.lstrip().startswith("#"):
                sentence += 1
                place = Place(path, number, sentence)
                yield place, _read_sentence(chain([(number, line)], block), place)
                break
            first, has_id = first or number, has_id or bool(SENTENCE_ID.match(line))
        else:
            if has_id:  # an id alone stands for an empty line
                sentence += 1
                yield Place(path, first, sentence), DependencyTree([], [], [])


def _read_sentence(rows: Iterator[tuple[int, str]], place: Place) -> DependencyTree:
    tree = DependencyTree([], [], [])
    lines = []
    for number, row in rows:
        if row.lstrip().startswith("#"):
            continue
        cells = row.split("\t", CONLL_2009_COLUMNS)
        columns = [cell.strip(" ") for cell in cells]
        if len(columns) < 8:
            raise place.error(f"has a row of {len(columns)} columns. CoNLL-U has 10, with tabs between them.", number)
        index, form = columns[0], columns[1] or cells[1]  # spaCy makes a word of a second space
        head, relation = _arc(columns)
        expected = len(tree.words) + 1
        if EMPTY_NODE.fullmatch(index):
            continue
        if not form:
            raise place.error("has a word without a form.", number)
        if len(form) > limits.CHARACTERS.most:
            raise place.error(limits.CHARACTERS, number)
        if max(expected, len(tree.multiword_tokens)) > limits.WORDS.most:
            raise place.error(limits.WORDS, number)
        if (span := RANGE.fullmatch(index)) and expected == int(span[1]) < int(span[2]):
            tree.multiword_tokens.append(MultiwordToken(expected - 1, int(span[2]), form))
            continue
        if index != str(expected):
            hint = " Is the empty line between two sentences missing?" if index == "1" else ""
            raise place.error(f'has the word number "{index}" where {expected} should be.{hint}', number)
        if not NUMBER.fullmatch(head):
            raise place.error(f'has the head "{head}", which is not a word number. Is the file parsed?', number)
        tree.words.append(form)
        tree.heads.append(int(head))
        tree.relations.append(relation or "_")
        lines.append(number)
    _check(tree, lines, place)
    return tree


def _arc(columns: list[str]) -> tuple[str, str]:
    """Return a row's head and relation.

    CoNLL-2009 has features in the head's place, and then a gold arc and a predicted one.
    """
    if len(columns) < CONLL_2009_COLUMNS or NUMBER.fullmatch(columns[6]):
        return columns[6], columns[7]
    return (columns[8], columns[10]) if columns[8].isdecimal() else (columns[9], columns[11])


def _check(tree: DependencyTree, lines: list[int], place: Place) -> None:
    size = len(tree.words)
    for number, head in zip(lines, tree.heads, strict=True):
        if not 0 <= head <= size:
            raise place.error(f"has the head {head}, out of range for its {size} words.", number)
    ends = [token.start for token in tree.multiword_tokens[1:]] + [size]
    for token, end in zip(tree.multiword_tokens, ends, strict=False):
        if token.end > end:
            raise place.error(f'has a multiword token, "{token.form}", that runs past its words.')
    if cycle := find_cycle(tree.heads):
        steps = " -> ".join(f'{word} "{tree.words[word - 1]}"' for word in [*cycle, cycle[0]])
        raise place.error(f"has a cycle: {steps}. Every word's heads must lead to 0.", lines[cycle[0] - 1])


def format_conllu(tree: DependencyTree, sentence_id: int) -> str:
    """Write a tree as one record with its closing blank line. An empty sentence is its comment alone."""
    surface = {token.start: token for token in tree.multiword_tokens}
    rows = [f"# sent_id = {sentence_id}"]
    for index, (word, head, relation) in enumerate(zip(tree.words, tree.heads, tree.relations, strict=True)):
        if token := surface.get(index):
            rows.append(f"{index + 1}-{token.end}\t{token.form}" + "\t_" * 8)
        rows.append(f"{index + 1}\t{word}\t_\t_\t_\t_\t{head}\t{relation}\t_\t_")
    return "\n".join(rows) + "\n\n"
