"""Scores that another tool, such as COMET, has given to each sentence."""

import math
import re
from collections import defaultdict

import numpy as np

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.corpus.text.spellings import quoted
from fairseq_syntax.evaluation.inputs.options import METRICS, CompareOptions
from fairseq_syntax.evaluation.inputs.texts import Text, filled_length, lines_of
from fairseq_syntax.evaluation.scoring.metrics import MeanMetric
from fairseq_syntax.evaluation.scoring.significance import Scored

COMET_LINE = re.compile(r"(.*)\tSegment ([0-9]{1,9})\tscore: (.*)")  # the translation's file, the sentence, its score


def score_from_files(options: CompareOptions, sentences: int, spare: int) -> dict[str, dict[str, Scored]]:
    """Read the sentence scores of every system, and return them by system and by metric."""
    for name in set(options.smaller_is_better) - options.sentence_scores.keys():
        raise InputError(f'"{name}" has no sentence scores, so --smaller-is-better cannot apply to it.')
    scored: dict[str, dict[str, Scored]] = {system: {} for system in options.systems}
    for name, files in options.sentence_scores.items():
        if name in METRICS.values():
            raise InputError(f"{name} is a metric of fairseq-syntax. Give the other tool's scores another name.")
        sign, better = (-1, "smaller") if name in options.smaller_is_better else (1, "larger")
        metric = MeanMetric(name, f"the mean of the given sentence scores; {better} is better", sign)
        for system, outputs in options.systems.items():
            runs = [run for text in files.get(system, ()) for run in read_sentence_scores(text, sentences, spare)]
            if len(runs) != len(outputs):
                raise InputError(
                    f"{system} has {len(outputs)} output(s), but {name} scores for {len(runs)}. "
                    "Every system needs scores for each of its seeds."
                )
            scored[system][name] = Scored(metric, np.stack([runs, np.ones_like(runs)], -1))
    return scored


def read_sentence_scores(text: Text, sentences: int, spare: int = 0) -> list[list[float]]:
    """Read one number from each line, or read what `comet-score` printed, which may cover several translations.

    The `spare` blank lines at the end of the test set may have scores, which are left out.
    """
    lines = list(lines_of(text))
    segments = [(number, match) for number, line in enumerate(lines, 1) if (match := COMET_LINE.fullmatch(line))]
    runs: dict[str, dict[int, float]] = defaultdict(dict)
    for number, match in segments:
        if int(match[2]) in runs[match[1]]:
            raise InputError(f"{text}:{number}: segment {match[2]} is repeated. Give the output of one comet-score.")
        runs[match[1]][int(match[2])] = _number(match[3], text, number)
    if not segments:
        runs[""] = {index: _number(line, text, index + 1) for index, line in enumerate(lines[: filled_length(lines)])}
    for scores in runs.values():
        if not sentences <= len(scores) <= sentences + spare:
            raise InputError(f"{text} has scores for {len(scores)} sentences, but the test set has {sentences}.")
        if max(scores) >= len(scores):
            raise InputError(f"{text} has a segment {max(scores)}, but the last sentence is number {sentences - 1}.")
    return [[scores[index] for index in range(sentences)] for scores in runs.values()]


def _number(field: str, text: Text, line: int) -> float:
    try:
        if math.isfinite(value := float(field)):
            return value
    except ValueError:
        pass
    raise InputError(
        f"{text}:{line}: {quoted(field[:60])} is no score. "
        "Give one number such as 0.85 on each line, or what comet-score prints without --only_system."
    )
