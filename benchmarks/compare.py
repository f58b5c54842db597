"""python -m benchmarks.compare SOURCE REFERENCE: time `fairseq-syntax compare` on ten garbled copies of a reference."""

import argparse
import itertools
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from fairseq_syntax.common.files import read_lines

SYSTEMS, SENTENCES, GARBLED = 10, 3000, 0.3


def seconds(source: Path, reference: Path, folder: Path, *flags: str) -> float:
    """From launch to exit, with every kind of output."""
    texts = {
        name: [line for _, line in itertools.islice(itertools.cycle(read_lines(path)), SENTENCES)]
        for name, path in (("source", source), ("reference", reference))
    }
    generator, words = random.Random(1), " ".join(texts["reference"]).split()
    systems = [f"system{number}" for number in range(SYSTEMS)]
    for name in systems:
        texts[name] = [
            " ".join(generator.choice(words) if generator.random() < GARBLED else word for word in line.split())
            for line in texts["reference"]
        ]
    for name, lines in texts.items():
        (folder / name).write_text("".join(line + "\n" for line in lines), encoding="utf-8")
    files = [f"--{name}={name}" for name in ("source", "reference", "html", "json", "markdown", "latex")]
    command = [Path(sys.executable).with_name("fairseq-syntax"), "compare", *files, *flags, *systems]
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("reference", type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print(f"{seconds(args.source, args.reference, Path(folder), '--metrics', 'bleu,chrf'):.1f} s without TER")
