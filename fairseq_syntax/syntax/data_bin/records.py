"""A record is one sentence of a layer, as named arrays. docs/formats.md lists the fields."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from fairseq_syntax.corpus.text.words import Sentence, split_sentence

Record = dict[str, np.ndarray]
UNKNOWN_LABEL = 0  # a layer's labels count from 1


def pad_rows(rows: Sequence[np.ndarray], width: int | None = None, dtype: type = np.int64) -> Tensor:
    """Pad arrays [length, ...] with zeros on the right, into [batch, width or the longest, ...]."""
    batch: np.ndarray = np.zeros((len(rows), width or max(map(len, rows)), *rows[0].shape[1:]), dtype=dtype)
    for padded, row in zip(batch, rows, strict=True):
        padded[: len(row)] = row
    return torch.from_numpy(batch)


def token_words(record: Record) -> np.ndarray:
    """Return each token's word. EOS comes last, and is a word of its own after the others."""
    return np.append(record["token_words"], len(record["word_tokens"]))


def word_tokens(record: Record) -> np.ndarray:
    """Return each word's span of tokens, and then that of EOS: [words + 1, 2]."""
    eos = len(record["token_words"])
    return np.concatenate([record["word_tokens"], [[eos, eos + 1]]])


def parents(record: Record) -> np.ndarray:
    """Return each word's head, counted from 0. EOS comes last, stands for the virtual root, and is its own parent."""
    return (np.append(record["heads"], 0) - 1) % (len(record["heads"]) + 1)


def pack_strings(strings: Sequence[str]) -> np.ndarray:
    return np.frombuffer("\n".join(strings).encode(), dtype=np.uint8)


def unpack_strings(packed: np.ndarray) -> list[str]:
    return packed.tobytes().decode().split("\n") if len(packed) else []


def stored_sentence(words: Record, subwords: str, respells: bool = True) -> Sentence:
    """Rebuild a sentence from its record in the `words` layer."""
    sentence = split_sentence(" ".join(unpack_strings(words["tokens"])), subwords, respells)
    sentence.raw = words["raw"].tobytes().decode() if "raw" in words else None
    return sentence
