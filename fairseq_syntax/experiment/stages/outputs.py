"""What a model or an ensemble makes of one set of sentences: the file, and the step that decodes it."""

from collections.abc import Iterator
from pathlib import Path

from fairseq_syntax.errors import InputError
from fairseq_syntax.evaluation.outputs import read_output, read_text
from fairseq_syntax.experiment.experiment import Experiment
from fairseq_syntax.experiment.keys import key, versioned
from fairseq_syntax.experiment.options import BEAM, LENGTH_PENALTY
from fairseq_syntax.experiment.running.actions import Action, Command, Copy, Link, Move, Write
from fairseq_syntax.experiment.running.steps import Step
from fairseq_syntax.experiment.stages.models import Model, code_version
from fairseq_syntax.experiment.stages.scoring import tokenizer_flags
from fairseq_syntax.syntax.files import read_rows

USUAL_LIMIT, TOKENS_PER_SOURCE_TOKEN = 200, 3  # of a translation's length
USUAL_SEARCH = {"--beam": str(BEAM)}
SENTENCES_AT_ONCE = 64


class Ensemble:
    """It decodes as a model does, with the search settings of its first member."""

    def __init__(self, experiment: Experiment, name: str, members: list[Model]) -> None:
        first = members[0]
        self.experiment, self.system, self.trial, self.bin = experiment, first.system, first.trial, first.bin
        self.members, self.title = members, f"{name}, seed {first.seed}"
        self.checkpoints = [path for member in members for path in member.checkpoints]
        self.link = experiment.folder / name / "ensemble"
        places = (f"/{path.relative_to(experiment.options.corpus_folder)}" for path in self.checkpoints)
        self.folder = versioned(self.link, key(*places))

    def records(self) -> Iterator[Action]:
        yield Write(self.folder / "members", "".join(f"{m.system.name}/{m.seed}\n" for m in self.members))
        yield Write(self.folder / "commit", f"{code_version()}\n")


class Output:
    """Its name has a key for the source and the search, so runs that share a model never read each other's."""

    def __init__(self, model: Model | Ensemble, name: str) -> None:
        """`name` is valid or that of a test set."""
        self.model, self.name, self.corpus = model, name, model.bin.corpus
        self.source_key = self.corpus.fingerprint(self.corpus.source(name), *self.corpus.annotation(name))
        self.search = self._search() if model.system.arch else {}
        self.search_flags = [part for flag in self.search.items() for part in flag]
        self.folder = versioned(model.folder / "outputs" / name, key(self.source_key, *self.search_flags))
        self.file, self.control_file = self.folder / "translations.out", self.folder / "control.out"

    def _search(self) -> dict[str, str]:
        options = self.model.experiment.options
        search = {"--beam": str(options.beam)}
        search |= {"--lenpen": str(options.lenpen)} if options.lenpen != LENGTH_PENALTY else {}
        lines = read_rows(self.corpus.source(self.name)) if self.corpus.is_made else ()
        if any(TOKENS_PER_SOURCE_TOKEN * len(line.split()) > USUAL_LIMIT for _, line in lines):
            search["--max-len-a"] = str(TOKENS_PER_SOURCE_TOKEN)
        return search | dict(zip(self.model.trial.search[::2], self.model.trial.search[1::2], strict=True))

    def step(self, is_linked: bool = True) -> Step:
        model, link = self.model, self.model.folder / f"{self.name}.out"
        links = [Link(model.link, model.folder), Link(link, self.file)] if is_linked else []
        step = Step(f"generate {self.name} with {model.title}", self.folder / "done", self._decode(), links=links)
        if not step.is_done() and self._is_released_output(link):
            step.actions, step.adopts = [Copy(link, self.file)], True
        return step

    def _is_released_output(self, path: Path) -> bool:
        """Whether release e03dc62 wrote this very output to `path`. Its stamp alone could be another run's."""
        stamp, source = path.with_suffix(".done"), self.corpus.source(self.name)
        if path.is_symlink() or not (path.is_file() and stamp.is_file()) or self.search != USUAL_SEARCH:
            return False
        try:
            read_output(path, read_text(source, self.corpus.subwords), source, self.corpus.subwords)
        except InputError:
            return False
        return stamp.read_text(encoding="utf-8").strip() == self.source_key

    def _decode(self) -> Iterator[Action]:
        model, split = self.model, self.corpus.splits[self.name]
        if isinstance(model, Ensemble):
            yield from model.records()
        if model.system.arch is None:
            words = ["fairseq-syntax", "forest-to-string", "translate", model.bin.folder, "--model", model.folder]
            yield Command([*words, "--split", split, "--threads", model.experiment.threads], stdout=self.file)
            return
        words = ["fairseq-generate", *self._model_flags(), "--task", "syntax_translation", "--gen-subset", split]
        words += ["--print-alignment", "soft", "--distributed-world-size", 1, "--results-path", self.folder]
        yield Command(words, log=self.folder / "generate.log", shows="Translated")
        yield Move(self.folder / f"generate-{split}.txt", self.file)

    def control_step(self) -> Step:
        """The same model decodes with its control's layers in place of the real ones."""
        words = ["fairseq-syntax", "reliance", *self._model_flags(), "--split", self.corpus.splits[self.name]]
        words += [part for path in self.corpus.references(self.name) for part in ("--reference", path)]
        words += tokenizer_flags(self.corpus)
        command = Command([*words, "--control-output", self.control_file], stdout=self.folder / "reliance.txt")
        return Step(f"reliance on {self.name} of {self.model.title}", self.folder / "control.done", [command])

    def _model_flags(self) -> list[object]:
        model = self.model
        flags = ["--user-dir", model.experiment.options.user_dir, "--path", ":".join(map(str, model.checkpoints))]
        return [model.bin.folder, *flags, *self.search_flags, "--batch-size", SENTENCES_AT_ONCE]
