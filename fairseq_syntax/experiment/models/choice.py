"""The step in which the dev set chooses a model's checkpoint and its length penalty."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairseq_syntax.common.flags import as_flags, flag_name
from fairseq_syntax.evaluation.choosing.files import BEST, CHOICE, PENALTY
from fairseq_syntax.experiment.inputs import scoring
from fairseq_syntax.experiment.models.base import Translating
from fairseq_syntax.experiment.running.actions import Action, Command, Copy, shell
from fairseq_syntax.experiment.running.showing import Link
from fairseq_syntax.experiment.running.steps import DONE, Step, stamps_beside

VERSION = 1


class CheckpointChoice:
    """Its folder has a key for the search and the scoring, so that a change to either trains nothing again."""

    def __init__(self, model: Translating, candidates: list[list[Path]], search: dict[str, Any]) -> None:
        """A candidate is a checkpoint, or those of an ensemble. If `search` has no length penalty, one is chosen."""
        self.model, self.candidates, corpus = model, candidates, model.bin.corpus
        scored = scoring.Scoring(corpus).values_for_set("valid")
        self._values = {"reference": scored.pop("references")} | scored | search
        inputs = {"the checkpoints": candidates, "the set": corpus.text("valid")}
        inputs |= {flag_name(name): value for name, value in self._values.items()}
        self.identity = model.experiment.identify(VERSION, inputs)
        self._place = model.folder / "choices" / "valid"
        self.folder = self.identity.folder(self._place)

    @property
    def record(self) -> dict[str, Any]:
        """What `fairseq-syntax choose` wrote. It is empty until then, as in a dry run."""
        return json.loads((self.folder / CHOICE).read_bytes()) if (self.folder / DONE).is_file() else {}

    @property
    def penalty(self) -> "float | ValueIn":
        return record["search"]["lenpen"] if (record := self.record) else ValueIn(self.folder / PENALTY)

    def step(self, beside: tuple[Path, ...] = ()) -> Step:
        """The files `beside` are copied to the chosen checkpoint."""
        shown = (CHOICE, BEST) if len(self.candidates[0]) == 1 else (CHOICE,)
        return Step(
            f"decode valid to tune {self.model.title}",
            self.identity,
            self.folder / DONE,
            self._actions(beside),
            [*self.model.shown_by, *(Link(self.model.view / name, self.folder / name) for name in shown)],
            others=stamps_beside(self._place),
        )

    def _actions(self, beside: tuple[Path, ...]) -> Iterator[Action]:
        for path in beside:
            yield Copy(path, self.folder / path.name)
        # A training without validation has no best loss. In a dry run, none is there yet.
        saved = [paths for paths in self.candidates if all(map(Path.is_file, paths))] or self.candidates
        values = {"user_dir": self.model.experiment.options.user_dir, "path": [":".join(map(str, p)) for p in saved]}
        flags = as_flags(values | self._values | {"out": self.folder})
        yield Command(["fairseq-syntax", "choose", self.model.bin.folder, *flags])


@dataclass(frozen=True)
class ValueIn:
    """A value that an earlier step is still to write into this file. Only a dry run has to print one."""

    file: Path

    def __str__(self) -> str:
        return f"as in {self.file}"


class CommandWithValues(Command):
    """As a line of shell, it reads each `ValueIn` when it runs."""

    def __str__(self) -> str:
        line = super().__str__()
        for value in (word for word in self.words if isinstance(word, ValueIn)):
            line = line.replace(shell(value), f'"$({shell("cat", value.file)})"')
        return line
