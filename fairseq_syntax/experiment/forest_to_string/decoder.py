"""Decoding forests with Travatar."""

import os
from collections.abc import Iterable
from pathlib import Path

from fairseq_syntax.common.progress import progress
from fairseq_syntax.corpus.layout import write_lines
from fairseq_syntax.experiment.forest_to_string.notation import as_egret, as_text
from fairseq_syntax.experiment.forest_to_string.programs import output_of, run
from fairseq_syntax.experiment.forest_to_string.stages import (
    BINARIZATION,
    LANGUAGE_MODEL,
    LANGUAGE_MODEL_FILE,
    RULE_FILE,
    RULE_WORDS,
    RULES,
)
from fairseq_syntax.syntax.trees.forest import Forest

Weights = dict[str, float]


def prepare_input(folder: Path, model: Path, forests: Iterable[Forest], in_pieces: bool) -> None:
    """Write forests that have words, and the rules that can apply to them, which alone need to fit in memory."""
    write_lines(folder / "forests", (as_egret(forest, in_pieces) for forest in forests))
    for name, path in (("table.gz", Path(RULES, RULE_FILE)), ("lm", Path(LANGUAGE_MODEL, LANGUAGE_MODEL_FILE))):
        # The links are relative, because a model's folder may move while it holds this one.
        (folder / name).symlink_to(os.path.relpath((model / path).resolve(), folder.resolve()))
    keep = ["filter-rt.pl", "--src=forests", "--src-format=egret", f"--max-rule-len={RULE_WORDS}"]
    run(["gzip", "-dc"], keep, folder=folder, stdin="table.gz", stdout="rules")


def decode(folder: Path, weights: Weights, in_pieces: bool, threads: int, *options: object) -> list[str]:
    """The translation of each forest that `prepare_input` wrote to `folder`."""
    files = ["-tm_file", "rules", "-lm_file", "lm"]
    settings = ["-in_format", "egret", *BINARIZATION, "-weight_vals", format_weights(weights), "-threads", threads]
    command = ["travatar", "-config_file", os.devnull, *files, *settings, *options]  # it insists on such a file
    lines = output_of(command, folder=folder, stdin="forests")
    return [as_text(line.decode(), in_pieces) for line in progress(lines, "decoding")]


def format_weights(weights: Weights) -> str:
    return " ".join(f"{name}={value}" for name, value in sorted(weights.items()))
