"""The parser stage: for each layer, the parser that makes it, which is trained or stored if need be."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import read_rows
from fairseq_syntax.common.flags import as_flags
from fairseq_syntax.experiment.experiment import Experiment
from fairseq_syntax.experiment.identity import Inputs, option_inputs
from fairseq_syntax.experiment.inputs.corpus import DATA, CorpusFiles
from fairseq_syntax.experiment.inputs.origins import (
    ANNOTATION_FORMAT,
    ParserOrigin,
    needed_layers,
    origin_of,
    possible_layers,
    teacher_kind,
)
from fairseq_syntax.experiment.inputs.treebanks import Treebanks
from fairseq_syntax.experiment.pairs import PARSER_SIZE
from fairseq_syntax.experiment.running.actions import Action, Command, Move, Remove, unfinished
from fairseq_syntax.experiment.running.showing import Link
from fairseq_syntax.experiment.running.steps import DONE, Job, Step, stamps_beside
from fairseq_syntax.experiment.systems.kinds import UNTRAINED, LayerChoice
from fairseq_syntax.syntax.parsers.outside import LIBRARIES
from fairseq_syntax.syntax.parsers.saved_parser import DESCRIPTION, PARSERS, parser_files, read_description
from fairseq_syntax.syntax.parsers.training import ParserTrainingOptions

VERSION = 1
SOURCES = "treebanks and outside parsers"  # the name of the job that all parsers need
STUDENT_SENTENCES = 50_000
OUTSIDE = "parser"  # another library's files need an empty folder, so they lie in this one beside the step's lock


@dataclass
class PlannedParser:
    kind: str
    folder: Path
    name: str  # for the report
    library: str | None = None  # None for one of ours
    step: Step | None = None  # None for a folder of the user's

    @property
    def has_tokenizer(self) -> bool:
        return bool(self.library and LIBRARIES[self.library].has_tokenizer)

    @property
    def files(self) -> list[Path]:
        """Those that make it the parser that it is. Until it is made, only the first is known."""
        is_made = self.step is None or self.step.is_done()
        return [self.folder / name for name in (parser_files(self.folder) if is_made else [DESCRIPTION])]


def parser_jobs(experiment: Experiment) -> list[Job]:
    """Layers that share a parser share its job."""
    groups: dict[str, list[LayerChoice]] = {}
    for layer in possible_layers(experiment):
        groups.setdefault(parser_title(layer), []).append(layer)
    jobs = [Job(title, [DATA, SOURCES], partial(_parser_steps, experiment, layers)) for title, layers in groups.items()]
    return [Job(SOURCES, [], partial(_source_steps, experiment), gpus=0, downloads=True), *jobs] if jobs else []


def parser_title(layer: LayerChoice) -> str:
    return f"{layer.parser_kind} parser {layer.parser_variant}".strip()


def _source_steps(experiment: Experiment) -> Iterator[Step]:
    if any(origin_of(experiment, layer) == ParserOrigin.TREEBANK for layer in needed_layers(experiment)):
        yield from Treebanks(experiment).steps
    yield from (parser.step for parser in given_parsers(experiment) if parser.step)


def _parser_steps(experiment: Experiment, layers: list[LayerChoice]) -> Iterator[Step]:
    own = (layer for layer in needed_layers(experiment) if origin_of(experiment, layer) != ParserOrigin.GIVEN)
    parsers = (parser_of(experiment, layer) for layer in own if layer in layers)
    yield from {parser.folder: parser.step for parser in parsers if parser and parser.step}.values()


def given_parsers(experiment: Experiment) -> list[PlannedParser]:
    """None are read, or fetched, for an experiment without syntax."""
    kinds = [kind for kind in PARSERS if experiment.options.parser(kind)] if possible_layers(experiment) else []
    return [_given(experiment, kind) for kind in kinds]


def parser_of(experiment: Experiment, layer: LayerChoice) -> PlannedParser | None:
    """None where the corpus has its own annotation."""
    match origin_of(experiment, layer):
        case ParserOrigin.GIVEN:
            return _given(experiment, layer.parser_kind)
        case ParserOrigin.UNTRAINED_COPY:
            return _untrained_copy(experiment, layer)
        case ParserOrigin.TREEBANK:
            return _trained_on_treebanks(experiment, layer)
        case ParserOrigin.STUDENT:
            return _student(experiment)
    return None


def _given(experiment: Experiment, kind: str) -> PlannedParser:
    """Another library's is stored once, so that no job needs a network and no upgrade changes it half-way."""
    name = experiment.options.parser(kind)
    assert name, f"no {kind} parser was given"
    if name.library:
        inputs = {f"--{kind}-parser": name.model}
        step = _step(experiment, kind, name.library, f"parser {name}", inputs, lambda _: ["--copy-of", name], OUTSIDE)
        return PlannedParser(kind, step.folder / OUTSIDE, str(name), name.library, step)
    if not ((folder := Path(name.model)) / DESCRIPTION).is_file():
        raise InputError(f"{folder} holds no parser. Check --{kind}-parser.")
    return PlannedParser(kind, folder, f"the {kind} parser {folder.name}", read_description(folder).get("library"))


def _untrained_copy(experiment: Experiment, layer: LayerChoice) -> PlannedParser:
    options, original = experiment.options, _given(experiment, layer.parser_kind)
    # Pretraining is no syntax, so the control keeps it. A fine-tuned parser no longer has those weights.
    is_pretrained = original.step is None and "pretrained" in read_description(original.folder)
    if is_pretrained and not options.parser_encoder:
        raise InputError(
            f"{original.folder} is built on a pretrained encoder, which its control must keep. "
            "Name that with --parser-encoder."
        )
    encoder = options.parser_encoder if is_pretrained else None
    flags = list(as_flags({"untrained_like": original.folder, "encoder": encoder}))
    inputs = {"the parser that it copies": original.files, "--encoder": encoder}
    subfolder = OUTSIDE if original.library else ""
    label = f"{PARSER_SIZE[options.size]}-{UNTRAINED}"
    step = _step(experiment, original.kind, label, parser_title(layer), inputs, lambda _: flags, subfolder)
    return PlannedParser(original.kind, step.folder / subfolder, f"{original.name}, untrained", original.library, step)


def _trained_on_treebanks(experiment: Experiment, layer: LayerChoice) -> PlannedParser:
    options, kind = experiment.options, layer.parser_kind
    values = _training_values(experiment)
    values |= {"share": layer.share} if layer.share else {}
    values |= {"epochs": 0} if layer.control == UNTRAINED else {}
    train, dev = Treebanks(experiment).files(kind)
    inputs = option_inputs(ParserTrainingOptions, values) | {"the training trees": train, "the dev trees": dev}
    flags = [*as_flags(values), "--train", *train, "--dev", *dev]
    label = f"{values['size']}-{layer.parser_variant}".strip("-")
    step = _step(experiment, kind, label, parser_title(layer), inputs, lambda _: flags)
    return PlannedParser(
        kind, step.folder, f"{options.parser_encoder or values['size']} {parser_title(layer)}", step=step
    )


def _training_values(experiment: Experiment) -> dict[str, Any]:
    options = experiment.options
    return {
        "size": PARSER_SIZE[options.size],
        "epochs": options.parser_epochs,
        "encoder": options.parser_encoder or None,
        # A small parser always reads lower case, so that one serves every corpus of its language.
        "lowercase": PARSER_SIZE[options.size] == "small" or CorpusFiles(experiment).pipelines[0].lowercase,
    }


def _student(experiment: Experiment) -> PlannedParser:
    """Our constituency parser, which gives forests, trained on a given parser's trees of the corpus."""
    options, corpus = experiment.options, CorpusFiles(experiment)
    teacher, values = _given(experiment, str(teacher_kind(options))), _training_values(experiment)
    file_format = ANNOTATION_FORMAT[teacher.kind]
    words = {"subwords": "none" if corpus.has_raw_source else corpus.source_subwords, "source_lang": options.source}
    words |= {"tag_pattern": corpus.tag_pattern} if options.more_data else {}
    train, valid = map(corpus.as_it_came, ("train", "valid"))
    inputs = option_inputs(ParserTrainingOptions, values) | words | {"its teacher": teacher.files}
    inputs |= {"the training source": train, "the dev source": valid}

    def write_trees(folder: Path) -> Iterator[Action]:
        lines = sum(1 for _ in read_rows(train)) if corpus.is_made else 1
        every = math.ceil(lines / STUDENT_SENTENCES)  # from all over the corpus, which may be sorted by domain
        yield Command(["awk", f"NR % {every} == 0", train], stdout=folder / "sample")
        for split, text in (("train", folder / "sample"), ("valid", valid)):
            if not (trees := folder / f"{split}.{file_format}").exists():
                parse = ["fairseq-syntax", "parse", "--parser", teacher.folder, "--format", file_format]
                yield Command([*parse, *as_flags(words), text], stdout=folder / "unfinished")
                yield Move(folder / "unfinished", trees)

    def flags(folder: Path) -> list[object]:
        return [*as_flags(values), "--train", folder / f"train.{file_format}", "--dev", folder / f"valid.{file_format}"]

    label = f"{PARSER_SIZE[options.size]}-student"
    step = _step(experiment, "constituency", label, "constituency parser", inputs, flags, first=write_trees)
    return PlannedParser("constituency", step.folder, f"a student of {teacher.name}, against its teacher", step=step)


def _step(
    experiment: Experiment,
    kind: str,
    label: str,
    title: str,
    inputs: Inputs,
    flags: Callable[[Path], list[object]],
    subfolder: str = "",
    first: Callable[[Path], Iterable[Action]] = lambda _: (),
) -> Step:
    """It does what is `first`, and runs `train-parser` with `flags`. Both are given the step's folder."""
    options, identity = experiment.options, experiment.identify(VERSION, inputs)
    link = options.work / "parsers" / options.source / f"{kind}-{label}"  # pairs with one source share their parsers
    folder = identity.folder(link)

    def actions() -> Iterator[Action]:
        yield from first(folder)
        # What a run left that was killed just before its end. An unfinished training goes on instead.
        yield from unfinished(folder / subfolder) if subfolder else map(Remove, folder.glob(DESCRIPTION))
        yield Command(["fairseq-syntax", "train-parser", kind, *flags(folder), "--out", folder / subfolder])

    return Step(title, identity, folder / DONE, actions(), [Link(link, folder / subfolder)], others=stamps_beside(link))
