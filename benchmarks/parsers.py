"""The figures for choosing a parser: accuracy on raw text, phrases against a treebank, speed, and a student's fit."""

import argparse
import io
import logging
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.tables import table
from fairseq_syntax import load_parser
from fairseq_syntax.common.extras import import_extra
from fairseq_syntax.common.files import read_lines
from fairseq_syntax.corpus.text.token_files import TextOrigin
from fairseq_syntax.syntax.parsers.parse_file import parse_text
from fairseq_syntax.syntax.parsers.scores import bracket_scores
from fairseq_syntax.syntax.parsers.training import read_treebanks
from fairseq_syntax.syntax.trees.conversion import to_constituency
from fairseq_syntax.syntax.trees.dependency import DependencyTree
from fairseq_syntax.syntax.trees.forest import Forest
from fairseq_syntax.syntax.trees.pruning import Pruning

TEXT_COMMENT, PIECES = "# text = ", 4000
ALONE = "pipe, with the encoder and the parser alone"
Rows = list[dict[str, Any]]


def raw(args: argparse.Namespace) -> Rows:
    """LAS on a treebank's raw lines in SentencePiece, by the UD evaluation script's alignment of the words."""
    from udtools import udeval  # it comes with Stanza

    parser, gold = load_parser(args.parser).parser, [line + "\n" for _, line in read_lines(args.treebank)]
    lines = [line.removeprefix(TEXT_COMMENT).strip() for line in gold if line.startswith(TEXT_COMMENT)]
    sentencepiece, model = import_extra("sentencepiece", "sentencepiece"), io.BytesIO()
    exact = {"character_coverage": 1.0, "normalization_rule_name": "identity", "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines), model_writer=model, vocab_size=PIECES, **exact
    )
    pieces = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue()).encode(lines, out_type=str)
    on_gold_words = parser.evaluate(read_treebanks("dependency", [args.treebank]))["LAS"]
    rows = [{"words": "the treebank's", "word F1": "100.00", "LAS": f"{on_gold_words:.2f}"}]
    with tempfile.TemporaryDirectory() as folder:
        (text := Path(folder, "text")).write_text("".join(" ".join(line) + "\n" for line in pieces), encoding="utf-8")
        for tokenizer in ("spacy", "moses", "none"):
            found = parse_text(parser, text, "conllu", "sentencepiece", Pruning(0, 1), None, tokenizer, args.language)
            scores = udeval.evaluate(*(udeval.load_conllu(io.StringIO("".join(f)), "", {}) for f in (gold, found)))
            f1 = {name: f"{100 * scores[metric].f1:.2f}" for name, metric in (("word F1", "Words"), ("LAS", "LAS"))}
            rows.append({"words": f"--tokenizer {tokenizer}"} | f1)
    return rows


def phrases(args: argparse.Namespace) -> Rows:
    """Speed, and how many of a parser's phrases cross no bracket of a treebank. That needs no common set of labels."""
    gold = read_treebanks("constituency", args.treebank)
    sentences, rows = [tree.words for tree in gold], []
    for name in args.parsers:
        parser = load_parser(name)
        row = {"parser": name, "% of phrases that cross no bracket": "", "trees, words/s": "", "states, words/s": ""}
        for what, work in (("trees", parser.parse), ("states", parser.states)):
            if ("states" if what == "states" else parser.parser.kind) in parser.parser.layers:
                work(sentences[:10])
                start = time.perf_counter()
                results = work(sentences)
                row[f"{what}, words/s"] = f"{sum(map(len, sentences)) / (time.perf_counter() - start):,.0f}"
                if what == "trees":
                    row["% of phrases that cross no bracket"] = f"{_uncrossed(gold, results):.1f}"
        rows.append(row)
    return rows


def _uncrossed(gold: list[Forest], trees: list[Any]) -> float:
    """A single word and the whole sentence cannot cross anything, so they do not count."""
    fits = []
    for right, tree in zip(gold, trees, strict=True):
        nodes = (to_constituency(tree) if isinstance(tree, DependencyTree) else tree).nodes
        spans = {(start, end) for _, start, end in nodes if 1 < end - start < len(tree.words)}
        fits += [
            not any(
                start < left < end < right_end or left < start < right_end < end for _, left, right_end in right.nodes
            )
            for start, end in spans
        ]
    return 100 * sum(fits) / len(fits)


def student(args: argparse.Namespace) -> Rows:
    """How often a constituency parser's best tree is its teacher's, on trees that it was not trained on."""
    teacher = read_treebanks("constituency", [args.trees])
    found: list[Any] = load_parser(args.parser, "constituency").parse([tree.words for tree in teacher])
    same = sum(sorted(ours.nodes) == sorted(theirs.nodes) for ours, theirs in zip(found, teacher, strict=True))
    agreement = {"% the same tree": 100 * same / len(teacher), "bracket F1": bracket_scores(teacher, found)["F1"]}
    return [{"sentences": len(teacher)} | agreement]


def prepare(args: argparse.Namespace) -> Rows:
    """`prepare` beside spaCy's own `pipe` on the same lines. Each runs in a new process, from launch to exit."""
    text = Path(f"{args.prefix}.{args.source}")
    pipe = "import spacy, sys; nlp = spacy.load(sys.argv[1], enable=sys.argv[3:])\n"
    pipe += "for doc in nlp.pipe(line.strip() for line in open(sys.argv[2], encoding='utf-8')): pass"
    own = [sys.executable, "-c", pipe, args.pipeline, TextOrigin.of(text).raw or text]
    ours = [Path(sys.executable).with_name("fairseq-syntax"), "prepare", "-s", args.source, "-t", args.target]
    ours += ["--trainpref", args.prefix, "--dependency-parser", f"spacy:{args.pipeline}"]
    with tempfile.TemporaryDirectory() as folder:
        commands = {
            "pipe": own,
            ALONE: [*own, "tok2vec", "parser"],
            "prepare, states and trees": [*ours, "--destdir", Path(folder, "both")],
            "prepare, trees": [*ours, "--layers", "dependency", "--destdir", Path(folder, "trees")],
        }
        seconds = {}
        for name, command in commands.items():
            start = time.perf_counter()
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            seconds[name] = time.perf_counter() - start
    return [{"command": name, "seconds": taken, "ratio": taken / seconds[ALONE]} for name, taken in seconds.items()]


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.parsers", description=__doc__)
    commands = parser.add_subparsers(required=True)
    of = {run: commands.add_parser(run.__name__, help=run.__doc__) for run in (raw, phrases, student, prepare)}
    for run, command in of.items():
        command.set_defaults(run=run)
    of[raw].add_argument("parser")
    of[raw].add_argument("treebank", type=Path, help="CoNLL-U with `# text` lines")
    of[raw].add_argument("--language", default="en")
    of[phrases].add_argument("parsers", nargs="+")
    of[phrases].add_argument("--treebank", type=Path, nargs="+", required=True, help="bracket files")
    of[student].add_argument("parser")
    of[student].add_argument("trees", type=Path, help="the teacher's, from `fairseq-syntax parse`")
    for name in ("pipeline", "prefix", "source", "target"):
        of[prepare].add_argument(name)
    args = parser.parse_args(argv)
    print(table(args.run.__name__, args.run(args)))


if __name__ == "__main__":
    logging.disable(logging.INFO)
    main()
