"""Fields between commas or semicolons, quoted as RFC 4180 has it."""

import csv
import logging
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import read_rows
from fairseq_syntax.corpus.corpus import Languages, Row
from fairseq_syntax.corpus.formats.names import names_both
from fairseq_syntax.corpus.formats.tables import TOP, Record, read_table

logger = logging.getLogger(__name__)

RULE = (
    "Separate its fields by commas, or by semicolons under a header with the languages' codes. "
    "Put quotes around a field that has a comma or a quote, and double each quote inside it."
)


def read(path: Path, languages: Languages, encoding: str) -> Iterator[Row]:
    yield from read_table(path, _records(path, encoding, _separator(path, languages, encoding)), languages, RULE)


def _separator(path: Path, languages: Languages, encoding: str) -> str:
    """Spreadsheets write semicolons where the comma is the decimal sign. Only a header shows that for sure."""
    top = [line.replace('"', "") for _, line in islice(read_rows(path, encoding), TOP)]
    return next((sign for sign in ",;\t" for line in top if names_both(line.split(sign), languages)), ",")


def _records(path: Path, encoding: str, separator: str) -> Iterator[Record]:
    lines = (line + "\n" for _, line in read_rows(path, encoding))
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=True)
    line, over_several_lines = 1, []
    try:
        for fields in reader:
            if reader.line_num > line:
                over_several_lines.append(line)
            yield line, fields
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}:{line}: this row is not CSV ({error}). {RULE}") from None
    if over_several_lines:  # which is also how two stray quotes look
        logger.warning(
            "%s:%d: this row goes on over several lines, and %d more do. Each is read as one pair. "
            "If that is wrong, mend its quotes.",
            path,
            over_several_lines[0],
            len(over_several_lines) - 1,
        )
