"""Which of sacreBLEU's tokenizers suits a language or a text. None of the choices needs an extra or a download."""

from collections.abc import Sequence

import langcodes

from fairseq_syntax.corpus.text.scripts import ALPHABETS, IDEOGRAPHS, is_unspaced, share_of

USUAL, CHINESE, CHARACTERS = "13a", "zh", "char"
# By the script's code in ISO 15924. Korean is absent, because it has spaces between its words.
BY_SCRIPT = dict.fromkeys(("Hani", "Hans", "Hant"), CHINESE)
BY_SCRIPT |= dict.fromkeys(("Jpan", "Hira", "Kana", "Hrkt", "Thai", "Laoo", "Khmr", "Mymr", "Tibt"), CHARACTERS)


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
    return CHINESE if share_of(IDEOGRAPHS, reference) > 0.9 else CHARACTERS


def is_alphabetic(lines: Sequence[str]) -> bool:
    """Tell Thai, Lao, Khmer, Burmese and Tibetan from Chinese and Japanese."""
    return share_of(ALPHABETS, lines) > 0.5
