"""The time and memory that `preprocess own` takes in each format. A million pairs should take 5 minutes and 2 GB.

python -m benchmarks.corpora --pairs 250000 1000000 --text train.en train.de

The pairs are all different, and valid and test are cut off. Any other flag goes to `preprocess`: with --tokenized it
learns no subwords, which leaves reading and cleaning. Memory is read from /proc, so this needs Linux.
"""

import argparse
import csv
import gzip
import json
import random
import shutil
import string
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from xml.sax.saxutils import escape

import pyarrow.parquet

from benchmarks.scale import measure
from benchmarks.tables import table
from fairseq_syntax.common.files import read_lines
from fairseq_syntax.corpus.layout import write_lines

LANGUAGES = ("en", "de")
LENGTHS = (5, 45)  # in words, for a mean of 25, as in parliaments' proceedings
STRIDE = 4  # so many words of a given text stay together
Pairs = Iterable[tuple[str, str]]


def running_words(text: Path | None, generator: random.Random) -> list[str]:
    """Return the words of a text, or made-up ones whose frequencies follow Zipf's law."""
    if text:
        return [word for _, line in islice(read_lines(text), 200_000) for word in line.split()]
    letters = string.ascii_lowercase + "äö"
    words = ["".join(generator.choices(letters, k=generator.randint(2, 9))) for _ in range(100_000)]
    return generator.choices(words, [1 / rank for rank in range(1, len(words) + 1)], k=2_000_000)


def generate(count: int, sides: list[list[str]]) -> Iterator[tuple[str, str]]:
    generator = random.Random(1)

    def line(words: list[str], length: int, number: int) -> str:
        starts = generator.choices(range(len(words) - STRIDE), k=length // STRIDE + 1)
        return f"{' '.join([word for start in starts for word in words[start : start + STRIDE]][:length])} {number}."

    for number in range(count):
        length = generator.randint(*LENGTHS)
        yield line(sides[0], length, number), line(sides[1], length, number)


def write_opus(path: Path, pairs: Pairs) -> None:
    with path.open("w", encoding="utf-8") as source, path.with_suffix(".de").open("w", encoding="utf-8") as target:
        for pair in pairs:
            print(pair[0], file=source)
            print(pair[1], file=target)


def write_zip(path: Path, pairs: Pairs) -> None:
    write_opus(path.with_suffix(".en"), pairs)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for language in LANGUAGES:
            archive.write(path.with_suffix(f".{language}"), f"corpus.{language}")


def write_csv(path: Path, pairs: Pairs) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(LANGUAGES)
        writer.writerows(pairs)


def tmx_lines(pairs: Pairs) -> Iterator[str]:
    yield '<tmx version="1.4"><header/><body>'
    for pair in pairs:
        sides = zip(LANGUAGES, map(escape, pair), strict=True)
        yield (
            "<tu>" + "".join(f'\n  <tuv xml:lang="{code}"><seg>{text}</seg></tuv>' for code, text in sides) + "\n</tu>"
        )
    yield "</body></tmx>"


def records(pairs: Pairs) -> Iterator[dict]:
    return ({"translation": dict(zip(LANGUAGES, pair, strict=True))} for pair in pairs)


def write_parquet(path: Path, pairs: Pairs) -> None:
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(list(records(pairs))), path)


WRITERS: dict[str, Callable[[Path, Pairs], None]] = {
    "en": write_opus,
    "zip": write_zip,
    "tsv": lambda path, pairs: write_lines(path, map("\t".join, pairs)),
    "csv": write_csv,
    "tmx": lambda path, pairs: write_lines(path, tmx_lines(pairs)),
    "jsonl": lambda path, pairs: write_lines(path, map(json.dumps, records(pairs))),
    "parquet": write_parquet,
}


def gzipped(path: Path) -> Path:
    for file in list(path.parent.iterdir()):
        with file.open("rb") as plain, gzip.open(f"{file}.gz", "wb", compresslevel=1) as packed:
            shutil.copyfileobj(plain, packed)
        file.unlink()
    return Path(f"{path}.gz")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pairs", type=int, nargs="+", default=[1_000_000], help="the sizes of the corpus")
    parser.add_argument("--formats", nargs="+", choices=WRITERS, default=list(WRITERS), help="en is OPUS's two files")
    parser.add_argument("--text", type=Path, nargs=2, default=[None, None], help="take each side's words from these")
    parser.add_argument("--gzip", action="store_true", help="compress the files")
    args, flags = parser.parse_known_args()
    generator = random.Random(1)
    sides, rows = [running_words(text, generator) for text in args.text], []
    for ending in args.formats:
        for count in args.pairs:
            with tempfile.TemporaryDirectory() as folder:
                WRITERS[ending](path := Path(folder, f"corpus.{ending}"), generate(count, sides))
                path = gzipped(path) if args.gzip and ending != "zip" else path
                result = measure(
                    "preprocess", "own", "-s", "en", "-t", "de", "--local", path, "--out", f"{folder}/out", *flags
                )
            rows.append({"file": path.name, "pairs": count} | result)
    print(table("preprocess own", rows))


if __name__ == "__main__":
    main()
