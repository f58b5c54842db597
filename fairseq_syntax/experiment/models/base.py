"""What all kinds of model share: where they lie, and the step that trains one."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fairseq_syntax.experiment.experiment import Experiment
from fairseq_syntax.experiment.identity import Identity, Inputs
from fairseq_syntax.experiment.inputs.data_bin import Bin
from fairseq_syntax.experiment.inputs.origins import layers_of
from fairseq_syntax.experiment.running.actions import Action, Write
from fairseq_syntax.experiment.running.showing import Link, Mirror, Showing
from fairseq_syntax.experiment.running.steps import Step, stamps_beside
from fairseq_syntax.experiment.settings.trials import Trial
from fairseq_syntax.experiment.systems.kinds import System
from fairseq_syntax.training.machine import code_version

MODELS = "models"  # the folder in which all experiments on a corpus keep theirs
TRAINED = "trained"  # the name of a model's stamp
LOG, SECONDS = "train.log", "seconds"  # files in a model's folder


class Translating(ABC):
    """A model or an ensemble.

    It lies in `folder`, which all experiments share. Each has its own `view` of it: a folder of links to its files and
    to that experiment's translations. `link` leads to the view that was last asked for.
    """

    experiment: Experiment
    bin: Bin
    title: str
    link: Path
    identity: Identity
    label: str  # its folder's name before the key

    @property
    def folder(self) -> Path:
        return self.identity.folder(self.experiment.options.corpus_folder / MODELS / self.label)

    @property
    def view(self) -> Path:
        return self.identity.folder(self.link)

    @property
    def shown_by(self) -> list[Showing]:
        return [Mirror(self.view, self.folder), Link(self.link, self.view)]

    def choice_steps(self) -> Iterator[Step]:
        """Those in which the dev set chooses how it decodes. They come after its training."""
        return iter(())

    def chosen(self) -> str | None:
        """What the dev set has chosen, for the report."""
        return None

    def dev_bleu(self) -> float | None:
        """The score with which that choice won."""
        return None

    @abstractmethod
    def search(self, name: str) -> dict[str, Any]:
        """The settings with which it decodes this set."""

    @abstractmethod
    def decoding_inputs(self) -> Inputs:
        """What decoding reads of the model itself."""

    @abstractmethod
    def decode(self, name: str, file: Path) -> Iterator[Action]:
        """Translate a set into `file`."""

    @abstractmethod
    def details(self) -> dict[str, Any]:
        """What the report says of it, under the keys of `compare --details`. A dry run leaves out what is not known."""


class Model(Translating):
    version: int

    def __init__(self, experiment: Experiment, system: System, seed: int, trial: Trial) -> None:
        self.experiment, self.system, self.seed = experiment, system, seed
        self.bin = Bin(experiment)
        self.trial = trial.for_text(self.bin.corpus.training_text)
        self.layers = {option: self.bin.layer(layer) for option, layer in layers_of(experiment, system).items()}
        self.title, self.label = f"{system.name}, seed {seed}", f"{self.architecture}-seed{seed}"
        self.link = self._seed_link = experiment.folder / system.name / f"seed{seed}"
        self.identity = experiment.identify(self.version, self._inputs())

    @property
    def view(self) -> Path:
        """A sweep's trial has another link, and the view of its seed."""
        return self.identity.folder(self._seed_link)

    @property
    @abstractmethod
    def architecture(self) -> str: ...

    @abstractmethod
    def _inputs(self) -> Inputs: ...

    @abstractmethod
    def _train(self) -> Iterator[Action]: ...

    @abstractmethod
    def seconds(self) -> float | None:
        """The time that its training took."""

    def train_step(self) -> Step:
        def actions() -> Iterator[Action]:
            yield Write(self.folder / "commit", f"{code_version()}\n")
            yield from self._train()

        return Step(
            f"train {self.title}",
            self.identity,
            self.folder / TRAINED,
            actions(),
            self.shown_by,
            link_meanwhile=Link(self.link, self.folder),
            others=stamps_beside(self._seed_link, TRAINED),
        )
