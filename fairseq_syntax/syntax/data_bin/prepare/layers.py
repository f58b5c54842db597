"""Making the layers of a plan, a chunk of sentences at a time."""

import itertools
import logging
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.progress import progress
from fairseq_syntax.common.storage import fingerprint_files, fingerprint_values
from fairseq_syntax.common.tensors.hardware import best_device
from fairseq_syntax.corpus.text.words import Sentence
from fairseq_syntax.syntax.data_bin.annotators import Annotator, Chunk, FileAnnotator, ParserAnnotator
from fairseq_syntax.syntax.data_bin.layer_files import Store
from fairseq_syntax.syntax.data_bin.layers import LAYERS
from fairseq_syntax.syntax.data_bin.layers.base import Layer, words_record
from fairseq_syntax.syntax.data_bin.manifest import WORDS, StoredLayer, kind_of
from fairseq_syntax.syntax.data_bin.prepare.drafts import Draft
from fairseq_syntax.syntax.data_bin.prepare.options import PrepareOptions
from fairseq_syntax.syntax.data_bin.prepare.plan import Plan
from fairseq_syntax.syntax.data_bin.prepare.shards import MergingAnnotator, chunk_file, save_chunk
from fairseq_syntax.syntax.data_bin.prepare.staging import STAGING, UNFINISHED
from fairseq_syntax.syntax.data_bin.records import Record, stored_sentence
from fairseq_syntax.syntax.parsers.batching import WINDOW, chunks
from fairseq_syntax.syntax.parsers.interface import Parser
from fairseq_syntax.syntax.parsers.pretrained import PretrainedEncoder

logger = logging.getLogger(__name__)


class LayerMaker:
    def __init__(self, options: PrepareOptions, plan: Plan) -> None:
        self.options, self.plan, self.manifest = options, plan, plan.manifest
        self.destination = Path(options.destdir)
        self.drafts: dict[tuple[str, str], Draft] = {}  # by split and layer
        self.cutter = cache(plan.cutter)

    def parser(self, fingerprint: str) -> Parser:
        parser = self.plan.parser(fingerprint).to(best_device(self.options.cpu))
        if (encoder := parser.torch_encoder) and isinstance(encoder.module, PretrainedEncoder):
            encoder.module.parses_in_bfloat16 = self.options.parser_precision == "bf16"
        return parser

    def add_words(self, split: str) -> None:
        """Make a split's `words` layer. If the words have changed, its other layers must be made again."""
        entry = self.manifest.splits[split]
        before = entry.layers.get(WORDS)
        draft = self.drafts[split, WORDS] = Draft(self.destination / STAGING / f"{split}-{WORDS}")
        with progress(self._text(split), f"{split} {WORDS}", entry.sentences) as shown:
            for chunk in chunks(shown):
                draft.add([words_record(sentence) for sentence in chunk])
        entry.layers[WORDS] = StoredLayer(draft.fingerprint(), draft.journal.fields)
        if entry.layers[WORDS] != before:
            entry.layers = {WORDS: entry.layers[WORDS]}

    def add_layers(self) -> list[str]:
        """Make the missing layers, and return a line of report for each split of each one."""
        specs = self.manifest.layers
        try:  # files first, so that a fault in one shows before hours of parsing
            report = self._add_layers([name for name, spec in specs.items() if not spec.parser])
        except InputError:
            for draft in self.drafts.values():
                draft.discard()
            raise
        return report + self._add_layers([name for name, spec in specs.items() if spec.parser])

    def parse_shard(self, shard_id: int, num_shards: int) -> int:
        """Parse every `num_shards`-th chunk that is still to be parsed, and return how many sentences those have."""
        parsed = 0
        for split, entry in self.manifest.splits.items():
            annotators = {
                name: ParserAnnotator(LAYERS[kind_of(name)](spec), self.parser(spec.parser), self.cutter(spec.parser))
                for name, spec in self.manifest.layers_of(split).items()
                if spec.parser and name not in entry.layers
            }
            text = self._text(split) if split in self.options.prefixes() else self._stored_words(split)
            with progress(text, f"{split} shard {shard_id}", entry.sentences) as shown:
                for sentences in itertools.islice(chunks(shown), shard_id, None, num_shards) if annotators else ():
                    self._parse_ahead(Chunk(sentences), annotators)
                    parsed += len(sentences)
        return parsed

    def _parse_ahead(self, chunk: Chunk, annotators: dict[str, ParserAnnotator]) -> None:
        folder = self.destination / UNFINISHED
        paths = {name: chunk_file(folder, each.layer, chunk.words(each.cutter)) for name, each in annotators.items()}
        for name, answers in chunk.answers({name: annotators[name] for name in paths if not paths[name].exists()}):
            save_chunk(paths[name], annotators[name].layer, answers)

    def _add_layers(self, names: list[str]) -> list[str]:
        splits = self.manifest.splits
        first = min(splits, key=lambda split: split != "train")  # labels come from the training split, if any
        learners = {name for name in names if self._restart_labels(name, first)}
        report: dict[str, list[str]] = {name: [] for name in names}
        for split in sorted(splits, key=lambda split: split != first):
            lacking = self.manifest.layers_of(split).keys() - splits[split].layers.keys()
            missing = [name for name in names if name in lacking]
            annotators = {name: self._annotator(split, name, name in learners and split == first) for name in missing}
            self._fill(split, annotators)
            for name, annotator in annotators.items():
                annotator.finish()
                draft = self.drafts[split, name]
                splits[split].layers[name] = StoredLayer(draft.fingerprint(), draft.journal.fields, annotator.scored)
                report[name].append(f"{split} {name}: {_describe(annotator.layer)}")
        return [line for lines in report.values() for line in lines]

    def _restart_labels(self, name: str, first: str) -> bool:
        """Empty a layer's labels if it is to learn them from the split `first`, and tell whether it is."""
        spec = self.manifest.layers[name]
        inherits = name in self.plan.fixed_labels or (first != "train" and bool(spec.labels))
        if inherits or name in self.manifest.splits[first].layers:
            return False
        if spec.labels:  # the other splits hold ids of the old labels
            self.plan.forget(name)
        spec.labels, spec.has_subwords = [], False
        return True

    def _annotator(self, split: str, name: str, learns: bool) -> Annotator:
        """Open a layer's draft, and return the annotator that goes on where that ends."""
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
            annotator.skip(self._stored_words(split, 0, journal.sentences))
        return annotator

    def _fill(self, split: str, annotators: dict[str, Annotator]) -> None:
        """Annotate a split for all these layers at once. After an interruption, those behind catch up first."""
        done = {name: self.drafts[split, name].journal.sentences for name in annotators}
        for start, stop in itertools.pairwise(sorted({*done.values(), self.manifest.splits[split].sentences})):
            behind = {name: annotator for name, annotator in annotators.items() if done[name] <= start}
            with progress(
                self._stored_words(split, start, stop), f"{split} {', '.join(behind)}", stop - start
            ) as shown:
                for sentences in chunks(shown):
                    for name, records in Chunk(sentences).annotate(behind):
                        _add_records(self.drafts[split, name], behind[name].layer, records)

    def _text(self, split: str) -> Iterator[Sentence]:
        return self.plan.texts.source(self.manifest.splits[split].prefix)

    def _stored_words(self, split: str, start: int = 0, stop: int | None = None) -> Iterator[Sentence]:
        entry, draft = self.manifest.splits[split], self.drafts.get((split, WORDS))
        folder = draft.folder if draft else self.destination / self.manifest.layer_folder(split, WORDS)
        store = Store(folder, entry.layers[WORDS].fields, entry.sentences)
        for index in range(len(store))[start:stop]:
            yield stored_sentence(store[index], *self.manifest.splitting)


def _add_records(draft: Draft, layer: Layer, records: list[Record]) -> None:
    spans = np.concatenate([record["word_tokens"] for record in records])
    layer.counts["words"] += len(spans)
    if layer.learns_labels and (np.diff(spans) > 1).any():
        layer.spec.has_subwords = draft.journal.has_subwords = True
    draft.add(records)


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
