"""Links that lead users to a step's results. They are set in every run, whether or not the step had to run."""

import filecmp
import logging
import os
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from fairseq_syntax.experiment.running.actions import shell

logger = logging.getLogger(__name__)


class Showing(Protocol):
    """It prints as lines of shell, which is what --dry-run shows."""

    def is_in_place(self) -> bool: ...

    def run(self) -> None: ...


@dataclass
class Link:
    """A relative link, so that a work folder can be moved."""

    place: Path
    target: Path

    @property
    def relative_target(self) -> str:
        return os.path.relpath(self.target, self.place.parent)

    def is_in_place(self) -> bool:
        return self.place.is_symlink() and str(self.place.readlink()) == self.relative_target

    def run(self) -> None:
        if self.is_in_place():
            return
        self.place.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):  # other runs may be linking too
            self._make_room()
        new = self.place.with_name(f".{self.place.name}.{uuid.uuid4().hex}")
        new.symlink_to(self.relative_target)
        new.replace(self.place)

    def _make_room(self) -> None:
        """A copy of a work folder can have real files and folders in place of its links. They may be the user's."""
        if self.place.is_symlink() or not self.place.exists():
            return
        if not (self.place.is_file() and self.target.is_file() and filecmp.cmp(self.place, self.target, shallow=False)):
            kept = self.place.rename(self.place.with_name(f"{self.place.name}.kept-{uuid.uuid4().hex[:6]}"))
            logger.info("%s is to be a link, so what was there is kept as %s", self.place, kept.name)

    def __str__(self) -> str:
        line = shell("ln", "-sfnT", self.relative_target, self.place)
        if self.place.exists() and not self.place.is_symlink():
            return f"{shell('mv', self.place, f'{self.place}.kept')}-$$ && {line}"
        return f"{shell('mkdir', '-p', self.place.parent)} && {line}"


@dataclass
class Mirror:
    """Fills a folder with a link to each file and folder in another."""

    place: Path
    original: Path

    def _links(self) -> list[Link]:
        return [Link(self.place / path.name, path) for path in self.original.glob("[!.]*")]

    def is_in_place(self) -> bool:
        return all(link.is_in_place() for link in self._links())

    def run(self) -> None:
        for link in self._links():
            link.run()

    def __str__(self) -> str:
        return f"{shell('mkdir', '-p', self.place)} && ln -sfnr {shell(self.original)}/* {shell(self.place)}"
