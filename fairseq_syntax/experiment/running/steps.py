"""A step is work that is done once, and a job is the steps that run together on one device."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from fairseq_syntax.experiment.running.actions import Action, Link


@dataclass
class Step:
    title: str
    stamp: Path  # it is written when the step has finished, and its folder is locked until then
    actions: Iterable[Action]  # a generator is read only if the step runs, and under the lock
    state: str = "done"  # what the stamp must say
    links: Sequence[Link] = ()  # for users; no step reads through one, since another run may change it
    adopts: bool = False  # it only takes over what an earlier release has made, so the log calls it done
    if_diverged: Path | None = None  # a file to write, instead of failing, if its training diverges

    @property
    def folder(self) -> Path:
        return self.stamp.parent

    def is_done(self) -> bool:
        try:
            return self.stamp.read_text(encoding="utf-8").strip() == self.state
        except FileNotFoundError:
            return False


@dataclass
class Job:
    name: str
    needs: Sequence[str]  # the names of earlier jobs
    # Keys depend on what those jobs write, so the steps are worked out when the job starts, one after another.
    steps: Callable[[], Iterable[Step]]
    gpus: int = 1  # as many as it can use
    after: Sequence[str] = ()  # earlier jobs that it only waits for, and whose results it does not read
    downloads: bool = False  # it is light and may need the internet, which a cluster's nodes often lack
    lock: Path | None = None  # a file that it locks from its first step to its last

    def is_done(self) -> bool:
        return all(step.is_done() for step in self.steps())
