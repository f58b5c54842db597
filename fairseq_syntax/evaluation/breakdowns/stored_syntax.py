"""The syntax of a test set in a data-bin: from its layers or, where those hold no trees, from its parser."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.progress import progress
from fairseq_syntax.corpus.text.words import Sentence
from fairseq_syntax.evaluation.breakdowns.source_syntax import (
    Parses,
    SourceSyntax,
    forest_uncertainty,
    uncertainty_measure,
)
from fairseq_syntax.evaluation.inputs.texts import Text
from fairseq_syntax.syntax.aligning.alignment import TextMismatchError, align
from fairseq_syntax.syntax.data_bin.layers import LAYERS
from fairseq_syntax.syntax.data_bin.manifest import WORDS, kind_of
from fairseq_syntax.syntax.data_bin.reading import DataBin
from fairseq_syntax.syntax.data_bin.records import stored_sentence
from fairseq_syntax.syntax.parsers.batching import chunks
from fairseq_syntax.syntax.parsers.dependency import DependencyParser

EASIEST_FIRST = ("dependency", "constituency", "forest")
HEAD_UNCERTAINTY = "Uncertainty is one minus the mean probability of each word's likeliest head"


class StoredSplit:
    """One split of a data-bin, which has been checked to be the text that was translated."""

    def __init__(self, path: Path, split: str, source: Text, sentences: list[Sentence]) -> None:
        self.data_bin, self.split = DataBin.prepared(path), split
        self.manifest = self.data_bin.manifest
        if split not in self.manifest.splits:
            raise InputError(f"{path} has no {split} split. It has {', '.join(self.manifest.splits)}.")
        self.data_bin.check_text(split)
        words, place = self.data_bin.store(split, WORDS), f"the {split} split of {path}"
        self.sentences = [stored_sentence(words[index], *self.manifest.splitting) for index in range(len(words))]
        if len(words) < len(sentences) or any(blank.words for blank in self.sentences[len(sentences) :]):
            raise InputError(f"{source} has {len(sentences)} lines, but {place} has {len(words)}. Check --split.")
        del self.sentences[len(sentences) :]
        for number, (given, stored) in enumerate(zip(sentences, self.sentences, strict=True), 1):
            try:
                align(given, stored.words)
            except TextMismatchError:
                raise InputError(f"{source}:{number} is not that line of {place}. Check --split.") from None

    def plainest_layers(self) -> list[str]:
        """Choose one layer of real trees of each kind. One without a name of its own comes first."""
        layers = self.manifest.layers_of(self.split)
        real = [name for name, spec in layers.items() if kind_of(name) in EASIEST_FIRST and not spec.control]
        chosen: dict[str, str] = {}
        for name in sorted(real, key=lambda name: (":" in name, EASIEST_FIRST.index(kind_of(name)))):
            chosen.setdefault(kind_of(name), name)
        return list(chosen.values())

    def layer(self, name: str) -> Parses:
        layer, store = LAYERS[kind_of(name)](self.data_bin.spec(name)), self.data_bin.store(self.split, name)
        scored = kind_of(name) != "dependency" and self.manifest.splits[self.split].layers[name].scored
        return Parses(f"the layer {name}", [layer.decode(store[index]) for index in range(len(self.sentences))], scored)

    def syntax(self, names: Sequence[str]) -> SourceSyntax:
        """Gather what the named layers and their parsers can tell. Without names, the plainest layers are read."""
        names = [name for name in names if name != WORDS] if names else self.plainest_layers()
        for name in names:
            if kind_of(name) not in LAYERS:
                raise InputError(f"{name} is no layer of syntax. Choose from {', '.join(self.manifest.layers)}.")
            self.data_bin.spec(name)  # this checks that it exists
        kinds = (*EASIEST_FIRST, "states")
        names = sorted(names, key=lambda name: kinds.index(kind_of(name)))
        layers = [self.layer(name) for name in names if kind_of(name) != "states"]
        scored = [layer for layer in reversed(layers) if layer.scored]  # forests first
        found = SourceSyntax(
            shown=next(iter(layers), None),
            dependencies=next((layer for layer in layers if layer.are_dependencies), None),
            uncertainty=forest_uncertainty(scored[0]) if scored else None,
        )
        if not (found.dependencies and found.uncertainty):
            try:
                self._ask_parser(names, found)
            except InputError as error:  # the scores are worth having even where the parser's library is missing
                found.problem = f"The data-bin's dependency parser could not be used: {error}"
        found.shown = found.shown or found.dependencies
        return found

    def _ask_parser(self, names: Sequence[str], found: SourceSyntax) -> None:
        """Fill the gaps in `found` from the parser behind the layers, or else from the one that runs live."""
        behind = [name for name in names if LAYERS[kind_of(name)].parser_kind == "dependency"]
        makers = {f"the parser behind the layer {name}": self.manifest.layers[name].parser for name in behind}
        makers = makers or {"the data-bin's dependency parser": self.manifest.parsers.get("dependency")}
        for origin, fingerprint in makers.items():
            if not fingerprint or "dependency" not in (parser := self.data_bin.shared_parser(fingerprint)).layers:
                continue
            needs_probabilities = not found.uncertainty and isinstance(parser, DependencyParser)
            if found.dependencies and not needs_probabilities:
                continue
            cutter = self.data_bin.cutter(fingerprint)
            probabilities: list[list[float]] = []
            trees: list[Any] = []
            for chunk in chunks(progress(self.sentences, "parsing the source")):
                words = [line.words for line in cutter.cut(chunk)]
                trees += [] if found.dependencies else parser.parse(words)
                if needs_probabilities and isinstance(parser, DependencyParser):
                    probabilities += parser.head_probabilities(words)
            found.dependencies = found.dependencies or Parses(origin, trees)
            if needs_probabilities:
                found.uncertainty = uncertainty_measure(f"{HEAD_UNCERTAINTY}, as given by {origin}.", probabilities)
