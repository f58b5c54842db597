"""An experiment's data-bin and its layers: what each is made from, and the steps that make them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairseq_syntax.common.flags import as_flags
from fairseq_syntax.corpus.text.pipeline import TEXT_SETTINGS
from fairseq_syntax.experiment.base_model import Base
from fairseq_syntax.experiment.experiment import Experiment
from fairseq_syntax.experiment.identity import ANY_KEY, Identity, option_inputs
from fairseq_syntax.experiment.inputs.corpus import CorpusFiles
from fairseq_syntax.experiment.inputs.origins import ANNOTATION_FORMAT, is_train_only, possible_layers
from fairseq_syntax.experiment.inputs.parsers import PlannedParser, given_parsers, parser_of
from fairseq_syntax.experiment.pairs import DICTIONARY_SIZE
from fairseq_syntax.experiment.running.actions import Action, Command, Copy, Share
from fairseq_syntax.experiment.running.showing import Link
from fairseq_syntax.experiment.running.steps import Step, stamps_beside
from fairseq_syntax.experiment.systems.kinds import LayerChoice
from fairseq_syntax.syntax.data_bin.manifest import FOLDER, Manifest, kind_of
from fairseq_syntax.syntax.data_bin.prepare.options import PrepareOptions
from fairseq_syntax.syntax.trees.controls import CONTROLS

TEXT_VERSION = 2
LAYER_VERSION = 2
TEXT = "prepare text"  # the step's title
STAMPS, TEXT_STAMP = "recipe", "words"  # a folder in the data-bin, and a file in that
PREPARE = ["fairseq-syntax", "prepare"]
STATES = LayerChoice("states")

# These options of `prepare` reach only some of its results. Any other is an input of the text and of every layer.
WITHOUT_EFFECT = ("cpu", "workers")
FOR_ONE_LAYER = ("train_only",)  # it follows from the test sets, and changes no training record
FOR_DICTIONARIES = (
    *("srcdict", "tgtdict", "thresholdsrc", "thresholdtgt", "nwordssrc", "nwordstgt"),
    *("padding_factor", "joined_dictionary"),
)
FOR_FORESTS = ("forest_margin", "max_symbols")
FOR_PARSERS = ("tokenizer", "parser_precision")


def layer_title(layer: LayerChoice) -> str:
    return f"prepare {layer}"


def has_live_parser(experiment: Experiment) -> bool:
    return experiment.options.live_parser and STATES in possible_layers(experiment)


@dataclass
class PlannedLayer:
    identity: Identity
    name: str  # in the data-bin. It holds the key, so a layer from other inputs goes beside it.
    parser: PlannedParser | None
    flags: list[object]  # of `prepare`
    step: Step | None  # None for the states of a live parser, which are not stored


class Bin:
    """The data-bin. Its text never changes: other test sets get another folder, so each run decodes its own.

    A data-bin gives each parser one tokenizer, which it may borrow from a parser that came before. So --tokenizer and
    the parsers that can lend one are part of its identity, and those parsers come first. A parser then gets the same
    words whichever layers other runs have added.
    """

    def __init__(self, experiment: Experiment) -> None:
        self.experiment, options = experiment, experiment.options
        self.corpus = corpus = CorpusFiles(experiment)
        self.link = options.corpus_folder / "bin"
        self.lenders = [parser for parser in given_parsers(experiment) if parser.has_tokenizer]
        self.live_parser = parser_of(experiment, STATES) if has_live_parser(experiment) else None
        self.first_parsers = {parser.kind: parser for parser in (*self.lenders, self.live_parser) if parser}

        # The usual sizes leave rare source words unknown, but every piece of a SentencePiece model is needed.
        # So is every subword of a vocabulary whose size the user has chosen.
        needs_all = corpus.source_subwords == "sentencepiece" or options.vocabulary_size
        has_sizes = "prepare" not in options.without_defaults and not needs_all
        usual_sizes = DICTIONARY_SIZE[options.size] if has_sizes else {}
        if experiment.base and not experiment.base.dictionaries:
            self._choose_dictionaries({"like": experiment.base.checkpoint})
        elif experiment.base:
            self._choose_dictionaries_of(experiment.base, usual_sizes)
        else:
            self._choose_dictionaries(usual_sizes)

    def _choose_dictionaries_of(self, base: Base, usual_sizes: dict[str, int]) -> None:
        """A base model that was trained on this very text stays with its data-bin, so nothing is parsed again."""
        given = dict(zip(("srcdict", "tgtdict"), base.dictionaries, strict=True))
        content = self.experiment.contents.of
        for values in (given, usual_sizes):
            self._choose_dictionaries(values)
            for stamp in self._stamps_of_its_stem():
                if list(map(content, self._dictionaries_in(stamp.parents[1]))) == list(map(content, base.dictionaries)):
                    return
        self._choose_dictionaries(given)

    def _choose_dictionaries(self, dictionary_values: dict[str, Any]) -> None:
        """Settle the data-bin's options, and with them its folder."""
        options, corpus = self.experiment.options, self.corpus
        self.values = {"source_lang": options.source, "target_lang": options.target, "subwords": corpus.source_subwords}
        self.values |= dictionary_values | options.prepare
        inputs = option_inputs(
            PrepareOptions, self.values, (*WITHOUT_EFFECT, *FOR_ONE_LAYER, *FOR_FORESTS, "parser_precision")
        )
        inputs |= {f"the {kind} parser": parser.files for kind, parser in self.first_parsers.items()}
        for title, name in (("training", "train"), ("dev", "valid")):
            inputs[f"the {title} text"] = [corpus.source(name), corpus.as_it_came(name), corpus.target(name)]
        inputs["the treatment of new text"] = corpus.folder / TEXT_SETTINGS
        tests = {"the test sets": {name: corpus.text(name) for name in corpus.test_sets}}
        # Data-bins that differ only in their test sets share the start of their names.
        self.stem = self.experiment.identify(TEXT_VERSION, inputs).folder(self.link)
        self.identity = self.experiment.identify(TEXT_VERSION, inputs | tests)
        self.folder = Path(f"{self.stem}-{self.identity.key}")

    def _stamps_of_its_stem(self) -> list[Path]:
        return sorted(self.stem.parent.glob(f"{self.stem.name}-{ANY_KEY}/{STAMPS}/{TEXT_STAMP}"))

    def _dictionaries_in(self, folder: Path) -> list[Path]:
        options = self.experiment.options
        return [folder / f"dict.{language}.txt" for language in (options.source, options.target)]

    @property
    def dictionaries(self) -> list[Path]:
        return self._dictionaries_in(self.folder)

    def binarized(self, split: str) -> list[Path]:
        """fairseq's files of a split. Until they are made, the start of their names stands for them."""
        is_made = (self.folder / STAMPS / TEXT_STAMP).is_file()
        return sorted(self.folder.glob(f"{split}.*")) if is_made else [self.folder / split]

    def _values(self, *names: str) -> dict[str, Any]:
        return {name: self.values[name] for name in names if name in self.values}

    @property
    def _text_values(self) -> dict[str, Any]:
        text = self.corpus.folder
        tests = ",".join(str(text / name) for name in self.corpus.test_sets)
        values = {name: value for name, value in self.values.items() if name not in (*FOR_FORESTS, *FOR_PARSERS)}
        return values | {"trainpref": text / "train", "validpref": text / "valid", "testpref": tests}

    def text_step(self) -> Step:
        def actions() -> Iterator[Action]:
            if not Manifest.path(self.folder).exists():
                yield from self._borrow()
            yield Copy(self.corpus.folder / TEXT_SETTINGS, self.folder / TEXT_SETTINGS)  # where `export` finds it
            parsers = {f"{kind}_parser": parser.folder for kind, parser in self.first_parsers.items()}
            values = self._text_values | {"destdir": self.folder, "layers": "words"} | parsers
            yield Command([*PREPARE, *as_flags(values | (self._values("tokenizer") if parsers else {}))])

        stamp, others = self.folder / STAMPS / TEXT_STAMP, stamps_beside(self.link, f"{STAMPS}/{TEXT_STAMP}")
        return Step(TEXT, self.identity, stamp, actions(), [Link(self.link, self.folder)], others=others)

    def _borrow(self) -> Iterator[Action]:
        """Start from a data-bin that differs only in its test sets, so that the training text is not parsed again."""
        for stamp in self._stamps_of_its_stem():
            other = stamp.parents[1]
            # Stamps are listed first and linked last, since another run may be adding a layer to that data-bin.
            finished = {path.name for path in stamp.parent.iterdir()}
            if (manifest := Manifest.load(other)) is None:
                continue
            from_files = [name for name, spec in manifest.layers.items() if not spec.parser]
            # The test sets may have other annotation here, so a layer from files gets no stamp, and is read again.
            stamps = [stamp.with_name(name) for name in finished.intersection(manifest.layers).difference(from_files)]
            formats = {ANNOTATION_FORMAT[kind_of(name)] for name in from_files}
            if all(formats <= self.corpus.annotation(name).keys() for name in self.corpus.splits):
                patterns = ("dict.*", "train.*", "valid.*", f"{FOLDER}/parsers/**/*", f"{FOLDER}/splits/**/*")
                files = [path for pattern in patterns for path in other.glob(pattern) if path.is_file()]
                names = [path.relative_to(other) for path in (*files, Manifest.path(other), *stamps)]
                yield Share(other, self.folder, names)
                return

    def layer(self, layer: LayerChoice) -> PlannedLayer:
        parser = parser_of(self.experiment, layer)
        own = self._values(*FOR_FORESTS * (layer.kind == "forest"), *FOR_PARSERS * bool(parser))
        own |= {"control": layer.control} if layer.control in CONTROLS else {}
        own |= {"train_only": True} if is_train_only(self.experiment, layer) else {}
        identity = self.experiment.identify(LAYER_VERSION, self._layer_inputs(layer, parser, own))
        if layer == STATES and self.live_parser:
            return PlannedLayer(identity, layer.kind, parser, [], None)
        start = f"{layer}-" if layer.variant else f"{layer}:"
        # A layer from files names the text again, since the work folder may have moved since that was binarized.
        source = {f"{parser.kind}_parser": parser.folder} | self._values("cpu") if parser else self._text_values
        flags = list(as_flags({"destdir": self.folder, "layers": start + identity.key} | own | source))
        stamp, others = (
            self.folder / STAMPS / (start + identity.key),
            stamps_beside(self.link, f"{STAMPS}/{start}{ANY_KEY}"),
        )
        step = Step(layer_title(layer), identity, stamp, [Command([*PREPARE, *flags])], others=others)
        return PlannedLayer(identity, stamp.name, parser, flags, step)

    def _layer_inputs(self, layer: LayerChoice, parser: PlannedParser | None, own: dict[str, Any]) -> dict[str, Any]:
        """The test sets are no part of them, since they are the data-bin's, and so a new one trains nothing again."""
        corpus, not_for_all = self.corpus, (*FOR_FORESTS, *FOR_PARSERS)
        values = {name: value for name, value in self.values.items() if name not in not_for_all} | own
        inputs = option_inputs(PrepareOptions, values, (*WITHOUT_EFFECT, *FOR_ONE_LAYER, *FOR_DICTIONARIES))
        inputs |= {"the kind": layer.kind}
        for title, name in (("training", "train"), ("dev", "valid")):
            inputs[f"the {title} source"] = [corpus.source(name), corpus.as_it_came(name)]
        if parser is None:
            return inputs | {"the annotation": [corpus.annotation("train"), corpus.annotation("valid")]}
        lenders = [] if parser.has_tokenizer else [lender.files for lender in self.lenders]
        return inputs | {"the parser": parser.files, "the parsers that can lend it a tokenizer": lenders}
