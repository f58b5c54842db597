"""Each method's exact matches, in percent, on corpora that only syntax can translate. Tables go to stdout."""

import argparse
import logging
import tempfile
import warnings
from pathlib import Path

from benchmarks.positive_control.runs import attachment_bin, new_word_bin, train
from benchmarks.tables import table
from fairseq_syntax.common.flags import at_least
from fairseq_syntax.common.progress import progress
from fairseq_syntax.model.architectures.options import FORMS
from fairseq_syntax.model.architectures.registry import ARCHITECTURES

# The most that a method can get, where it does not see the whole tree. __init__.py explains each.
CEILINGS = {
    "baseline": 20,
    "tree_targets": 20,
    "sawr": 20,
    "forest_noscore": 20,
    "tree_linear": 80,
    "sawr_tree_linear": 80,
    "tree_parallel": 80,
    "tree_hierarchical": 80,
    "syntax_factors": 80,
}
ONE_BEST = "--syntax-layer constituency"
PARSERS = ("states", "states:untrained")


def ceiling(arch: str, flags: str = "") -> int:
    return 100 if flags == ONE_BEST else CEILINGS.get(arch.removeprefix("lstm_").removeprefix("transformer_"), 100)


def row(data: Path, arch: str, flags: str, updates: int, most: int) -> dict[str, object]:
    found: dict[str, object] = {"model": f"{arch} {flags}".strip(), "ceiling": most}
    for form in FORMS:
        result = train(data, arch, f"{flags} --syntax-form {form}", updates, most)
        found |= {form: result.exact_matches, f"updates, {form}": result.updates}
    return found


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.positive_control", description=__doc__)
    parser.add_argument("--backbone", choices=ARCHITECTURES, default="lstm", help="default: lstm")
    parser.add_argument("--only", nargs="+", default=[""], metavar="TEXT", help="the architectures with this in them")
    parser.add_argument("--updates", type=at_least(10), default=2000, help="the most for a model (default: 2000)")
    args = parser.parse_args()
    chosen = [arch for arch in ARCHITECTURES[args.backbone] if any(text in arch for text in args.only)]
    systems = [(arch, "") for arch in chosen] + [(arch, ONE_BEST) for arch in chosen if arch.endswith("noscore")]

    with tempfile.TemporaryDirectory() as folder:
        data = attachment_bin(Path(folder, "attachments"))
        rows = [
            row(data, arch, flags, args.updates, ceiling(arch, flags)) for arch, flags in progress(systems, "training")
        ]
        print(table("five trees for each sentence", rows), flush=True)
        if (sawr := f"{args.backbone}_sawr") in chosen:
            data = new_word_bin(Path(folder, "new words"))
            rows = [row(data, sawr, f"--syntax-layer {layer}", args.updates, 100) for layer in PARSERS]
            print(table("words that only the treebank has", rows))


if __name__ == "__main__":
    logging.disable(logging.INFO)
    warnings.simplefilter("ignore", FutureWarning)  # fairseq's own use of torch
    main()
