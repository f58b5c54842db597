"""The baseline, trained on a data-bin of its own that also holds grafted pairs."""

from collections.abc import Iterator
from pathlib import Path

from fairseq_syntax.experiment.identity import Inputs
from fairseq_syntax.experiment.models.neural import NeuralModel
from fairseq_syntax.experiment.running.actions import Action, Command
from fairseq_syntax.model.option import MAIN_LAYER

GRAFTING_VERSION = 1


class GraftedModel(NeuralModel):
    @property
    def architecture(self) -> str:
        return f"grafted_{self.system.arch}"

    @property
    def reads_layers(self) -> bool:
        return False

    @property
    def training_bin(self) -> Path:
        return self.folder / "bin"

    def _inputs(self) -> Inputs:
        return {**super()._inputs(), "the version of grafting": GRAFTING_VERSION, "the seed of grafting": self.seed}

    def _train(self) -> Iterator[Action]:
        if not self.training_bin.exists():  # it appears only when it is whole
            flags = ["--syntax-layer", self.layers[MAIN_LAYER].name, "--seed", self.seed, "--out", self.training_bin]
            yield Command(["fairseq-syntax", "graft", self.bin.folder, *flags], stdout=self.folder / "graft.txt")
        yield from super()._train()
