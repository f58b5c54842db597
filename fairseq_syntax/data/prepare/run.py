"""The steps of `prepare`, in order."""

import logging
import shutil
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from fairseq_syntax.data.annotators import Annotator, FileAnnotator, ParserAnnotator
from fairseq_syntax.data.data_bin import DataBin, fingerprint_files, source_files
from fairseq_syntax.data.layers import LAYERS
from fairseq_syntax.data.layers.base import words_record
from fairseq_syntax.data.manifest import WORDS, Manifest, StoredLayer, kind_of
from fairseq_syntax.data.prepare.options import PrepareOptions
from fairseq_syntax.data.prepare.plan import Plan, make_plan
from fairseq_syntax.data.prepare.staging import commit, staging_folder
from fairseq_syntax.data.prepare.text import binarize, read_sentences, survey, unknown_share
from fairseq_syntax.data.store import Store, write_store
from fairseq_syntax.errors import InputError
from fairseq_syntax.modules.records import Record, unpack_strings
from fairseq_syntax.parsing.batching import WINDOW, chunks
from fairseq_syntax.parsing.parser import best_device
from fairseq_syntax.parsing.storage import copy_parser, load_parser
from fairseq_syntax.progress import progress
from fairseq_syntax.syntax.words import split_sentence

logger = logging.getLogger(__name__)


def prepare(options: PrepareOptions) -> list[str]:
    """Write or extend a data-bin, so that every split has every layer. Returns a line of report for each one made."""
    destination = Path(options.destdir)
    with staging_folder(destination) as staging:
        run = _Run(options, make_plan(options), staging)
        run.survey()
        run.announce_disk_space()
        stock_files = binarize(options, run.manifest, staging) if options.prefixes() else []
        for split in options.prefixes():
            run.add_text(split)
        for layer in run.manifest.layers:
            run.add_layer(layer)
        for fingerprint in run.manifest.parsers_in_use():
            copy_parser(run.plan.parser_folders[fingerprint], staging / Manifest.parser_folder(fingerprint))
        commit(staging, destination, stock_files, run.manifest)
    return run.report


class _Run:
    def __init__(self, options: PrepareOptions, plan: Plan, staging: Path) -> None:
        self.options, self.plan, self.manifest, self.staging = options, plan, plan.manifest, staging
        self.destination = Path(options.destdir)
        self.old = DataBin(self.destination, self.manifest.source_lang, self.manifest.target_lang)
        self.report: list[str] = []
        self.parser = cache(self._load_parser)

    def _load_parser(self, fingerprint: str) -> Any:
        return load_parser(self.plan.parser_folders[fingerprint]).to(best_device(self.options.cpu))

    def survey(self) -> None:
        """Find whatever is wrong with the input before any work, and note which layers must be made again."""
        prefixes = self.options.prefixes()
        for name in self.manifest.splits.keys() - prefixes.keys():
            if (self.destination / source_files(*self.old.languages, name)[0]).exists():
                self.old.check_text(name)
            else:
                del self.manifest.splits[name]
        for name, prefix in prefixes.items():
            split = survey(prefix, self.manifest, self.options.only_source)
            old = self.manifest.splits.get(name, split)
            if (old.sentences, old.words) == (split.sentences, split.words):  # `add_text` compares the words themselves
                split.layers = old.layers
            self.manifest.splits[name] = split
        if not self.manifest.splits:
            raise InputError(
                f"{self.destination} holds no binarized text. Give --trainpref, --validpref or --testpref."
            )
        for name, split in self.manifest.splits.items():
            for layer in list(split.layers):
                try:
                    self.old.store(name, layer)
                except InputError:
                    if layer == WORDS and name not in prefixes:
                        raise
                    del split.layers[layer]
            for layer, spec in self.manifest.layers.items():
                if layer not in split.layers and spec.parser is None:
                    self.plan.annotation_file(name, layer)

    def announce_disk_space(self) -> None:
        needed, free = self.plan.bytes_needed(), shutil.disk_usage(self.staging).free
        amounts = (
            f"needs about {tqdm.format_sizeof(needed, 'B')} of disk space; {tqdm.format_sizeof(free, 'B')} is free"
        )
        if needed > free:
            raise InputError(
                f"{self.destination} {amounts}. Free some, or store no states and train with --live-parser."
            )
        logger.info("%s %s", self.destination, amounts)

    def add_text(self, name: str) -> None:
        split = self.manifest.splits[name]
        split.binarized_fingerprint = fingerprint_files(
            [self.staging / f for f in source_files(*self.old.languages, name)]
        )
        before = split.layers.get(WORDS)
        self._write(name, WORDS, map(words_record, read_sentences(split.prefix, self.manifest)))
        if split.layers[WORDS] != before:
            split.layers = {WORDS: split.layers[WORDS]}
        unknown = unknown_share(self.staging / source_files(*self.old.languages, name)[0])
        self.report.append(f"{name}: {split.sentences} sentences, {split.words} words, {unknown:.1%} unknown tokens")

    def add_layer(self, name: str) -> None:
        spec, splits = self.manifest.layers[name], self.manifest.splits
        first = min(splits, key=lambda split: split != "train")  # labels come from the training split, if any
        inherits = name in self.plan.fixed_labels or (first != "train" and bool(spec.labels))
        learns = name not in splits[first].layers and not inherits
        if learns:
            if spec.labels:  # the other splits hold ids of the old ones
                self.plan.forget(name)
            spec.labels, spec.has_subwords = [], False
        for split in sorted(splits, key=lambda split: split != first):
            if name in splits[split].layers:
                continue
            layer = LAYERS[kind_of(name)](spec, learns_labels=learns and split == first)
            annotator: Annotator
            if spec.parser:
                annotator = ParserAnnotator(layer, self.parser(spec.parser))
            else:
                text = f"{splits[split].prefix}.{self.manifest.source_lang}"
                annotator = FileAnnotator(layer, self.plan.annotation_file(split, name), text)
            self._write(split, name, self._annotate(split, annotator), annotator.scored)
            self.report.append(f"{split} {name}: {_describe(annotator)}")

    def _annotate(self, split: str, annotator: Annotator) -> Iterator[Record]:
        entry, folder = self.manifest.splits[split], self.manifest.layer_folder(split, WORDS)
        root = self.staging if (self.staging / folder).exists() else self.destination
        store = Store(root / folder, entry.layers[WORDS].fields, entry.sentences)
        lines = (" ".join(unpack_strings(store[index]["tokens"])) for index in range(len(store)))
        layer = annotator.layer
        for chunk in chunks(split_sentence(line, self.manifest.subwords) for line in lines):
            for record in annotator.annotate(chunk):
                layer.counts["words"] += len(record["word_tokens"])
                if layer.learns_labels and not layer.spec.has_subwords:
                    layer.spec.has_subwords = bool((np.diff(record["word_tokens"]) > 1).any())
                yield record
        annotator.finish()

    def _write(self, split: str, layer: str, records: Iterable[Record], scored: bool = False) -> None:
        entry, folder = self.manifest.splits[split], self.staging / "layer"
        with progress(records, f"{split} {layer}", entry.sentences) as shown:
            fields, fingerprint = write_store(folder, shown)
        entry.layers[layer] = StoredLayer(fingerprint, fields, scored)
        named = self.staging / self.manifest.layer_folder(split, layer)
        shutil.rmtree(named, ignore_errors=True)  # two layers can be equal
        named.parent.mkdir(parents=True, exist_ok=True)
        folder.rename(named)


def _describe(annotator: Annotator) -> str:
    counts = annotator.layer.counts
    parts = [f"from {annotator.layer.spec.source}", f"{counts['words']} words"]
    if "symbols" in counts:
        parts.append(f"{counts['symbols'] / max(counts['words'], 1):.2f} symbols per word")
    events = {
        "tightened": f"tightened to fit {annotator.layer.spec.max_symbols} symbols",
        "failed": "failed parses made flat trees",
        "in pieces": f"over {WINDOW} words and parsed in pieces",
        "unknown labels": "labels not seen in training",
    }
    return ", ".join(parts + [f"{counts[key]} {text}" for key, text in events.items() if key in counts])
