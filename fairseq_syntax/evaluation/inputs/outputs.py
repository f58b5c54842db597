"""Reading a system's translations, as `fairseq-generate` prints them or as plain text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.corpus.text.pipeline import Pipeline
from fairseq_syntax.corpus.text.spellings import quoted
from fairseq_syntax.corpus.text.subwords import join_subwords
from fairseq_syntax.corpus.text.words import SENTENCEPIECE_MARKER, check_subwords, split_sentence
from fairseq_syntax.evaluation.inputs.plain_text import plain_line
from fairseq_syntax.evaluation.inputs.source_lines import shows_source
from fairseq_syntax.evaluation.inputs.texts import Text, filled_length, lines_of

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
    line_numbers: Sequence[int]  # where each translation stands in its file
    tagged: Tagged = field(default_factory=dict)  # empty for plain text


def read_text(path: Text, subwords: str) -> list[str]:
    """Read plain text, and join its subwords."""
    return joined(list(lines_of(path)), subwords, path)


def read_output(
    path: Text, source: list[str], source_path: Text, subwords: str, target: Pipeline | None = None, spare: int = 0
) -> Output:
    """Read one translation for each line of `source`, in its order and without subwords.

    With the `target`'s pipeline, fairseq's tokens become plain text, and a plain file stays as it is.
    The `spare` blank lines after the source's last sentence may have been translated too, and are left out.
    It is an `InputError` if a sentence is missing, or if any S- line is not its line of `source`.
    """
    lines = list(lines_of(path))
    tagged, numbers = _tagged_lines(lines, path)
    if not numbers:
        plain = _from_plain(lines, path, subwords, target)
        return Output(fitted(plain, path, len(source), source_path, spare), range(1, len(source) + 1))
    for (tag, index), number in numbers.items():
        if index >= len(source) + spare:
            raise InputError(
                f"{path}:{number}: {tag}-{index} is beyond the {len(source)} sentences of {source_path}. "
                "Is it another test set's?"
            )
    tag = _complete_tag(tagged, path, len(source), f" of {source_path}", target)
    printed = {index: line for index, line in tagged["S"].items() if index < len(source)}
    _check_source(printed, path, source, source_path, subwords)
    tagged |= {name: _with_score_column(tagged[name], path) for name in "HD"}
    translations = _from_tagged(tagged, tag, path, subwords, target)[: len(source)]
    return Output(translations, [numbers[tag, index] for index in range(len(source))], tagged)


def read_translations(path: Text, subwords: str, target: Pipeline | None) -> list[str]:
    """Read what `read_output` would, where there is no source to check it against."""
    lines = list(lines_of(path))
    tagged, numbers = _tagged_lines(lines, path)
    if not numbers:
        return _from_plain(lines, path, subwords, target)
    tag = _complete_tag(tagged, path, max(index for _, index in numbers) + 1, "", target)
    return _from_tagged(tagged | {tag: _with_score_column(tagged[tag], path)}, tag, path, subwords, target)


def fitted(lines: list[str], path: Text, sentences: int, source_path: Text | str, spare: int = 0) -> list[str]:
    """Return a line for each sentence. After those and the `spare` ones, the file may have only blank lines."""
    if len(lines) < sentences or filled_length(lines) > sentences + spare:
        count = len(lines) if len(lines) < sentences else filled_length(lines)
        raise InputError(f"{path} has {count} lines, but {source_path} has {sentences}. Each sentence needs one line.")
    return lines[:sentences]


def joined(lines: list[str], subwords: str, path: Text) -> list[str]:
    """Join the subwords of each line, after checking that they are of the stated kind."""
    if subwords == "bpe":
        check_subwords([split_sentence(line) for line in lines[:SAMPLE]], subwords, Path(str(path)))
    return [join_subwords(line, subwords).rstrip() for line in lines]


def _tagged_lines(lines: list[str], path: Text) -> tuple[Tagged, dict[tuple[str, int], int]]:
    """Also return the number of each line, by its tag and sentence id."""
    matches = [(number, match) for number, line in enumerate(lines, 1) if (match := TAGGED.fullmatch(line))]
    tagged: Tagged = {tag: {} for tag in "SHDA"}
    numbers = {}
    # A line of plain text can be "H-1", but it has no tab after that.
    for number, match in matches if any(match[3] is not None for _, match in matches) else ():
        tag, index = match[1], int(match[2])
        if index in tagged[tag]:
            raise InputError(
                f"{path}:{number}: {tag}-{index} is repeated. Give one run's output, made without --nbest."
            )
        tagged[tag][index], numbers[tag, index] = match[3] or "", number
    return tagged, numbers


def _complete_tag(tagged: Tagged, path: Text, sentences: int, of_source: str, target: Pipeline | None) -> str:
    """Choose the lines that hold the translations, and check that no sentence lacks one."""
    # D- lines are detokenized, if fairseq was told how. A pipeline does that itself, from the H- lines.
    tag = "D" if tagged["D"] and not (target and tagged["H"]) else "H"
    if missing := sentences - sum(index < sentences for index in tagged[tag]):
        first = next(index for index in range(sentences) if index not in tagged[tag])
        raise InputError(
            f"{path} has no {tag}-{first} line: {missing} of the {sentences} sentences{of_source} are missing. "
            "Did fairseq-generate finish, and on this test set?"
        )
    return tag


def _from_tagged(tagged: Tagged, tag: str, path: Text, subwords: str, target: Pipeline | None) -> list[str]:
    texts = [row.partition("\t")[2] for _, row in sorted(tagged[tag].items())]
    if not target:
        return joined(texts, subwords, path)
    # After --remove-bpe no marker is left, and the spaces between words must not be taken for those between pieces.
    shown = chain(texts, tagged["S"].values() if tag == "H" else ())
    is_joined = target.subwords == "sentencepiece" and not any(SENTENCEPIECE_MARKER in line for line in shown)
    return [plain_line(text, target, is_joined) for text in texts]


def _from_plain(lines: list[str], path: Text, subwords: str, target: Pipeline | None) -> list[str]:
    _check_plain(lines[: filled_length(lines)], path)
    return joined(lines, "none" if target else subwords, path)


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
