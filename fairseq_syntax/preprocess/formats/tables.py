"""Finding the pairs in the rows of a TSV or CSV file."""

import logging
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from fairseq_syntax.errors import InputError
from fairseq_syntax.preprocess.corpus import Languages, Row
from fairseq_syntax.preprocess.formats.names import field_names, file_order, listed, names_both

logger = logging.getLogger(__name__)

Record = tuple[int, list[str]]  # a row's first line, and its fields
TOP = 20  # the header is among this many rows, since titles and notes may stand above it
# A column's title, such as "English", "text_de", "日本語" or "German (Swiss)". Two titles may also end in one word.
TITLE = re.compile(r"[^\W\d][\w-]*( \([\w ]+\))?")
SHARED_WORD = re.compile(r"[A-Z][a-z]+ ([A-Za-z]{4,})\n[A-Z][a-z]+ \1")


def read_table(path: Path, records: Iterator[Record], languages: Languages, rule: str) -> Iterator[Row]:
    """`rule` tells the user how the format separates its fields."""
    records = (record for record in records if any(map(str.strip, record[1])))
    top = list(islice(records, TOP))
    if not top:
        return
    at = next((index for index, (_, fields) in enumerate(top) if names_both(fields, languages)), None)
    if at is None:
        at = next((index for index, (_, fields) in enumerate(top) if not _is_padded_title(fields)), 0)
        line, top = top[at][0], top[at:]
        header, columns, width = None, _unnamed_columns(path, top[0], languages, rule), len(languages)
    else:
        (line, header), top = top[at], top[at + 1 :]
        names = field_names(header, languages, path.name, f"{path}:{line}")
        columns, width = {language: header.index(name) for language, name in names.items()}, _width(header)
    if at:
        logger.info("%s: the lines before line %d are taken for titles, and are not read", path, line)
    for line, fields in chain(top, records):
        if len(fields) != width and (len(fields) < width or _width(fields) > width):
            raise _wrong_width(path, (line, fields), width, rule)
        if fields != header:  # files that were joined repeat it
            yield {language: [fields[column]] for language, column in columns.items()}


def _unnamed_columns(path: Path, first: Record, languages: Languages, rule: str) -> dict[str, int]:
    line, fields = first
    if len(fields) < len(languages):
        raise _wrong_width(path, first, len(languages), rule)
    # Titles that we cannot read may say that the columns are in the other order, or in another language.
    if _width(fields) > len(languages) or _look_like_titles([field.strip() for field in fields[:2]]):
        raise InputError(
            f"{path}:{line}: this row has {listed(fields)}, which does not say where {' and '.join(languages)} are. "
            "Begin the file with a row that has those two codes above their columns."
        )
    order = file_order(path.name, languages)
    logger.info("%s has no header, so its first column is read as %s and its second as %s", path, *order)
    return {language: column for column, language in enumerate(order)}


def _is_padded_title(fields: list[str]) -> bool:
    return len(fields) > 1 and _width(fields) == 1


def _look_like_titles(fields: list[str]) -> bool:
    are_names = all(map(TITLE.fullmatch, fields)) and any(map(str.isascii, fields))
    return are_names or bool(SHARED_WORD.fullmatch("\n".join(fields)))


def _width(fields: list[str]) -> int:
    """Count the fields up to the last that has text, since spreadsheets add empty ones."""
    return max(index for index, field in enumerate(fields, 1) if field.strip())


def _wrong_width(path: Path, record: Record, width: int, rule: str) -> InputError:
    line, count = record[0], len(record[1])
    return InputError(f"{path}:{line}: this row has {count} field{'s' * (count != 1)}, not {width}. {rule}")
