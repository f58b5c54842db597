"""The manifest: what a data-bin holds beyond fairseq's own files."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from fairseq_syntax.data.store import Fields
from fairseq_syntax.errors import InputError
from fairseq_syntax.syntax.files import read_versioned_json, write_atomically

FORMAT_VERSION = 1
# Everything of ours is in this folder, since fairseq guesses the languages from the names of a data-bin's files.
FOLDER = "syntax"
WORDS = "words"


def kind_of(layer: str) -> str:
    """The kind of a layer's name: `states:untrained` is a layer of `states`."""
    return layer.partition(":")[0]


@dataclass
class LayerSpec:
    """How a layer is made. It is the same for all splits and for new text."""

    parser: str | None = None  # its fingerprint, or None for the user's own annotation
    margin: float | None = None
    max_symbols: int | None = None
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
    binarized_fingerprint: str  # of fairseq's source files and the source dictionary
    layers: dict[str, StoredLayer] = field(default_factory=dict)


@dataclass
class Manifest:
    source_lang: str
    target_lang: str
    subwords: str = "bpe"
    parsers: dict[str, str] = field(default_factory=dict)  # by kind, the last one given for a layer without a name
    layers: dict[str, LayerSpec] = field(default_factory=dict)
    splits: dict[str, Split] = field(default_factory=dict)

    @staticmethod
    def path(data_bin: Path) -> Path:
        return data_bin / FOLDER / "manifest.json"

    @classmethod
    def load(cls, data_bin: Path) -> "Manifest | None":
        if not cls.path(data_bin).exists():
            return None
        content = read_versioned_json(cls.path(data_bin), FORMAT_VERSION)
        try:
            del content["format_version"]
            manifest = cls(**content)
            manifest.layers = {name: LayerSpec(**spec) for name, spec in content["layers"].items()}
            for name, split in content["splits"].items():
                layers = {layer: StoredLayer(**stored) for layer, stored in split.pop("layers").items()}
                manifest.splits[name] = Split(**split, layers=layers)
        except (TypeError, KeyError, AttributeError):
            raise InputError(f"{cls.path(data_bin)} is damaged. Copy it again, or prepare the data anew.") from None
        return manifest

    def save(self, data_bin: Path) -> None:
        content: dict[str, Any] = {"format_version": FORMAT_VERSION, **asdict(self)}
        for split in content["splits"].values():  # so that equal data-bins have equal manifests
            split["layers"] = dict(sorted(split["layers"].items()))
        write_atomically(self.path(data_bin), json.dumps(content, ensure_ascii=False, indent=1).encode())

    def layer_folder(self, split: str, layer: str) -> Path:
        """Named after the content, so a new layer never overwrites the files of one in use."""
        return Path(FOLDER, "splits", split, f"{kind_of(layer)}-{self.splits[split].layers[layer].fingerprint}")

    @staticmethod
    def parser_folder(fingerprint: str) -> Path:
        return Path(FOLDER, "parsers", fingerprint)

    def parsers_in_use(self) -> set[str]:
        return {*self.parsers.values(), *(spec.parser for spec in self.layers.values() if spec.parser)}
