"""python -m benchmarks.results [RUN…]: record these finished runs of an experiment, and make the tables again."""

import argparse
from pathlib import Path

from benchmarks.results.page import write_pages
from benchmarks.results.rows import record

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="*", metavar="RUN", help="such as work/en-ja/*/lstm/*/seed*@*")
    for run in parser.parse_args().runs:
        print(record(run))
    write_pages()
