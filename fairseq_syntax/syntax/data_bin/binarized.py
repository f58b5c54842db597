"""fairseq's own files in a data-bin."""

import struct
from pathlib import Path

import numpy as np
from fairseq.data import Dictionary
from fairseq.data.indexed_dataset import MMapIndexedDataset

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.storage import fingerprint_files
from fairseq_syntax.syntax.data_bin.layer_files import check_size

INDEX_HEADER = struct.Struct("<7s11xQ")
OTHER_INDEXES = (b"TNTIDX\0\0", b"HUFFIDX\0")  # how fairseq's other formats start


def source_files(source_lang: str, target_lang: str, split: str) -> list[str]:
    """List the files that a split's layers depend on."""
    return _files(f"{split}.{source_lang}-{target_lang}", source_lang)


def target_files(source_lang: str, target_lang: str, split: str) -> list[str]:
    return _files(f"{split}.{source_lang}-{target_lang}", target_lang)


def _files(stem: str, language: str) -> list[str]:
    return [f"{stem}.{language}.bin", f"{stem}.{language}.idx", f"dict.{language}.txt"]


def fingerprint_split(folder: Path, source_lang: str, target_lang: str, split: str) -> dict[str, str]:
    names = [*source_files(source_lang, target_lang, split), *target_files(source_lang, target_lang, split)]
    return {name: fingerprint_files(folder / name) for name in names if (folder / name).exists()}


def count_sentences(index_file: Path) -> int | None:
    """Count the sentences of a text in the mmap format, after checking that both its files are whole.

    Return None for a text in another format.
    """
    with index_file.open("rb") as file:
        header = file.read(INDEX_HEADER.size)
    if header.startswith(OTHER_INDEXES):
        return None
    fix = f"Copy it again, or delete {index_file.with_suffix('.*')} and binarize this text again."
    magic, sentences = INDEX_HEADER.unpack(header.ljust(INDEX_HEADER.size))
    # Each sentence takes 12 bytes of the index, for its size and its pointer.
    if magic != b"MMIDIDX" or index_file.stat().st_size != INDEX_HEADER.size + 12 * sentences:
        raise InputError(f"{index_file} is damaged. {fix}")
    index = MMapIndexedDataset.Index(str(index_file))
    start, tokens = index[-1] if sentences else (0, 0)
    check_size(index_file.with_suffix(".bin"), int(start) + int(tokens) * np.dtype(index.dtype).itemsize, fix)
    return sentences


def load_dictionary(path: Path, fix: str) -> Dictionary:
    if not path.is_file():
        raise InputError(f"{path}: no such file. {fix}")
    try:
        return Dictionary.load(str(path))
    except Exception as error:  # fairseq raises several kinds, Exception itself among them
        cause = str(error).replace("\n", "")
        raise InputError(f"{path} is not a fairseq dictionary ({cause}). {fix}") from None


def unknown_share(path: Path) -> float:
    """Return the share of a binarized text's tokens that its dictionary lacks."""
    index = MMapIndexedDataset.Index(str(path.with_suffix(".idx")))
    ids = np.memmap(path, index.dtype, "r")
    return np.count_nonzero(ids == Dictionary().unk()) / max(len(ids) - len(index), 1)
