"""The words that a parser is shown of a line: without its tags and, if it has a tokenizer, cut from the raw line."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fairseq_syntax.corpus.text.tags import Tags
from fairseq_syntax.corpus.text.words import Sentence
from fairseq_syntax.syntax.aligning.alignment import Alignment, TextMismatchError, align, own_alignment
from fairseq_syntax.syntax.trees.dependency import MultiwordToken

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
    subwords: str = "bpe"  # this and `respells` say how stored tokens join into words
    respells: bool = True
    detokenize: Callable[[list[str]], str] = " ".join  # undoes the tokenizer that made the translator's words
    name: str | None = None  # the tokenizer's; a data-bin's cutters of one name give the same words

    def cut(self, sentences: Sequence[Sentence]) -> list[CutLine]:
        """Tokenize each raw line. Where it is missing, or has other characters than the tokens, restore it from them.

        If that fails too, because the tokenizer changes characters, the line is split at its spaces.
        """
        found: dict[int, CutLine] = {}
        if self.tokenize:
            words = {i: own for i, sentence in enumerate(sentences) if (own := self.tags.without(sentence.words))}
            raw = {i: " ".join(self.tags.without((sentences[i].raw or "").split())) for i in words}
            found = self._tokenized(sentences, {i: text for i, text in raw.items() if text})
            found |= self._tokenized(sentences, {i: self.detokenize(own) for i, own in words.items() if i not in found})
        return [
            found.get(i) or CutLine(self.tags.of(s.words), self.tags.without(s.words), own_alignment(s))
            for i, s in enumerate(sentences)
        ]

    def _tokenized(self, sentences: Sequence[Sentence], texts: dict[int, str]) -> dict[int, CutLine]:
        """Cut the texts of the sentences with these indices, and keep those that align with their tokens."""
        if not (texts and self.tokenize):
            return {}
        cut = zip(texts, self.tokenize([unicodedata.normalize("NFC", text) for text in texts.values()]), strict=True)
        return {
            i: line for i, words in cut if (line := _aligned(sentences[i], self.tags.of(sentences[i].words), words))
        }


def _aligned(sentence: Sentence, tags: list[str], words: list[str]) -> CutLine | None:
    """Align a tokenizer's words with the line. Return None if the tokenizer has lost or changed characters."""
    multiword = words.multiword_tokens if isinstance(words, AnalysedWords) else ()
    shifted = [MultiwordToken(start + len(tags), end + len(tags), form) for start, end, form in multiword]
    try:
        return CutLine(tags, words, align(sentence, tags + words, shifted)) if words else None
    except TextMismatchError:
        return None
