"""The parser stage: for each layer, the parser that makes it, which is trained or stored if need be."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from fairseq_syntax.data.layers import LAYERS
from fairseq_syntax.data.manifest import kind_of
from fairseq_syntax.errors import InputError
from fairseq_syntax.experiment.experiment import Experiment
from fairseq_syntax.experiment.keys import fingerprint, key, versioned
from fairseq_syntax.experiment.options import ExperimentOptions
from fairseq_syntax.experiment.running.actions import Action, Command, Link, Move, Remove
from fairseq_syntax.experiment.running.steps import Job, Step
from fairseq_syntax.experiment.stages.data import DATA, Corpus
from fairseq_syntax.experiment.stages.origins import (
    ANNOTATION_SUFFIX,
    Origin,
    library_of,
    needed_layers,
    origin_of,
    parser_variant,
    possible_layers,
    teacher_kind,
)
from fairseq_syntax.experiment.stages.treebanks import Treebanks
from fairseq_syntax.parsing.saved_parser import DESCRIPTION, parser_files
from fairseq_syntax.syntax.files import read_rows

SOURCES = "treebanks and outside parsers"  # the name of the job that all parsers need
STUDENT_SENTENCES = 50_000
OUTSIDE = "parser"  # the subfolder for another library's files


@dataclass
class Parser:
    kind: str
    folder: Path
    origin: Origin
    name: str  # for the report
    step: Step | None = None  # None for a folder of the user's

    @property
    def is_made(self) -> bool:
        return self.step is None or self.step.is_done()

    @property
    def fingerprint(self) -> str:
        if not self.is_made:
            return key(self.folder)
        return fingerprint(*(self.folder / name for name in parser_files(self.folder)))


def parser_jobs(experiment: Experiment) -> list[Job]:
    """Layers that share a parser share its job."""
    groups: dict[str, list[str]] = {}
    for layer in possible_layers(experiment):
        groups.setdefault(parser_title(layer), []).append(layer)
    jobs = [Job(title, [DATA, SOURCES], partial(_parser_steps, experiment, layers)) for title, layers in groups.items()]
    return [Job(SOURCES, [], partial(_source_steps, experiment), gpus=0, downloads=True), *jobs] if jobs else []


def check_parsers(experiment: Experiment) -> None:
    """Raise the error of any layer whose parser cannot be had, before the work on the corpus starts."""
    for layer in needed_layers(experiment):
        parser_of(experiment, layer)


def parser_title(layer: str) -> str:
    return f"{LAYERS[kind_of(layer)].parser_kind} parser {parser_variant(layer)}".strip()


def _source_steps(experiment: Experiment) -> Iterator[Step]:
    options = experiment.options
    origins = {layer: origin_of(experiment, layer) for layer in needed_layers(experiment)}
    copies: dict[Path, Step] = {}
    if Origin.TREEBANK in origins.values():
        yield from Treebanks(options).steps
    for layer, origin in origins.items():
        given = teacher_of(options) if origin == Origin.STUDENT else None
        if origin in (Origin.GIVEN, Origin.UNTRAINED_COPY):
            given = given_parser(options, LAYERS[kind_of(layer)].parser_kind)
        if given and given.step:
            copies[given.folder] = given.step
    yield from copies.values()


def _parser_steps(experiment: Experiment, layers: list[str]) -> Iterator[Step]:
    parsers = (parser_of(experiment, layer) for layer in needed_layers(experiment) if layer in layers)
    made_here = {parser.folder: parser.step for parser in parsers if parser and parser.origin != Origin.GIVEN}
    yield from filter(None, made_here.values())


def given_parser(options: ExperimentOptions, kind: str) -> Parser:
    """Another library's is stored once, so that no job needs a network and no upgrade changes it half-way."""
    name = getattr(options, f"{kind}_parser")
    if not (library := library_of(name)):
        if not Path(name, DESCRIPTION).is_file():
            raise InputError(f"{name} holds no parser. Check --{kind}-parser.")
        return Parser(kind, Path(name).absolute(), Origin.GIVEN, f"the {kind} parser {Path(name).absolute().name}")
    model = Path(name.partition(":")[2]).expanduser()
    identity = key(library, fingerprint(model)) if model.is_dir() else key(name)
    step = _step(options, kind, library, identity, ["--copy-of", name], f"parser {name}", subfolder=OUTSIDE)
    return Parser(kind, step.folder / OUTSIDE, Origin.GIVEN, name, step)


def parser_of(experiment: Experiment, layer: str) -> Parser | None:
    """None where the corpus has its own annotation."""
    options, origin = experiment.options, origin_of(experiment, layer)
    kind, variant = LAYERS[kind_of(layer)].parser_kind, parser_variant(layer)
    if origin == Origin.ANNOTATION:
        return None
    if origin == Origin.GIVEN:
        return given_parser(options, kind)
    if origin == Origin.STUDENT:
        return _student(experiment)
    label = f"{options.size}-{variant}".strip("-")
    if origin == Origin.UNTRAINED_COPY:
        original = given_parser(options, kind)
        identity = fingerprint(original.folder / DESCRIPTION) if original.step is None else original.fingerprint
        is_outside = original.step or "library" in json.loads((original.folder / DESCRIPTION).read_bytes())
        copying, subfolder = ["--untrained-like", original.folder], OUTSIDE if is_outside else ""
        step = _step(options, kind, label, identity, copying, parser_title(layer), subfolder=subfolder)
        return Parser(kind, step.folder / subfolder, origin, f"{original.name}, untrained", step)
    flags, treebanks = _training_flags(experiment, variant), Treebanks(options)
    train, dev = treebanks.files(kind)
    identity = key(*flags, treebanks.fingerprint(*train, *dev))
    step = _step(options, kind, label, identity, [*flags, "--train", *train, "--dev", *dev], parser_title(layer))
    described = " ".join(filter(None, (options.parser_encoder or options.size, kind, "parser", variant)))
    return Parser(kind, step.folder, origin, described, step)


def _training_flags(experiment: Experiment, variant: str) -> list[str]:
    options = experiment.options
    flags = ["--size", options.size]
    if variant == "untrained":
        flags += ["--epochs", "0"]
    elif options.parser_epochs:
        flags += ["--epochs", str(options.parser_epochs)]
    if variant.startswith("share"):
        flags += ["--share", variant.removeprefix("share")]
    if options.parser_encoder:
        flags += ["--encoder", options.parser_encoder]
    # A small parser always reads lower case, so that one serves every corpus of its language.
    if options.size == "small" or Corpus(experiment).pipelines[0].lowercase:
        flags.append("--lowercase")
    return flags


def teacher_of(options: ExperimentOptions) -> Parser:
    return given_parser(options, str(teacher_kind(options)))


def _student(experiment: Experiment) -> Parser:
    """Our constituency parser, which gives forests, trained on a given parser's trees of the corpus."""
    options, corpus, teacher = experiment.options, Corpus(experiment), teacher_of(experiment.options)
    flags, label = _training_flags(experiment, ""), f"{options.size}-student"
    identity = key(*flags, teacher.fingerprint, corpus.fingerprint(corpus.source("train"), corpus.source("valid")))
    folder = versioned(_link(options, "constituency", label), identity)
    suffix = ANNOTATION_SUFFIX[teacher.kind]
    trees = {split: folder / f"{split}.{suffix}" for split in ("train", "valid")}

    def write_trees() -> Iterator[Action]:
        lines = sum(1 for _ in read_rows(corpus.source("train"))) if corpus.is_made else 1
        every = math.ceil(lines / STUDENT_SENTENCES)  # from all over the corpus, which may be sorted by domain
        texts = {"train": folder / "sample", "valid": corpus.source("valid")}
        yield Command(["awk", f"NR % {every} == 0", corpus.source("train")], stdout=texts["train"])
        words = ["--subwords", corpus.source_subwords, "--source-lang", options.source]
        for split in (split for split in trees if not trees[split].exists()):
            parse = ["fairseq-syntax", "parse", "--parser", teacher.folder, "--format", suffix, *words, texts[split]]
            yield Command(parse, stdout=folder / "unfinished")
            yield Move(folder / "unfinished", trees[split])

    flags = [*flags, "--train", str(trees["train"]), "--dev", str(trees["valid"])]
    step = _step(options, "constituency", label, identity, flags, "constituency parser", write_trees())
    return Parser("constituency", folder, Origin.STUDENT, f"a student of {teacher.name}, against its teacher", step)


def _link(options: ExperimentOptions, kind: str, label: str) -> Path:
    """All pairs with one source language share their parsers."""
    return options.work / "parsers" / options.source / f"{kind}-{label}"


def _step(
    options: ExperimentOptions,
    kind: str,
    label: str,
    identity: str,
    flags: Sequence[object],
    title: str,
    first: Iterable[Action] = (),
    subfolder: str = "",
) -> Step:
    """Another library's parser needs an empty folder, so it lies in a `subfolder` beside the step's lock."""
    link = _link(options, kind, label)
    folder = versioned(link, identity)
    out = folder / subfolder

    def actions() -> Iterator[Action]:
        yield from first
        # What a run left that was killed just before its end. An unfinished training goes on instead.
        yield from map(Remove, folder.glob(f"{subfolder}*" if subfolder else DESCRIPTION))
        yield Command(["fairseq-syntax", "train-parser", kind, *flags, "--out", out])

    return Step(title, folder / "done", actions(), links=[Link(link, out)])
