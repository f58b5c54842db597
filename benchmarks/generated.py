"""A data-bin for machines that have no corpus, and the time that each step to it takes."""

import random
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.speed.instruments import seconds
from fairseq_syntax.experiment.demo.grammar import SOURCE, TARGET, write_corpus
from fairseq_syntax.syntax.data_bin.prepare import PrepareOptions, prepare
from fairseq_syntax.syntax.parsers.saved_parser import load_parser
from fairseq_syntax.syntax.parsers.training import ParserTrainingOptions, read_treebanks, train_parser

TREES, EPOCHS = 300, 2
MOST_JOINED = 4  # the grammar's sentences have 10 words on average, so a line of one to four has 25, as in KFTT


def generate_data_bin(
    folder: Path, lines: int, vocabulary: int, size: str, device: str, most_joined: int = MOST_JOINED
) -> tuple[Path, list[dict[str, Any]]]:
    """The demo's grammar with all layers. Unused entries fill the dictionaries up to `vocabulary`."""
    counts, rows = {"train": lines, "valid": min(lines // 4, 500)}, []

    def timed(name: str, sentences: int, work: Any) -> None:
        taken = seconds(work, device)
        rows.append({"step": name, "sentences": sentences, "seconds": taken, "sentences/s": sentences / taken})

    write_corpus(folder, {"treebank": TREES} | {split: count * most_joined for split, count in counts.items()})
    for split in counts:
        (folder / f"{split}.{SOURCE}.conllu").unlink()
        for language in (SOURCE, TARGET):
            _join_lines(folder / f"{split}.{language}", most_joined)
    sentences = [line.split() for line in (folder / f"valid.{SOURCE}").read_text().splitlines()]
    for kind in ("dependency", "constituency"):
        trees = read_treebanks(kind, [folder / f"treebank.{SOURCE}.conllu"])
        train = partial(
            train_parser, kind, trees, trees[:20], folder / kind, ParserTrainingOptions(size, epochs=EPOCHS)
        )
        timed(f"training the {kind} parser", TREES * EPOCHS, train)
        parser = load_parser(folder / kind).to(device)
        timed(f"{kind} parsing", len(sentences), lambda parser=parser: list(parser.parse(sentences)))
    text = {f"{split}pref": str(folder / split) for split in counts}
    parsers = {f"{kind}_parser": folder / kind for kind in ("dependency", "constituency")}
    options = PrepareOptions(str(folder / "bin"), SOURCE, TARGET, padding_factor=vocabulary, **text, **parsers)
    timed("prepare, all four layers", sum(counts.values()), partial(prepare, options))
    return folder / "bin", rows


def _join_lines(path: Path, most: int) -> None:
    """Make one line of the first few of every `most`. The seed keeps the two languages parallel."""
    lines, draw = path.read_text().splitlines(), random.Random(1)
    parts = (lines[first : first + draw.randint(1, most)] for first in range(0, len(lines), most))
    path.write_text("".join(" ".join(part) + "\n" for part in parts))
