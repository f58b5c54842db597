"""Reading a system's translations, as `fairseq-generate` prints them or as plain text."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from fairseq_syntax.errors import InputError
from fairseq_syntax.evaluation.source_lines import shows_source
from fairseq_syntax.evaluation.texts import Text, lines_of
from fairseq_syntax.syntax.spellings import quoted
from fairseq_syntax.syntax.words import check_subwords, split_sentence
from fairseq_syntax.text.subwords import join_subwords

TAGGED = re.compile(r"([SHDA])-([0-9]{1,9})(?:\t(.*))?", re.DOTALL)
SPACED_TAG = re.compile(r"[SHD]-[0-9]+ ")
SCORE = r"(?:-?[0-9]+(?:\.[0-9]+)?(?:e[-+]?[0-9]+)?|-?inf|nan)"
SCORE_COLUMN = re.compile(rf"{SCORE}\t")
SCORE_ALONE = re.compile(rf"(?![0-9]+$){SCORE}")  # a whole number without a sign is a translation, such as a year
SAMPLE = 100  # this many lines show which subwords a file has
QUOTED = 60  # a message shows this many characters of a sentence
Tagged = dict[str, dict[int, str]]  # what follows each tag and sentence id


@dataclass
class Output:
    translations: list[str]
    tagged: Tagged = field(default_factory=dict)  # empty for plain text


def read_text(path: Text, subwords: str) -> list[str]:
    """Read plain text, and join its subwords."""
    return joined(list(lines_of(path)), subwords, path)


def read_output(path: Text, source: list[str], source_path: Text, subwords: str) -> Output:
    """Read one translation for each line of `source`, in its order and without subwords.

    It is an `InputError` if a sentence is missing, or if any S- line is not its line of `source`.
    """
    lines = list(lines_of(path))
    tagged = _tagged_lines(lines, path, len(source), source_path)
    if not any(tagged.values()):
        _check_plain(lines, path)
        check_length(lines, path, source, source_path)
        return Output(joined(lines, subwords, path))
    tag = "D" if tagged["D"] else "H"  # D- lines are detokenized, if fairseq was told how
    if missing := [index for index in range(len(source)) if index not in tagged[tag]]:
        raise InputError(
            f"{path} has no {tag}-{missing[0]} line: {len(missing)} of the {len(source)} sentences of {source_path} "
            "are missing. Did fairseq-generate finish, and on this test set?"
        )
    _check_source(tagged["S"], path, source, source_path, subwords)
    tagged |= {name: _with_score_column(tagged[name], path) for name in "HD"}
    texts = [tagged[tag][index].partition("\t")[2] for index in range(len(source))]
    return Output(joined(texts, subwords, path), tagged)


def check_length(lines: list[str], path: Text, source: list[str], source_path: Text) -> None:
    if len(lines) != len(source):
        raise InputError(
            f"{path} has {len(lines)} lines, but {source_path} has {len(source)}. Each sentence needs one line."
        )


def joined(lines: list[str], subwords: str, path: Text) -> list[str]:
    """Join the subwords of each line, after checking that they are of the stated kind."""
    if subwords == "bpe":
        check_subwords([split_sentence(line) for line in lines[:SAMPLE]], subwords, Path(str(path)))
    return [join_subwords(line, subwords).rstrip() for line in lines]


def _tagged_lines(lines: list[str], path: Text, sentences: int, source_path: Text) -> Tagged:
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


def _with_score_column(rows: dict[int, str], path: Text) -> dict[int, str]:
    """Give an empty score to the lines that have lost theirs, as after `cut -f1,3`."""
    if any(map(SCORE_COLUMN.match, rows.values())):
        # An editor strips the tab after the score of an empty translation.
        return {index: row if SCORE_COLUMN.match(f"{row}\t") else f"\t{row}" for index, row in rows.items()}
    if rows and all(map(SCORE_ALONE.fullmatch, rows.values())):
        raise InputError(f"{path} has scores but no translations. Give the output as fairseq-generate printed it.")
    return {index: f"\t{row}" for index, row in rows.items()}


def _check_plain(lines: list[str], path: Text) -> None:
    """Refuse what is left of fairseq's output, whose ids or scores would otherwise be scored as words."""
    for pattern, problem in ((SPACED_TAG, "an id and a space in place of a tab"), (SCORE_COLUMN, "a number and a tab")):
        if len(lines) > 1 and all(map(pattern.match, lines)):
            raise InputError(
                f"{path}:1: every line starts with {problem}. "
                "Give the output as fairseq-generate printed it, or the translations alone."
            )


def _check_source(printed: dict[int, str], path: Text, source: list[str], source_path: Text, subwords: str) -> None:
    """Two test sets can be equally long, so the number of lines proves nothing."""
    if not any(printed.values()):  # `cut -f1,3` leaves S- lines without their text
        return
    if others := [index for index in sorted(printed) if not shows_source(printed[index], source[index], subwords)]:
        index = others[0]
        raise InputError(
            f"{path} does not translate {source_path}: {len(others)} of its {len(printed)} S- lines have other text. "
            f"S-{index} is {_start(printed[index])}, but {source_path}:{index + 1} is {_start(source[index])}. "
            "Give the source that was translated, or translate this one."
        )


def _start(line: str) -> str:
    return quoted(line[:QUOTED] + "…" * (len(line) > QUOTED))
