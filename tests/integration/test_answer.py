"""How a report opens: its answer, its learning curves, and what the page folds away."""

import json
import re

import pytest
from helpers import syntax
from reports import Files, garbled

import fairseq_syntax

DETAILS = {"trees": {"syntax": True, "control": "chain"}}
CURVE = {"seed": 7, "training": [[100, 6], [200, 5], [400, 4.4]], "dev": [[200, 5.1], [400, 4.6]]}


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)


def compared(files, rates, details, seeds=3):
    """Each system gets its rate of wrong words."""
    systems = {name: [garbled(files.reference, rate, seed) for seed in range(seeds)] for name, rate in rates.items()}
    options = {"metrics": "bleu", "length_edges": [99], "examples": 1}
    return fairseq_syntax.compare(files.source, files.reference, systems, details=details, **options)


def answer(text):
    title, _, sentence, *_ = str(text).splitlines()
    assert title.endswith("Answer")
    return sentence


@pytest.mark.parametrize(
    ("trees", "chain", "seeds", "start", "end"),
    [
        (0.05, 0.2, 3, "Syntax helped:", "with 3 seeds each."),
        (0.05, 0.2, 1, "Syntax seems to have helped:", "with one seed each, so luck in training is not counted."),
        (0.05, 0.05, 3, "The gain may not come from syntax", "with 3 seeds each."),
        (0.05, 1, 3, "Syntax may have helped, but its control seems to have failed", "; see the warnings."),
        (0.2, 0.3, 3, "No gain from syntax shows:", "with 3 seeds each."),
        (0.3, 0.05, 3, "The system with syntax is behind:", "with 3 seeds each."),
        (1, 0.2, 3, "There is no answer", "; see the warnings."),
    ],
)
def test_the_answer_claims_no_more_than_both_differences_show(files, trees, chain, seeds, start, end):
    report = compared(files, {"base": 0.2, "trees": trees, "chain": chain}, DETAILS, seeds)
    sentence = answer(report)
    gain, over_control = (c.differences["BLEU"] for c in report.comparisons if c.system == "trees")
    assert sentence.startswith(start) and sentence.endswith(end)
    assert f"trees scores {gain.value:+.2f} BLEU against base (95% interval {gain.low:+.2f} to " in sentence
    assert f"{over_control.value:+.2f} against its control chain ({over_control.low:+.2f} to " in sentence


def test_the_answer_credits_syntax_only_with_a_control_and_needs_a_second_system(files):
    rates = {"base": 0.2, "trees": 0.05}
    assert "but no control shows" in answer(compared(files, rates, {"trees": {"syntax": True}}))
    assert answer(compared(files, rates, None)).startswith("There is a gain: on 150 sentences, trees scores +")
    assert "Answer" not in str(compared(files, {"base": 0.2}, None))
    with pytest.raises(fairseq_syntax.InputError, match='"chain" is none of the systems'):
        compared(files, rates, DETAILS)


def test_a_summary_answers_with_the_test_score_of_the_system_that_is_best_on_dev(files):
    details = {name: {"syntax": True} for name in "ab"}
    dev, test = files.folder / "valid.json", files.folder / "test.json"
    compared(files, {"base": 0.2, "a": 0.05, "b": 0.1}, details).write(dev)
    (report := compared(files, {"base": 0.2, "a": 0.1, "b": 0.05}, details)).write(test)
    scores = f"a (the best of 2 on dev) scores {report.comparisons[0].differences['BLEU'].value:+.2f} BLEU"
    assert f"on test, {scores}" in answer(syntax("summarize", "--dev", dev, test))
    assert f"on the mean of 2 test sets, {scores}" in answer(syntax("summarize", "--dev", dev, test, test))
    assert "b (the best of 2 here, which flatters it)" in answer(report)
    details = {"a": {"syntax": True, "dev_bleu": 80, "decoded_with": ["x", "y"]}, "b": {"syntax": True, "dev_bleu": 70}}
    report = compared(files, {"base": 0.2, "a": 0.1, "b": 0.05}, details)
    assert scores in answer(report) and "Decoding of a: x; y" in report.as_text()


def test_every_format_has_the_curves_and_the_page_folds_all_but_what_answers(files):
    report = compared(files, {"base": 0.2, "<b>": 0.1}, {"<b>": {"curves": [CURVE]}})
    report.write(path := files.folder / "test.json")
    for text in (report.as_text(), report.as_markdown(), syntax("summarize", path)):
        assert answer(text).endswith("see the warnings.") and "Still improving" in text
        assert re.search(r"7\W+400\W+6.00 / –\W+5.00 / 5.10\W+5.00 / 5.10\W+4.40 / 4.60", text)
    page = report.as_html()
    in_view = re.sub("<details>.*?</details>", "", page, flags=re.DOTALL)
    assert all(part in in_view for part in ("There is a gain", "Still improving", "Length ratio", "Dev loss"))
    assert all(part in page and part not in in_view for part in ("Detectable BLEU", "Line ", "Three quarters"))
    assert "<b>" not in page and json.loads(path.read_text())["systems"][1]["details"]["curves"] == [CURVE]


@pytest.mark.parametrize("points", [[1, 2], [[1]], [[1, float("nan")]], [["1", 2]]])
def test_a_curve_must_have_pairs_of_numbers(points):
    with pytest.raises(fairseq_syntax.InputError, match="must have a list of pairs of an update and a loss"):
        fairseq_syntax.compare(["a"], ["a"], {"a": ["a"]}, details={"a": {"curves": [{"dev": points}]}})
