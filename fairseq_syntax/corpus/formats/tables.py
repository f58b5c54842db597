"""Finding the pairs in the rows of a TSV or CSV file."""

import logging
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.corpus.corpus import Languages, Row
from fairseq_syntax.corpus.formats.names import field_names, listed, names_both
from fairseq_syntax.corpus.formats.records import read_records

logger = logging.getLogger(__name__)

Record = tuple[int, list[str]]  # a row's first line, and its fields
TOP = 20  # the header is among this many rows, since titles and notes may stand above it
# A column's title, such as "English", "text_de", "日本語", "German text" or "German (de-CH)".
# Two titles may also end in one word.
TITLE = re.compile(r"[^\W\d][\w-]*( (text|sentence|segment|translation)s?)?( \([\w -]+\))?", re.IGNORECASE)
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
        _check_unnamed(path, top[0], languages, rule)
        header, names = None, list(languages)
    else:
        (line, header), top = top[at], top[at + 1 :]
        _check_header(f"{path}:{line}", header, [fields for _, fields in top], languages)
        names = header[: _width(header)]
    if at:
        logger.info("%s: the lines before line %d are taken for titles, and are not read", path, line)

    def named_rows() -> Iterator[tuple[str, dict[str, str]]]:
        width = len(names)
        for line, fields in chain(top, records):
            if len(fields) != width and (len(fields) < width or _width(fields) > width):
                raise _wrong_width(path, (line, fields), width, rule)
            if fields != header:  # files that were joined repeat it
                yield f"{path}:{line}", dict(zip(names, fields, strict=False))

    yield from read_records(path, named_rows(), languages)


def _check_header(place: str, header: list[str], below: list[list[str]], languages: Languages) -> None:
    _, stating = field_names(header, languages, place)  # a record could not show that two columns have one name
    if below and not stating and below[0] != header and names_both(below[0], languages):
        raise InputError(
            f"{place}: this looks like a header, but the next row has the languages' codes too. "
            "Call the columns with the codes source_lang and target_lang, and those with the text source and target."
        )


def _check_unnamed(path: Path, first: Record, languages: Languages, rule: str) -> None:
    line, fields = first
    if len(fields) < len(languages):
        raise _wrong_width(path, first, len(languages), rule)
    # Titles that we cannot read may say that the columns are in the other order, or in another language.
    if _width(fields) > len(languages) or _look_like_titles([field.strip() for field in fields[:2]]):
        raise InputError(
            f"{path}:{line}: this row has {listed(fields)}, which does not say where {' and '.join(languages)} are. "
            "Begin the file with a row that has those two codes above their columns."
        )
    logger.info("%s has no header, so its first column is read as %s and its second as %s", path, *languages)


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
