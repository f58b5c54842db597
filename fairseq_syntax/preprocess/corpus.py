"""What a parallel corpus is, and the plain layout that every one can also be given in."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, takewhile, zip_longest
from pathlib import Path

from fairseq_syntax.errors import InputError
from fairseq_syntax.syntax.files import find_file, read_rows
from fairseq_syntax.text.pipeline import Pipeline

Row = dict[str, list[str]]  # one sentence, by language; a language can have several references
Splits = dict[str, Iterator[Row]]  # train, valid, and test or several test-NAME


@dataclass(frozen=True)
class Corpus:
    about: str
    pipelines: Sequence[Pipeline] = ()  # how new text is made to look like it; none for the user's own
    read: Callable[[Path], Splits] | None = None  # the owner's layout
    tokenized: bool = False
    url: str | None = None
    checksums: dict[str, str] = field(default_factory=dict)  # SHA-256, by file name


def read_parallel(files: dict[str, list[Path]]) -> Iterator[Row]:
    """Files with one line for each sentence, by language."""
    paths = [path for group in files.values() for path in group]
    for number, lines in enumerate(zip_longest(*map(read_rows, paths)), 1):
        if None in lines:
            short, long = paths[lines.index(None)], next(path for path, line in zip(paths, lines, strict=True) if line)
            raise InputError(f"{short} ends after line {number - 1}, but {long} goes on. Each needs one line per pair.")
        texts = (text for _, text in lines)
        yield {language: [next(texts) for _ in group] for language, group in files.items()}


def read_renamed(folder: Path, languages: Sequence[str], valid: str, test: str) -> Splits:
    """NAME.LANG files, whose owner has other names for dev and test."""
    return {
        split: read_parallel({language: [folder / f"{name}.{language}"] for language in languages})
        for split, name in {"train": "train", "valid": valid, "test": test}.items()
    }


def has_plain_layout(folder: Path, language: str) -> bool:
    return find_file(folder / f"valid.{language}") is not None


def read_plain(folder: Path, languages: Sequence[str]) -> Splits:
    """SPLIT.LANG, with further references in SPLIT.LANG.1, SPLIT.LANG.2 and so on."""
    test_set = re.compile(rf"(test(?:-[\w-]+)?)\.{re.escape(languages[0])}(?:\.gz)?")
    tests = sorted({match[1] for path in folder.iterdir() if (match := test_set.fullmatch(path.name))})
    return {
        split: read_parallel({language: _versions(folder / f"{split}.{language}") for language in languages})
        for split in ("train", "valid", *(tests or ["test"]))
    }


def _versions(path: Path) -> list[Path]:
    if not (first := find_file(path)):
        raise InputError(f"{path}: no such file. A corpus has train, valid and test in both languages.")
    return [first, *filter(None, takewhile(bool, (find_file(Path(f"{path}.{number}")) for number in count(1))))]
