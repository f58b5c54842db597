"""A step is work that is done once, and a job is the steps that run together on one device."""

import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from fairseq_syntax.common.storage import write_atomically
from fairseq_syntax.experiment.identity import Identity
from fairseq_syntax.experiment.running.actions import Action
from fairseq_syntax.experiment.running.showing import Link, Showing

DONE = "done"  # the usual name of a stamp


@dataclass
class Step:
    title: str
    identity: Identity
    stamp: Path  # a file that lists the inputs, written when the step has finished
    actions: Iterable[Action]  # a generator is read only if the step runs, and under the lock
    # These put its results where users look for them. No step reads those places, since another run may change them.
    shown_by: Sequence[Showing] = ()
    link_meanwhile: Link | None = None  # it leads users to the log while the step runs
    others: Iterable[Path] = ()  # the stamps that this step has left for other inputs
    if_diverged: Path | None = None  # a file to write, instead of failing, if its training diverges

    @property
    def folder(self) -> Path:
        return self.stamp.parent

    def is_done(self) -> bool:
        return self.stamp.is_file()

    def mark_done(self) -> None:
        write_atomically(self.stamp, (json.dumps(self.identity.inputs, indent=1) + "\n").encode())

    def changes(self) -> list[str]:
        """How its inputs differ from the most similar ones that it has run with."""
        found = []
        for stamp in self.others:
            with suppress(OSError, ValueError):  # the stamps of earlier releases list no inputs
                if isinstance(inputs := json.loads(stamp.read_bytes()), dict):
                    found.append(self.identity.changes_since(inputs))
        return min(filter(None, found), key=len, default=[])


def stamps_beside(link: Path, stamp: str = DONE) -> Iterable[Path]:
    """Those of all the folders that `link` has led to. They are looked for only when they are read."""
    yield from link.parent.glob(f"{link.name}@*/{stamp}")


@dataclass
class Job:
    name: str
    needs: Sequence[str]  # the names of earlier jobs
    # Keys depend on what those jobs write, so the steps are worked out when the job starts, one after another.
    steps: Callable[[], Iterable[Step]]
    gpus: int = 1  # as many as it can use
    after: Sequence[str] = ()  # earlier jobs that it only waits for, and whose results it does not read
    downloads: bool = False  # it is light and may need the internet, which a cluster's nodes often lack
    position: str = ""  # among the experiment's jobs, as it stands in front of each line of the log

    def is_done(self) -> bool:
        return all(step.is_done() for step in self.steps())


def numbered(jobs: list[Job]) -> list[Job]:
    """A job keeps its number when the command is repeated, and wherever it runs."""
    return [replace(job, position=f"[{number}/{len(jobs)}] ") for number, job in enumerate(jobs, 1)]
