"""What a parallel corpus is, and reading one that has a file for each language."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import File, read_rows
from fairseq_syntax.corpus.annotation import annotation_files
from fairseq_syntax.corpus.text.languages import base_language
from fairseq_syntax.corpus.text.pipeline import Pipeline

logger = logging.getLogger(__name__)

Row = dict[str, list[str]]  # one sentence, by language; a language can have several references
Languages = tuple[str, str]  # the source's code and the target's, as the user wrote them
Splits = dict[str, Iterator[Row]]  # train, valid, and the test sets, whose names begin with test


@dataclass(frozen=True)
class Corpus:
    about: str
    pipelines: Sequence[Pipeline] = ()  # how new text is made to look like it; none for the user's own
    read: Callable[[Path], Splits] | None = None  # the owner's layout
    tokenized: bool = False
    url: str | None = None
    checksums: dict[str, str] = field(default_factory=dict)  # SHA-256, by file name
    mirrors: dict[str, list[str]] = field(default_factory=dict)  # other addresses, by file name
    tokenized_languages: tuple[str, ...] = ()  # the sides that come tokenized, where not all do

    def comes_tokenized(self, language: str) -> bool:
        return self.tokenized or base_language(language) in self.tokenized_languages


def with_codes(rows: Iterator[Row], languages: Languages) -> Iterator[Row]:
    """Give a known corpus's rows the codes that the user wrote."""
    return ({code: row[base_language(code)] for code in languages} for row in rows)


def read_parallel(files: Mapping[str, Sequence[File]], encoding: str | None = None) -> Iterator[Row]:
    """Read files that have one line for each sentence. They are given by language."""
    paths = [path for group in files.values() for path in group]
    pairs = 0
    for lines in zip_longest(*(read_rows(path, encoding) for path in paths)):
        if None in lines:
            if not (with_text := [path for path, line in zip(paths, lines, strict=True) if line and line[1].strip()]):
                continue  # an empty line at the end of a file
            short, long = paths[lines.index(None)], with_text[0]
            raise InputError(f"{short} ends after line {pairs}, but {long} goes on. Each needs one line per pair.")
        pairs += 1
        texts = (text for _, text in lines)
        yield {language: [next(texts) for _ in group] for language, group in files.items()}


def read_renamed(folder: Path, languages: Sequence[str], valid: str, test: str) -> Splits:
    """Read NAME.LANG files whose owner has other names for the valid and test splits."""
    names = {"train": "train", "valid": valid, "test": test}
    files = {split: {code: [folder / f"{name}.{code}"] for code in languages} for split, name in names.items()}
    trees = (annotation_files(folder / f"{split}.{code}").values() for split in names for code in languages)
    warn_of_unread(folder, languages, chain(*trees, *(paths for sides in files.values() for paths in sides.values())))
    return {split: read_parallel(sides) for split, sides in files.items()}


def warn_of_unread(folder: Path, languages: Sequence[str], read: Iterable[Path]) -> None:
    """Name the files that look like part of the corpus, by a language or a split in their names, and are not used."""
    language = rf"(^|[._-])({'|'.join(map(re.escape, languages))})\d*($|[._-])"
    without_language = (
        r"^(train|valid|dev|test)[^.]*($|\.(ref|conll|ptb|forest|txt|src|tgt|json))|\.(tsv|csv|tmx|jsonl|parquet)($|\.)"
    )
    looks_like_corpus, used = re.compile(f"{language}|{without_language}", re.IGNORECASE), set(read)
    names = sorted(path.name for path in folder.iterdir() if path not in used and not path.name.startswith("."))
    # OPUS adds these to say which document each line is from.
    if unread := [name for name in names if looks_like_corpus.search(name) and not name.endswith((".ids", ".xml"))]:
        logger.warning(
            "these files of %s are not used: %s. In the plain layout a corpus is train.LANG, valid.LANG and "
            "testNAME.LANG, with further references in SPLIT.TARGET.1 and trees in SPLIT.SOURCE.conllu.",
            folder,
            ", ".join(unread),
        )
