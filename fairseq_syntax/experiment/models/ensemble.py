"""Several neural models that decode together, with the search settings of the first but their own length penalty."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from fairseq_syntax.experiment.experiment import Experiment
from fairseq_syntax.experiment.models.choice import CheckpointChoice
from fairseq_syntax.experiment.models.decoding import DecodedByFairseq
from fairseq_syntax.experiment.models.neural import NeuralModel
from fairseq_syntax.experiment.running.actions import Action, Write
from fairseq_syntax.experiment.running.steps import Step
from fairseq_syntax.training.machine import code_version

VERSION = 1


class Ensemble(DecodedByFairseq):
    label = "ensemble"

    def __init__(self, experiment: Experiment, name: str, members: list[NeuralModel]) -> None:
        first = members[0]
        self.experiment, self.trial, self.bin = experiment, first.trial, first.bin
        self.members, self.title = members, f"{name}, seed {first.seed}"
        self.link = experiment.folder / name / self.label
        self.identity = experiment.identify(VERSION, {"the members": [member.identity for member in members]})

    @cached_property
    def choice(self) -> CheckpointChoice:
        return CheckpointChoice(self, [self.checkpoints], self.given_search("valid"))

    @property
    def checkpoints(self) -> list[Path]:
        return [path for member in self.members for path in member.checkpoints]

    def choice_steps(self) -> Iterator[Step]:
        if "lenpen" not in self.given_search("valid"):
            yield self.choice.step()

    def chosen(self) -> str | None:
        return f"--lenpen {record['search']['lenpen']}" if (record := self.choice.record) else None

    def decode(self, name: str, file: Path) -> Iterator[Action]:
        yield Write(self.folder / "members", "".join(f"{m.system.name}/{m.seed}\n" for m in self.members))
        yield Write(self.folder / "commit", f"{code_version()}\n")
        yield from super().decode(name, file)

    def details(self) -> dict[str, Any]:
        counts = [member.details().get("parameters") for member in self.members]
        settings = [f"ensemble of {', '.join(member.title for member in self.members)}"]
        return {"settings": settings} | ({"parameters": sum(filter(None, counts))} if all(counts) else {})
