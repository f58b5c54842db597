"""Verifying a whole data-bin: every file, and every sentence of every layer against the binarized text."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from fairseq.data import Dictionary
from fairseq.data.indexed_dataset import MMapIndexedDataset

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.progress import progress
from fairseq_syntax.common.storage import fingerprint_files
from fairseq_syntax.corpus.text.words import Sentence
from fairseq_syntax.syntax.aligning.alignment import TextMismatchError, align
from fairseq_syntax.syntax.data_bin.binarized import load_dictionary, source_files, target_files
from fairseq_syntax.syntax.data_bin.layers import LAYERS
from fairseq_syntax.syntax.data_bin.layers.base import alignment_fields
from fairseq_syntax.syntax.data_bin.manifest import WORDS, kind_of
from fairseq_syntax.syntax.data_bin.reading import DataBin
from fairseq_syntax.syntax.data_bin.records import Record, stored_sentence, unpack_strings
from fairseq_syntax.syntax.data_bin.reserved_tokens import clean_line


def check_data_bin(path: Path) -> Iterator[str]:
    """Check the data-bin and yield a line of report for each split. The first fault raises an error."""
    data_bin = DataBin.prepared(path)
    for fingerprint in sorted(data_bin.manifest.parsers_in_use()):
        data_bin.parser(fingerprint)
    for split, entry in data_bin.manifest.splits.items():
        names = [WORDS, *data_bin.manifest.layers_of(split)]
        data_bin.check_text(split)
        data_bin.check_pair(split)
        for name in names:
            data_bin.check_layer(split, name)
        _check_target(data_bin, split)
        _check_sentences(data_bin, split)
        yield f"{split}: all {entry.sentences} sentences are right in {', '.join(names)}"


def _open(data_bin: DataBin, files: list[str]) -> tuple[MMapIndexedDataset, Dictionary]:
    text, _, dictionary = (data_bin.path / name for name in files)
    return MMapIndexedDataset(str(text.with_suffix(""))), load_dictionary(dictionary, "Copy it again.")


def _check_target(data_bin: DataBin, split: str) -> None:
    """Refuse a target that was binarized anew. Training accepts one, but this check cannot vouch for its order."""
    files, recorded = target_files(*data_bin.languages, split), data_bin.manifest.splits[split].binarized
    for path in (data_bin.path / name for name in files if files[0] in recorded):
        if not path.exists() or fingerprint_files(path) != recorded[path.name]:
            raise InputError(
                f"{path} is missing, or changed after it was prepared. Copy it again, or prepare it from the "
                f"text that you mean with: {data_bin.prepare_command(split=split)}"
            )
    if (data_bin.path / files[0]).exists():
        text, dictionary = _open(data_bin, files)
        for index in range(len(text)):
            if (ids := text[index].numpy())[-1] != dictionary.eos() or ids.max() >= len(dictionary):
                raise InputError(
                    f"{data_bin.path / files[0]}: sentence {index + 1} does not fit {files[2]}. Binarize it again."
                )


def _check_sentences(data_bin: DataBin, split: str) -> None:
    manifest = data_bin.manifest
    text, dictionary = _open(data_bin, source_files(*data_bin.languages, split))
    layers = {name: LAYERS[kind_of(name)](spec) for name, spec in manifest.layers_of(split).items()}
    stores = {name: data_bin.store(split, name) for name in (WORDS, *layers)}
    with_multiwords = {
        name
        for name, spec in manifest.layers.items()
        if kind_of(name) == "dependency" or spec.parser in manifest.tokenizers
    }
    for index in progress(range(len(text)), f"checking {split}"):
        sentence = stored_sentence(stores[WORDS][index], *manifest.splitting)
        ids = [*map(dictionary.index, clean_line(sentence.tokens).split()), dictionary.eos()]
        for name, store in stores.items():
            record, layer = store[index], layers.get(name)
            if ids != text[index].tolist() or not _is_aligned(record, sentence, name in with_multiwords):
                fault = "is not the binarized text's"
            elif layer and not layer.is_well_formed(record):
                fault = f"is no well-formed {kind_of(name)} record"
            else:
                continue
            raise InputError(
                f"{data_bin.path / manifest.layer_folder(split, name)}: sentence {index + 1} {fault}. "
                f"Delete this folder, and make it again with: {data_bin.prepare_command(split=split)}"
            )


def _is_aligned(record: Record, sentence: Sentence, may_have_multiwords: bool) -> bool:
    words, owners, spans = unpack_strings(record["words"]), record["token_words"], record["word_tokens"]
    try:
        expected = alignment_fields(words, align(sentence, words))
    except TextMismatchError:
        # A multiword token's spelling is not stored. It shows as words that share their tokens.
        fits = (len(owners), len(spans)) == (len(sentence.tokens), len(words))
        shared = may_have_multiwords and bool((spans[1:] == spans[:-1]).all(1).any())
        return fits and shared and owners.max() < len(words) and spans.max() <= len(owners)
    return all(np.array_equal(record[name], rows) for name, rows in expected.items())
