"""The data stage: the corpus tokenized, cleaned and cut into subwords."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from fairseq_syntax.errors import InputError
from fairseq_syntax.experiment.base_model import Base
from fairseq_syntax.experiment.experiment import Experiment
from fairseq_syntax.experiment.keys import fingerprint, key, versioned
from fairseq_syntax.experiment.options import ALREADY_SEGMENTED
from fairseq_syntax.experiment.pairs import VOCABULARY_SIZE
from fairseq_syntax.experiment.running.actions import Action, Command, Link, Note, Remove
from fairseq_syntax.experiment.running.steps import Job, Step
from fairseq_syntax.preprocess.annotation import annotation_files
from fairseq_syntax.preprocess.corpus import test_set_names
from fairseq_syntax.text.pipeline import TEXT_SETTINGS, Pipeline, load_pipelines

DATA = "data"  # the job's name


def data_jobs(experiment: Experiment) -> list[Job]:
    return [Job(DATA, [], partial(_steps, experiment), gpus=0, downloads=not experiment.options.data)]


def _steps(experiment: Experiment) -> Iterator[Step]:
    yield Corpus(experiment).step


def preprocess_step(
    title: str, link: Path, flags: Sequence[str | Path], copy: Path | None, content: str, work: Path
) -> Step:
    """For a corpus or a treebank. `content` is the fingerprint of the user's `copy`. A path counts by its content."""
    folder = versioned(link, key(*(fingerprint(flag) if isinstance(flag, Path) else flag for flag in flags), content))

    def actions() -> Iterator[Action]:
        yield from map(Remove, folder.glob("files*"))  # of a run that was killed
        places = [*(["--local", copy] if copy else []), "--out", folder / "files", "--downloads", work / "downloads"]
        yield Command(["fairseq-syntax", "preprocess", *flags, *places], stdout=folder / "report.txt")
        if copy and copy.is_dir() and fingerprint(copy) != content:  # a cluster's job may start hours later
            raise InputError(f"{copy} has changed since this experiment began. Repeat the command.")
        if (folder / "report.txt").is_file():  # which a dry run lacks
            yield Note((folder / "report.txt").read_text(encoding="utf-8").strip())

    return Step(title, folder / "done", actions(), links=[Link(link, folder)])


class Corpus:
    """The files of the data stage. Before it has run, as in a dry run, this tells what they are expected to be."""

    def __init__(self, experiment: Experiment) -> None:
        self.options = options = experiment.options
        self.base = experiment.base
        languages = ["-s", options.source, "-t", options.target, "--max-length", str(options.max_length)]
        sample = ["--sample", str(options.sample)] if options.sample else []
        self.flags = [options.corpus, *languages, *sample, *self._subword_flags(), *options.preprocess]
        link = experiment.options.corpus_folder / "data"
        self.step = preprocess_step(DATA, link, self.flags, options.data, experiment.data_fingerprint, options.work)
        self.folder, self.is_made = self.step.folder / "files", self.step.is_done()

    def source(self, name: str) -> Path:
        """`name` is train, valid or that of a test set."""
        return self.folder / f"{name}.{self.options.source}"

    def target(self, name: str) -> Path:
        return self.folder / f"{name}.{self.options.target}"

    def references(self, name: str) -> list[Path]:
        if self.is_made:
            return sorted(self.folder.glob(f"{name}.ref*"))
        further = self.options.data.glob(f"{self.target(name).name}.[0-9]*") if self.options.data else ()
        return [self.folder / f"{name}.ref{index}" for index in range(1 + len(list(further)))]

    def annotation(self, name: str) -> list[Path]:
        """The user's own trees and forests of this set."""
        if self.is_made:
            return sorted(self.folder.glob(f"{name}.{self.options.source}.*"))
        given = annotation_files(self.options.data / self.source(name).name) if self.options.data else {}
        return [Path(f"{self.source(name)}.{suffix}") for suffix in sorted(given)]

    def has_annotation(self, suffix: str) -> bool:
        return any(path.suffix == f".{suffix}" for path in self.annotation("train"))

    def fingerprint(self, *paths: Path) -> str:
        return fingerprint(*paths) if self.is_made else key(*paths)

    @property
    def test_sets(self) -> list[str]:
        if self.is_made:
            return test_sets_in(self.folder)
        data = self.options.data
        names = test_set_names(data, self.options.source) if data and data.is_dir() else []
        return sorted(names, key=lambda name: f"{name}.ref0") or ["test"]

    @property
    def splits(self) -> dict[str, str]:
        """fairseq's names for the dev set and the test sets, by ours."""
        return {"valid": "valid"} | {name: f"test{index or ''}" for index, name in enumerate(self.test_sets)}

    @property
    def decoded_sets(self) -> list[str]:
        return ["valid"] if self.options.dev_only else list(self.splits)

    @property
    def pipelines(self) -> tuple[Pipeline, Pipeline]:
        if self.is_made:
            return load_pipelines(self.folder / TEXT_SETTINGS)
        tokenizer = "none" if self.subwords == "sentencepiece" else "moses"
        source = Pipeline(self.options.source, tokenizer, lowercase="--lowercase" in self.flags)
        return source, Pipeline(self.options.target, tokenizer)

    @property
    def subwords(self) -> str:
        """The kind that the target has, and the source if it has any."""
        in_pieces = any(flag in ("sentencepiece", "--subwords=sentencepiece") for flag in self.options.preprocess)
        if self.base and "sentencepiece" in self.base.subwords:
            in_pieces = True
        return self.options.subwords or ("sentencepiece" if in_pieces else "bpe")

    @property
    def source_subwords(self) -> str:
        if self.subwords == "sentencepiece" or self.options.subword_model == ALREADY_SEGMENTED:
            return self.subwords
        if self.is_made:
            return "bpe" if (self.folder / f"bpe.{self.options.source}").exists() else "none"
        asked = any(str(flag).startswith(("--source-merges", "--source-subword-model")) for flag in self.flags)
        return "bpe" if asked or (self.base and self.base.subwords[0] == "bpe") else "none"

    def _subword_flags(self) -> list[str | Path]:
        """The user's subword models come first, then those of the base model. Otherwise new ones are learned."""
        options, base = self.options, self.base
        if options.subword_model == ALREADY_SEGMENTED:
            return ["--tokenized"]
        kind: list[str | Path] = ["--subwords", self.subwords] if self.subwords != "bpe" else []
        if options.subword_model:
            return [*kind, *_model_flags([Path(name) for name in options.subword_model.split(",")], base)]
        if base and base.text_settings:
            return ["--like", base.text_settings]
        if base and base.subword_model:
            return [*kind, *_model_flags([base.subword_model], base)]
        if base and set(base.subwords) != {"none"}:
            raise InputError(
                f"{base.checkpoint} reads subwords, and their model was not found. Give it as --subword-model FILE, "
                f"or --subword-model {ALREADY_SEGMENTED} if your text is in those subwords already."
            )
        learns = not base and "preprocess" not in options.without_defaults
        return [*kind, "--target-merges", VOCABULARY_SIZE[options.size]] if learns else kind


def _model_flags(models: list[Path], base: Base | None) -> list[str | Path]:
    """One model serves both languages, but none cuts a side that the base model reads as whole words."""
    if len(models) > 2:
        raise InputError("--subword-model takes one file for both languages, or the source's and the target's.")
    for model in (model for model in models if not model.is_file()):
        raise InputError(f"{model}: no such file. Check --subword-model.")
    flags: list[str | Path] = []
    for index, (side, model) in enumerate((("source", models[0]), ("target", models[-1]))):
        if not base or base.subwords[index] != "none":
            flags += [f"--{side}-subword-model", model.absolute()]
    return flags


def test_sets_in(folder: Path) -> list[str]:
    return [path.stem for path in sorted(folder.glob("test*.ref0"))]
