"""The folder `report` holds the newest report and the user's own files. Earlier reports are kept beside it."""

import logging
import shutil
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from fairseq_syntax.common.storage import (
    fingerprint_files,
    fingerprint_values,
    locked_when_free,
    new_folder,
    write_atomically,
)
from fairseq_syntax.experiment.running.actions import shell

logger = logging.getLogger(__name__)

# A report has these files for each set of sentences, and the first four for its summary. NAME.done says whose they are.
STAMP_SUFFIX = ".done"
SUFFIXES = (STAMP_SUFFIX, ".txt", ".md", ".tex", ".html", ".json", ".details.json")
SUMMARY = "summary"
SUMMARY_SUFFIXES = SUFFIXES[:4]


@dataclass
class Publish:
    folder: Path
    files: list[Path]  # the new report's

    def is_in_place(self) -> bool:
        return _fingerprint(self._in_the_way()) == _fingerprint({path.name: path for path in self.files})

    def run(self) -> None:
        new = {path.name: path for path in self.files}
        lock = self.folder.with_name(f".{self.folder.name}.lock")
        with locked_when_free(lock, f"{self.folder}: waiting for another run", lambda: None):
            if self.is_in_place():
                return
            if old := self._in_the_way():
                self._keep(old)
            self.folder.mkdir(exist_ok=True)
            # Stamps are written first and removed last, so the next run knows every file that a kill has left.
            for name in sorted(new, key=lambda name: not name.endswith(STAMP_SUFFIX)):
                write_atomically(self.folder / name, new[name].read_bytes())
            for name in sorted(old.keys() - new.keys(), key=lambda name: name.endswith(STAMP_SUFFIX)):
                old[name].unlink()

    def _in_the_way(self) -> dict[str, Path]:
        """The files of the report that is there, and any other that has the name of a new one."""
        names = [path.name for path in self.files]
        for stem in (path.stem for path in self.folder.glob(f"*{STAMP_SUFFIX}")):
            if stem in (SUMMARY, "valid") or stem.startswith("test"):
                names += [stem + suffix for suffix in (SUMMARY_SUFFIXES if stem == SUMMARY else SUFFIXES)]
        return {name: self.folder / name for name in names if (self.folder / name).is_file()}

    def _keep(self, old: Mapping[str, Path]) -> None:
        """With any changes that the user has made to them. The same report is kept only once."""
        ending = _fingerprint(old)[:8]
        if any(self.folder.parent.glob(f"{self.folder.name}@*-{ending}")):
            return
        written = time.localtime(max(path.stat().st_mtime for path in old.values()))
        kept = self.folder.with_name(f"{self.folder.name}@{time.strftime('%Y-%m-%d-%H%M', written)}-{ending}")
        with new_folder(kept) as copy:
            for path in old.values():
                shutil.copy2(path, copy)
        logger.info("The earlier report is kept in %s", kept)

    def __str__(self) -> str:
        lines = [shell("mkdir", "-p", self.folder)]
        if old := self._in_the_way().values():
            lines.append(f'mv {shell(*old)} "$({shell("mktemp", "-d", f"{self.folder}@XXXXXXXX")})"')
        results = (
            path for path in self.files if path.exists() or path.suffix != STAMP_SUFFIX
        )  # a script writes no stamp
        return "\n".join([*lines, shell("cp", "--backup=numbered", *results, self.folder)])


def _fingerprint(files: Mapping[str, Path]) -> str:
    return fingerprint_values(sorted((name, fingerprint_files(path)) for name, path in files.items()))
