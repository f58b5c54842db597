"""Which of sacreBLEU's tokenizers suits a language or a text. None of the choices needs an extra or a download."""

from collections.abc import Sequence

import langcodes
import regex

USUAL, CHINESE, CHARACTERS = "13a", "zh", "char"
# By the script's code in ISO 15924. Korean is absent, because it has spaces between its words.
BY_SCRIPT = dict.fromkeys(("Hani", "Hans", "Hant"), CHINESE)
BY_SCRIPT |= dict.fromkeys(("Jpan", "Hira", "Kana", "Hrkt", "Thai", "Laoo", "Khmr", "Mymr", "Tibt"), CHARACTERS)

IDEOGRAPHS, KANA = r"\p{scx=Han}\uff00-\uff60", r"\p{scx=Hiragana}\p{scx=Katakana}"  # with their punctuation
ALPHABETS = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
UNSPACED = f"[{IDEOGRAPHS}{KANA}{ALPHABETS}]+"
LONGER_THAN_A_WORD = f"[{IDEOGRAPHS}{KANA}]{{5,}}|[{ALPHABETS}]{{8,}}"


def bleu_tokenizer(language: str) -> str:
    """Choose by the script that the code names, as in tha_Thai, or else by the language's usual one."""
    try:
        return BY_SCRIPT.get(langcodes.Language.get(language).maximize().script or "", USUAL)
    except langcodes.LanguageTagError:
        return USUAL


def choose_tokenizer(language: str | None, reference: Sequence[str]) -> str:
    """The text has the last word where the language calls for nothing special, since `tgt` is a valid code too."""
    if language and (chosen := bleu_tokenizer(language)) != USUAL:
        return chosen
    if not is_unspaced(reference):
        return USUAL
    text = " ".join(reference)
    return CHINESE if _count(f"[{IDEOGRAPHS}]+", text) > 0.9 * _count(UNSPACED, text) else CHARACTERS


def is_unspaced(lines: Sequence[str]) -> bool:
    """Tell whether much of the text is in a script without spaces, and has not been cut into words.

    A quarter is much, because a few Latin names outnumber the ideographs of a Chinese sentence.
    """
    text = " ".join(lines)
    unspaced = _count(UNSPACED, text)
    return unspaced > _count(r"\S+", text) / 4 and _count(LONGER_THAN_A_WORD, text) > unspaced / 2


def is_alphabetic(lines: Sequence[str]) -> bool:
    """Tell Thai, Lao, Khmer, Burmese and Tibetan from Chinese and Japanese."""
    text = " ".join(lines)
    return _count(f"[{ALPHABETS}]+", text) > _count(UNSPACED, text) / 2


def _count(pattern: str, text: str) -> int:
    return sum(map(len, regex.findall(pattern, text)))
