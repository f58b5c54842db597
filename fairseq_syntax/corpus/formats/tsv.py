"""Fields between tabs. One line is always one row, so that a stray quote cannot swallow the next ones."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from fairseq_syntax.common.files import read_rows
from fairseq_syntax.corpus.corpus import Languages, Row
from fairseq_syntax.corpus.formats.tables import read_table

logger = logging.getLogger(__name__)

RULE = "Put one tab between its fields, and no tab or line break inside one. A file with commas must be named .csv."
QUOTED = re.compile(r'"(?:[^"]|"")*+"')
LETTER = re.compile(r"[^\W\d]")


def read(path: Path, languages: Languages, encoding: str) -> Iterator[Row]:
    records = ((number, line.split("\t")) for number, line in read_rows(path, encoding))
    if _quotes_its_fields(path, encoding):
        logger.info("%s has its fields in quotes, as a spreadsheet writes them, and those quotes are removed", path)
        records = ((number, list(map(_unquoted, fields))) for number, fields in records)
    yield from read_table(path, records, languages, RULE)


def _quotes_its_fields(path: Path, encoding: str) -> bool:
    """In most corpora a quote is text. A program that quotes leaves none bare, and quotes by need or always."""
    doubled = commas = needless = bare = bare_commas = 0
    for _, line in read_rows(path, encoding):
        for field in line.split("\t"):
            if '"' not in field:
                bare += bool(LETTER.search(field))
                bare_commas += "," in field
            elif not QUOTED.fullmatch(field):
                return False
            elif '"' in field[1:-1]:
                doubled += 1
            elif "," in field:  # Excel quotes a comma even between tabs
                commas += 1
            else:
                needless += 1
    quoted = doubled + commas + needless
    if not quoted or (needless and quoted <= bare):
        return False
    return bool(doubled or not bare or (commas and not bare_commas))


def _unquoted(field: str) -> str:
    return field[1:-1].replace('""', '"') if field.startswith('"') else field
