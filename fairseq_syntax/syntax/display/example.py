"""Reading one sentence with all its layers back from a data-bin, and describing it as text."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from fairseq.data import Dictionary

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.syntax.data_bin.layers import LAYERS
from fairseq_syntax.syntax.data_bin.manifest import WORDS, kind_of
from fairseq_syntax.syntax.data_bin.reading import DataBin
from fairseq_syntax.syntax.data_bin.records import Record, unpack_strings
from fairseq_syntax.syntax.data_bin.reserved_tokens import clean_line
from fairseq_syntax.syntax.tree_files.brackets import format_brackets
from fairseq_syntax.syntax.trees.conversion import to_constituency
from fairseq_syntax.syntax.trees.dependency import DependencyTree
from fairseq_syntax.syntax.trees.forest import Forest
from fairseq_syntax.syntax.trees.linearization import forest_sequence, mixed_sequence


@dataclass
class ShownLayer:
    name: str
    record: Record
    annotation: Any
    scored: bool


@dataclass
class StoredSentence:
    tokens: list[str]  # after the dictionary, so with <unk>
    words: Record
    layers: list[ShownLayer]


def read_example(path: Path, split: str, index: int) -> StoredSentence:
    """Read the sentence with this index, which counts from 0, and decode each of its layers."""
    data_bin = DataBin.prepared(path)
    splits = data_bin.manifest.splits
    if split not in splits:
        raise InputError(f"{path} has no {split} split. It has {', '.join(splits)}.")
    if not 0 <= index < splits[split].sentences:
        raise InputError(f"--index {index} is out of range: {split} has sentences 0 to {splits[split].sentences - 1}.")
    data_bin.check_text(split)
    words = data_bin.store(split, WORDS)[index]
    dictionary = Dictionary.load(str(path / f"dict.{data_bin.manifest.source_lang}.txt"))
    tokens = [dictionary[dictionary.index(token)] for token in clean_line(unpack_strings(words["tokens"])).split()]
    layers = []
    for name, spec in data_bin.manifest.layers_of(split).items():
        record = data_bin.store(split, name)[index]
        annotation = LAYERS[kind_of(name)](spec).decode(record)
        layers.append(ShownLayer(name, record, annotation, splits[split].layers[name].scored))
    return StoredSentence(tokens, words, layers)


def describe(example: StoredSentence) -> str:
    """Describe the tokens, the words and each layer, as `fairseq-syntax show` prints them."""
    lines = [f"tokens: {' '.join(example.tokens)}", *_words(example.words)]
    for layer in example.layers:
        lines += ["", f"[{layer.name}]"]
        if _words(layer.record) != _words(example.words):
            lines += _words(layer.record)
        annotation = layer.annotation
        if isinstance(annotation, np.ndarray):
            lines.append(f"{len(annotation)} rows (the words, then the root) of {annotation.shape[1]} float16 values")
        elif isinstance(annotation, DependencyTree):
            rows = zip(annotation.words, annotation.heads, annotation.relations, strict=True)
            lines += [f"{number}\t{word}\t{head}\t{relation}" for number, (word, head, relation) in enumerate(rows, 1)]
            lines += _tree(to_constituency(annotation), layer.record, example.tokens)
        else:
            lines += _tree(annotation, layer.record, example.tokens) if kind_of(layer.name) == "constituency" else []
            symbols = [*forest_sequence(annotation), ("</s>", 0.5)]
            lines.append(f"{len(symbols)} symbols" + (", with their weights:" if layer.scored else ", without scores:"))
            lines += [f"{weight:.3f}\t{symbol}" if layer.scored else symbol for symbol, weight in symbols]
    return "\n".join(lines)


def _words(record: Record) -> list[str]:
    owners = " ".join(str(word + 1) for word in record["token_words"].tolist())
    return [f"words: {' '.join(unpack_strings(record['words']))}", f"each token's word: {owners}"]


def _tree(tree: Forest, record: Record, tokens: list[str]) -> list[str]:
    leaves: list[list[str]] = [[] for _ in tree.words]
    for token, word in zip(tokens, record["token_words"].tolist(), strict=True):
        leaves[word].append(token)
    return [f"brackets: {format_brackets(tree)}", f"mixed sequence: {' '.join(mixed_sequence(tree, leaves))}"]
