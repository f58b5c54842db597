"""Decoding the dev set with each candidate, and keeping the best one with its length penalty."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from fairseq import checkpoint_utils

from fairseq_syntax.common.storage import write_atomically
from fairseq_syntax.evaluation.choosing.files import (
    AVERAGED,
    BEST,
    CHOICE,
    PENALTY,
    read_checkpoint,
    save_without_optimizer,
    updates_of,
)
from fairseq_syntax.evaluation.choosing.penalties import Scorer
from fairseq_syntax.evaluation.choosing.searching import Searcher
from fairseq_syntax.export.search_options import CHOSEN_SCORE, CHOSEN_SEARCH

FORMAT_VERSION = 1
Candidate = list[Path]  # a checkpoint, or those of an ensemble


def choose(
    candidates: list[Candidate], penalties: Sequence[float], searcher: Searcher, scorer: Scorer, out: Path
) -> dict[str, Any]:
    """Write the choice into the folder `out`, and return its record. Of equals, the first is chosen."""
    scores: list[list[float]] = []  # [candidates, penalties]
    for index, candidate in enumerate(candidates):
        twin = next((scores[earlier] for earlier in range(index) if _are_equal(candidates[earlier], candidate)), None)
        scores.append(twin or scorer.by_penalty(searcher.hypotheses(candidate), penalties))
    bleu = max(map(max, scores))
    best = next(index for index, row in enumerate(scores) if bleu in row)
    search = {name: getattr(searcher.search, name) for name in ("beam", "max_len_a", "max_len_b")}
    search["lenpen"] = penalties[scores[best].index(bleu)]
    record = {
        "format_version": FORMAT_VERSION,
        **_described(candidates[best]),
        "search": search,
        "bleu": bleu,
        "signature": scorer.bleu.signature,
        "candidates": [
            _described(candidate) | {"bleu_by_lenpen": dict(sorted(zip(penalties, row, strict=True)))}
            for candidate, row in zip(candidates, scores, strict=True)
        ],
    }
    out.mkdir(parents=True, exist_ok=True)
    if len(candidates[best]) == 1:
        checkpoint = read_checkpoint(candidates[best][0])
        checkpoint["extra_state"][CHOSEN_SEARCH] = search
        checkpoint["extra_state"][CHOSEN_SCORE] = {"bleu": bleu, "signature": scorer.bleu.signature}
        save_without_optimizer(checkpoint, out / BEST)
    write_atomically(out / PENALTY, f"{search['lenpen']}\n".encode())
    write_atomically(out / CHOICE, (json.dumps(record, indent=1) + "\n").encode())
    return record


def _described(candidate: Candidate) -> dict[str, Any]:
    """`updates` has one number for a saved checkpoint, and several for a mean or an ensemble."""
    updates = [
        update
        for checkpoint in map(read_checkpoint, candidate)
        for update in checkpoint["extra_state"].get(AVERAGED) or [updates_of(checkpoint)]
    ]
    return {"checkpoint": ":".join(path.name for path in candidate), "updates": updates}


def _are_equal(first: Candidate, second: Candidate) -> bool:
    return len(first) == len(second) and all(map(_have_equal_weights, first, second))


def _have_equal_weights(first: Path, second: Path) -> bool:
    ours, theirs = (checkpoint_utils.load_checkpoint_to_cpu(str(path))["model"] for path in (first, second))
    names = (name for name in ours if not name.endswith("_float_tensor"))  # fairseq leaves that buffer unfilled
    return ours.keys() == theirs.keys() and all(torch.equal(ours[name], theirs[name]) for name in names)
