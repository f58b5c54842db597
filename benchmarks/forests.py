"""What a constituency parser's forests are worth, and what they cost.

python -m benchmarks.forests oracle PARSER GOLD_BRACKETS... [--margins 2 4 6]
python -m benchmarks.forests cost PARSER TEXT [--repeats 5]
"""

import argparse
import statistics
import time
from pathlib import Path

import torch

from fairseq_syntax.syntax.parsers.constituency import ConstituencyParser
from fairseq_syntax.syntax.parsers.parse_file import parse_text
from fairseq_syntax.syntax.parsers.saved_parser import load_parser
from fairseq_syntax.syntax.parsers.scores import bracket_scores, scored_brackets
from fairseq_syntax.syntax.parsers.training import read_treebanks
from fairseq_syntax.syntax.trees.forest import Forest
from fairseq_syntax.syntax.trees.pruning import FOREST_MARGIN, Pruning, best_tree


def oracle_tree(forest: Forest, gold: Forest, price: float) -> Forest:
    """The forest's tree with the most right brackets, less `price` for each bracket that it has."""
    right = set(scored_brackets(gold, gold))
    gains = [(bracket in right) - price if bracket else 0.0 for bracket in scored_brackets(forest, gold)]
    edges = [edge._replace(score=gain) for edge, gain in zip(forest.edges, gains, strict=True)]
    return best_tree(Forest(forest.words, forest.nodes, edges))


def oracle_f1(forests: list[Forest], gold: list[Forest]) -> float:
    """F1 is a ratio, and a bracket raises it if it is worth more than half of it (Dinkelbach's method)."""
    best = 0.0
    while True:
        trees = [oracle_tree(forest, tree, best / 200) for forest, tree in zip(forests, gold, strict=True)]
        if (f1 := bracket_scores(gold, trees)["F1"]) <= best:
            return best
        best = f1


def report_oracle(parser: ConstituencyParser, paths: list[Path], margins: list[float]) -> None:
    gold = read_treebanks("constituency", paths)
    sentences = [tree.words for tree in gold]
    words = sum(map(len, sentences))
    print(f"{len(gold)} sentences\nmargin\toracle F1\tsymbols per word\ttightened")
    trees = parser.parse(sentences)
    print(f"1-best\t{bracket_scores(gold, trees)['F1']:.2f}\t{sum(map(Forest.count_symbols, trees)) / words:.2f}\t-")
    for margin in margins:
        forests, tightened = zip(*parser.forests(sentences, Pruning(margin)), strict=True)
        symbols = sum(map(Forest.count_symbols, forests)) / words
        print(f"{margin}\t{oracle_f1(list(forests), gold):.2f}\t{symbols:.2f}\t{sum(tightened) / len(gold):.1%}")


def report_cost(parser: ConstituencyParser, path: Path, repeats: int) -> None:
    """What `fairseq-syntax parse` does after start-up, the two formats in turn."""
    seconds: dict[str, list[float]] = {"ptb": [], "forest": []}
    for _ in range(repeats):
        for file_format, times in seconds.items():
            start = time.perf_counter()
            sentences = sum(1 for _ in parse_text(parser, path, file_format, "bpe", Pruning(FOREST_MARGIN)))
            times.append(time.perf_counter() - start)
    print(f"{sentences} sentences, {torch.get_num_threads()} threads")
    for file_format, times in seconds.items():
        print(f"{file_format}\tmedian {statistics.median(times):.2f} s\t({min(times):.2f} to {max(times):.2f})")
    print(f"ratio\t{statistics.median(seconds['forest']) / statistics.median(seconds['ptb']):.2f}")


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    arguments.add_argument("measure", choices=("oracle", "cost"))
    arguments.add_argument("parser", type=Path)
    arguments.add_argument("files", type=Path, nargs="+")
    arguments.add_argument("--margins", type=float, nargs="+", default=[2, 4, 6])
    arguments.add_argument("--repeats", type=int, default=5)
    args = arguments.parse_args()
    loaded = load_parser(args.parser, "constituency")
    if args.measure == "oracle":
        report_oracle(loaded, args.files, args.margins)
    else:
        report_cost(loaded, args.files[0], args.repeats)
