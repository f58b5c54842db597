"""An experiment as plain data, which every stage reads and every job of a cluster gets."""

from dataclasses import dataclass
from pathlib import Path

from fairseq_syntax.corpus.treatment import Treatment
from fairseq_syntax.experiment.base_model import Base
from fairseq_syntax.experiment.contents import Contents
from fairseq_syntax.experiment.identity import Identity, Inputs
from fairseq_syntax.experiment.options import ExperimentOptions
from fairseq_syntax.experiment.settings.trials import Trial
from fairseq_syntax.experiment.systems.kinds import System, UntouchedSystem


@dataclass
class Experiment:
    options: ExperimentOptions
    systems: list[System]  # the first is the baseline
    trials: dict[str, list[Trial]]  # by the system's name. Without a sweep, each has one.
    base: Base | None
    treatment: Treatment  # of the corpus, before any subwords are learned
    contents: Contents
    world_size: int  # the devices of one training
    threads: int  # of one job
    shards: int  # the jobs that share the parsing of one layer

    @property
    def folder(self) -> Path:
        """It holds the report, and the links to the models."""
        return self.options.corpus_folder / self.options.name

    def seeds_of(self, system: System) -> tuple[int, ...]:
        return tuple(self.options.seeds[:1] if isinstance(system, UntouchedSystem) else self.options.seeds)

    def system(self, name: str | None) -> System | None:
        return next((system for system in self.systems if system.name == name), None)

    def identify(self, version: int, inputs: Inputs) -> Identity:
        return Identity(self.contents, version, inputs)
