"""The prepare stage: the data-bin, and then its layers one after another."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from fairseq_syntax.data.layers import LAYERS
from fairseq_syntax.data.manifest import FOLDER, Manifest, kind_of
from fairseq_syntax.experiment.experiment import Experiment
from fairseq_syntax.experiment.keys import fingerprint, key, versioned
from fairseq_syntax.experiment.options import take_flags
from fairseq_syntax.experiment.pairs import DICTIONARY_FLAGS
from fairseq_syntax.experiment.running.actions import Action, Command, Copy, Link, Share
from fairseq_syntax.experiment.running.steps import Job, Step
from fairseq_syntax.experiment.stages.data import DATA, Corpus, test_sets_in
from fairseq_syntax.experiment.stages.origins import ANNOTATION_SUFFIX, Origin, needed_layers, possible_layers
from fairseq_syntax.experiment.stages.parsers import Parser, parser_of, parser_title, teacher_of
from fairseq_syntax.syntax.controls import CONTROLS
from fairseq_syntax.text.pipeline import TEXT_SETTINGS

TEXT = "prepare text"  # the job's name
STAMPS, TEXT_STAMP = "recipe", "words"  # a folder in the data-bin, and a file in that
PREPARE = ["fairseq-syntax", "prepare"]
# These flags of `prepare` go only to the layers that are forests, or that have a parser.
FOREST_FLAGS, PARSER_FLAGS = ("--forest-margin", "--max-symbols"), ("--tokenizer", "--parser-precision")


def prepare_jobs(experiment: Experiment) -> list[Job]:
    """A data-bin has one writer at a time, and a parser's words can depend on those before it, so jobs take turns."""
    live = [parser_title("states")] if _has_live_parser(experiment) else []
    jobs = [Job(TEXT, [DATA, *live], partial(_text_steps, experiment), gpus=0)]
    for layer in possible_layers(experiment):
        needs, turn = [TEXT, parser_title(layer)], [jobs[-1].name]
        shards = [
            Job(f"parse {layer}, shard {shard}", needs, partial(_shard_steps, experiment, layer, shard), after=turn)
            for shard in (range(experiment.shards) if experiment.shards > 1 else ())
        ]
        steps = partial(_layer_steps, experiment, layer)
        merging = Job(
            layer_job(layer), needs + [job.name for job in shards], steps, gpus=0 if shards else 1, after=turn
        )
        jobs += [*shards, merging]
    return jobs


def layer_job(layer: str) -> str:
    return f"prepare {layer}"


def _has_live_parser(experiment: Experiment) -> bool:
    return experiment.options.live_parser and "states" in possible_layers(experiment)


@dataclass
class Layer:
    key: str
    name: str  # in the data-bin. It holds the key, so a layer from other inputs goes beside it.
    parser: Parser | None
    flags: list[object]  # of `prepare`
    step: Step | None  # None for the states of a live parser, which are not stored


class Bin:
    """The data-bin. Its text never changes: other test sets get another folder, so each run decodes its own."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment, options = experiment, experiment.options
        self.corpus = corpus = Corpus(experiment)
        self.forest_flags, others = take_flags(options.prepare, FOREST_FLAGS)
        self.parser_flags, others = take_flags(others, PARSER_FLAGS)
        self.live_parser = parser_of(experiment, "states") if _has_live_parser(experiment) else None
        self.live_key = "".join([self.live_parser.fingerprint, *self.parser_flags]) if self.live_parser else ""
        self.link = experiment.options.corpus_folder / "bin"
        subwords = [] if corpus.source_subwords == "bpe" else ["--subwords", corpus.source_subwords]
        self.flags: list[str | Path] = [*subwords, *self._usual_dictionary_flags(), *others]
        # A base model that was trained on this very data-bin stays with it, so that nothing is parsed again.
        if (base := experiment.base) and not self._holds(base.dictionaries[0]):
            self.flags = [*subwords, "--srcdict", base.dictionaries[0], "--tgtdict", base.dictionaries[1], *others]
        tests = _tests_key(corpus.folder) if corpus.is_made else key(corpus.folder)
        self.folder = self.stem if self._released_folder_has(tests) else Path(f"{self.stem}-{tests}")

    @property
    def text_key(self) -> str:
        """Models depend on the training and dev text alone, so a new test set trains nothing again."""
        text = [side(split) for split in ("train", "valid") for side in (self.corpus.source, self.corpus.target)]
        flags = (fingerprint(flag) if isinstance(flag, Path) else flag for flag in self.flags)
        return key(*flags, self.corpus.fingerprint(*text))

    @property
    def stem(self) -> Path:
        """The start of the folder's path, which data-bins share if they differ only in their test sets."""
        return versioned(self.link, key(self.text_key, self.live_key))

    def _holds(self, dictionary: Path) -> bool:
        return str(dictionary.parent.resolve()).startswith(str(self.stem.resolve()))

    def _usual_dictionary_flags(self) -> list[str]:
        """They leave rare source words unknown, but every piece of a SentencePiece model is needed."""
        options = self.experiment.options
        has_usual = "prepare" not in options.without_defaults and self.corpus.source_subwords != "sentencepiece"
        return list(DICTIONARY_FLAGS[options.size]) if has_usual else []

    def _released_folder_has(self, tests: str) -> bool:
        """Release e03dc62 left the test sets out of the folder's name. Its stamp says which text it holds."""
        stamp = self.stem / STAMPS / TEXT_STAMP
        manifest = Manifest.load(self.stem) if stamp.is_file() else None
        if manifest is None:
            return False
        text = self.experiment.options.work / stamp.read_text(encoding="utf-8").strip().lstrip("/")
        held = {Path(entry.prefix).name: split for split, entry in manifest.splits.items() if split != "train"}
        return _tests_key(text) == tests and held == self.corpus.splits

    @property
    def text_flags(self) -> list[object]:
        options, text = self.experiment.options, self.corpus.folder
        tests = ",".join(str(text / name) for name in self.corpus.test_sets)
        prefixes = ["--trainpref", text / "train", "--validpref", text / "valid", "--testpref", tests]
        return ["-s", options.source, "-t", options.target, *prefixes, *self.flags]

    def text_step(self) -> Step:
        def actions() -> Iterator[Action]:
            if not Manifest.path(self.folder).exists():
                yield from self._borrow()
            yield Copy(self.corpus.folder / TEXT_SETTINGS, self.folder / TEXT_SETTINGS)  # where `export` finds it
            live = ["--dependency-parser", self.live_parser.folder, *self.parser_flags] if self.live_parser else []
            yield Command([*PREPARE, *self.text_flags, "--destdir", self.folder, "--layers", "words", *live])

        stamp = self.folder / STAMPS / TEXT_STAMP
        # Any text that leads to this folder is the same, so a step that has finished never runs again.
        state = stamp.read_text(encoding="utf-8").strip() if stamp.is_file() else "done"
        return Step(TEXT, stamp, actions(), state, links=[Link(self.link, self.folder)])

    def _borrow(self) -> Iterator[Action]:
        """Start from a data-bin that differs only in its test sets, so that the training text is not parsed again."""
        for stamp in sorted(self.stem.parent.glob(f"{self.stem.name}*/{STAMPS}/{TEXT_STAMP}")):
            other = stamp.parents[1]
            # Stamps are listed first and linked last, since another run may be adding a layer to that data-bin.
            stamps = [path for path in stamp.parent.glob("*:*") if path.is_file()]
            manifest = Manifest.load(other)
            from_files = (
                [kind_of(name) for name, spec in manifest.layers.items() if not spec.parser] if manifest else []
            )
            if manifest and all(self.corpus.has_annotation(ANNOTATION_SUFFIX[kind]) for kind in from_files):
                patterns = ("dict.*", "train.*", "valid.*", f"{FOLDER}/parsers/**/*", f"{FOLDER}/splits/**/*")
                files = [path for pattern in patterns for path in other.glob(pattern) if path.is_file()]
                names = [path.relative_to(other) for path in (*files, Manifest.path(other), *stamps)]
                yield Share(other, self.folder, names)
                return

    def layer(self, layer: str) -> Layer:
        """`layer` is as systems name it, such as `forest:random`."""
        kind, _, variant = layer.partition(":")
        corpus, parser = self.corpus, parser_of(self.experiment, layer)
        if layer == "states" and self.live_parser:
            return Layer(key(self.text_key, self.live_key), layer, parser, [], None)
        flags = self.forest_flags * (kind == "forest") + ["--control", variant] * (variant in CONTROLS)
        flags += self.parser_flags * bool(parser)
        source: list[object]
        if parser:
            origin, state, source = parser.fingerprint, "done", [f"--{LAYERS[kind].parser_kind}-parser", parser.folder]
            teacher = teacher_of(self.experiment.options) if parser.origin == Origin.STUDENT else None
            if teacher and teacher.kind == "dependency":  # so that the student gets its teacher's words
                source += ["--dependency-parser", teacher.folder]
        else:  # the text is named again, since the work folder may have moved since it was binarized
            origin = corpus.fingerprint(*corpus.annotation("train"), *corpus.annotation("valid"))
            state = "done" + corpus.fingerprint(*corpus.annotation("*"))
            source = self.text_flags
        layer_key = key(self.text_key, origin, *flags)
        name = f"{kind}:{variant}-{layer_key}" if variant else f"{kind}:{layer_key}"
        arguments = ["--destdir", self.folder, "--layers", name, *flags, *source]
        step = Step(layer_job(layer), self.folder / STAMPS / name, [Command([*PREPARE, *arguments])], state)
        return Layer(layer_key, name, parser, arguments, step)


def _tests_key(text: Path) -> str:
    """It stands for the test sets in a folder of the data stage: their names, both sides and their annotation."""
    files = [path for name in test_sets_in(text) for path in sorted(text.glob(f"{name}.*"))]
    binarized = [path for path in files if not re.fullmatch(r"\.ref[0-9]+", path.suffix)]
    return key(*(path.name for path in binarized), fingerprint(*binarized))


def _text_steps(experiment: Experiment) -> Iterator[Step]:
    yield Bin(experiment).text_step()


def _layer_steps(experiment: Experiment, layer: str) -> Iterator[Step]:
    if layer in needed_layers(experiment) and (step := Bin(experiment).layer(layer).step):
        yield step


def _shard_steps(experiment: Experiment, layer: str, shard: int) -> Iterator[Step]:
    """A shard parses its part of the text ahead, and the layer's own step merges the parts."""
    if layer not in needed_layers(experiment):
        return
    whole = Bin(experiment).layer(layer)
    if whole.parser and whole.step and not whole.step.is_done():
        command = Command([*PREPARE, *whole.flags, "--num-shards", experiment.shards, "--shard-id", shard])
        stamp = whole.step.folder / "shards" / f"{whole.name}.{shard}-of-{experiment.shards}" / "done"
        yield Step(f"parse {layer}, shard {shard}", stamp, [command])
