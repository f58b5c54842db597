"""Tags in front of a line, such as `>>fr<<` and `<BT>`. They are tokens, but no part of the sentence."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import takewhile
from typing import TypeVar

from fairseq_syntax.syntax.dependency import DependencyTree
from fairseq_syntax.syntax.forest import ROOT, Forest
from fairseq_syntax.syntax.joining import join_records
from fairseq_syntax.syntax.words import Sentence

# These are the tags of Marian's models, tagged back-translation, Google's multilingual models and fairseq.
USUAL_TAGS = r">>[\w-]+<<|<BT>|<bt>|<2[\w-]+>|__[a-z]{2,3}([_-][A-Za-z]{2,4})?__"
TAG_LABEL = "tag"
LEADING_FLAGS = re.compile(r"((?:\(\?[a-zL]+\))*)(.*)", re.DOTALL)  # such as (?i), which must stay in front
Tree = TypeVar("Tree", DependencyTree, Forest)


@dataclass
class Tags:
    pattern: str = ""  # a regular expression for one whole tag; the empty one finds none
    tokens: dict[str, list[str]] = field(default_factory=dict)  # how a data-bin's text spells each tag

    def of(self, words: Sequence[str]) -> list[str]:
        """Return the tags that these words start with."""
        return list(takewhile(_one_or_more(self.pattern).fullmatch, words)) if self.pattern else []

    def without(self, words: list[str]) -> list[str]:
        return words[len(self.of(words)) :]

    def note(self, sentence: Sentence) -> None:
        """Remember the tokens of a sentence's tags, so that raw text can be given the same ones."""
        for index, tag in enumerate(self.of(sentence.words)):
            if tag not in self.tokens:
                owned = zip(sentence.tokens, sentence.token_words, strict=True)
                self.tokens[tag] = [token for token, word in owned if word == index]


@cache
def _one_or_more(pattern: str) -> re.Pattern[str]:
    """Match a run of tags, since in SentencePiece text tags without a marker between them join into one word."""
    flags, rest = LEADING_FLAGS.match(pattern).groups()  # type: ignore[union-attr]
    return re.compile(f"{flags}(?:{rest})+")


def with_tags(tags: list[str], tree: Tree) -> Tree:
    """Put a sentence's tags in front of its tree, hanging from the root."""
    if not tags:
        return tree
    if isinstance(tree, DependencyTree):
        return join_records([DependencyTree(tags, [0] * len(tags), [TAG_LABEL] * len(tags)), tree])
    front = Forest(tags)
    front.add_phrase(ROOT, [front.add_word(TAG_LABEL, position) for position in range(len(tags))])
    return join_records([front, tree])


def without_tags(tree: DependencyTree) -> DependencyTree:
    """Remove the tags that `with_tags` put in front of a tree."""
    count = len(list(takewhile((0, TAG_LABEL).__eq__, zip(tree.heads, tree.relations, strict=True))))
    if not count or any(0 < head <= count for head in tree.heads):
        return tree
    return DependencyTree(
        tree.words[count:], [head and head - count for head in tree.heads[count:]], tree.relations[count:]
    )
