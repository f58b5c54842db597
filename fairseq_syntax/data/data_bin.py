"""Reading a data-bin's layers, after checking that they belong to its text."""

import hashlib
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fairseq_syntax.data.layers import LAYERS
from fairseq_syntax.data.manifest import WORDS, LayerSpec, Manifest, kind_of
from fairseq_syntax.data.store import Store
from fairseq_syntax.errors import InputError
from fairseq_syntax.modules.method import LayerInfo
from fairseq_syntax.parsing.storage import load_parser


def source_files(source_lang: str, target_lang: str, split: str) -> list[str]:
    """fairseq's files that a split's layers depend on."""
    prefix = f"{split}.{source_lang}-{target_lang}.{source_lang}"
    return [f"{prefix}.bin", f"{prefix}.idx", f"dict.{source_lang}.txt"]


def fingerprint_files(paths: Sequence[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


class DataBin:
    """A stock data-bin opens too, and has no layers."""

    def __init__(self, path: Path, source_lang: str, target_lang: str) -> None:
        self.path = path
        self.languages = (source_lang, target_lang)
        self.manifest = Manifest.load(path) or Manifest(source_lang, target_lang)

    @classmethod
    def prepared(cls, path: Path) -> "DataBin":
        """A data-bin that must have a manifest."""
        if (manifest := Manifest.load(path)) is None:
            raise InputError(f"{Manifest.path(path)}: no such file. Name a folder that `fairseq-syntax prepare` wrote.")
        return cls(path, manifest.source_lang, manifest.target_lang)

    def layer(self, name: str, kinds: Sequence[str]) -> LayerInfo:
        if kind_of(name) not in kinds:
            raise InputError(f"--syntax-layer {name} does not suit this architecture. It reads {' or '.join(kinds)}.")
        spec = self.spec(name)
        return LayerInfo(name, str(self.path), spec.parser, tuple(spec.labels), spec.dim, spec.has_subwords)

    def live_parser(self, name: str) -> tuple[LayerInfo, Any]:
        self._check_direction()
        named = name != "states" or name in self.manifest.layers
        fingerprint = self.layer(name, ["states"]).parser if named else self.manifest.parsers.get("dependency")
        if fingerprint is None:
            command = self.prepare_command("--layers", WORDS, "--dependency-parser", "PARSER")
            raise InputError(f"{self.path} holds no dependency parser for --live-parser. Add one with: {command}")
        parser = self.parser(fingerprint)
        return LayerInfo(WORDS, str(self.path), fingerprint, dim=parser.encoder.output_dim), parser

    def parser(self, fingerprint: str) -> Any:
        return load_parser(self.path / Manifest.parser_folder(fingerprint))

    def spec(self, name: str) -> LayerSpec:
        self._check_direction()
        if name not in self.manifest.layers:
            kind = LAYERS[kind_of(name)].parser_kind
            known = self.manifest.parsers.get(kind)
            parser = str(self.path / Manifest.parser_folder(known)) if known else "PARSER"
            command = self.prepare_command("--layers", name, f"--{kind}-parser", parser)
            raise InputError(f"{self.path} has no {name} layer. Add it with: {command}")
        return self.manifest.layers[name]

    def check_text(self, split: str) -> None:
        """Layers are found by sentence number, so they are only right for the very text that they were made from."""
        paths = [self.path / name for name in source_files(*self.languages, split)]
        for path in paths:
            if not path.is_file():
                raise InputError(f"{path}: no such file. Make it with: {self.prepare_command(split=split)}")
        if split not in self.manifest.splits:
            command = self.prepare_command(split=split)
            raise InputError(f"{paths[0]} was binarized without its layers. Add them with: {command}")
        if fingerprint_files(paths) != self.manifest.splits[split].binarized_fingerprint:
            raise InputError(
                f"the layers of {paths[0]} are stale: this text or its dictionary changed after they were made. "
                f"Make them again with: {self.prepare_command(split=split)}"
            )

    def store(self, split: str, name: str) -> Store:
        """Call `check_text` first."""
        entry = self.manifest.splits[split]
        return Store(self.path / self.manifest.layer_folder(split, name), entry.layers[name].fields, entry.sentences)

    def prepare_command(self, *options: str, split: str | None = None) -> str:
        """The command that a message suggests. It names text only where the data-bin does not hold that already."""
        text = []
        if split or not self.manifest.splits:
            prefixes = {name: entry.prefix for name, entry in self.manifest.splits.items()}  # others may be stale too
            for name in [split] if split else ["train", "valid", "test"]:
                prefixes.setdefault(name, name.upper())
            text = ["-s", self.languages[0], "-t", self.languages[1]]
            for group in ("train", "valid", "test"):
                if names := sorted((name for name in prefixes if name.startswith(group)), key=lambda n: (len(n), n)):
                    text += [f"--{group}pref", ",".join(prefixes[name] for name in names)]
        return shlex.join(["fairseq-syntax", "prepare", *text, "--destdir", str(self.path), *options])

    def _check_direction(self) -> None:
        if (prepared := (self.manifest.source_lang, self.manifest.target_lang)) != self.languages:
            raise InputError(
                f"the layers of {self.path} are for {'-'.join(prepared)}, not {'-'.join(self.languages)}. "
                "Prepare this direction in another folder."
            )
