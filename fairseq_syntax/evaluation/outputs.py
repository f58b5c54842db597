"""Reading a system's translations, as `fairseq-generate` prints them or as plain text."""

import logging
import re
from dataclasses import dataclass, field
from pathlib import Path

from fairseq_syntax.errors import InputError
from fairseq_syntax.syntax.alignment import fold
from fairseq_syntax.syntax.files import read_rows
from fairseq_syntax.syntax.words import check_subwords, split_sentence
from fairseq_syntax.text.subwords import join_subwords

logger = logging.getLogger(__name__)

TAGGED = re.compile(r"([SHDA])-([0-9]{1,9})(?:\t(.*))?", re.DOTALL)
SAMPLE = 100  # lines that show which subwords a file has
Tagged = dict[str, dict[int, str]]  # by tag and sentence id, what follows them


@dataclass
class Output:
    translations: list[str]
    tagged: Tagged = field(default_factory=dict)  # empty for plain text


def read_text(path: Path, subwords: str) -> list[str]:
    return joined([line for _, line in read_rows(path)], subwords, path)


def read_output(path: Path, source: list[str], source_path: Path, subwords: str) -> Output:
    """One translation for each line of `source`, in its order and without subwords."""
    lines = [line for _, line in read_rows(path)]
    tagged = _tagged_lines(lines, path, len(source), source_path)
    if not any(tagged.values()):
        check_length(lines, path, source, source_path)
        return Output(joined(lines, subwords, path))
    tag = "D" if tagged["D"] else "H"  # D- lines are detokenized, if fairseq was told how
    if missing := [index for index in range(len(source)) if index not in tagged[tag]]:
        raise InputError(
            f"{path} has no {tag}-{missing[0]} line: {len(missing)} of the {len(source)} sentences of {source_path} "
            "are missing. Did fairseq-generate finish, and on this test set?"
        )
    _check_source(tagged["S"], source, subwords, f"{path} does not seem to translate {source_path}")
    texts = [tagged[tag][index].partition("\t")[2] for index in range(len(source))]  # the score comes first
    return Output(joined(texts, subwords, path), tagged)


def check_length(lines: list[str], path: Path, source: list[str], source_path: Path) -> None:
    if len(lines) != len(source):
        raise InputError(
            f"{path} has {len(lines)} lines, but {source_path} has {len(source)}. Each sentence needs one line."
        )


def joined(lines: list[str], subwords: str, path: Path) -> list[str]:
    if subwords == "bpe":
        check_subwords([split_sentence(line) for line in lines[:SAMPLE]], subwords, path)
    return [join_subwords(line, subwords).rstrip() for line in lines]


def _tagged_lines(lines: list[str], path: Path, sentences: int, source_path: Path) -> Tagged:
    matches = [(number, match) for number, line in enumerate(lines, 1) if (match := TAGGED.fullmatch(line))]
    tagged: Tagged = {tag: {} for tag in "SHDA"}
    # A line of plain text can be "H-1", but it has no tab after that.
    for number, match in matches if any(match[3] is not None for _, match in matches) else ():
        tag, index = match[1], int(match[2])
        if index in tagged[tag]:
            raise InputError(
                f"{path}:{number}: {tag}-{index} is repeated. Give one run's output, made without --nbest."
            )
        if index >= sentences:
            raise InputError(
                f"{path}:{number}: {tag}-{index} is beyond the {sentences} sentences of {source_path}. "
                "Is it another test set's?"
            )
        tagged[tag][index] = match[3] or ""
    return tagged


def _check_source(printed: dict[int, str], source: list[str], subwords: str, problem: str) -> None:
    """Two test sets can be equally long. It only warns, since the source may be given in another script."""
    others = 0
    for index, line in printed.items():
        whole = fold("".join(split_sentence(source[index], "none").words))
        words = split_sentence(line, subwords).words
        others += not all(part in whole for word in words for part in fold(word).split("<unk>"))
    if others > len(printed) / 2:
        logger.warning("%s: %d of its %d S- lines have other words", problem, others, len(printed))
