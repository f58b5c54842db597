"""An experiment's corpus: the step that cleans and cuts it, and the files that this makes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fairseq_syntax.common.files import find_file
from fairseq_syntax.common.flags import as_flags
from fairseq_syntax.corpus.annotation import annotation_files
from fairseq_syntax.corpus.inputs import corpus_files
from fairseq_syntax.corpus.known import CORPORA
from fairseq_syntax.corpus.locating import SplitFiles, locate
from fairseq_syntax.corpus.options import PreprocessOptions
from fairseq_syntax.corpus.text.pipeline import RAW_FOLDER, TEXT_SETTINGS
from fairseq_syntax.experiment.corpus_values import corpus_values, given_kind
from fairseq_syntax.experiment.experiment import Experiment
from fairseq_syntax.experiment.identity import option_inputs
from fairseq_syntax.experiment.inputs.outside import outside_files
from fairseq_syntax.experiment.pairs import OWN
from fairseq_syntax.experiment.running.actions import Action, Command, Note, unfinished
from fairseq_syntax.experiment.running.showing import Link
from fairseq_syntax.experiment.running.steps import DONE, Step, stamps_beside
from fairseq_syntax.experiment.settings.schedule import TrainingText

VERSION = 2
DATA = "data"  # the job's name
FILES = "files"  # the step's subfolder with the text


def raw(path: Path) -> Path:
    """The lines of one of the corpus's files, as they were before any tokenizer."""
    return path.parent / RAW_FOLDER / path.name


def preprocess_step(
    experiment: Experiment, title: str, link: Path, name: str, values: dict[str, Any], **counted: Any
) -> Step:
    """For the corpus or the treebank `name`. `values` are options of `preprocess`.

    `counted` has what stands for some of them in the step's identity.
    """
    inputs = {"the corpus": name} | option_inputs(PreprocessOptions, values | counted, leave_out=("name",))
    identity = experiment.identify(VERSION, inputs)
    folder = identity.folder(link)

    def actions() -> Iterator[Action]:
        yield from unfinished(folder / FILES)
        flags = as_flags({"downloads": experiment.options.work / "downloads"} | values | {"out": folder / FILES})
        yield Command(["fairseq-syntax", "preprocess", name, *flags], stdout=folder / "report.txt")
        if (folder / "report.txt").is_file():  # which a dry run lacks
            yield Note((folder / "report.txt").read_text(encoding="utf-8").strip())

    return Step(title, identity, folder / DONE, actions(), [Link(link, folder)], others=stamps_beside(link))


class CorpusFiles:
    """The files of the data stage. Before it has run, as in a dry run, this tells what they are expected to be."""

    def __init__(self, experiment: Experiment) -> None:
        self.options = options = experiment.options
        self.languages, known = (options.source, options.target), CORPORA[options.corpus]
        values = corpus_values(options, experiment.base)
        self.given: Path | None = values["local"]
        self._treatment = experiment.treatment
        self.pipelines = self._treatment.source, self._treatment.target
        # The kind that the target has, and the source if it has any.
        self.subwords: str = self._treatment.subwords
        if options.subword_model == ():
            self.subwords = given_kind(options, experiment.base) or "bpe"
        elif "like" not in values:
            values["subwords"] = self.subwords  # so a flag that repeats the default changes nothing
        self.has_raw_source, self.has_raw_target = (
            not (values.get("tokenized") or known.comes_tokenized(language)) for language in self.languages
        )
        counted = {"local": self._read_for(self.given) if self.given else None}
        counted["more_data"] = [(self._read_for(more.path), more.tag) for more in values.get("more_data", ())]
        link = options.corpus_folder / "data"
        self.step = preprocess_step(experiment, DATA, link, options.corpus, values, **counted)
        self.folder, self.is_made = self.step.folder / FILES, self.step.is_done()

    def _read_for(self, given: Path) -> Any:
        """One of OPUS's files brings the other, and any file its annotation. Names can say which column is which."""
        if given == self.given and self.options.corpus != OWN:
            return given
        order = locate(given, self.languages)["train"].order
        files = given if given.is_dir() else [(path.name, path) for path in corpus_files(given, self.languages)]
        return [files, order]

    def _given_parts(self) -> dict[str, SplitFiles]:
        """The user's files of each split. A known corpus in its owner's layout has none that can be told apart."""
        if self.given and (self.options.corpus == OWN or find_file(self.given / self.source("valid").name)):
            return locate(self.given, self.languages)
        return {}

    def source(self, name: str) -> Path:
        """`name` is train, valid or that of a test set."""
        return self.folder / f"{name}.{self.options.source}"

    def target(self, name: str) -> Path:
        return self.folder / f"{name}.{self.options.target}"

    @property
    def training_text(self) -> TrainingText:
        return (self.source("train"), self.target("train")) if self.is_made else None

    def as_it_came(self, name: str) -> Path:
        """The source as the user gave it, which is what parsers read."""
        return raw(self.source(name)) if self.has_raw_source else self.source(name)

    def references(self, name: str) -> list[Path]:
        if self.is_made:
            return sorted(self.folder.glob(f"{name}.ref*"))
        part = self._given_parts().get(name)
        count = len(list(part.sides.values())[1]) if part and part.sides else 1
        return [self.folder / f"{name}.ref{index}" for index in range(count)]

    def annotation(self, name: str) -> dict[str, Path]:
        """The user's own trees and forests of this set, by their formats."""
        if self.is_made:
            return {path.suffix[1:]: path for path in sorted(self.folder.glob(f"{name}.{self.options.source}.*"))}
        parts = self._given_parts()
        given = annotation_files(parts.get(name, parts["train"]).text) if parts else {}  # a missing set is cut off
        return {suffix: Path(f"{self.source(name)}.{suffix}") for suffix in sorted(given)}

    def text(self, name: str) -> list[object]:
        """All of a set that a data-bin is made from."""
        return [self.source(name), self.as_it_came(name), self.target(name), self.annotation(name)]

    def outside(self, name: str) -> dict[str, Path]:
        """The translations of this set by each system of --outside."""
        if not (self.is_made or self._given_parts()):  # a known corpus's test sets are still to be seen
            return {system.name: system.files[0 if name == "valid" else -1] for system in self.options.outside}
        return outside_files(self.options, list(self.splits), name)

    @property
    def test_sets(self) -> list[str]:
        if self.is_made:
            return [path.stem for path in sorted(self.folder.glob("test*.ref0"))]
        names = [name for name in self._given_parts() if name.startswith("test")]
        return sorted(names, key=lambda name: f"{name}.ref0") or ["test"]

    @property
    def splits(self) -> dict[str, str]:
        """fairseq's names for the dev set and the test sets, by ours."""
        return {"valid": "valid"} | {name: f"test{index or ''}" for index, name in enumerate(self.test_sets)}

    @property
    def decoded_sets(self) -> list[str]:
        return ["valid"] if self.options.dev_only else list(self.splits)

    @property
    def source_subwords(self) -> str:
        if self.subwords == "sentencepiece" or self.options.subword_model == ():
            return self.subwords
        if self.is_made:
            return "bpe" if (self.folder / f"bpe.{self.options.source}").exists() else "none"
        return "bpe" if self._treatment.sizes[0] or self.pipelines[0].bpe_codes else "none"

    @property
    def tag_pattern(self) -> str:
        tags = [more.tag for more in self.options.more_data if more.tag]
        return (self.pipelines[0].with_tags(tags) if tags else self.pipelines[0]).tags

    @property
    def joining_values(self) -> dict[str, Any]:
        """The options of `compare` and `plain` that join a translation's subwords."""
        return {"subwords": self.subwords, "target_lang": self.options.target}

    @property
    def plain_text_values(self) -> dict[str, Any]:
        """Those that also undo the tokenizer, if the target did not come tokenized."""
        text = {"text": self.folder / TEXT_SETTINGS, "target_lang": self.options.target}
        return text if self.has_raw_target else self.joining_values
