"""Making the layers of a plan, a chunk of sentences at a time."""

import itertools
import logging
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from fairseq_syntax.data.annotators import Annotator, FileAnnotator
from fairseq_syntax.data.layer_files import Store
from fairseq_syntax.data.layers import LAYERS
from fairseq_syntax.data.layers.base import Layer, stored_sentence, words_record
from fairseq_syntax.data.manifest import WORDS, StoredLayer, kind_of
from fairseq_syntax.data.prepare.binarizing import read_source
from fairseq_syntax.data.prepare.drafts import Draft
from fairseq_syntax.data.prepare.options import PrepareOptions
from fairseq_syntax.data.prepare.plan import Plan
from fairseq_syntax.data.prepare.shards import MergingAnnotator, chunk_file, parse_ahead
from fairseq_syntax.data.prepare.staging import STAGING, UNFINISHED
from fairseq_syntax.errors import InputError
from fairseq_syntax.modules.hardware import best_device
from fairseq_syntax.modules.records import Record
from fairseq_syntax.parsing.batching import WINDOW, chunks
from fairseq_syntax.parsing.pretrained import PretrainedEncoder
from fairseq_syntax.progress import progress
from fairseq_syntax.storage import fingerprint_files, fingerprint_values
from fairseq_syntax.syntax.words import Sentence

logger = logging.getLogger(__name__)


class LayerMaker:
    def __init__(self, options: PrepareOptions, plan: Plan) -> None:
        self.options, self.plan, self.manifest = options, plan, plan.manifest
        self.destination = Path(options.destdir)
        self.drafts: dict[tuple[str, str], Draft] = {}  # by split and layer
        self.cutter = cache(plan.cutter)

    def parser(self, fingerprint: Any) -> Any:
        parser = self.plan.parser(fingerprint).to(best_device(self.options.cpu))
        if isinstance(encoder := getattr(parser, "encoder", None), PretrainedEncoder):
            encoder.parses_in_bfloat16 = self.options.parser_precision == "bf16"
        return parser

    def add_words(self, split: str) -> None:
        """Make a split's `words` layer. If the words have changed, its other layers must be made again."""
        entry = self.manifest.splits[split]
        before = entry.layers.get(WORDS)
        self.drafts[split, WORDS] = Draft(self.destination / STAGING / f"{split}-{WORDS}")
        self._fill(split, WORDS, self._text(split), lambda chunk: [words_record(sentence) for sentence in chunk])
        if entry.layers[WORDS] != before:
            entry.layers = {WORDS: entry.layers[WORDS]}

    def add_layers(self) -> list[str]:
        """Make the missing layers, and return a line of report for each split of each one."""
        specs = self.manifest.layers
        try:  # files first, so that a fault in one shows before hours of parsing
            report = [line for name, spec in specs.items() if not spec.parser for line in self._add_layer(name)]
        except InputError:
            for draft in self.drafts.values():
                draft.discard()
            raise
        return report + [line for name, spec in specs.items() if spec.parser for line in self._add_layer(name)]

    def parse_shard(self, shard_id: int, num_shards: int) -> int:
        """Parse every `num_shards`-th chunk that is still to be parsed, and return how many sentences those have."""
        parsed = 0
        for split, entry in self.manifest.splits.items():
            specs = {name: spec for name, spec in self.manifest.layers.items() if name not in entry.layers}
            layers = [LAYERS[kind_of(name)](spec) for name, spec in specs.items() if spec.parser]
            text = self._text(split) if split in self.options.prefixes() else self._stored_words(split)
            with progress(text, f"{split} shard {shard_id}", entry.sentences) as shown:
                for chunk in itertools.islice(chunks(shown), shard_id, None, num_shards) if layers else ():
                    for layer in layers:
                        parser = self.parser(layer.spec.parser)
                        words = [line.words for line in self.cutter(layer.spec.parser).cut(chunk)]
                        if not (path := chunk_file(self.destination / UNFINISHED, layer, words)).exists():
                            parse_ahead(path, layer, parser, words)
                    parsed += len(chunk)
        return parsed

    def _add_layer(self, name: str) -> Iterator[str]:
        spec, splits = self.manifest.layers[name], self.manifest.splits
        first = min(splits, key=lambda split: split != "train")  # labels come from the training split, if any
        inherits = name in self.plan.fixed_labels or (first != "train" and bool(spec.labels))
        learns = name not in splits[first].layers and not inherits
        if learns:
            if spec.labels:  # the other splits hold ids of the old labels
                self.plan.forget(name)
            spec.labels, spec.has_subwords = [], False
        for split in sorted(splits, key=lambda split: split != first):
            if name not in splits[split].layers:
                yield f"{split} {name}: {_describe(self._add_split(split, name, learns and split == first))}"

    def _add_split(self, split: str, name: str, learns: bool) -> Layer:
        spec, entry = self.manifest.layers[name], self.manifest.splits[split]
        source = spec.parser or fingerprint_files(self.plan.annotation_file(split, name))
        inputs = [entry.layers[WORDS].fingerprint, source, spec.margin, spec.max_symbols, spec.control, spec.labels]
        tags = self.manifest.tags
        inputs += [self.manifest.tokenizers[spec.parser]] if spec.parser in self.manifest.tokenizers else []
        key = fingerprint_values([tags.pattern, split, name, learns, *inputs])
        draft = self.drafts[split, name] = Draft(self.destination / UNFINISHED / f"{split}-{kind_of(name)}-{key}")
        journal = draft.journal
        if learns:
            spec.labels, spec.has_subwords = journal.labels, journal.has_subwords  # one list, which the layer extends
        layer = LAYERS[kind_of(name)](spec, learns)
        layer.counts.update(journal.counts)
        journal.counts = layer.counts

        annotator: Annotator
        if spec.parser:
            parser, cutter = self.parser(spec.parser), self.cutter(spec.parser)
            annotator = MergingAnnotator(layer, parser, self.destination / UNFINISHED, cutter)
        else:
            text = f"{entry.prefix}.{self.manifest.source_lang}"
            annotator = FileAnnotator(layer, self.plan.annotation_file(split, name), text, tags)
        if journal.sentences:
            logger.info("%s %s: %d of %d sentences are done already", split, name, journal.sentences, entry.sentences)
            annotator.skip(itertools.islice(self._stored_words(split), journal.sentences))

        def annotate(chunk: list[Sentence]) -> list[Record]:
            records = annotator.annotate(chunk)
            layer.counts["words"] += sum(len(record["word_tokens"]) for record in records)
            if learns and not spec.has_subwords:
                spans = np.concatenate([record["word_tokens"] for record in records])
                spec.has_subwords = journal.has_subwords = bool((np.diff(spans) > 1).any())
            return records

        self._fill(split, name, self._stored_words(split, journal.sentences), annotate, annotator.scored)
        annotator.finish()
        return layer

    def _fill(
        self,
        split: str,
        name: str,
        sentences: Iterable[Sentence],
        annotate: Callable[[list[Sentence]], list[Record]],
        scored: bool = False,
    ) -> None:
        entry, draft = self.manifest.splits[split], self.drafts[split, name]
        with progress(sentences, f"{split} {name}", entry.sentences - draft.journal.sentences) as shown:
            for chunk in chunks(shown):
                draft.add(annotate(chunk))
        entry.layers[name] = StoredLayer(draft.fingerprint(), draft.journal.fields, scored)

    def _text(self, split: str) -> Iterator[Sentence]:
        return read_source(self.manifest.splits[split].prefix, self.manifest)

    def _stored_words(self, split: str, start: int = 0) -> Iterator[Sentence]:
        entry, draft = self.manifest.splits[split], self.drafts.get((split, WORDS))
        folder = draft.folder if draft else self.destination / self.manifest.layer_folder(split, WORDS)
        store = Store(folder, entry.layers[WORDS].fields, entry.sentences)
        for index in range(start, len(store)):
            yield stored_sentence(store[index], *self.manifest.splitting)


def _describe(layer: Layer) -> str:
    counts = layer.counts
    parts = [f"from {layer.spec.source}", f"{counts['words']} words"]
    if layer.spec.control:
        parts.insert(0, f"{layer.spec.control} control")
    if "symbols" in counts:
        parts.append(f"{counts['symbols'] / max(counts['words'], 1):.2f} symbols per word")
    events = {
        "tightened": f"tightened to fit {layer.spec.max_symbols} symbols",
        "failed": "failed parses made flat trees",
        "joined": "lines joined from several records",
        "in pieces": f"over {WINDOW} words and parsed in pieces",
        "unknown labels": "labels not seen in training",
        "merged": "sentences merged from shards",
    }
    return ", ".join(parts + [f"{counts[key]} {text}" for key, text in events.items() if key in counts])
