"""Filling docs/results.md. A table stands between two comments, of which the first names its kind and its study."""

import re
from pathlib import Path

from benchmarks.results.studies import STUDIES
from benchmarks.results.tables import TABLES
from fairseq_syntax.evaluation.formats import markdown_table

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "results.md"
SLOT = re.compile(r"(<!-- (?P<table>\w+) of (?P<study>\w+) -->\n).*?(?P<end><!-- end -->)", re.DOTALL)


def filled(text: str) -> str:
    def fill(slot: re.Match) -> str:
        return slot[1] + markdown_table(TABLES[slot["table"]](STUDIES[slot["study"]])) + slot["end"]

    return SLOT.sub(fill, text)


def write_page() -> None:
    PAGE.write_text(filled(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
