"""Scores on plain text: `compare --text`, `plain`, and their agreement with the `sacrebleu` command."""

import json
import random
from dataclasses import replace

import pytest
from helpers import PAIR, shell, syntax, syntax_error, write_lines, write_pair
from reports import as_generate_output, garbled

import fairseq_syntax
from fairseq_syntax.corpus.text.pieces import learn_model
from fairseq_syntax.corpus.text.pipeline import Pipeline, save_pipelines

# Each language's words, what stands between them, and its full stop.
WORDS = {
    "en": ("The dog's friend (Anna) doesn't see old roads, rivers", " ", "."),
    "de": ("Der Hund sieht „große“ Straßen, (fast) 3,5 Flüsse & E-Mails", " ", "."),
    "zh": ("我们 朋友 看见 学校， 老师 喜欢 2024年 GPU 河流", "", "。"),
    "ja": ("私たちは 友達が 学校を、 見ました 先生の コーヒー 好き 3人", "", "。"),
    "th": ("เรา เพื่อน เห็น โรงเรียน ครู ชอบ แม่น้ำ ใหญ่", "", ""),
}
SENTENCES = 30


def sentences(language, noise=0.0, seed=1):
    vocabulary, space, stop = WORDS[language]
    words, own, other = vocabulary.split(), random.Random(0), random.Random(seed)
    drawn = [own.choices(words, k=own.randint(5, 12)) for _ in range(SENTENCES)]
    return [space.join(other.choice(words) if other.random() < noise else w for w in line) + stop for line in drawn]


def in_pieces(language):
    return Pipeline(language, sentencepiece_model=learn_model(sentences(language), 60, language))


def cut(side, lines):
    return [" ".join(side.tokens(side.words(line))) for line in lines]


class Corpus:
    """The files that `preprocess` and fairseq-generate would leave."""

    def __init__(self, folder, source, target):
        self.folder, self.target, self.text = folder, target, folder / "text.json"
        save_pipelines(self.text, source, target)
        self.source_lines = cut(source, sentences(source.language))
        self.source = write_lines(folder / "source", self.source_lines)
        self.reference = write_lines(folder / "reference", sentences(target.language))
        self.flags = ["--source", self.source, "--reference", self.reference, "--text", self.text]

    def output(self, name, tokens):
        return write_lines(self.folder / name, as_generate_output(self.source_lines, tokens))

    def seed(self, seed):
        return self.output(f"seed{seed}", cut(self.target, sentences(self.target.language, 0.3, seed)))

    def compare(self, systems, **options):
        return fairseq_syntax.compare(self.source, self.reference, systems, text=self.text, **options)


@pytest.mark.parametrize(
    ("language", "code", "tokenizer"),
    [("de", "de-AT", "13a"), ("zh", "zho_Hans", "zh"), ("ja", "ja_XX", "char"), ("th", "tha", "char")],
)
def test_bleu_and_chrf_are_those_of_the_sacrebleu_command_on_the_plain_output(tmp_path, language, code, tokenizer):
    corpus, expected = Corpus(tmp_path, in_pieces("en"), in_pieces(language)), sentences(language, 0.3)
    tokens = cut(corpus.target, expected)
    tokens[0], expected[0] = f"{tokens[0]} ▁ <unk>", f"{expected[0]} <unk>"
    output, plain = corpus.output("out", tokens), tmp_path / "plain"
    plain.write_text(syntax("plain", output, "--text", corpus.text), encoding="utf-8")
    assert plain.read_text(encoding="utf-8").splitlines() == expected

    syntax("compare", *corpus.flags, "--target-lang", code, "--json", tmp_path / "json", output, plain)
    report = json.loads((tmp_path / "json").read_bytes())
    command = shell("sacrebleu", corpus.reference, "-i", plain, "-m", "bleu", "chrf", "-tok", tokenizer, "-w", 6)
    theirs = dict(zip(("BLEU", "chrF"), json.loads(command.stdout), strict=True))
    assert report["signatures"] == {name: found["signature"] for name, found in theirs.items()}
    for system in report["systems"]:
        ours = {name: score["mean"] for name, score in system["scores"].items()}
        assert ours == pytest.approx({name: found["score"] for name, found in theirs.items()}, abs=1e-5)
        assert 20 < ours["BLEU"] < 90
    assert not report["warnings"]


def test_moses_and_bpe_are_undone_and_a_lowercased_target_is_scored_without_case(tmp_path):
    sides = [Pipeline(code, "moses-escaped", bpe_codes="#version: 0.2\ne r</w>\n") for code in ("de", "en")]
    corpus = Corpus(tmp_path, sides[0], replace(sides[1], lowercase=True))
    output = corpus.output("out", cut(corpus.target, sentences("en")))
    assert "@@ " in output.read_text() and "&" in output.read_text()
    assert syntax("plain", output, "--text", corpus.text).splitlines() == [line.lower() for line in sentences("en")]
    report = corpus.compare({"ours": output, "outside": corpus.reference})
    assert [score.mean for s in report.systems for score in s.scores.values()] == pytest.approx([100] * 4)
    assert all("case:lc" in signature for signature in report.signatures.values())
    assert "Case is ignored for every system" in report.as_text()


def test_turkish_is_lowercased_as_sacrebleu_does_it_with_a_warning():
    def compare(language):
        texts = (["x"], ["Irmak çok hızlı akar"], {"a": ["ırmak çok hızlı akar"]})
        return fairseq_syntax.compare(*texts, lowercase=True, target_lang=language)

    turkish, other = compare("tur"), compare("de")
    assert turkish.systems[0].scores == other.systems[0].scores and other.systems[0].scores["BLEU"].mean < 100
    assert "I to ı" in turkish.warnings[0] and not other.warnings


def test_an_outside_system_stands_beside_three_seeds_and_examples_are_readable(tmp_path):
    corpus = Corpus(tmp_path, in_pieces("th"), in_pieces("de"))
    outside = [f"a@@ ▁b &amp; {sentences('de')[0]}", *sentences("de")[1:]]
    systems = {"ours": [corpus.seed(seed) for seed in (1, 2, 3)], "outside": outside}
    report = corpus.compare(systems, details={"ours": {"parameters": 5}}, examples=SENTENCES)
    assert report.outputs["outside"].translations == outside
    assert report.comparisons[0].differences["BLEU"].verdict == "better" and not report.warnings
    assert [len(system.scores["chrF"].seeds) for system in report.systems] == [3, 1]
    assert report.length_unit == "characters" and len(report.lengths) == 5
    assert len(report.examples) > 20
    for example in report.examples:
        shown = (example.source, *example.references, example.translations["ours"])
        assert shown == tuple(t[example.line - 1] for t in (sentences("th"), sentences("de"), sentences("de", 0.3)))


def test_with_text_the_source_is_checked_and_controls_become_plain_too(tmp_path):
    corpus = Corpus(tmp_path, in_pieces("en"), in_pieces("de"))
    report = corpus.compare({"a": corpus.seed(1), "b": corpus.seed(2)}, reliance={"a": corpus.seed(2)})
    assert report.reliance[0].control["BLEU"] == report.systems[1].scores["BLEU"].mean
    other = write_lines(tmp_path / "other", as_generate_output(corpus.source_lines[::-1], sentences("de")))
    assert "does not translate" in syntax_error("compare", *corpus.flags, other)
    (warning,) = corpus.compare({"pieces": cut(corpus.target, sentences("de"))}).warnings
    assert warning.startswith("pieces has subword markers")


def test_plain_reads_every_form_of_an_output(tmp_path):
    text = tmp_path / "text.json"
    save_pipelines(text, Pipeline("en", "moses"), in_pieces("de"))

    def plain(lines, *flags):
        return syntax("plain", write_lines(tmp_path / "out", lines), *flags).splitlines()

    assert plain(["H-2\t-1\tdr@@ ei", "H-1\t-1\t", "H-0\t-1\teins ."]) == ["eins .", "", "drei"]
    assert plain(["H-0\t-1\t▁ein ▁Hu nd"], "--subwords", "sentencepiece") == ["ein Hund"]
    assert plain(["H-0\t-1\t▁ein ▁Hu nd", "D-0\t-1\tother"], "--text", text) == ["ein Hund"]
    assert plain(["S-0\t▁a ▁dog", "H-0\t-1\tHu nd"], "--text", text) == ["Hund"]
    assert plain(["S-0\ta dog", "H-0\t-1\tein Hund"], "--text", text) == ["ein Hund"]  # after --remove-bpe
    assert plain(["H-0\t-1\ta do@@ g ."], "--text", text, "--target-lang", "eng") == ["a dog."]  # the other way
    assert plain(["as it@@ is ."], "--text", text) == ["as it@@ is ."]
    gap = write_lines(tmp_path / "gap", ["H-0\t-1\ta", "H-999999999\t-1\tb"])
    assert "has no H-1 line" in syntax_error("plain", gap)
    assert "is empty" in syntax_error("plain", write_lines(tmp_path / "empty", []))
    assert "no such file" in syntax_error("plain", gap, "--text", tmp_path / "absent.json")


def test_the_forest_to_string_system_prints_plain_text_too(tmp_path, monkeypatch):
    save_pipelines(tmp_path / "text.json", Pipeline("de"), replace(in_pieces("en"), tokenizer="moses"))
    monkeypatch.setattr("fairseq_syntax.cli.forest_to_string.translate", lambda *_: ["the dog 's ( old ) road .", ""])
    command = ["forest-to-string", "translate", "bin", "--model", "model", "--text", tmp_path / "text.json"]
    assert syntax(*command) == "the dog's (old) road.\n\n"


def test_a_data_bin_may_end_in_the_blank_lines_that_are_ignored(tmp_path, untrained_parser):
    prefix = write_pair(tmp_path / "train", ["the dog sees a cat", "a cat sees the dog", ""])
    parser = ["--layers", "dependency", "--dependency-parser", untrained_parser]
    syntax("prepare", *PAIR, "--trainpref", prefix, *parser, "--destdir", tmp_path / "bin")
    source = tmp_path / "train.en"
    report = fairseq_syntax.compare(source, source, {"a": source}, data_bin=tmp_path / "bin", split="train")
    assert report.sentences == 2 and sum(report.breakdowns[1].sentences.values()) == 2


def test_every_format_and_the_summary_show_the_signatures_and_the_corpus(tmp_path):
    counts = {
        "train": {"kept": 1200, "dropped": {"repeated": 7, "untranslated": 2}, "also_in_train": 0},
        "test": {"kept": 30, "dropped": {}, "also_in_train": 4},
    }
    systems = {"a": garbled(sentences("de"), 0.2, 1)}
    report = fairseq_syntax.compare(sentences("en"), sentences("de"), systems, details={"corpus_counts": counts})
    report.write(tmp_path / "new.json")
    summary = syntax("summarize", tmp_path / "new.json")
    for shown in (report.as_text(), report.as_markdown(), report.as_latex(), report.as_html(), summary):
        assert all(part in shown for part in ("tok:13a", "nc:6", "1,200", "7 repeated; 2 untranslated"))
    rows = [line.split() for line in summary.splitlines()]
    assert ["test", "30", "4", "0"] in rows and ["a", f"{report.systems[0].scores['chrF'].mean:.2f}"] in rows

    older = json.loads(report.as_json())
    del older["corpus_counts"], older["scoring_notes"]
    (tmp_path / "old.json").write_text(json.dumps(older))
    mixed = syntax("summarize", tmp_path / "old.json", tmp_path / "new.json")
    assert "tok:13a" in mixed and "chrF" not in mixed
