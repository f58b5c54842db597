"""The forest-to-string system, which Travatar trains and runs."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fairseq_syntax.common.flags import as_flags
from fairseq_syntax.experiment.identity import Inputs
from fairseq_syntax.experiment.inputs.scoring import Scoring
from fairseq_syntax.experiment.models.base import LOG, SECONDS, Model
from fairseq_syntax.experiment.running.actions import Action, Command, Write
from fairseq_syntax.model.option import MAIN_LAYER
from fairseq_syntax.training.machine import code_version, processor_name

PROGRAM = ["fairseq-syntax", "forest-to-string"]
# A file of bare lines would pass for plain text. As H- lines, these are detokenized like any other model's.
AS_FAIRSEQ_WRITES = r'{ print "H-" NR - 1 "\t0\t" $0 }'
MACHINE = "machine"  # a file in the model's folder


class StatisticalModel(Model):
    version = 1

    @property
    def architecture(self) -> str:
        return "forest_to_string"

    def _training_values(self) -> dict[str, Any]:
        corpus = self.bin.corpus
        return {
            "syntax_layer": self.layers[MAIN_LAYER].name,
            "target": corpus.target("train"),
            "dev_reference": corpus.references("valid"),
            "tokenize": Scoring(corpus).tuning_tokenizer,
            "seed": self.seed,
        }

    def _inputs(self) -> Inputs:
        return self._training_values()

    def _train(self) -> Iterator[Action]:
        threads = self.experiment.threads
        yield Write(self.folder / MACHINE, f"{threads} threads, {processor_name()}, fairseq-syntax {code_version()}")
        flags = as_flags(self._training_values() | {"threads": threads, "out": self.folder})
        yield Command(
            [*PROGRAM, "train", self.bin.folder, *flags], log=self.folder / LOG, seconds=self.folder / SECONDS
        )

    def search(self, name: str) -> dict[str, Any]:
        return {}

    def decoding_inputs(self) -> Inputs:
        return {"the model": self.identity}

    def decode(self, name: str, file: Path) -> Iterator[Action]:
        values = {"model": self.folder, "split": self.bin.corpus.splits[name], "threads": self.experiment.threads}
        yield Command([*PROGRAM, "translate", self.bin.folder, *as_flags(values)], stdout=file.with_name("words"))
        yield Command(["awk", AS_FAIRSEQ_WRITES, file.with_name("words")], stdout=file)

    def seconds(self) -> float | None:
        attempts = self.folder / SECONDS
        return sum(float(line.split()[0]) for line in attempts.read_text().splitlines()) if attempts.is_file() else None

    def details(self) -> dict[str, Any]:
        machine = self.folder / MACHINE
        return {"settings": ["Travatar, tuned by MERT"], "machine": [machine.read_text()] if machine.is_file() else []}
