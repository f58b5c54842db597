"""Language codes as people write them, such as pt-BR, zh_CN, eng_Latn, kor and en_XX."""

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
