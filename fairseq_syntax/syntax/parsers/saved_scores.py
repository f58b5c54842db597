"""A parser's scores on held-out trees, which lie in its folder for reports. They are no part of the parser."""

import json
from pathlib import Path

from fairseq_syntax.common.storage import damaged, write_atomically

SCORES, PRINTED_SCORES = "scores.json", "scores.txt"
Scores = dict[str, dict[str, float]]  # by the set, dev or test, and then by the measure, such as LAS


def save_scores(folder: Path, scores: Scores) -> None:
    write_atomically(folder / SCORES, json.dumps(scores).encode())


def read_scores(folder: Path) -> Scores:
    """Empty for a parser that was never scored. Version 0.1 stored lines such as `dev UAS 88.10 LAS 85.71`."""
    path = folder / SCORES if (folder / SCORES).is_file() else folder / PRINTED_SCORES
    try:
        if path.name == SCORES:
            return json.loads(path.read_bytes())
        lines = map(str.split, path.read_text(encoding="utf-8").splitlines()) if path.is_file() else ()
        return {name: dict(zip(rest[::2], map(float, rest[1::2]), strict=True)) for name, *rest in lines}
    except ValueError:
        raise damaged(path) from None
