"""JSON Lines: one object on each line."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import read_rows
from fairseq_syntax.corpus.corpus import Languages, Row
from fairseq_syntax.corpus.formats.records import read_records

RULE = "Write each pair as one whole JSON object on a line of its own, with no list around them."


def read(path: Path, languages: Languages, encoding: str) -> Iterator[Row]:
    return read_records(path, _objects(path, encoding), languages)


def _objects(path: Path, encoding: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for number, line in read_rows(path, encoding):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            cause = f"{error.msg}: column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
            raise InputError(f"{path}:{number}: this line is not JSON ({cause}). {RULE}") from None
        if not isinstance(record, dict):
            raise InputError(f"{path}:{number}: this line is no JSON object. {RULE}")
        yield f"{path}:{number}", record
