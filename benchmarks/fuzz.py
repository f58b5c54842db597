"""Feed a reader damaged copies of good files. Anything but a result or our own error ends the run with that input."""

import argparse
import random
import re
import tempfile
import time
from collections import Counter
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.syntax.tree_files.brackets import format_brackets
from fairseq_syntax.syntax.tree_files.egret import format_forest
from fairseq_syntax.syntax.tree_files.formats import READERS, read_phrases
from fairseq_syntax.syntax.trees.pruning import best_tree

LONGEST = 3000  # bytes of a sample, so that many inputs are tried
PIECES = re.compile(rb"\w+|.", re.DOTALL)
MARKS = "( ) (( )) () [ ] , => ||| ^ # - = _ \\ 0 1 -1 1e999 nan -inf 1-2 1.1 ROOT TOP -NONE- -LRB- sentence ² ٣"
INSERTS = [*MARKS.split(), *"\n\r\t \0\x85\xa0\u2028\ufeff", "\n\n", "9" * 30, "9" * 5000]


def damage(sample: bytes, generator: random.Random) -> bytes:
    """A few edits of bytes, words or lines."""
    for _ in range(generator.randint(1, 4)):
        parts = (sample.splitlines(keepends=True) if generator.random() < 0.3 else PIECES.findall(sample)) or [b""]
        new = [generator.choice(INSERTS).encode(), generator.choice(parts), generator.randbytes(1), b""]
        start = generator.randrange(len(parts))
        parts[start : start + generator.choice([0, 1, 1, 1, 2, 8])] = generator.choices(new, [8, 8, 1, 4])
        sample = b"".join(parts)
    return sample


def use(path: Path, file_format: str) -> str:
    """Read the file, and do with each record what the commands do."""
    try:
        for place, forest in read_phrases(path, file_format):
            forest.count_symbols()
            format_forest(forest, place.sentence)
            format_brackets(best_tree(forest))
    except InputError:
        return "refused"
    return "read"


def fuzz(file_format: str, samples: list[bytes], seconds: float, seed: int) -> Counter[str]:
    generator, outcomes, end = random.Random(seed), Counter[str](), time.process_time() + seconds
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input")
        while not outcomes or time.process_time() < end:
            path.write_bytes(damage(generator.choice(samples), generator))
            try:
                outcomes[use(path, file_format)] += 1
            except Exception as error:
                error.add_note(f"on {path.read_bytes()!r}")
                raise
    return outcomes


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(prog="python -m benchmarks.fuzz", description=__doc__)
    arguments.add_argument("format", choices=READERS)
    arguments.add_argument("files", type=Path, nargs="+", help="good files; each, and each block in it, is a sample")
    arguments.add_argument("--seconds", type=float, default=600, help="of processor time (default: 600)")
    arguments.add_argument("--seed", type=int, default=1)
    args = arguments.parse_args()
    texts = [path.read_bytes() for path in args.files]
    blocks = [block + b"\n\n" for text in texts for block in text.split(b"\n\n")]
    print(dict(fuzz(args.format, [s for s in texts + blocks if len(s) <= LONGEST], args.seconds, args.seed)))
