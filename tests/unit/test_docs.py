"""The pages that are made from code or from rows are up to date, and links lead somewhere."""

import re

import make_reference
import pytest
import sacrebleu

from benchmarks.results.page import ROOT, Results, filled
from benchmarks.results.rows import counts, load_rows
from fairseq_syntax.evaluation.metrics import Metric

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_reference_has_every_flag():
    assert make_reference.PAGE.read_text(encoding="utf-8") == make_reference.reference()


def test_the_results_are_those_of_the_rows():
    rows = load_rows()
    for row in rows:
        for split, scores in row["scores"].items():
            bleu = Metric("BLEU", sacrebleu.BLEU()).scores(counts(row, split)[:, 1:].sum(0))
            assert bleu == pytest.approx(scores["BLEU"], abs=0.006)
    results = Results(rows)
    saw_test = [(row["name"], row["system"]) for row in results.trials if list(row["scores"]) != ["valid"]]
    assert saw_test == [("trial-scale3-lr5", "sawr_tree_linear")]  # the one exception, which results.md states
    for page in PAGES:
        assert filled(page.read_text(encoding="utf-8"), results) == page.read_text(encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
