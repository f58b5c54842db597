"""Chunks that --shard-id runs have parsed ahead. The run that writes the data-bin takes them instead of parsing."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from fairseq_syntax.common.storage import damaged, fingerprint_values, write_atomically
from fairseq_syntax.syntax.aligning.cutting import WordCutter
from fairseq_syntax.syntax.data_bin.annotators import ParserAnnotator
from fairseq_syntax.syntax.data_bin.layers.base import Layer
from fairseq_syntax.syntax.data_bin.records import pack_strings
from fairseq_syntax.syntax.parsers.interface import Parser


def chunk_file(folder: Path, layer: Layer, sentences: list[list[str]]) -> Path:
    """Name a chunk's file after its words and how they are parsed, so that it can serve only its own text."""
    spec = layer.spec
    key = fingerprint_values([type(layer).__name__, spec.parser, spec.margin, spec.max_symbols, sentences])
    return folder / f"{key}.chunk"


def save_chunk(path: Path, layer: Layer, answers: list[Any]) -> None:
    own = type(layer)(replace(layer.spec, labels=[]), learns_labels=True)  # the data-bin's labels are not known yet
    annotations = own.accept(answers)
    counts = dict(own.counts)
    records = [own.encode(annotation) for annotation in annotations]
    arrays = {name: np.concatenate([record[name] for record in records]) for name in records[0]}
    rows = {name: [len(record[name]) for record in records] for name in arrays}
    notes = {"notes": json.dumps({"rows": rows, "labels": own.spec.labels, "counts": counts})}
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, safetensors.numpy.save(arrays, notes))


class MergingAnnotator(ParserAnnotator):
    """Takes the chunks that shards have parsed. A chunk's file is deleted once its records are stored."""

    def __init__(self, layer: Layer, parser: Parser, folder: Path, cutter: WordCutter | None = None) -> None:
        super().__init__(layer, parser, cutter)
        self.folder = folder
        self._taken: Path | None = None

    def parsed_ahead(self, sentences: list[list[str]]) -> list[Any] | None:
        self.finish()
        path = chunk_file(self.folder, self.layer, sentences)
        if not path.exists():
            return None
        try:
            with safetensors.safe_open(path, "numpy") as file:
                notes = json.loads(file.metadata()["notes"])
                fields = {n: np.split(file.get_tensor(n), np.cumsum(rows)[:-1]) for n, rows in notes["rows"].items()}
        except safetensors.SafetensorError:
            raise damaged(path) from None
        self._taken = path
        self.layer.counts.update(notes["counts"], merged=len(sentences))
        own = type(self.layer)(replace(self.layer.spec, labels=notes["labels"]))
        return [
            own.decode({"words": pack_strings(words)} | {name: rows[index] for name, rows in fields.items()})
            for index, words in enumerate(sentences)
        ]

    def finish(self) -> None:
        if self._taken:
            self._taken.unlink(missing_ok=True)
        self._taken = None
