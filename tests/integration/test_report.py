"""What a report says beyond its scores, from the command and from Python."""

import json
import random
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
import sacrebleu
from helpers import lines_of, read_layer, syntax, syntax_error, write_lines
from outside_models import write_hugging_face
from reports import Files, Page, as_generate_output, garbled

import fairseq_syntax
from fairseq_syntax.evaluation.breakdowns.source_syntax import as_brackets
from fairseq_syntax.syntax.parsers.saved_parser import load_parser
from fairseq_syntax.syntax.trees.dependency import depths

CHECKOUT = Path(__file__).parents[2]
QUICK = {"metrics": "bleu", "length_edges": [99]}
ONE_SEED = "(ignores training luck)"


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)


def compared(files, **systems):
    return fairseq_syntax.compare(files.source, files.reference, systems, **QUICK)


def cells(text):
    return [[cell.strip() for cell in line.split("  ") if cell.strip()] for line in text.splitlines()]


def test_details_reliance_and_warnings_reach_every_format_and_the_summary(files):
    shared, odd = ["model.dropout=0.3", "--beam"], "<b>small</b> | parser"
    trials = [{"settings": ["lr=1"], "dev": None}, {"settings": ["lr=2"], "dev": 2.5, "chosen": True}]
    details = {
        "a": {"parameters": 1234567, "settings": [*shared, "5"], "seconds": [600]},
        "b": {"settings": [*shared, "10"], "trials": trials, "chosen_by": "loss", "parser": odd, "warnings": ["Odd."]},
    }
    real = garbled(files.reference, 0.1, 1)
    control = as_generate_output(files.source, garbled(real[:60], 1, 1) + real[60:])
    folder = files.folder
    flags = ["--details", write_lines(folder / "details", [json.dumps(details)]), "--metrics", "bleu"]
    flags += ["--training-source", write_lines(folder / "train", files.source[:3]), "--length-edges", 99]
    flags += ["--reliance", f"b={write_lines(folder / 'control', control)}"]
    flags += [f"--{kind}={folder / f'test.{kind}'}" for kind in ("json", "html", "markdown", "latex")]
    text = syntax("compare", *files.flags, *flags, f"a={files.system('a', 0.3)}", f"b={files.system('b', 0.1)}")

    rows = cells(text)
    assert ["a", "1,234,567", "10.0 min", "--beam 5"] in rows and ["b", "--beam 10"] in rows
    assert ["b", "diverged", "lr=1"] in rows and ["loss 2.500", "chosen", "lr=2"] in rows
    assert text.count("model.dropout") == 1 and f"Parser of b: {odd}" in text
    assert next(row for row in rows if row[:2] == ["b", "BLEU"])[-2:] == ["40.0%", f"relies on syntax {ONE_SEED}"]
    seen = f"training text has {sum(line in files.source[:3] for line in files.source)} of the 150 source sentences"
    summary = syntax("summarize", folder / "test.json")
    for written in (text, summary, *((folder / f"test.{kind}").read_text() for kind in ("html", "markdown", "latex"))):
        assert seen in written and "b: Odd." in written and "Reliance on syntax" in written and "etectable" in written
    power = json.loads((folder / "test.json").read_text())["comparisons"][0]["power"]
    assert f"{power['detectable']:.2f} BLEU. One of 0.5 needs about {power['sentences_needed']:,} sentences" in summary
    assert "b" not in {tag for tag, _ in Page(folder / "test.html").tags}
    assert r"\<b\>small\</b\> \| parser" in (folder / "test.markdown").read_text()


def test_every_format_says_once_what_each_system_was_trained_on(files):
    gpu, cpu = "bf16, 2 x NVIDIA H100", "fp32, 8 threads"
    systems, details = dict.fromkeys("abc", files.reference), {"a": {"machine": [gpu]}, "b": {"machine": [cpu, gpu]}}
    report = fairseq_syntax.compare(files.source, files.reference, systems, details=details, **QUICK)
    for written in (report.as_text(), report.as_markdown(), report.as_latex(), report.as_html()):
        assert f"Training of a, b: {gpu}" in written and f"Training of b: {cpu}" in written
        assert written.count("Training of") == 2
    assert [s["details"]["machine"] for s in json.loads(report.as_json())["systems"]] == [[gpu], [cpu, gpu], []]


def test_a_model_whose_translations_do_not_change_ignores_syntax(files):
    seeds = [garbled(files.reference, 0.2, seed) for seed in (1, 2)]
    report = fairseq_syntax.compare(files.source, files.reference, {"a": seeds}, reliance={"a": seeds}, **QUICK)
    assert (report.reliance[0].changed, report.reliance[0].changes["BLEU"].high) == (0, 0)
    assert "ignores syntax" in str(report)
    with pytest.raises(fairseq_syntax.InputError, match="but 1 with control syntax"):
        fairseq_syntax.compare(files.source, files.reference, {"a": seeds}, reliance={"a": seeds[0]})


def test_each_kind_of_failure_is_named_and_a_weak_system_is_no_failure(files):
    good = garbled(files.reference, 0.1, 1)
    report = compared(
        files,
        baseline=good,
        weak=garbled(files.reference, 0.25, 1),
        unrelated=random.Random(0).sample(files.reference, 150),
        constant=[files.reference[0]] * 150,
        silent=[[""] * 150] * 2,
        collapsed=garbled(files.reference, 0.6, 1),
        unlucky=[good, garbled(files.reference, 0.6, 1), good],
    )
    failures = {system.name: " ".join(system.failures) for system in report.systems}
    assert failures["baseline"] == failures["weak"] == ""
    assert "references of other sentences" in failures["unrelated"]
    assert "150 of its 150 translations are the same" in failures["constant"]
    assert "with every seed: 150 of its 150 translations are empty" in failures["silent"]
    assert "less than half of the baseline's" in failures["collapsed"]
    assert failures["unlucky"].startswith("Its seed 2 of 3") and failures["unlucky"].count("failed") == 1
    report.write(files.folder / "test.json")
    assert f"unlucky, on test: {failures['unlucky']}" in syntax("summarize", files.folder / "test.json")


def in_every_format(files, systems, control):
    """Return the report, and its text without escapes in each format. The last is the summary of two copies of it."""
    report = fairseq_syntax.compare(files.source, files.reference, systems, reliance={"b": control}, **QUICK)
    report.write(path := files.folder / "test.json")
    page = Page(write_lines(files.folder / "page", [report.as_html()]))
    shown = "\n".join(text for text in page.texts if not text.lstrip().startswith("body {"))  # without its styles
    texts = [report.as_text(), report.as_markdown().replace("\\", ""), report.as_latex().replace("{*}", "*")]
    return report, [*texts, shown, syntax("summarize", path, path)]


@pytest.mark.parametrize(("seeds_of_a", "seeds_of_b"), [(1, 1), (3, 3), (1, 3)])
def test_a_star_from_single_seeds_says_that_it_ignores_luck_in_training(files, seeds_of_a, seeds_of_b):
    a = [garbled(files.reference, 0.3, seed) for seed in range(seeds_of_a)]
    b, control = ([garbled(files.reference, rate, seed) for seed in range(seeds_of_b)] for rate in (0.05, 0.4))
    report, texts = in_every_format(files, {"a": a, "b": b}, control)
    is_single = seeds_of_b == 1
    assert report.comparisons[0].differences["BLEU"].ignores_training_luck == is_single
    for text in texts:
        assert ") *" in text and text.count(f") * {ONE_SEED}") == text.count(") *") * is_single
        assert ("is taken to vary between seeds" in text) == (seeds_of_a != seeds_of_b)
    for text in texts[:-1]:
        assert (f"better {ONE_SEED}" in text, f"relies on syntax {ONE_SEED}" in text) == (is_single, is_single)


@pytest.mark.parametrize("failed", ["a", "b"])
def test_a_system_that_failed_to_learn_gets_no_verdict_and_gives_none(files, failed):
    systems = dict.fromkeys("ab", garbled(files.reference, 0.1, 1)) | {failed: [files.reference[0]] * 150}
    report, texts = in_every_format(files, systems, systems["b"] if failed == "a" else files.reference)
    assert report.comparisons[0].differences["BLEU"].p < 0.01
    for text in texts:
        assert ") no verdict" in text and not re.search(r"\) \*|better|worse|relies on", text)
    verdicts = re.findall('"verdict": "(.*)"', report.as_json())  # of the whole set, the reliance and the one group
    assert verdicts == ["no verdict", "no verdict" if failed == "b" else "not significant", "no verdict"]


def test_the_failure_of_one_system_leaves_the_verdicts_of_the_others(files):
    rates = {"a": 0.3, "b": 0.1, "c": 1}
    report = compared(files, **{name: garbled(files.reference, rate, 1) for name, rate in rates.items()})
    assert [c.differences["BLEU"].verdict for c in report.comparisons] == ["better", "no verdict"]


def test_a_summary_takes_back_the_star_that_an_earlier_release_gave_to_a_failure(files):
    stored = json.loads(compared(files, a=files.reference, b=[files.reference[0]] * 150).as_json())
    (comparison,) = stored["comparisons"]
    del comparison["noise"], comparison["differences"]["BLEU"]["ignores_training_luck"]
    comparison["differences"]["BLEU"]["verdict"] = "worse"
    path = write_lines(files.folder / "old.json", [json.dumps(stored)])
    summary = syntax("summarize", path, path)
    assert "the detectable difference is unknown" in summary
    row = next(row for row in cells(summary) if row[:2] == ["b", "a"])
    assert row[2].endswith(") no verdict") and row[4] == f"{comparison['differences']['BLEU']['value']:+.2f}"


def test_a_score_that_a_fixed_phrase_earns_is_a_failure_even_for_the_baseline():
    source = [f"word{index}" for index in range(40)]
    reference = [f"it is well known that we all like {word} {word}s" for word in source]
    lazy = [f"it is well known that we all like {word}x it" for word in source]
    (system,) = fairseq_syntax.compare(source, reference, {"lazy": lazy}, **QUICK).systems
    assert "and still" in system.failures[0]


def test_the_length_ratio_is_that_of_sacrebleu(files):
    short = [" ".join(line.split()[1:]) for line in files.reference]
    ratio = compared(files, short=short).systems[0].length_ratio
    assert ratio == pytest.approx(sacrebleu.corpus_bleu(short, [files.reference]).ratio) and ratio < 0.95


def test_a_breakdown_finds_the_sentences_in_which_a_gain_lies(files):
    weak, is_long = garbled(files.reference, 0.3, 1), [len(line.split()) > 9 for line in files.source]
    better = [right if long else line for right, line, long in zip(files.reference, weak, is_long, strict=True)]
    report = fairseq_syntax.compare(files.source, files.reference, {"a": weak, "b": better}, length_edges=[9])
    short, long = report.breakdowns[0].differences[0].groups.values()
    alone = [[line for line, kept in zip(lines, is_long, strict=True) if kept] for lines in (weak, files.reference)]
    assert long.value == pytest.approx(100 - sacrebleu.corpus_bleu(alone[0], alone[1:]).score)
    assert (short.low, short.high, long.verdict) == (0, 0, "better")


def test_sentence_scores_of_another_tool_are_tested_alike(files):
    scores = np.random.default_rng(0).uniform(0, 0.9, 150).round(4)
    plain = write_lines(files.folder / "plain", map(str, scores))
    comet = [f"b.txt\tSegment {index}\tscore: {score + 0.003:.4f}" for index, score in enumerate(scores)]
    flags = [f"a={files.system('a', 0.2)}", f"b={files.folder / 'a'}", "--sentence-scores", f"COMET:a={plain}"]
    assert "b has 1 output(s), but COMET scores for 0" in syntax_error("compare", *files.flags, *flags)
    flags += ["--sentence-scores", f"COMET:b={write_lines(files.folder / 'comet', comet)}", "--length-edges", 99]
    rows = cells(syntax("compare", *files.flags, "--metrics", "bleu", *flags))
    assert ["b", "a", "COMET", "+0.0030", "+0.0030 to +0.0030", "0.002", f"better {ONE_SEED}"] in rows
    report = files.report(*flags, "--smaller-is-better", "COMET")
    assert report["systems"][0]["scores"]["COMET"]["mean"] == pytest.approx(scores.mean())
    assert report["comparisons"][0]["differences"]["COMET"]["verdict"] == "worse"


def with_syntax(corpus, **options):
    systems = {"a": corpus / "test.xx", "b": garbled(lines_of(corpus / "test.xx"), 0.5, 1)}
    return fairseq_syntax.compare(corpus / "test.en", corpus / "test.xx", systems, metrics="bleu", **options)


def described(report):
    return {breakdown.measure: breakdown.description for breakdown in report.breakdowns[1:]}


def test_trees_come_from_a_layer_or_else_from_the_same_parser(
    corpus, data_bin, text_flags, dependency_parser, tmp_path
):
    stored, trees = with_syntax(corpus, data_bin=data_bin), read_layer(data_bin, "test", "dependency")
    assert stored.examples and all(example.tree == as_brackets(trees[example.line - 1]) for example in stored.examples)
    deepest = max(max(depths(tree.heads)) for tree in trees)
    assert list(stored.breakdowns[1].sentences)[-1].endswith(str(deepest))
    assert "the layer forest" in described(stored)["parser uncertainty (%)"] and not stored.left_out
    assert stored.examples[0].tree in stored.as_markdown()

    syntax("prepare", *text_flags, "--dependency-parser", dependency_parser, "--layers", "words", "--destdir", tmp_path)
    own = load_parser(dependency_parser).parse([tree.words for tree in trees])  # with labels that the layer lacks
    for options in ({"data_bin": data_bin, "syntax_layers": "states"}, {"data_bin": tmp_path}):
        parsed = with_syntax(corpus, **options)
        assert [example.tree for example in parsed.examples] == [as_brackets(own[e.line - 1]) for e in stored.examples]
        assert [b.bleu for b in parsed.breakdowns[:3]] == [b.bleu for b in stored.breakdowns[:3]]
        assert "likeliest head" in described(parsed)["parser uncertainty (%)"]
    shutil.rmtree(tmp_path / "syntax/parsers")
    assert "parser could not be used" in with_syntax(corpus, data_bin=tmp_path).left_out[-1]


def test_an_untrained_parser_is_less_certain(corpus, text_flags, dependency_parser, untrained_parser, tmp_path):
    def uncertainties(name, parser):
        syntax("prepare", *text_flags, "--dependency-parser", parser, "--layers", name, "--destdir", tmp_path)
        groups = with_syntax(corpus, data_bin=tmp_path, syntax_layers=name).breakdowns[-1].sentences
        return [int(end) for group in groups for end in group.split("–")]

    trained, untrained = uncertainties("states:a", dependency_parser), uncertainties("states:b", untrained_parser)
    assert np.mean(trained) < min(untrained) and 80 < min(untrained) <= max(untrained) < 100


def test_a_breakdown_that_cannot_be_had_is_left_out_with_a_note(corpus, data_bin, text_flags, tmp_path):
    annotated = with_syntax(corpus, annotation=corpus / "test.en.conllu")
    assert list(described(annotated)) == ["tree depth", "longest dependency"]
    assert "no breakdown by parser uncertainty" in str(annotated)
    phrases = with_syntax(corpus, data_bin=data_bin, syntax_layers=["states", "forest"])
    assert "constituency tree" in described(phrases)["tree depth"]
    assert "the layer states" in described(phrases)["longest dependency"]
    write_hugging_face(tmp_path / "encoder")
    syntax("prepare", *text_flags, f"--dependency-parser=hf:{tmp_path / 'encoder'}", "--destdir", tmp_path / "bin")
    encoded = with_syntax(corpus, data_bin=tmp_path / "bin", syntax_layers="states")
    assert (described(encoded), len(encoded.left_out), encoded.examples[0].tree) == ({}, 3, None)
    with pytest.raises(fairseq_syntax.InputError, match="has no forest:other layer"):
        with_syntax(corpus, data_bin=data_bin, syntax_layers="forest:other")


def test_python_gives_the_commands_report_from_lists_and_from_paths(files):
    paths = [files.system(f"b{seed}", 0.1, seed) for seed in (1, 2)]
    base = files.system("a", 0.3)
    flags = ["--metrics", "bleu,ribes,exact", "--length-edges", 99, f"a={base}", f"b={paths[0]},{paths[1]}"]
    printed = syntax("compare", *files.flags, *flags)
    for seeds in (paths, list(map(str, paths)), [lines_of(paths[0]), paths[1].read_text().splitlines(True)]):
        systems, options = {"a": str(base), "b": seeds}, QUICK | {"metrics": ["BLEU", "ribes", "exact"]}
        report = fairseq_syntax.compare(iter(files.source), [files.reference], systems, **options)
        assert str(report) == printed
    for suffix, start in {"md": "## ", "tex": "% It", "json": "{", "txt": "Answer"}.items():
        report.write(files.folder / f"report.{suffix}")
        assert (files.folder / f"report.{suffix}").read_text().startswith(start)
    ((tag, frame),) = Page(write_lines(files.folder / "cell", [report._repr_html_()])).tags
    assert tag == "iframe" and frame["srcdoc"].startswith("<!DOCTYPE html>") and "RIBES" in frame["srcdoc"]
    (files.folder / "link.txt").symlink_to(base)
    with pytest.raises(fairseq_syntax.InputError, match="is one of the inputs"):
        report.write(files.folder / "link.txt")


def test_python_takes_sentence_scores_as_numbers_and_names_a_faulty_list():
    source, scores = ["a", "b"], {"M": {"x": np.array([[1, 2], [3, 4]]), "y": [0.5, 1.5]}}
    report = fairseq_syntax.compare(source, source, {"x": [source, source], "y": source}, sentence_scores=scores)
    assert [system.scores["M"].seeds for system in report.systems] == [[1.5, 3.5], [1]]
    for lines, message in (([source, ["a"]], r"x \(2\) has 1 lines"), (["a", None], "x:2: a sentence must be")):
        with pytest.raises(fairseq_syntax.InputError, match=message):
            fairseq_syntax.compare(source, source, {"x": lines})


@pytest.mark.parametrize("link", [None, Path.symlink_to, Path.hardlink_to])
@pytest.mark.parametrize(
    "flag", ["--annotation=", "--details=", "--training-source=", "--reliance=a=", "--sentence-scores=M:a="]
)
def test_no_input_is_overwritten(tmp_path, flag, link):
    text, kept = write_lines(tmp_path / "text", ["a"]), write_lines(tmp_path / "kept", ["mine"])
    if link:
        link(tmp_path / "link", kept)
    flags = ["--source", text, "--reference", text, f"a={text}", f"{flag}{kept}"]
    assert "is one of the inputs" in syntax_error("compare", *flags, "--html", tmp_path / "link" if link else kept)
    assert "is one of the inputs" in syntax_error("summarize", kept, "--latex", tmp_path / "link" if link else kept)
    assert kept.read_text() == "mine\n"


def test_no_output_replaces_another_or_a_part_of_the_data_bin(tmp_path):
    text = write_lines(tmp_path / "text", ["a"])
    flags = ["compare", "--source", text, "--reference", text, text]
    twice = ["--markdown", tmp_path / "new", "--latex", tmp_path / "folder/../new"]
    (tmp_path / "folder").mkdir()
    assert "named for two outputs" in syntax_error(*flags, *twice)
    assert "named for two outputs" in syntax_error("summarize", text, *twice)
    dictionary = write_lines(tmp_path / "dict.en.txt", ["a 1"])
    assert "is one of the inputs" in syntax_error(*flags, "--data-bin", tmp_path, "--json", dictionary)


@pytest.mark.parametrize(
    "text", ["my notes", "[]", "3", '{"format_version": 9}', '{"systems": [], "format_version": 1}']
)
def test_a_file_that_is_no_report_is_not_to_be_deleted(tmp_path, text):
    error = syntax_error("summarize", write_lines(tmp_path / "mine", [text]))
    assert "is no report" in error and "delete" not in error.removeprefix(f"error: {tmp_path}")


def test_the_report_of_an_earlier_release_is_summarized_as_it_was(tmp_path):
    with tarfile.open(CHECKOUT / "tests/stored/recipe-1.tar.gz") as archive:
        archive.extractall(tmp_path, [member for member in archive if "/report/" in member.name], filter="data")
    folder = tmp_path / "folder/en-xx/own-small/lstm/report"
    summary = syntax("summarize", "--dev", folder / "valid.json", folder / "test.json")
    assert summary.startswith("Answer\n")
    assert cells(summary)[4:-1] == cells((folder / "summary.txt").read_text())[:-1]  # the last line is a note


def test_a_page_with_trees_needs_no_torch(corpus, tmp_path):
    flags = [f"--source={corpus / 'test.en'}", f"--reference={corpus / 'test.xx'}", f"--html={tmp_path / 'page'}"]
    flags += [f"--annotation={corpus / 'test.en.conllu'}", str(corpus / "test.xx"), str(corpus / "test.en")]
    code = f"import sys, fairseq_syntax.cli.main as m; m.main({['compare', *flags]}); print('torch' in sys.modules)"
    printed = subprocess.run([sys.executable, "-c", code], cwd=CHECKOUT, capture_output=True, text=True, check=True)
    assert printed.stdout.endswith("False\n") and "Source tree" in Page(tmp_path / "page").texts


def test_the_layer_of_words_leaves_the_trees_to_the_data_bins_parser(corpus, data_bin, tmp_path):
    def report(*flags):
        texts = ["--source", corpus / "test.en", "--reference", corpus / "test.xx", corpus / "test.xx"]
        syntax("compare", *texts, "--data-bin", data_bin, "--json", tmp_path / "report.json", *flags)
        return (tmp_path / "report.json").read_text()

    assert "the layer forest" in report()
    assert "the layer " not in (text := report("--syntax-layer", "words")) and "data-bin's dependency parser" in text
