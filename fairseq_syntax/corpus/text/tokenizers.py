"""The field's tokenizers behind one interface."""

import logging
import re
import shlex
from contextlib import suppress
from functools import partial
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.extras import import_extra
from fairseq_syntax.corpus.text.languages import base_language
from fairseq_syntax.corpus.text.moses_repairs import join_words, mend_cuts
from fairseq_syntax.corpus.text.scripts import IDEOGRAPHS, KANA

INNER_HYPHEN = re.compile(r"(?<=[^\W_])-(?=[^\W_])")
NEEDLESS_SPACE = re.compile(f"(?<=[{IDEOGRAPHS}{KANA}]) | (?=[{IDEOGRAPHS}{KANA}])")


class Tokenizer:
    """The base class is for text that is tokenized already, and should stay so."""

    def __init__(self, language: str) -> None:
        pass

    def tokenize(self, line: str) -> list[str]:
        return line.split()

    def detokenize(self, words: list[str]) -> str:
        return " ".join(words)


class Moses(Tokenizer):
    """sacremoses as it is, which the models of earlier releases need."""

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


class MendedMoses(Moses):
    """Keeps marks and joiners in their words, and knows curly quotes and every code of a language."""

    splits_hyphens = False  # as Moses's -a does

    def __init__(self, language: str) -> None:
        self.language = base_language(language)
        super().__init__(self.language)

    def tokenize(self, line: str) -> list[str]:
        words = mend_cuts(line, self.tokenizer.tokenize(line, escape=False), self.language)
        words = INNER_HYPHEN.sub(" @-@ ", " ".join(words)).split() if self.splits_hyphens else words
        return self.tokenizer.escape_xml(" ".join(words)).split() if self.escapes else words

    def detokenize(self, words: list[str]) -> str:
        text = f" {' '.join(words)} ".replace(" @-@ ", "-")
        words = (self.detokenizer.unescape_xml(text) if self.escapes else text).split()
        return join_words(words, self.language, partial(self.detokenizer.detokenize, unescape=False))


class EscapingMendedMoses(MendedMoses):
    escapes = True


class HyphenSplittingMoses(MendedMoses):
    splits_hyphens = True


class EscapingHyphenSplittingMoses(HyphenSplittingMoses):
    escapes = True


class SpacyRules(Tokenizer):
    """spaCy's rules, which need no trained model. They cut as treebanks do, so they serve parsers alone."""

    def __init__(self, language: str) -> None:
        spacy = import_extra("spacy", "spacy")
        for code in (language, base_language(language)):  # spaCy knows some codes, such as tl, that are not the usual
            with suppress(ImportError):
                self.tokenizer = spacy.blank(code).tokenizer
                return
        raise InputError(f'spaCy has no tokenizer for the language "{language}" here. Choose another.')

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
    "moses": MendedMoses,
    "moses-escaped": EscapingMendedMoses,
    "moses-hyphens": HyphenSplittingMoses,
    "moses-escaped-hyphens": EscapingHyphenSplittingMoses,
    "jieba": Jieba,
    "fugashi": Fugashi,
}
FIRST_TOKENIZERS = TOKENIZERS | {"moses": Moses, "moses-escaped": EscapingMoses}


def usual_tokenizer(language: str) -> str:
    return {"zh": "jieba", "ja": "fugashi"}.get(base_language(language), "moses")
