"""The manifest: what a data-bin holds beyond fairseq's own files."""

import json
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from fairseq_syntax.common.storage import damaged, read_versioned_json, write_atomically
from fairseq_syntax.corpus.text.tags import Tags
from fairseq_syntax.corpus.text.tokenizers import TOKENIZERS
from fairseq_syntax.syntax.aligning.cutting import WordCutter
from fairseq_syntax.syntax.data_bin.layer_files import DTYPES, Fields
from fairseq_syntax.syntax.parsers.tokenizing import NAMED, named_detokenizer, named_tokenizer
from fairseq_syntax.syntax.trees.controls import CONTROLS

FORMAT_VERSION = 3  # version 2 lacks the manifest's last two fields, and version 1 its last five
# Everything of ours is in this folder, since fairseq guesses the languages from the names of a data-bin's files.
FOLDER = "syntax"
WORDS = "words"
LAYER_NAME = re.compile(r"[a-z]+(:[\w.-]+)?")
PLAIN_NAME = re.compile(r"\w+")


def kind_of(layer: str) -> str:
    """Return the kind that a layer's name says: `states:untrained` is a layer of `states`."""
    return layer.partition(":")[0]


@dataclass
class LayerSpec:
    """How a layer is made. It is the same for all splits and for new text."""

    parser: str | None = None  # the parser's fingerprint, or None for the user's own annotation
    margin: float | None = None
    max_symbols: int | None = None
    control: str | None = None  # what stands in for each tree or forest
    train_only: bool = field(default=False, compare=False)  # the other splits go without it
    # The rest is found while the layer is made.
    dim: int = field(default=0, compare=False)
    labels: list[str] = field(default_factory=list, compare=False)
    has_subwords: bool = field(default=False, compare=False)

    @property
    def source(self) -> str:
        return f"parser {self.parser}" if self.parser else "annotation files"


@dataclass
class StoredLayer:
    fingerprint: str
    fields: Fields
    scored: bool = False


@dataclass
class Split:
    prefix: str
    sentences: int
    words: int
    binarized: dict[str, str] = field(default_factory=dict)  # the fingerprint of each of fairseq's files, by name
    layers: dict[str, StoredLayer] = field(default_factory=dict)


@dataclass
class RawLines:
    """What happened to the raw lines, which the parsers read, on their way to the translator's words."""

    tokenizer: str = "none"
    lowercase: bool = False


@dataclass
class Manifest:
    source_lang: str
    target_lang: str
    subwords: str = "bpe"
    # For each kind of parser, this has the last one that was given for a layer without a name of its own.
    parsers: dict[str, str] = field(default_factory=dict)
    layers: dict[str, LayerSpec] = field(default_factory=dict)
    splits: dict[str, Split] = field(default_factory=dict)
    tags: Tags = field(default_factory=Tags)
    # For each parser, this says what cuts its words: a tokenizer's name, or an outside parser's fingerprint.
    tokenizers: dict[str, str] = field(default_factory=dict)
    respells: bool = False  # see `split_sentence`; a data-bin that began as version 1 keeps its words
    raw_lines: RawLines | None = None  # None if the first text had none; parsers then never read any
    first_rules: bool = False  # see `named_tokenizer`; a data-bin that began before version 3 keeps its words

    @property
    def splitting(self) -> tuple[str, bool]:
        """The arguments that `split_sentence` needs to find this data-bin's words."""
        return self.subwords, self.respells

    def layers_of(self, split: str) -> dict[str, LayerSpec]:
        """Return the layers that a split has, or is to have."""
        return {name: spec for name, spec in self.layers.items() if split.startswith("train") or not spec.train_only}

    @staticmethod
    def path(data_bin: Path) -> Path:
        return data_bin / FOLDER / "manifest.json"

    @classmethod
    def load(cls, data_bin: Path) -> "Manifest | None":
        if not cls.path(data_bin).exists():
            return None
        content = read_versioned_json(cls.path(data_bin), FORMAT_VERSION)
        try:
            content.setdefault("first_rules", content.pop("format_version") < 3)
            manifest = cls(**content)
            manifest.tags = Tags(**content.get("tags", {}))
            manifest.raw_lines = RawLines(**content["raw_lines"]) if manifest.raw_lines else None
            re.compile(manifest.tags.pattern)
            manifest.layers = {name: LayerSpec(**spec) for name, spec in content["layers"].items()}
            for name, split in content["splits"].items():
                layers = {layer: StoredLayer(**stored) for layer, stored in split.pop("layers").items()}
                manifest.splits[name] = Split(**split, layers=layers)
            if manifest._is_sound():
                return manifest
        except (TypeError, LookupError, AttributeError, re.error):
            pass
        raise damaged(cls.path(data_bin))

    def _is_sound(self) -> bool:
        """Check the names and dtypes.

        Names become paths and dtypes map memory, so a data-bin from someone else must not choose them freely.
        """
        stored = [layer for split in self.splits.values() for layer in split.layers.values()]
        names = [*self.splits, *self.parsers_in_use(), *(n for s in stored for n in (s.fingerprint, *s.fields))]
        return (
            all(PLAIN_NAME.fullmatch(name) for name in names)
            and (self.raw_lines is None or self.raw_lines.tokenizer in TOKENIZERS)
            and all(LAYER_NAME.fullmatch(name) for name in self.layers)
            and all(spec.control in (None, *CONTROLS) for spec in self.layers.values())
            and all(set(split.layers) == {WORDS, *self.layers_of(name)} for name, split in self.splits.items())
            and all(dtype in DTYPES for layer in stored for dtype, *_ in layer.fields.values())
        )

    def save(self, data_bin: Path) -> None:
        content: dict[str, Any] = {"format_version": FORMAT_VERSION, **asdict(self)}
        for split in content["splits"].values():  # so that equal data-bins have equal manifests
            split["layers"] = dict(sorted(split["layers"].items()))
        write_atomically(self.path(data_bin), json.dumps(content, ensure_ascii=False, indent=1).encode())

    def layer_folder(self, split: str, layer: str) -> Path:
        """Name a layer's folder after its content, so that a new layer never overwrites the files of one in use."""
        return Path(FOLDER, "splits", split, f"{kind_of(layer)}-{self.splits[split].layers[layer].fingerprint}")

    @staticmethod
    def parser_folder(fingerprint: str) -> Path:
        return Path(FOLDER, "parsers", fingerprint)

    def parsers_in_use(self) -> set[str]:
        """Return the parsers that make layers, and the parsers that lend those their tokenizer."""
        makers = self.layer_makers()
        return makers | {name for parser, name in self.tokenizers.items() if parser in makers and name not in NAMED}

    def layer_makers(self) -> set[str]:
        return {*self.parsers.values(), *(spec.parser for spec in self.layers.values() if spec.parser)}

    def drop_unused_tokenizers(self) -> None:
        self.tokenizers = {parser: name for parser, name in self.tokenizers.items() if parser in self.layer_makers()}

    def cutter(self, parser: str, load_parser: Callable[[str], Any]) -> WordCutter:
        """Return the cutter that gives a parser its words. Parsers are named by their fingerprints."""
        name = self.tokenizers.get(parser)
        cutter = WordCutter(self.tags, None, *self.splitting, name=name)
        if self.raw_lines:
            cutter.detokenize = named_detokenizer(self.raw_lines.tokenizer, self.source_lang)
        if name in NAMED:
            cutter.tokenize = named_tokenizer(name, self.source_lang, self.first_rules)
        elif name:
            cutter.tokenize = lambda texts: load_parser(name).tokenize(texts)
        return cutter
