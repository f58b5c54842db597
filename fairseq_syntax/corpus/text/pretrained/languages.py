"""How a pretrained model is told the two languages: by tags, by a task's prefix, or not at all."""

from contextlib import suppress
from typing import NamedTuple

import langcodes
from langcodes.data_dicts import MACROLANGUAGES

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.extras import import_extra
from fairseq_syntax.corpus.text.languages import base_language, same_languages
from fairseq_syntax.corpus.text.pretrained.vocabulary import PretrainedText

CODES_NAMED = 12


class Prompt(NamedTuple):
    """Each list has rows of their model."""

    before_source: list[int]
    after_source: list[int]
    before_target: list[int]
    prefix: str = ""  # the text that their tokenizer needs in front of each sentence to give these
    codes: tuple[str, ...] = ()  # or the source's and the target's code for their tokenizer


def prompt_of(text: PretrainedText, languages: tuple[str, str]) -> Prompt:
    tokenizer, config, tags = text.tokenizer, text.config, text.language_tags
    _check_direction(text, languages)
    prefix, codes = "", tuple[str, ...]()
    if text.family.tags_both_sides and tags:
        codes = tuple(_code_for(language, tags, text) for language in languages)
        tokenizer.src_lang, tokenizer.tgt_lang = codes
    elif tags:
        prefix = tags[_code_for(languages[1], tags, text)] + " "
    elif config.model_type == "t5":
        prefix = _task_prefix(text, languages)
    before, after = _around_the_end(tokenizer(prefix.strip()).input_ids, text)
    first, last = _around_the_end(tokenizer(text_target="").input_ids, text)
    if config.model_type == "mbart" and last:  # the first mBART starts from the tag with which a target ends
        return Prompt(before, after, last, prefix, codes)
    start = getattr(config, "decoder_start_token_id", None)
    start = next(row for row in (start, tokenizer.eos_token_id if codes else tokenizer.pad_token_id) if row is not None)
    return Prompt(before, after, [start, *first, *last], prefix, codes)


def _around_the_end(rows: list[int], text: PretrainedText) -> tuple[list[int], list[int]]:
    if (end := text.tokenizer.eos_token_id) not in rows:
        raise InputError(f"the tokenizer of {text.name} does not end a sentence with a token. Name another model.")
    return rows[: rows.index(end)], rows[rows.index(end) + 1 :]


def _code_for(language: str, tags: dict[str, str], text: PretrainedText) -> str:
    """Among a language's varieties, the script decides, and then the region. So zh is zho_Hans, and zh-TW zho_Hant."""
    if language in tags:
        return language
    fitting = [code for code in tags if base_language(code) == base_language(language)]
    fitting = fitting or [code for code in tags if _one_includes_the_other(code, language)]
    with suppress(langcodes.LanguageTagError):
        for trait in (lambda tag: tag.maximize().script, lambda tag: tag.territory, lambda tag: tag.script):
            wanted = trait(langcodes.get(language))
            fitting = [code for code in fitting if trait(langcodes.get(code)) == wanted] or fitting
    if len(fitting) == 1:
        return fitting[0]
    similar = fitting or [code for code in tags if code[0] == language[:1]] or list(tags)
    raise InputError(
        f"{text.name} has {'several tags' if fitting else 'no tag'} for the language {language}. "
        f"Name it by one of the model's codes, such as {', '.join(similar[:CODES_NAMED])}."
    )


def _one_includes_the_other(*codes: str) -> bool:
    """As Pashto (ps) includes Southern Pashto (pbt), and Norwegian (no) includes Bokmål (nb)."""
    first, second = map(base_language, codes)
    return MACROLANGUAGES.get(first) == second or MACROLANGUAGES.get(second) == first


def _task_prefix(text: PretrainedText, languages: tuple[str, str]) -> str:
    """T5 and Flan-T5 learned to translate after these words. mT5 never learned any."""
    import_extra("language_data", "pretrained")
    names = list(languages)
    with suppress(langcodes.LanguageTagError):
        names = [langcodes.get(base_language(language)).language_name() for language in languages]
    return f"translate {names[0]} to {names[1]}: "


def _check_direction(text: PretrainedText, languages: tuple[str, str]) -> None:
    """A Marian model names its languages. It may be tuned for others, but the reverse direction is a mistake."""
    own = [str(getattr(text.tokenizer, side, None)) for side in ("source_lang", "target_lang")]
    if same_languages(own[::-1], languages):
        raise InputError(f"{text.name} translates from {own[0]} to {own[1]}. Name the model of the other direction.")
