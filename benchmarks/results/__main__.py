"""python -m benchmarks.results [RUN…]: record these finished runs of an experiment, and make the tables again."""

import argparse
from pathlib import Path

from benchmarks.results.page import write_page
from benchmarks.results.rows import record
from benchmarks.results.studies import STUDIES
from benchmarks.results.tables import gains, lengths, scores, trials
from fairseq_syntax.evaluation.report.formats import markdown_table

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="*", metavar="RUN", help="such as work/en-ja/*/lstm/*/seed*@*")
    parser.add_argument("--replace", action="store_true", help="overwrite the row of another run of a system and seed")
    parser.add_argument("--show", choices=STUDIES, help="print a study's full tables, with all its trials")
    args = parser.parse_args()
    for run in args.runs:
        print(record(run, args.replace))
    if not args.show:
        write_page()
    for table in (scores, gains, lengths, trials) if args.show else ():
        if table is trials or STUDIES[args.show].runs:  # a study of trials alone has decoded no test set
            print(f"## {table.__name__}\n\n{markdown_table(table(STUDIES[args.show]))}")
