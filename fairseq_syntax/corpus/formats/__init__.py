"""One file for each format in which parallel text is handed out, and what they share."""

from collections.abc import Callable, Iterator
from pathlib import Path

from fairseq_syntax.corpus.corpus import Languages, Row
from fairseq_syntax.corpus.formats import csv, jsonl, opus, parquet, tmx, tsv
from fairseq_syntax.corpus.formats.names import stem_and_ending

# The languages come in the order of sides that do not say their own. The last argument is the encoding.
Reader = Callable[[Path, Languages, str], Iterator[Row]]

# The formats that hold both languages in one file, by their endings.
READERS: dict[str, Reader] = {
    ".tsv": tsv.read,
    ".csv": csv.read,
    ".tmx": tmx.read,
    ".jsonl": jsonl.read,
    ".ndjson": jsonl.read,
    ".json": jsonl.read,
    ".parquet": parquet.read,
    ".zip": opus.read_archive,
}


def reader_of(path: Path) -> Reader | None:
    return READERS.get(stem_and_ending(path.name)[1].lower())
