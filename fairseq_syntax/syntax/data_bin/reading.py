"""Reading a data-bin's layers, after checking that they belong to its text."""

import shlex
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.storage import fingerprint_files
from fairseq_syntax.syntax.data_bin.binarized import count_sentences, source_files, target_files
from fairseq_syntax.syntax.data_bin.layer_files import Store, store_files
from fairseq_syntax.syntax.data_bin.layer_info import LayerInfo
from fairseq_syntax.syntax.data_bin.layers import LAYERS
from fairseq_syntax.syntax.data_bin.manifest import WORDS, LayerSpec, Manifest, StoredLayer, kind_of
from fairseq_syntax.syntax.parsers.interface import Parser
from fairseq_syntax.syntax.parsers.saved_parser import check_gives, fingerprint_parser, load_parser


class DataBin:
    """A data-bin and its layers. A stock data-bin opens too, and has no layers."""

    def __init__(self, path: Path, source_lang: str, target_lang: str) -> None:
        self.path = path
        self.languages = (source_lang, target_lang)
        self.manifest = Manifest.load(path) or Manifest(source_lang, target_lang)
        # Annotators share one copy of each parser. A model loads its own, since it may change it.
        self.shared_parser = cache(self.parser)
        self.cutter = cache(lambda fingerprint: self.manifest.cutter(fingerprint, self.shared_parser))

    @classmethod
    def prepared(cls, path: Path) -> "DataBin":
        """Open a data-bin that must have a manifest."""
        if (manifest := Manifest.load(path)) is None:
            raise InputError(f"{Manifest.path(path)}: no such file. Name a folder that `fairseq-syntax prepare` wrote.")
        return cls(path, manifest.source_lang, manifest.target_lang)

    def layer(self, name: str, kinds: Sequence[str]) -> LayerInfo:
        if kind_of(name) not in kinds:
            raise InputError(
                f"the layer {name} does not suit this architecture. In its place it reads {' or '.join(kinds)}."
            )
        spec = self.spec(name)
        tokenizer = self.manifest.tokenizers.get(spec.parser or "")
        return LayerInfo(name, str(self.path), spec.parser, tuple(spec.labels), spec.dim, spec.has_subwords, tokenizer)

    def has_layer(self, name: str) -> bool:
        return name in self.manifest.layers

    def live_parser(self, name: str) -> tuple[LayerInfo, Parser]:
        self._check_direction()
        named = name != "states" or name in self.manifest.layers
        fingerprint = self.layer(name, ["states"]).parser if named else self.manifest.parsers.get("dependency")
        if fingerprint is None:
            command = self.prepare_command("--layers", WORDS, "--dependency-parser", "PARSER")
            raise InputError(f"{self.path} holds no dependency parser for --live-parser. Add one with: {command}")
        parser = self.parser(fingerprint)
        if parser.torch_encoder is None:  # it stays outside the model, and must be the one that cuts its words
            parser = self.shared_parser(fingerprint)
        check_gives(parser, "states", f"the dependency parser of {self.path}")
        words: dict[str, Any] = {
            "tokenizer": self.manifest.tokenizers.get(fingerprint),
            "cutter": self.cutter(fingerprint),
        }
        return LayerInfo(WORDS, str(self.path), fingerprint, dim=parser.state_dim, **words), parser

    def parser(self, fingerprint: str) -> Parser:
        parser = load_parser(folder := self.path / Manifest.parser_folder(fingerprint))
        if fingerprint_parser(folder) != fingerprint:
            raise InputError(f"{folder} is no longer the parser that made the layers. Copy that one there again.")
        return parser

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
        """Check that the split's text is the one that its layers were made from, since they are found by position."""
        paths = [self.path / name for name in source_files(*self.languages, split)]
        for path in paths:
            if not path.is_file():
                raise InputError(f"{path}: no such file. Make it with: {self.prepare_command(split=split)}")
        if split not in self.manifest.splits:
            command = self.prepare_command(split=split)
            raise InputError(f"{paths[0]} was binarized without its layers. Add them with: {command}")
        recorded = self.manifest.splits[split].binarized
        for path in reversed(paths):  # the dictionary first, since a new one changes the text's ids too
            if fingerprint_files(path) != recorded.get(path.name):
                raise InputError(
                    f"the layers of {paths[0]} are stale: {path.name} changed after they were made. Copy it again "
                    f"or, if the change was meant, make them again with: {self.prepare_command(split=split)}"
                )
        # Layers do not depend on the target, which may be binarized anew, but not its dictionary alone.
        text, _, dictionary = (self.path / name for name in target_files(*self.languages, split))
        if text.name in recorded and text.exists() and dictionary.exists():
            unchanged = (fingerprint_files(path) == recorded.get(path.name) for path in (dictionary, text))
            if not next(unchanged) and next(unchanged):
                raise InputError(f"{dictionary} is not the dictionary that {text.name} was binarized with. Restore it.")

    def check_pair(self, split: str) -> None:
        """Check that fairseq's files of a split are whole, and that each sentence has its translation."""
        source, target = self.languages
        stems = [f"{split}.{source}-{target}", f"{split}.{target}-{source}"]
        names = [path.name for path in self.path.iterdir()]
        stem = next((stem for stem in stems if any(name.startswith(f"{stem}.{source}") for name in names)), None)
        command = self.prepare_command(split=split)
        if stem is None:
            raise InputError(f"{self.path / stems[0]}.{source}.bin: no such file. Add this split with: {command}")
        paths = [self.path / f"{stem}.{language}.idx" for language in (source, target)]
        for path in paths:
            if path.exists() != path.with_suffix(".bin").exists():
                raise InputError(
                    f"{path.with_suffix('.bin') if path.exists() else path}: no such file. Make it with: {command}"
                )
        sources, targets = (count_sentences(path) if path.exists() else None for path in paths)
        if None not in (sources, targets) and sources != targets:
            raise InputError(
                f"{paths[0]} has {sources} sentences, but {paths[1]} has {targets}. "
                "Binarize both again from files with one line per pair."
            )

    def check_layer(self, split: str, name: str) -> None:
        """Compare a layer with its fingerprint. Unlike opening the layer, this reads all of it."""
        stored, folder = self.manifest.splits[split].layers[name], self.path / self.manifest.layer_folder(split, name)
        self.store(split, name)
        if fingerprint_files(*store_files(folder, stored.fields)) != stored.fingerprint:
            raise InputError(f"{folder} changed after it was written. {self._repair(split, name)}")

    def stored(self, split: str, name: str) -> StoredLayer:
        if name not in (layers := self.manifest.splits[split].layers):
            raise InputError(
                f"{self.path} has the {name} layer for training alone, and it is needed in {split} too. "
                f"Add it there with: {self.prepare_command('--layers', name)}"
            )
        return layers[name]

    def store(self, split: str, name: str) -> Store:
        """Open one layer of a split. Call `check_text` first."""
        fields, sentences = self.stored(split, name).fields, self.manifest.splits[split].sentences
        try:
            return Store(self.path / self.manifest.layer_folder(split, name), fields, sentences)
        except InputError as error:
            raise InputError(f"{error} {self._repair(split, name)}") from None

    def _repair(self, split: str, name: str) -> str:
        return f"Copy it again, or mend it with: {self.prepare_command(split=split if name == WORDS else None)}"

    def prepare_command(self, *options: str, split: str | None = None) -> str:
        """Write the command that a message suggests. It names text only if the data-bin does not hold it already."""
        text = []
        if split or not self.manifest.splits:
            splits, only_source = self.manifest.splits, self._lacks_target(split)
            # The others may be stale too, but one command cannot mix splits with and without a target.
            prefixes = {name: entry.prefix for name, entry in splits.items() if self._lacks_target(name) == only_source}
            for name in [split] if split else ["train", "valid", "test"]:
                prefixes.setdefault(name, name.upper())
            text = ["-s", self.languages[0], "-t", self.languages[1]] + ["--only-source"] * only_source
            for group in ("train", "valid", "test"):
                if names := sorted((name for name in prefixes if name.startswith(group)), key=lambda n: (len(n), n)):
                    text += [f"--{group}pref", ",".join(prefixes[name] for name in names)]
        return shlex.join(["fairseq-syntax", "prepare", *text, "--destdir", str(self.path), *options])

    def _lacks_target(self, split: str | None) -> bool:
        entry = self.manifest.splits.get(split or "")
        return entry is not None and target_files(*self.languages, split or "")[0] not in entry.binarized

    def _check_direction(self) -> None:
        if (prepared := (self.manifest.source_lang, self.manifest.target_lang)) != self.languages:
            raise InputError(
                f"the layers of {self.path} are for {'-'.join(prepared)}, not {'-'.join(self.languages)}. "
                "Prepare this direction in another folder."
            )
