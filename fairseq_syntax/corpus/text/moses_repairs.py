"""What Moses's rules get wrong outside ASCII: they cut words at marks and joiners, and hardly know curly quotes."""

from collections.abc import Callable, Iterator
from itertools import accumulate

import regex

CUT = "\0"  # stands where Moses has cut and the text has no space. Moses removes it from the text itself.
JOINER = r"[\u200c\u200d\u2060\u00ad\u180e]"  # with the soft hyphen and Mongolian's vowel separator
LETTER = r"[\p{L}\p{Nd}--\p{Han}--\p{scx=Hiragana}--\p{scx=Katakana}]"  # those three are cut apart on purpose
WRONG_CUT = regex.compile(
    rf"\0(?=[\p{{M}}\p{{Emoji_Modifier}}]|{JOINER})|(?<={JOINER})\0(?!\p{{P}})|(?<={LETTER}(?:\0?\p{{M}})*)\0(?=-|{LETTER})",
    regex.VERSION1,
)
APOSTROPHE = regex.compile(rf"(?<={LETTER}\p{{M}}*)\0’\0(?={LETTER})", regex.VERSION1)
APOSTROPHE_CUTS = {"en": " ’", "fr": "’ ", "it": "’ "}  # as Moses cuts at a straight one
CONTROL = regex.compile(r"[\x00-\x1f]")

CLOSERS = {"„": "“”", "“": "”", "”": "”", "‚": "‘’", "‘": "’", "«": "»", "»": "«»", "‹": "›", "›": "‹"}
USUALLY_CLOSING = "”»›’"
GUILLEMETS = "«»‹›"
STOPS = "।॥،؛؟۔։።፣។၊။"  # they follow a word as a comma does


def mend_cuts(line: str, words: list[str], language: str) -> list[str]:
    """Join those of Moses's unescaped words that are one word in the line."""
    if line.isascii():
        return words
    spaces = set(accumulate(len(CONTROL.sub("", chunk)) for chunk in line.split()))
    ends = accumulate(map(len, words))
    text = "".join(word + (" " if end in spaces else CUT) for word, end in zip(words, ends, strict=True))
    text = APOSTROPHE.sub(APOSTROPHE_CUTS.get(language, "’"), WRONG_CUT.sub("", text))
    return text.replace(CUT, " ").split()


def join_words(words: list[str], language: str, detokenize: Callable[[list[str]], str]) -> str:
    """Space the words as `detokenize` spaces their ASCII stand-ins. It must change nothing but white space."""
    characters = iter("".join(words))
    return "".join(sign if sign == " " else next(characters) for sign in detokenize(list(_stand_ins(words, language))))


def _stand_ins(words: list[str], language: str) -> Iterator[str]:
    """Yield words of the same lengths, in which a curly quote is the bracket that faces its way."""
    awaited: list[str] = []  # for each open quote, the signs that close it
    last_places = {word: place for place, word in enumerate(words)}
    for place, word in enumerate(words):
        if len(word) > 1:
            yield word.replace("’", "'") if language in APOSTROPHE_CUTS else word
        elif word in GUILLEMETS and language == "fr":  # French sets them apart
            yield word
        elif awaited and word in awaited[-1]:
            awaited.pop()
            yield ")"
        elif word in USUALLY_CLOSING and all(last_places.get(sign, 0) <= place for sign in CLOSERS.get(word, "")):
            yield ")"
        elif word in CLOSERS:
            awaited.append(CLOSERS[word])
            yield "("
        else:
            yield "," if word in STOPS else word
