"""Tags in front of a line, such as `>>fr<<` and `<BT>`. They are tokens, but no part of the sentence."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import takewhile

from fairseq_syntax.corpus.text.words import Sentence

# These are the tags of Marian's models, tagged back-translation, Google's multilingual models and fairseq.
USUAL_TAGS = r">>[\w-]+<<|<BT>|<bt>|<2[\w-]+>|__[a-z]{2,3}([_-][A-Za-z]{2,4})?__"
LEADING_FLAGS = re.compile(r"((?:\(\?[a-zL]+\))*)(.*)", re.DOTALL)  # such as (?i), which must stay in front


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
