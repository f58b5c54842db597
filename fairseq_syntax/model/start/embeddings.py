"""Reads the files of --encoder-embed-path and --decoder-embed-path, which have a word and its vector on each line."""

import logging
import re
from pathlib import Path

import torch
from fairseq.data import Dictionary
from torch import nn

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import read_rows
from fairseq_syntax.common.progress import progress

logger = logging.getLogger(__name__)

COLUMN = re.compile(r"[^ \t]+")  # a word may hold any other white space
HEADER = re.compile(r"[ \t]*[0-9]+[ \t]+[0-9]+[ \t]*")  # the number of words and their size


@torch.no_grad()
def load_embeddings(path: Path, table: nn.Embedding, dictionary: Dictionary, side: str) -> None:
    """Copy the file's vectors into `table`.

    Tokens that the file lacks keep their random start. `side` is encoder or decoder.
    """
    found, size_is_right = set(), False
    for number, line in progress(read_rows(path), f"reading {path.name}"):
        word, *numbers = COLUMN.findall(line) or [""]
        is_header = number == 1 and HEADER.fullmatch(line)
        size_is_right |= (int(numbers[0]) if is_header else len(numbers)) == table.embedding_dim
        if word not in dictionary.indices or is_header:
            continue
        # Skip an entry of several words. If its second word is a number, only the earlier lines can tell it from a
        # vector of the wrong size.
        if len(numbers) > table.embedding_dim and (size_is_right or not _is_number(numbers[0])):
            continue
        if wrong := [text for text in numbers if not _is_number(text)]:
            raise InputError(f"{path}:{number}: {wrong[0]!r} is no finite number. Mend or remove this line.")
        if len(numbers) != table.embedding_dim:
            raise InputError(
                f"{path}:{number}: {word!r} has {len(numbers)} numbers, but --{side}-embed-dim is "
                f"{table.embedding_dim}. Make the two equal."
            )
        table.weight[dictionary.index(word)] = torch.tensor([float(text) for text in numbers])
        found.add(word)
    if not found:
        raise InputError(f"{path} has none of the {side}'s tokens. Check --{side}-embed-path.")
    logger.info("%s has vectors for %d of the %s's %d tokens", path, len(found), side, len(dictionary))


def _is_number(text: str) -> bool:
    try:
        return abs(float(text)) <= torch.finfo(torch.float32).max
    except ValueError:
        return False
