"""The words that a parser is shown of a line: without its tags and, in untokenized text, cut by a tokenizer."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fairseq_syntax.syntax.alignment import Alignment, TextMismatchError, align, own_alignment
from fairseq_syntax.syntax.dependency import MultiwordToken
from fairseq_syntax.syntax.tags import Tags
from fairseq_syntax.syntax.words import Sentence, split_sentence

Tokenize = Callable[[list[str]], Sequence[list[str]]]  # from texts to each one's words


class AnalysedWords(list[str]):
    """Words from a parser's own tokenizer, with whatever else it found, so that the parser behaves as on its own."""

    def __init__(self, words: Iterable[str], multiword_tokens: Sequence[MultiwordToken] = (), analysis: Any = None):
        super().__init__(words)
        self.multiword_tokens, self.analysis = multiword_tokens, analysis


class CutLine(NamedTuple):
    tags: list[str]
    words: list[str]
    alignment: Alignment  # between the line's tokens and the tags followed by the words


@dataclass
class WordCutter:
    tags: Tags = field(default_factory=Tags)
    tokenize: Tokenize | None = None  # None takes the words between the spaces
    subwords: str = "bpe"
    respells: bool = True

    def cut(self, sentences: Sequence[Sentence]) -> list[CutLine]:
        lines = [CutLine(self.tags.of(s.words), self.tags.without(s.words), own_alignment(s)) for s in sentences]
        if self.tokenize is None:
            return lines
        with_words = [index for index, line in enumerate(lines) if line.words]
        texts = [unicodedata.normalize("NFC", " ".join(lines[index].words)) for index in with_words]
        for index, words in zip(with_words, self.tokenize(texts), strict=True):
            lines[index] = _aligned(sentences[index], lines[index].tags, words) or lines[index]
        return lines

    def cut_tokens(self, lines: Iterable[list[str]]) -> list[CutLine]:
        return self.cut([split_sentence(" ".join(tokens), self.subwords, self.respells) for tokens in lines])


def _aligned(sentence: Sentence, tags: list[str], words: list[str]) -> CutLine | None:
    """Align a tokenizer's words with the line. Return None if the tokenizer has lost or changed characters."""
    multiword = words.multiword_tokens if isinstance(words, AnalysedWords) else ()
    shifted = [MultiwordToken(start + len(tags), end + len(tags), form) for start, end, form in multiword]
    try:
        return CutLine(tags, words, align(sentence, tags + words, shifted)) if words else None
    except TextMismatchError:
        return None
