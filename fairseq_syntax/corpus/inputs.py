"""The corpora that a user names: the values of their flags, their files and their text."""

import argparse
import logging
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from fairseq_syntax.corpus.annotation import annotation_files
from fairseq_syntax.corpus.corpus import Languages, Row, warn_of_unread
from fairseq_syntax.corpus.locating import SplitFiles, locate, other_splits_beside
from fairseq_syntax.corpus.text.tags import USUAL_TAGS

logger = logging.getLogger(__name__)

BRACKETED_TAG = re.compile(r"<[\w=-]+>|\[[\w=-]+\]|__[\w-]+__")
FAIRSEQ_SYMBOLS = ("<s>", "<unk>", "<pad>")


@dataclass(frozen=True)
class MoreData:
    path: Path
    tag: str | None = None

    def __str__(self) -> str:
        return f"{self.path}:{self.tag}" if self.tag else str(self.path)


@dataclass(frozen=True)
class Text:
    """One split of one corpus, as it is about to be read."""

    name: str
    rows: Iterable[Row]
    source_file: Path  # annotation lies beside this name
    tag: str | None = None


def more_data(text: str) -> MoreData:
    """Read FILE_OR_FOLDER[:TAG]. A bare name gets brackets, or it would be taken for the sentence's first word."""
    path, _, tag = text.rpartition(":")
    if not path or "/" in tag or os.path.exists(text):  # noqa: PTH110 (a name that is too long is no error)
        return MoreData(Path(text))
    if not (re.fullmatch(USUAL_TAGS, tag) or BRACKETED_TAG.fullmatch(tag)):
        bare, tag = tag, f"<{tag}>"
        if not BRACKETED_TAG.fullmatch(tag):
            raise argparse.ArgumentTypeError(f"{bare!r} is no tag. Give one word after the colon, such as BT.")
    if tag in FAIRSEQ_SYMBOLS:
        raise argparse.ArgumentTypeError(f"{tag} has a meaning of its own in fairseq. Choose another tag.")
    return MoreData(Path(path), tag)


def encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, UnicodeError):
        raise argparse.ArgumentTypeError(f"{name!r} is no encoding. Give one such as cp1252 or utf-16.") from None
    return name


def corpus_files(path: Path, languages: Sequence[str]) -> list[Path]:
    """List every file that is read for this corpus, with its annotation."""
    return _files_of(locate(path, (languages[0], languages[1])).values())


def read_corpus(path: Path, languages: Languages, encoding: str) -> dict[str, Text]:
    """Return train, and those of valid and the test sets that there are."""
    parts = locate(path, languages)
    if path.is_dir():
        warn_of_unread(parts["train"].text.parent, languages, _files_of(parts.values()))
    elif beside := other_splits_beside(parts["train"].files[0]):
        logger.warning("%s is read alone. To use %s too, name its folder.", path, ", ".join(beside))
    return {split: Text(_name(path), part.rows(languages, encoding), part.text) for split, part in parts.items()}


def read_more(given: MoreData, languages: Languages, encoding: str) -> Text:
    parts = locate(given.path, languages)
    train = parts.pop("train")
    if parts:
        logger.info("%s gives only its training pairs, and not %s", given.path, ", ".join(parts))
    return Text(_name(given.path), train.rows(languages, encoding), train.text, given.tag)


def _name(path: Path) -> str:
    """The name is printed, and a file's may have bytes that are no text in the locale."""
    return os.fsencode(path.name or path.resolve().name).decode(errors="replace")


def _files_of(parts: Iterable[SplitFiles]) -> list[Path]:
    return [path for part in parts for path in (*part.files, *annotation_files(part.text).values())]
