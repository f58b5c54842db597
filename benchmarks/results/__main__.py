"""python -m benchmarks.results [RUN…]: record these finished runs of an experiment, and make the tables again."""

import argparse
from pathlib import Path

from benchmarks.results.page import write_pages
from benchmarks.results.rows import record

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="*", metavar="RUN", help="such as work/en-ja/*/lstm/*/seed*@*")
    parser.add_argument("--replace", action="store_true", help="overwrite the row of another run of a system and seed")
    args = parser.parse_args()
    for run in args.runs:
        print(record(run, args.replace))
    write_pages()
