"""An experiment as plain data, which every stage reads and every job of a cluster gets."""

from dataclasses import dataclass
from pathlib import Path

from fairseq_syntax.experiment.base_model import Base
from fairseq_syntax.experiment.options import ExperimentOptions
from fairseq_syntax.experiment.systems import System


@dataclass
class Experiment:
    options: ExperimentOptions
    systems: list[System]  # the first is the baseline
    base: Base | None
    data_fingerprint: str  # of --data when the experiment began, or empty for a corpus that is fetched
    world_size: int  # the devices of one training
    threads: int  # of one job
    shards: int  # the jobs that share the parsing of one layer

    @property
    def folder(self) -> Path:
        """It holds the models and the report."""
        return self.options.corpus_folder / self.options.name

    def system(self, name: str | None) -> System | None:
        return next((system for system in self.systems if system.name == name), None)
