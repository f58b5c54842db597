"""Filling the manual with tables and plots.

A table stands between two comments, of which the first names its kind and its study. A plot is drawn if a page shows
a picture with its name.
"""

import re
from pathlib import Path

from benchmarks.results.plots import PLOTS
from benchmarks.results.studies import STUDIES
from benchmarks.results.tables import TABLES
from fairseq_syntax.common.storage import replace_file
from fairseq_syntax.evaluation.report.formats import markdown_table

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "results.md"
SLOT = re.compile(r"(<!-- (?P<table>\w+) of (?P<study>\w+) -->\n).*?(?P<end><!-- end -->)", re.DOTALL)


def filled(text: str) -> str:
    def fill(slot: re.Match) -> str:
        return slot[1] + markdown_table(TABLES[slot["table"]](STUDIES[slot["study"]])) + slot["end"]

    return SLOT.sub(fill, text)


def write_page() -> None:
    text = filled(PAGE.read_text(encoding="utf-8"))
    replace_file(PAGE, text)
    for name, plot in PLOTS.items():
        if f"(pictures/{name}.svg)" in text:
            replace_file(PAGE.parent / "pictures" / f"{name}.svg", plot())
