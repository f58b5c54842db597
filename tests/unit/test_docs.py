"""The pages that are made from code or from rows are up to date, and links lead somewhere."""

import re

import make_reference
import pytest

from benchmarks.results.page import ROOT, filled
from benchmarks.results.rows import load_rows, statistics
from benchmarks.results.studies import METRICS, STUDIES

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_reference_has_every_flag():
    assert make_reference.PAGE.read_text(encoding="utf-8") == make_reference.reference()


def test_a_rows_scores_are_those_of_its_sentences():
    checked = set()
    for row in load_rows():
        for split, scores in row["scores"].items():
            for name in METRICS.keys() & scores.get("sentences", {}):
                score = METRICS[name].scores(statistics(row, [split], name).sum(0))
                assert score == pytest.approx(scores[name], abs=0.006)
                checked.add(name)
    assert checked == METRICS.keys()


def test_every_row_is_in_a_study():
    in_studies = [row for study in STUDIES.values() for rows in study.rows.values() for row in rows]
    assert [row for row in load_rows() if row not in in_studies] == []


def test_a_trial_saw_a_test_set_only_if_it_won_on_dev():
    losers = []
    for study in STUDIES.values():
        for system, rows in study.rows.items():
            trials = [row for row in rows if row.get("seed") == 1]
            on_dev = [row["scores"][study.dev[0]][study.metric] for row in trials]
            saw_test = [(row, dev) for row, dev in zip(trials, on_dev, strict=True) if study.test[0] in row["scores"]]
            losers += [(row["name"], system) for row, dev in saw_test if dev < max(on_dev)]
    assert not losers


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_tables_are_those_of_the_rows(page):
    assert filled(page.read_text(encoding="utf-8")) == page.read_text(encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_the_manual_is_short_and_names_no_commit():
    text = "\n".join(page.read_text(encoding="utf-8") for page in PAGES if page.stem not in ("CHANGELOG", "reference"))
    assert len(text.split()) <= 22_000
    assert not re.findall(r"\b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,40}\b", text)


def test_the_architecture_names_every_folder():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    table = page[page.index("## Folders") : page.index("Beside the package")]
    folders = {path.parent.name for path in ROOT.glob("fairseq_syntax/*/__init__.py")}
    assert set(re.findall(r"(?<=[|,] `)\w+", table)) == folders
