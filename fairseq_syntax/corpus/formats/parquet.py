"""Parquet, read a few rows at a time."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import open_bytes
from fairseq_syntax.corpus.corpus import Languages, Row
from fairseq_syntax.corpus.formats.names import field_names
from fairseq_syntax.corpus.formats.records import TRANSLATION, read_records

BATCH = 4096  # rows
BUFFER = 1 << 20  # bytes. Without a buffer, pyarrow loads a whole group of rows.


def read(path: Path, languages: Languages, encoding: str) -> Iterator[Row]:
    """Parquet's text is always UTF-8."""
    return read_records(path, _records(path, languages), languages)


def _records(path: Path, languages: Languages) -> Iterator[tuple[str, dict[str, Any]]]:
    import pyarrow.parquet  # late, since it is slow to import

    with ExitStack() as stack:
        stream = stack.enter_context(open_bytes(path))
        if path.suffix.lower() == ".gz":  # Parquet is read from its end, and gzip cannot go back
            packed, stream = stream, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(packed, stream)
        try:
            file = pyarrow.parquet.ParquetFile(stream, buffer_size=BUFFER, pre_buffer=False)
            names = file.schema_arrow.names
            is_nested = TRANSLATION in names and pyarrow.types.is_struct(file.schema_arrow.field(TRANSLATION).type)
            columns = [TRANSLATION]
            if not is_nested:
                texts, stating = field_names(names, languages, path)
                columns = [*texts.values(), *stating]
            batches = file.iter_batches(BATCH, columns=columns, use_threads=False)
            for number, record in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
                yield f"{path}, row {number}", record
        except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
            raise InputError(
                f"{path}: cannot be read as Parquet ({' '.join(str(error).split())}). "
                "Fetch it again, in a clone with `git lfs pull`."
            ) from None
