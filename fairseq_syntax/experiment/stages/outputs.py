"""What a model or an ensemble makes of one set of sentences: the file, and the step that decodes it."""

from collections.abc import Iterator

from fairseq_syntax.common.flags import as_flags, flag_name
from fairseq_syntax.experiment.inputs.scoring import Scoring
from fairseq_syntax.experiment.models.base import Translating
from fairseq_syntax.experiment.models.choice import CommandWithValues, ValueIn
from fairseq_syntax.experiment.models.decoding import DecodedByFairseq
from fairseq_syntax.experiment.running.actions import Action, Command
from fairseq_syntax.experiment.running.showing import Link
from fairseq_syntax.experiment.running.steps import DONE, Step, stamps_beside

VERSION = 3
RELIANCE_VERSION = 2


class OutputFiles:
    """Its folder has a key for the set and the search, so runs that share a model never read each other's."""

    def __init__(self, model: Translating, name: str) -> None:
        """`name` is valid or that of a test set."""
        self.model, self.name, self.corpus = model, name, model.bin.corpus
        search = {
            flag_name(option): value.file if isinstance(value, ValueIn) else value
            for option, value in model.search(name).items()
        }
        inputs = {"the set": self.corpus.text(name), **search, **model.decoding_inputs()}
        inputs["the way to plain text"] = self.corpus.plain_text_values
        self.identity = model.experiment.identify(VERSION, inputs)
        self._place = model.folder / "outputs" / name
        self.folder = self.identity.folder(self._place)
        self.file = self.folder / "translations.out"
        self.plain = self.file.with_suffix(".txt")  # one translation on each line, for other tools

    def step(self, is_shown: bool = True) -> Step:
        model = self.model
        links = [Link(model.view / f"{self.name}{file.suffix}", file) for file in (self.file, self.plain)]
        return Step(
            f"generate {self.name} with {model.title}",
            self.identity,
            self.folder / DONE,
            self._actions(),
            [*model.shown_by, *links] if is_shown else [],
            others=stamps_beside(self._place),
        )

    def _actions(self) -> Iterator[Action]:
        yield from self.model.decode(self.name, self.file)
        words = ["fairseq-syntax", "plain", self.file, *as_flags(self.corpus.plain_text_values)]
        yield Command(words, stdout=self.plain)


class ControlOutput:
    """The same model decodes with its control's layers in place of the real ones."""

    def __init__(self, model: DecodedByFairseq, name: str) -> None:
        self.model, self.name, corpus = model, name, model.bin.corpus
        real = OutputFiles(model, name)
        self._scoring = Scoring(corpus).reliance_values(name)
        self.identity = model.experiment.identify(RELIANCE_VERSION, {"the decoding": real.identity, **self._scoring})
        self._link = real.folder / "control"
        self.file = self.identity.folder(self._link) / "control.out"

    def step(self) -> Step:
        folder, split = self.file.parent, self.model.bin.corpus.splits[self.name]
        flags = as_flags({"split": split, **self._scoring, "control_output": self.file})
        words = ["fairseq-syntax", "reliance", *self.model.decoding_arguments(self.name), *flags]
        return Step(
            f"reliance on {self.name} of {self.model.title}",
            self.identity,
            folder / DONE,
            [CommandWithValues(words, stdout=folder / "reliance.txt")],
            [Link(folder.with_name(name), folder / name) for name in (self.file.name, "reliance.txt")],
            others=stamps_beside(self._link),
        )
