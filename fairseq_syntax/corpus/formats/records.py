"""Pairs as Hugging Face lays them out: {"translation": {"en": …, "de": …}}, or one field for each language."""

import logging
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import nul_error
from fairseq_syntax.corpus.corpus import Languages, Row
from fairseq_syntax.corpus.formats.names import both_names, field_names, naming

logger = logging.getLogger(__name__)

TRANSLATION = "translation"
FIRST_RECORDS = 20  # are enough to see that a field holds no text
NUMBER = re.compile(r"\s*\d[\d.]*\s*")
Records = Iterable[tuple[str, dict[str, Any]]]  # each comes with its place in the file
Sides = dict[str, tuple[str, str]]  # by language, a field's name and its text


def read_records(path: Path, records: Records, order: Languages) -> Iterator[Row]:
    pairs = _pairs(path, records, order)
    first = list(islice(pairs, FIRST_RECORDS))
    for language in order:  # a column `id` has the code of Indonesian
        filled = [sides[language] for sides in first if sides[language][1]]
        if filled and all(NUMBER.fullmatch(text) for _, text in filled):
            raise InputError(
                f"{path}: {filled[0][0]!r} is taken for {language}, but its first rows are all numbers. "
                f"Rename or remove it, and call the column or key with the text {language}."
            )
    for sides in chain(first, pairs):
        yield {language: [text] for language, (_, text) in sides.items()}


def _pairs(path: Path, records: Records, order: Languages) -> Iterator[Sides]:
    keys, logged = None, set()
    for place, record in records:
        fields = record[TRANSLATION] if isinstance(record.get(TRANSLATION), dict) else record
        if fields.keys() != keys:
            keys, (usual, stating) = fields.keys(), field_names(list(fields), order, place)
        names = usual
        if stating:
            codes, roles = [_text(fields[name], name, place) for name in stating], list(usual.values())
            names = {language: roles[codes.index(code)] for language, code in both_names(codes, order, place).items()}
        if (mapping := tuple(names.items())) not in logged:
            logged.add(mapping)
            if not all(naming(language, [name], order) for language, name in mapping):
                logger.info("%s: %s", path, " and ".join(f"{name!r} is read as {code}" for code, name in mapping))
        yield {language: (name, _text(fields[name], name, place)) for language, name in mapping}


def _text(value: object, name: str, place: str) -> str:
    if value is None:  # how a table spells an empty field
        return ""
    if not isinstance(value, str):
        raise InputError(f"{place}: {name} is {value!r:.40}, not text. Give each side as one string.")
    if "\0" in value:
        raise nul_error(place)
    try:
        value.encode()
    except UnicodeEncodeError:
        raise InputError(f"{place}: {name} has half of a surrogate pair, which is no character. Remove it.") from None
    return value
