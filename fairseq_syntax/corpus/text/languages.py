"""Language codes as people write them, such as pt-BR, zh_CN, eng_Latn, kor and en_XX."""

from collections.abc import Sequence
from functools import cache

import langcodes


@cache
def base_language(code: str) -> str:
    """Return the short code by which tools know this language: "pt" for pt-BR, and "zh" for cmn_Hans.

    A name that is no language code, such as "source", stays as it is.
    """
    try:
        return langcodes.Language.get(code).prefer_macrolanguage().language or code
    except langcodes.LanguageTagError:
        return code


def same_languages(codes: Sequence[str], others: Sequence[str]) -> bool:
    """Tell whether two lists of codes name the same languages in the same order.

    Varieties of one language, such as pt-BR and pt-PT, can only be told apart by their whole codes.
    """
    bases = list(map(base_language, codes))
    return list(codes) == list(others) or (len(set(bases)) == len(bases) and bases == list(map(base_language, others)))


def lowercase(text: str, code: str) -> str:
    """Lowercase a text as its language does. In Turkish and Azerbaijani, a capital I keeps its dot or lack of one."""
    if base_language(code) in ("tr", "az"):
        text = text.replace("I\N{COMBINING DOT ABOVE}", "i").replace("İ", "i").replace("I", "ı")
    return text.lower()
