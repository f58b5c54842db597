"""A layer while it is written. A journal says how much of it is whole, so a later run can go on from there."""

import json
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.storage import fingerprint_files, write_atomically
from fairseq_syntax.syntax.data_bin.layer_files import Fields, StoreWriter, store_files
from fairseq_syntax.syntax.data_bin.records import Record


@dataclass
class Journal:
    sentences: int = 0
    fields: Fields = field(default_factory=dict)
    # What the layer has found in those sentences.
    labels: list[str] = field(default_factory=list)
    has_subwords: bool = False
    counts: dict[str, int] = field(default_factory=dict)


class Draft:
    def __init__(self, folder: Path) -> None:
        """The name of `folder` must stand for everything that the layer is made from."""
        self.folder = folder
        self._journal_file = folder / "journal.json"
        try:
            self.journal = Journal(**json.loads(self._journal_file.read_bytes()))
            self._writer = StoreWriter(folder, self.journal.fields, self.journal.sentences)
        except (FileNotFoundError, ValueError, TypeError, InputError):  # nothing whole is there
            self.discard()
            folder.mkdir(parents=True)
            self.journal = Journal()
            self._writer = StoreWriter(folder, self.journal.fields, 0)

    def add(self, records: list[Record]) -> None:
        self._writer.write(records)
        self.journal.sentences += len(records)
        write_atomically(self._journal_file, json.dumps(vars(self.journal)).encode())

    @property
    def files(self) -> list[Path]:
        return store_files(self.folder, self.journal.fields)

    def fingerprint(self) -> str:
        return fingerprint_files(*self.files)

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
