"""The data stage: the corpus tokenized, cleaned and cut into subwords."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from fairseq_syntax.errors import InputError
from fairseq_syntax.experiment.base_model import Base
from fairseq_syntax.experiment.experiment import Experiment
from fairseq_syntax.experiment.identity import option_inputs
from fairseq_syntax.experiment.pairs import VOCABULARY_SIZE
from fairseq_syntax.experiment.running.actions import Action, Command, Note, unfinished
from fairseq_syntax.experiment.running.showing import Link
from fairseq_syntax.experiment.running.steps import DONE, Job, Step, stamps_beside
from fairseq_syntax.flags import as_flags
from fairseq_syntax.preprocess.annotation import annotation_files
from fairseq_syntax.preprocess.corpus import test_set_names
from fairseq_syntax.preprocess.options import PreprocessOptions
from fairseq_syntax.text.pipeline import TEXT_SETTINGS, Pipeline, load_pipelines

VERSION = 1
DATA = "data"  # the job's name
FILES = "files"  # the step's subfolder with the text


def data_jobs(experiment: Experiment) -> list[Job]:
    return [Job(DATA, [], partial(_steps, experiment), gpus=0, downloads=not Corpus(experiment).given)]


def _steps(experiment: Experiment) -> Iterator[Step]:
    yield Corpus(experiment).step


def preprocess_step(experiment: Experiment, title: str, link: Path, name: str, values: dict[str, Any]) -> Step:
    """For the corpus or the treebank `name`. `values` are options of `preprocess`."""
    inputs = {"the corpus": name} | option_inputs(PreprocessOptions, values, leave_out=("name",))
    identity = experiment.identify(VERSION, inputs)
    folder = identity.folder(link)

    def actions() -> Iterator[Action]:
        yield from unfinished(folder / FILES)
        flags = as_flags({"downloads": experiment.options.work / "downloads"} | values | {"out": folder / FILES})
        yield Command(["fairseq-syntax", "preprocess", name, *flags], stdout=folder / "report.txt")
        if (folder / "report.txt").is_file():  # which a dry run lacks
            yield Note((folder / "report.txt").read_text(encoding="utf-8").strip())

    return Step(title, identity, folder / DONE, actions(), [Link(link, folder)], others=stamps_beside(link))


class Corpus:
    """The files of the data stage. Before it has run, as in a dry run, this tells what they are expected to be."""

    def __init__(self, experiment: Experiment) -> None:
        self.options = options = experiment.options
        self.base = experiment.base
        usual = "sentencepiece" if self.base and "sentencepiece" in self.base.subwords else "bpe"
        # The kind that the target has, and the source if it has any.
        self.subwords: str = options.preprocess.get("subwords") or options.subwords or usual
        self.values = {
            "source_lang": options.source,
            "target_lang": options.target,
            "max_length": options.max_length,
            "sample": options.sample or None,
            **self._subword_values(),
            "local": options.data,
            **options.preprocess,
        }
        self.given: Path | None = self.values["local"]
        self.step = preprocess_step(experiment, DATA, options.corpus_folder / "data", options.corpus, self.values)
        self.folder, self.is_made = self.step.folder / FILES, self.step.is_done()
        if "like" in self.values and any(side.sentencepiece_model for side in load_pipelines(self.values["like"])):
            self.subwords = "sentencepiece"

    def source(self, name: str) -> Path:
        """`name` is train, valid or that of a test set."""
        return self.folder / f"{name}.{self.options.source}"

    def target(self, name: str) -> Path:
        return self.folder / f"{name}.{self.options.target}"

    def references(self, name: str) -> list[Path]:
        if self.is_made:
            return sorted(self.folder.glob(f"{name}.ref*"))
        further = self.given.glob(f"{self.target(name).name}.[0-9]*") if self.given else ()
        return [self.folder / f"{name}.ref{index}" for index in range(1 + len(list(further)))]

    def annotation(self, name: str) -> dict[str, Path]:
        """The user's own trees and forests of this set, by their formats."""
        if self.is_made:
            return {path.suffix[1:]: path for path in sorted(self.folder.glob(f"{name}.{self.options.source}.*"))}
        given = annotation_files(self.given / self.source(name).name) if self.given else {}
        return {suffix: Path(f"{self.source(name)}.{suffix}") for suffix in sorted(given)}

    def text(self, name: str) -> list[object]:
        """All of a set that a data-bin is made from."""
        return [self.source(name), self.target(name), self.annotation(name)]

    @property
    def test_sets(self) -> list[str]:
        if self.is_made:
            return [path.stem for path in sorted(self.folder.glob("test*.ref0"))]
        names = test_set_names(self.given, self.options.source) if self.given and self.given.is_dir() else []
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
        source = Pipeline(self.options.source, tokenizer, lowercase=self.values.get("lowercase", False))
        return source, Pipeline(self.options.target, tokenizer)

    @property
    def source_subwords(self) -> str:
        if self.subwords == "sentencepiece" or self.options.subword_model == ():
            return self.subwords
        if self.is_made:
            return "bpe" if (self.folder / f"bpe.{self.options.source}").exists() else "none"
        asked = self.values.get("source_merges") or self.values.get("source_subword_model")
        return "bpe" if asked or (self.base and self.base.subwords[0] == "bpe") else "none"

    def _subword_values(self) -> dict[str, Any]:
        """The user's subword models come first, then those of the base model. Otherwise new ones are learned."""
        options, base = self.options, self.base
        if options.subword_model == ():  # the text is in subwords already
            return {"tokenized": True}
        kind: dict[str, Any] = {"subwords": self.subwords} if self.subwords != "bpe" else {}
        if options.subword_model:
            return kind | _model_values(options.subword_model, base)
        if base and base.text_settings:
            return {"like": base.text_settings}
        if base and base.subword_model:
            return kind | _model_values((base.subword_model,) * 2, base)
        if base and set(base.subwords) != {"none"}:
            raise InputError(
                f"{base.checkpoint} reads subwords, and their model was not found. Give it as --subword-model FILE, "
                "or --subword-model none if your text is in those subwords already."
            )
        learns = not base and "preprocess" not in options.without_defaults
        return kind | {"target_merges": VOCABULARY_SIZE[options.size]} if learns else kind


def _model_values(models: tuple[Path, ...], base: Base | None) -> dict[str, Any]:
    """No model cuts a side that the base model reads as whole words."""
    names = ("source_subword_model", "target_subword_model")
    return {name: models[side] for side, name in enumerate(names) if not base or base.subwords[side] != "none"}
