"""Pairs as Hugging Face lays them out: {"translation": {"en": …, "de": …}}, or one field for each language."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from fairseq_syntax.errors import InputError
from fairseq_syntax.preprocess.corpus import Languages, Row
from fairseq_syntax.preprocess.formats.names import field_names
from fairseq_syntax.syntax.files import nul_error

TRANSLATION = "translation"


def read_records(path: Path, records: Iterable[tuple[str, dict[str, Any]]], languages: Languages) -> Iterator[Row]:
    """Each record comes with its place in the file."""
    keys, names = None, {}
    for place, record in records:
        fields = record[TRANSLATION] if isinstance(record.get(TRANSLATION), dict) else record
        if fields.keys() != keys:
            keys, names = fields.keys(), field_names(list(fields), languages, path.name, place)
        yield {language: [_text(fields[name], name, place)] for language, name in names.items()}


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
