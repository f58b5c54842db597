"""The field's tokenizers behind one interface."""

import logging
import re
import shlex
from pathlib import Path

from fairseq_syntax.errors import InputError
from fairseq_syntax.extras import import_extra

# Kana, ideographs, their punctuation and the full-width forms, among which no spaces are written.
UNSPACED = "[\u2e80-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff]"
NEEDLESS_SPACE = re.compile(f"(?<={UNSPACED}) | (?={UNSPACED})")


class Tokenizer:
    """The base class is for text that is tokenized already, and should stay so."""

    def __init__(self, language: str) -> None:
        pass

    def tokenize(self, line: str) -> list[str]:
        return line.split()

    def detokenize(self, words: list[str]) -> str:
        return " ".join(words)


class Moses(Tokenizer):
    escapes = False

    def __init__(self, language: str) -> None:
        moses = import_extra("sacremoses", "moses")
        self.tokenizer, self.detokenizer = moses.MosesTokenizer(language), moses.MosesDetokenizer(language)

    def tokenize(self, line: str) -> list[str]:
        return self.tokenizer.tokenize(line, escape=self.escapes)

    def detokenize(self, words: list[str]) -> str:
        return self.detokenizer.detokenize(words, unescape=self.escapes)


class EscapingMoses(Moses):
    escapes = True


class SpacyRules(Tokenizer):
    """spaCy's rules, which need no trained model. They cut as treebanks do, so they serve parsers alone."""

    def __init__(self, language: str) -> None:
        try:
            self.tokenizer = import_extra("spacy", "spacy").blank(language).tokenizer
        except ImportError:
            raise InputError(f'spaCy has no tokenizer for the language "{language}" here. Choose another.') from None

    def tokenize(self, line: str) -> list[str]:
        return [token.text for token in self.tokenizer(line) if not token.is_space]


class Segmenter(Tokenizer):
    """Cuts a script that has no spaces. When it joins words, the spaces between Latin ones stay."""

    def detokenize(self, words: list[str]) -> str:
        return NEEDLESS_SPACE.sub("", " ".join(words))


class Jieba(Segmenter):
    def __init__(self, language: str) -> None:
        self.jieba = import_extra("jieba", "zh")
        self.jieba.setLogLevel(logging.WARNING)

    def tokenize(self, line: str) -> list[str]:
        return " ".join(self.jieba.cut(line)).split()


class Fugashi(Segmenter):
    def __init__(self, language: str) -> None:
        # By its path, since fugashi would prefer another dictionary if one is installed, and cut otherwise.
        folder = Path(import_extra("unidic_lite", "ja").DICDIR)
        arguments = shlex.join(["-r", str(folder / "mecabrc"), "-d", str(folder)])
        self.tagger = import_extra("fugashi", "ja").GenericTagger(arguments)

    def tokenize(self, line: str) -> list[str]:
        return " ".join(word.surface for word in self.tagger(line.replace("\0", " "))).split()  # C stops at a NUL


TOKENIZERS: dict[str, type[Tokenizer]] = {
    "none": Tokenizer,
    "moses": Moses,
    "moses-escaped": EscapingMoses,
    "jieba": Jieba,
    "fugashi": Fugashi,
}


def usual_tokenizer(language: str) -> str:
    return {"zh": "jieba", "ja": "fugashi"}.get(language, "moses")


def lacks_spaces(lines: list[str]) -> bool:
    """Tell whether this is Chinese or Japanese as it is written. Segmented words seldom have five characters."""
    text = " ".join(lines)
    return sum(map(len, re.findall(UNSPACED + "{5,}", text))) > len(text) / 2
