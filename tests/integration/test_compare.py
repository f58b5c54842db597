import json
import re
from contextlib import chdir

import pytest
from helpers import AWKWARD, generate, run_syntax, shell, syntax, syntax_error, translations, write_lines
from reports import Files, Page, as_generate_output, garbled

NASTY = r"<script>alert(1)</script> =SUM(A1) | a_b 100% {x} \end{longtable} $y$ & #1 [z](w) `q` *e*"


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)


def bleu(report, system=0):
    return report["systems"][system]["scores"]["BLEU"]["mean"]


def test_scores_and_signatures_are_those_of_the_sacrebleu_command(files):
    second, system = files.system("second", 0.2, seed=7), files.system("system", 0.3)
    report = files.report("--reference", second, system, metrics="bleu,chrf,ter")
    command = shell("sacrebleu", files.folder / "reference", second, "-i", system, "-m", "bleu", "chrf", "ter", "-w", 4)
    for name, theirs in zip(("BLEU", "chrF", "TER"), json.loads(command.stdout), strict=True):
        assert report["systems"][0]["scores"][name]["mean"] == pytest.approx(theirs["score"], abs=1e-4)
        assert report["signatures"][name] == theirs["signature"]


def test_multi_bleu_lowercases_and_splits_bytes_and_does_not_smooth(tmp_path):
    def score(translation, reference):
        flags = [
            "--source",
            write_lines(tmp_path / "s", ["x"]),
            "--reference",
            write_lines(tmp_path / "r", [reference]),
        ]
        syntax("compare", *flags, "--multi-bleu", "--json", tmp_path / "j", write_lines(tmp_path / "h", [translation]))
        return bleu(json.loads((tmp_path / "j").read_text()))

    four_of_five = 100 * (4 / 5 * 3 / 4 * 2 / 3 * 1 / 2) ** 0.25
    assert score("A b c d e", "a b c d e") == pytest.approx(100)
    assert score("Đ b c d e", "đ b c d e") == pytest.approx(four_of_five)
    assert score("x\u00a0y b c d e", "x\u3000y b c d e") == pytest.approx(four_of_five)
    assert score("a b c x e", "a b c d e") == 0


@pytest.mark.parametrize("scheme", ["bpe", "sentencepiece"])
def test_generate_output_is_put_in_order_and_loses_its_subwords(files, scheme):
    lines = garbled(files.reference, 0.2, 1)
    cut = [re.sub(r"\b(\w\w)(?=\w)", r"\1@@ ", line) for line in lines]
    if scheme == "sentencepiece":
        cut = ["▁" + line.replace("@@ ", "\0").replace(" ", " ▁").replace("\0", " ") for line in cut]
    output = write_lines(files.folder / "out", as_generate_output(files.source, cut))
    report = files.report("--subwords", scheme, write_lines(files.folder / "plain", lines), output)
    assert 20 < bleu(report, 0) == bleu(report, 1) < 90
    if scheme == "sentencepiece":
        assert "--subwords sentencepiece" in syntax_error("compare", *files.flags, output)


def test_two_copies_are_not_significant_and_a_clear_gain_is(files):
    weak, strong = files.system("weak", 0.25), files.system("strong", 0.1)
    none = {"value": 0, "low": 0, "high": 0, "p": 1, "verdict": "not significant", "ignores_training_luck": True}
    assert files.difference(weak, weak) == none
    seeds = f"{weak},{files.system('middle', 0.2)}"
    assert files.difference(seeds, seeds)["verdict"] == "not significant"
    gain = files.difference(weak, strong)
    assert 0 < gain["low"] < gain["value"] < gain["high"] and (gain["p"] < 0.01, gain["verdict"]) == (True, "better")
    differences = files.report(strong, weak, metrics="bleu,ter")["comparisons"][0]["differences"]
    assert differences["TER"]["value"] > 0 and {d["verdict"] for d in differences.values()} == {"worse"}


def test_equally_good_systems_are_seldom_called_different(files):
    report = files.report("--length-edges", 99, *(files.system(f"s{seed}", 0.2, seed) for seed in range(21)))
    differences = [comparison["differences"]["BLEU"] for comparison in report["comparisons"]]
    assert sum(d["p"] < 0.05 for d in differences) <= 4
    assert all((d["p"] < 0.05) == (d["low"] > 0 or d["high"] < 0) for d in differences)


def test_seeds_give_a_mean_and_a_spread_that_widens_the_interval(files):
    base, middle = files.system("base", 0.25), files.system("middle", 0.17, 2)
    lucky, unlucky = files.system("lucky", 0.08), files.system("unlucky", 0.23, 3)
    alone = files.report(lucky, unlucky)
    score = files.report(f"both={lucky}:{unlucky}")["systems"][0]["scores"]["BLEU"]
    assert score["mean"] == pytest.approx((bleu(alone, 0) + bleu(alone, 1)) / 2)
    assert score["spread"] == pytest.approx((bleu(alone, 0) - bleu(alone, 1)) / 2**0.5)
    assert files.difference(base, middle)["verdict"] == "better"
    wide = files.difference(base, f"{lucky},{unlucky}")
    assert wide["value"] > 10 and wide["verdict"] == "not significant"


def test_bleu_by_length_is_the_bleu_of_those_sentences(files):
    pairs = zip(files.source, files.reference, strict=True)
    system = write_lines(files.folder / "short", [line if len(source.split()) <= 9 else "no" for source, line in pairs])
    report = files.report("--length-edges", 9, system)
    assert list(report["systems"][0]["bleu_by_length"].values()) == [pytest.approx(100), 0]
    assert report["lengths"]["6–9"] == sum(len(line.split()) <= 9 for line in files.source)
    assert sum(files.report(system)["lengths"].values()) == 150


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: [row for row in rows if not row.startswith("S-17\t")], "no D-17 line: 1 of the 150"),
        (lambda rows: [*rows, "H-3\t-1\tagain"], ":603: H-3 is repeated"),
        (lambda rows: [*rows, "H-150\t-1\tmore"], "H-150 is beyond the 150 sentences"),
        (lambda rows: ["plain"] * 149, "has 149 lines, but"),
    ],
)
def test_a_faulty_output_is_named(files, change, message):
    output = write_lines(files.folder / "out", change(as_generate_output(files.source, files.reference)))
    error = syntax_error("compare", *files.flags, output)
    assert str(output) in error and message in error


def test_other_faults_are_named(files):
    system, short = files.system("system", 0.1), write_lines(files.folder / "short", files.reference[1:])
    assert f"{short} has 149 lines" in syntax_error("compare", *files.flags, "--reference", short, system)
    assert '"x" is none of the systems' in syntax_error("compare", *files.flags, "--against", "system=x", system)
    assert "is one of the inputs" in syntax_error("compare", *files.flags, "--html", system, system)
    assert "is no metric" in syntax_error("compare", *files.flags, "--metrics", "meteor", system)
    other = write_lines(files.folder / "other", as_generate_output(files.source[::-1], files.reference))
    assert "does not translate" in syntax_error("compare", *files.flags, other)
    assert "is no tokenizer" in syntax_error("compare", *files.flags, "--tokenize", "moses", system)


def test_windows_files_and_empty_translations(files):
    lines = ["", *garbled(files.reference, 0.2, 1)[1:]]
    saved = "\n".join(as_generate_output(files.source, lines)).replace("\t\n", "\n").replace("\n", "\r\n")
    (files.folder / "windows").write_bytes(saved.encode("utf-8-sig"))
    report = files.report(write_lines(files.folder / "plain", lines), files.folder / "windows")
    assert bleu(report, 0) == bleu(report, 1)


def test_sentences_and_names_stay_text(tmp_path):
    awkward = (AWKWARD / "sentences.en").read_text(encoding="utf-8").split("\n")[15]
    source, good = (
        write_lines(tmp_path / "s", [awkward, "彼 は 友達 だ"]),
        write_lines(tmp_path / "good", [NASTY, "anh ấy là bạn"]),
    )
    bad = write_lines(tmp_path / "bad", ["H-0\t-1\t<b> \x1b[2J", f"S-0\t{awkward}", "A-0\t0-0 1-1", "H-1\t-1\tx"])
    outputs = [part for kind in ("html", "latex", "markdown") for part in (f"--{kind}", tmp_path / kind)]
    names = [f"<i>$a_1$</i>={good}", f"_b|c={bad}", "--parser-score", "_b|c=80"]
    syntax("compare", "--source", source, "--reference", good, *outputs, *names)

    page = Page(tmp_path / "html")
    assert not {tag for tag, _ in page.tags} & {"script", "b", "i", "link", "img", "iframe"}
    assert all(value.startswith("#") for _, found in page.tags for name, value in found.items() if "href" in name)
    assert {awkward, NASTY, "彼 は 友達 だ", "anh ấy là bạn", "<i>$a_1$</i>", "<script>alert(1)</script>"} <= set(
        page.texts
    )
    assert [tag for tag, _ in page.tags].count("svg") == 4
    latex = (tmp_path / "latex").read_text(encoding="utf-8")
    assert r"a\_b 100\% \{x\} \textbackslash{}end\{longtable\} \$y\$ \& \#1" in latex
    assert latex.count(r"\end{longtable}") == 1 and "\x1b" not in latex
    markdown = (tmp_path / "markdown").read_text(encoding="utf-8")
    assert r"\<script\>alert(1)\</script\> =SUM(A1) \| a_b" in markdown and r"\[z\](w) \`q\` \*e\*" in markdown


@pytest.mark.parametrize("alignment", ["soft", "hard"])
def test_real_output_gets_heat_maps_beside_trees(tmp_path, corpus, data_bin, checkpoint, alignment):
    output = generate(data_bin, checkpoint("lstm_sawr"), "--print-alignment", alignment)
    (tmp_path / "out").write_text(output)
    flags = ["--source", corpus / "test.en", "--reference", corpus / "test.xx", "--html", tmp_path / "page"]
    systems = [corpus / "test.xx", tmp_path / "out"]
    for trees in (["--data-bin", data_bin], ["--annotation", corpus / "test.en.conllu"]):
        syntax("compare", *flags, *trees, "--examples", 1, *systems)
        page = Page(tmp_path / "page")
        index = next(int(text[5:]) for text in page.texts if text.startswith("Line ")) - 1
        weights = [float(found["style"][4:]) for tag, found in page.tags if tag == "td" and "style" in found]
        rows = len(translations(output)[index].split()) + (alignment == "soft")
        assert sum(weights) == pytest.approx(rows, rel=0.05)
        assert {"Source tree", "Attention of out"} <= set(page.texts)
    assert "Check --split" in syntax_error("compare", *flags, "--data-bin", data_bin, "--split", "train", *systems)


def test_a_summary_has_a_column_for_each_set_and_the_mean_of_the_tests(files):
    reports = {}
    for seed, name in enumerate(("dev", "mt03", "mt04")):
        reports[name] = files.report(f"a={files.system('a', 0.3, seed)}", f"b={files.system('b', 0.1, seed)}")
        (files.folder / "report.json").rename(files.folder / f"{name}.json")
    paths = [files.folder / f"{name}.json" for name in reports]
    rows = [line.split() for line in syntax("summarize", "--dev", *paths).splitlines()]
    scores = [bleu(report, 1) for report in reports.values()]
    assert ["b", *(f"{score:.2f}" for score in [*scores, sum(scores[1:]) / 2])] in rows
    row = " ".join(next(row for row in rows if row[:2] == ["b", "a"]))
    gain = sum(bleu(reports[name], 1) - bleu(reports[name], 0) for name in ("mt03", "mt04")) / 2
    assert row.count("* (ignores training luck)") == 4 and f" {gain:+.2f} (" in row
    files.report(files.system("c", 0.1))
    assert "compares other systems" in syntax_error("summarize", paths[0], files.folder / "report.json")


def test_short_sentences_can_be_examples_and_text_without_spaces_is_noticed(tmp_path):
    source = write_lines(tmp_path / "source", ["我同意你的看法。", "他是我的好朋友，也是我的老师。"])
    good = write_lines(tmp_path / ("g" * 140), ["I agree .", "he is my friend and teacher ."])
    bad = write_lines(tmp_path / ("b" * 140), ["no way !", "he is my friend and teacher ."])
    with chdir(tmp_path):
        syntax("compare", "--source", source, "--reference", good, "--json", "j", f"{good.name},{good.name}", bad)
    report = json.loads((tmp_path / "j").read_text())
    assert [(e["line"], round(max(e["bleu"].values()))) for e in report["examples"]] == [(1, 100)]
    assert (report["length_unit"], list(report["lengths"])) == ("characters", ["8", "15"])
    assert "tok:zh" in syntax("compare", "--source", good, "--reference", source, source)


def test_accents_in_two_unicode_forms_are_noticed(tmp_path):
    composed, decomposed = write_lines(tmp_path / "c", ["b\u1ea1n"]), write_lines(tmp_path / "d", ["ba\u0323n"])
    flags = ["compare", "--source", composed, "--reference", composed]
    assert ["NFC and NFD" in run_syntax([*flags, system])[2] for system in (composed, decomposed)] == [False, True]
