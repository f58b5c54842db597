"""The training loop of both parsers."""

import logging
import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.progress import progress
from fairseq_syntax.common.storage import fingerprint_values, locked, new_folder
from fairseq_syntax.common.tensors.hardware import best_device, has_native_bfloat16
from fairseq_syntax.syntax.parsers.batching import WINDOW, sorted_batches
from fairseq_syntax.syntax.parsers.config import PRETRAINED, SIZES, ParserConfig, Size
from fairseq_syntax.syntax.parsers.interface import Parser
from fairseq_syntax.syntax.parsers.lexicon import Lexicon
from fairseq_syntax.syntax.parsers.naming import parser_folder
from fairseq_syntax.syntax.parsers.outside import OutsideParser
from fairseq_syntax.syntax.parsers.parser import OwnParser
from fairseq_syntax.syntax.parsers.pretrained import SubwordLexicon, fetch_pretrained
from fairseq_syntax.syntax.parsers.saved_parser import (
    PARSERS,
    TRAINING_STATE,
    claim_folder,
    copy_parser,
    load_parser,
    save_parser,
)
from fairseq_syntax.syntax.parsers.training_state import TrainingState

logger = logging.getLogger(__name__)

WARMUP_SHARE = 0.04
MIN_BATCHES = 30  # per epoch, so that a small treebank gets enough updates
MAX_GRADIENT_NORM = 5.0
LEAST_LIKENESS = 0.5  # a cosine; unrelated weights have about 0, and fine-tuned ones about 1


@dataclass
class ParserTrainingOptions:
    size: str = "small"
    epochs: int | None = None
    limit: int | None = None
    lowercase: bool = False
    seed: int = 1
    cpu: bool = False
    share: float = 100  # percent
    encoder: str | None = None


def read_treebanks(kind: str, paths: Sequence[Path]) -> list:
    trees = []
    for path in paths:
        found = [tree for tree in PARSERS[kind].read_treebank(path) if tree.words]
        if not found:
            raise InputError(f"{path} holds no sentences. Check the path.")
        trees += found
    return trees


def train_parser(kind: str, train: list, dev: list, out: Path, options: ParserTrainingOptions) -> Parser:
    """Train, or go on after the last finished epoch. Save the epoch that is best on `dev` in `out`, and return it."""
    with locked(out, "train-parser"):
        claim_folder(out)
        save_parser(_train(kind, train, dev, out / TRAINING_STATE, options), out)
        for leftover in [out / TRAINING_STATE, *out.glob("*.partial")]:
            leftover.unlink(missing_ok=True)
    (out / "lock").unlink(missing_ok=True)
    return load_parser(out).to(best_device(options.cpu))


def save_copy(kind: str, original: Path, out: Path) -> Parser:
    """Store a parser as it is, so that another library's needs neither its installed model nor a network."""
    folder = parser_folder(original, kind)
    load_parser(folder, kind)  # checks it
    with new_folder(out) as copy:
        copy_parser(folder, copy)
    return load_parser(out)


def save_untrained_copy(kind: str, original: Path, out: Path, seed: int, encoder: str | None = None) -> Parser:
    """A parser with the sizes and the words of `original`, and the weights that training would start from."""
    trained = load_parser(parser_folder(original, kind), kind)
    is_pretrained = isinstance(trained, OwnParser) and isinstance(trained.lexicon, SubwordLexicon)
    if is_pretrained and not encoder:
        raise InputError(f"{original} has a pretrained encoder, which its control must keep. Name that with --encoder.")
    if encoder and not is_pretrained:
        raise InputError(f"{original} is no parser of ours on a pretrained encoder. Leave out --encoder.")
    if isinstance(trained, OutsideParser):
        with new_folder(out) as copy:
            copy_parser(trained.folder, copy)
            torch.manual_seed(seed)
            trained.forget_training(copy)
        return load_parser(out)
    assert isinstance(trained, OwnParser)
    weights = _pretrained_weights_of(trained, original, encoder) if encoder else None
    claim_folder(out)
    torch.manual_seed(seed)
    untrained = PARSERS[kind](trained.lexicon, trained.labels)
    if weights:
        _pretrained_model(untrained).load_state_dict(weights)
    save_parser(untrained, out)
    return load_parser(out)


def _pretrained_model(parser: OwnParser) -> torch.nn.Module:
    return parser.encoder.get_submodule("bert")


def _pretrained_weights_of(parser: OwnParser, original: Path, encoder: str) -> dict[str, torch.Tensor]:
    """Those of `encoder`, if the parser was built on it. Fine-tuning barely changes a model's largest table."""
    weights, tuned = fetch_pretrained(encoder, parser.lexicon.config)[1], _pretrained_model(parser).state_dict()
    table = max(tuned, key=lambda name: tuned[name].numel())
    fits = {name: w.shape for name, w in weights.items()} == {name: w.shape for name, w in tuned.items()}
    if (
        not fits
        or torch.cosine_similarity(weights[table].flatten().float(), tuned[table].flatten(), 0) < LEAST_LIKENESS
    ):
        raise InputError(f"{original} was not built on {encoder}. Name the encoder that it was trained from.")
    return weights


def _train(kind: str, train: list, dev: list, state_file: Path, options: ParserTrainingOptions) -> OwnParser:
    size = PRETRAINED if options.encoder else SIZES[options.size]
    epochs = size.epochs if options.epochs is None else options.epochs
    torch.manual_seed(options.seed)
    generator = random.Random(options.seed)
    trees = [tree for tree in train if len(tree.words) <= WINDOW]
    if len(trees) < len(train):
        logger.info("%d training sentences have over %d words and are left out", len(train) - len(trees), WINDOW)
    if not trees:
        raise InputError(f"every training sentence has over {WINDOW} words. Is the treebank split into sentences?")
    if (limit := min(options.limit or len(trees), math.ceil(len(trees) * options.share / 100))) < len(trees):
        trees = generator.sample(trees, limit)

    device = best_device(options.cpu)
    parser = _new_parser(kind, trees, replace(size.config, lowercase=options.lowercase), options.encoder).to(device)
    if options.encoder:
        parser.encoder.trains_in_bfloat16 = has_native_bfloat16(device)
    known = options.encoder or f"{len(parser.lexicon.words)} known words"
    logger.info("%d sentences, %s, %d epochs on %s", len(trees), known, epochs, device)
    body = "encoder.bert." if options.encoder else "encoder."  # a pretrained encoder's layer mix is new, like the head
    named = list(parser.named_parameters())
    groups = [{"params": [p for name, p in named if name.startswith(body) == side]} for side in (True, False)]
    optimizer = torch.optim.Adam(groups, betas=(0.9, 0.95), fused=True)
    batch_words = min(size.batch_words, sum(len(tree.words) for tree in trees) // MIN_BATCHES)
    run = fingerprint_values(
        [kind, options.encoder or options.size, epochs, options.lowercase, options.seed, *map(vars, trees + dev)]
    )
    state = TrainingState(state_file, run, parser, optimizer, generator)
    for epoch in range(state.epochs, epochs):
        # The random fraction mixes sentences of equal length anew in each epoch.
        batches = sorted_batches([len(tree.words) + generator.random() for tree in trees], batch_words)
        generator.shuffle(batches)
        loss = _train_epoch(parser, optimizer, [[trees[i] for i in batch] for batch in batches], size, epoch, epochs)
        scores = parser.eval().evaluate(dev)
        improved = state.finish_epoch(scores[parser.main_score])
        logger.info("epoch %d: loss %.3f, dev %s%s", epoch + 1, loss, format_scores(scores), " (best)" * improved)
    parser.load_state_dict(state.best_weights)
    return parser


def _new_parser(kind: str, trees: list, config: ParserConfig, encoder: str | None) -> OwnParser:
    labels: Any = PARSERS[kind].collect_labels(trees)
    if encoder is None:
        return PARSERS[kind](Lexicon.build((tree.words for tree in trees), config), labels)
    lexicon, weights = fetch_pretrained(encoder, config)
    parser = PARSERS[kind](lexicon, labels)
    _pretrained_model(parser).load_state_dict(weights)
    return parser


def _train_epoch(
    parser: OwnParser, optimizer: torch.optim.Optimizer, batches: list[list], size: Size, epoch: int, epochs: int
) -> float:
    parser.train()
    total = torch.zeros((), device=parser.device)
    for step, batch in enumerate(progress(batches, f"epoch {epoch + 1}/{epochs}")):
        done = (epoch + (step + 0.5) / len(batches)) / epochs
        rate = size.learning_rate * min(done / WARMUP_SHARE, 1 - done)
        optimizer.param_groups[0]["lr"], optimizer.param_groups[1]["lr"] = rate * size.encoder_share, rate
        optimizer.zero_grad()
        loss = parser.loss(batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parser.parameters(), MAX_GRADIENT_NORM)
        optimizer.step()
        total += loss.detach()
    return total.item() / len(batches)


def format_scores(scores: dict[str, float]) -> str:
    return " ".join(f"{name} {value:.2f}" for name, value in scores.items())
