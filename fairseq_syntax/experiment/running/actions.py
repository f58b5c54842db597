"""What a step does. Each action prints as a line of shell, which is what --dry-run shows."""

import os
import shlex
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fairseq_syntax.common.storage import write_atomically


def shell(*words: object) -> str:
    return shlex.join(map(str, words))


@dataclass
class Command:
    words: Sequence[object]  # the program and its arguments
    stdout: Path | None = None  # the file for its results
    log: Path | None = None  # the file that keeps all else that it prints
    shows: str = ""  # a pattern for the lines that the user sees
    digest: Callable[[str], str | None] | None = None  # or else, it turns a line into one of ours, or into none
    seconds: Path | None = None  # it gets a line for each attempt: the time on the clock, in the program, in the system

    def __str__(self) -> str:
        return shell(*self.words) + (f" > {shell(self.stdout)}" if self.stdout else "")


@dataclass
class Note:
    text: str

    def __str__(self) -> str:
        return "\n".join(f"# {line}" for line in self.text.splitlines())


@dataclass
class Write:
    path: Path
    text: str

    def run(self) -> None:
        write_atomically(self.path, os.fsencode(self.text))

    def __str__(self) -> str:
        return f"{shell('printf', '%s', self.text)} > {shell(self.path)}"


@dataclass
class Copy:
    original: Path
    place: Path

    def run(self) -> None:
        write_atomically(self.place, self.original.read_bytes())

    def __str__(self) -> str:
        return shell("cp", self.original, self.place)


@dataclass
class Move:
    original: Path
    place: Path

    def run(self) -> None:
        self.original.replace(self.place)

    def __str__(self) -> str:
        return shell("mv", self.original, self.place)


@dataclass
class Remove:
    path: Path

    def run(self) -> None:
        if self.path.is_dir():
            shutil.rmtree(self.path)
        self.path.unlink(missing_ok=True)

    def __str__(self) -> str:
        return shell("rm", "-rf", self.path)


@dataclass
class Share:
    """Gives `place` these files of the folder `original`, as hard links where the file system has them."""

    original: Path
    place: Path
    names: Sequence[Path]

    def run(self) -> None:
        for name in self.names:
            (self.place / name).parent.mkdir(parents=True, exist_ok=True)
            (self.place / name).unlink(missing_ok=True)
            try:
                os.link(self.original / name, self.place / name)
            except OSError:
                shutil.copyfile(self.original / name, self.place / name)

    def __str__(self) -> str:
        return f"({shell('cd', self.original)} && {shell('cp', '-lf', '--parents', *self.names, self.place)})"


def unfinished(folder: Path) -> Iterator[Remove]:
    """Remove what a killed run of a step has left of a folder that its command must make anew."""
    for pattern in (folder.name, f"{folder.name}.*.partial"):
        yield from map(Remove, folder.parent.glob(pattern))


Action = Command | Note | Write | Copy | Move | Remove | Share
