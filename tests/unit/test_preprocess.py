"""What `preprocess` does with any corpus: tokenizing, cleaning, downloading, and naming faults."""

import gzip
import hashlib
from dataclasses import replace

import pytest
from helpers import AWKWARD, read_layer, syntax
from places import EN_JA, OWN, ZH_EN

from fairseq_syntax.corpus.known import CORPORA
from fairseq_syntax.corpus.locating import locate
from fairseq_syntax.corpus.text.pipeline import Pipeline, load_pipelines


@pytest.mark.parametrize(
    ("pipeline", "raw", "words", "back"),
    [
        (Pipeline("en", "moses", lowercase=True), "Mr. Li doesn't.", "mr. li doesn 't .", "mr. li doesn't."),
        (Pipeline("en", "moses-escaped"), 'a "b" & c', "a &quot; b &quot; &amp; c", 'a "b" & c'),
        (Pipeline("vi", "moses"), "ba\u0323n.", "b\u1ea1n .", "b\u1ea1n."),
        (Pipeline("zh", "jieba", simplify=True), "我們喜歡New York。", "我们 喜欢 New York 。", "我们喜欢New York。"),
        (Pipeline("ja", "fugashi"), "彼は\0友達です。", "彼 は 友達 です 。", "彼は友達です。"),
    ],
)
def test_tokenizers(pipeline, raw, words, back):
    assert pipeline.words(raw) == words.split()
    assert pipeline.detokenize(words.split()) == back


def test_own_text_is_tokenized_and_gets_bpe_that_travels(place):
    place.plain(en="\ufeffLower, lowest.\r\nNewer,\rnewest.\r\n", de="Tiefer, tiefste.\nNeuer, neueste.")
    place.write("test.de.1", "Eins.\nZwei.\n")
    place.write("test-news.en.gz", gzip.compress(b"Slower.\n"))
    place.write("test-news.de", "Langsamer.\n")
    flags = ["--lowercase", "--source-merges", 3, "--target-merges", 3, "--keep-repeats"]
    report = place.run("own", "-s", "en", "-t", "de", *flags)
    assert report.splitlines() == [
        "train: 2 pairs",
        *(f"{split}: 2 pairs, 2 with a source that is also in train" for split in ("valid", "test")),
        "test-news: 1 pairs",
    ]
    assert [line.replace("@@ ", "") for line in place.read("train.en")] == ["lower , lowest .", "newer , newest ."]
    assert "@@" in place.read("test.de")[0] and place.read("test.ref0")[0] == "tiefer , tiefste ."
    assert place.read("test.ref1") == ["eins .", "zwei ."]
    source, _ = load_pipelines(place.out / "text.json")
    assert [" ".join(source.tokens(source.words("Slower.")))] == place.read("test-news.en")


def test_cleaning_drops_a_pair_with_its_annotation_and_counts_it(place, tmp_path):
    sentences = ["a b", "", "c d e f g", "h", "i \ufffd", "j k l", *["m"] * 4]
    place.plain(en="".join(line + "\n" for line in sentences), xx="x\nx\nx x\nx x x x\nx\nx x\n" + "x\n" * 4)
    for split in ("train", "valid", "test"):
        words = [line.split() for line in sentences if line]
        rows = ("".join(f"{n}\t{w}\t_\t_\t_\t_\t{n - 1}\tdep\t_\t_\n" for n, w in enumerate(s, 1)) for s in words)
        place.write(f"{split}.en.conll", "\n".join(rows))
        place.write(f"{split}.en.ptb", "".join(f"(S {' '.join(f'(N {w})' for w in s)})\n" for s in words))
    report = place.run(*OWN, "--max-length", 4, "--max-ratio", 3)
    assert report.splitlines()[:2] == [
        "train: 6 pairs, dropped 1 with an empty side, dropped 1 over 4 words, "
        "dropped 1 with one side over 3 times the other, dropped 1 with a broken word",
        "valid: 10 pairs, 6 with a source that is also in train",
    ]
    assert (place.read("train.en"), place.read("train.xx")) == (["a b", "j k l", *"mmmm"], ["x", "x x", *"xxxx"])
    text = ["-s", "en", "-t", "xx", "--trainpref", place.out / "train", "--testpref", place.out / "test"]
    syntax("prepare", *text, "--layers", "dependency,constituency", "--destdir", tmp_path / "bin")
    for layer in ("dependency", "constituency"):
        assert [" ".join(tree.words) for tree in read_layer(tmp_path / "bin", "train", layer)] == place.read("train.en")


def test_forests_pass_through_unchanged(place):
    place.plain(en="John has a dog .\n", xx="x\n")
    place.write("train.en.forest", (AWKWARD / "john.forest").read_bytes())
    place.run(*OWN)
    for flags, expected in (([], "john.symbols"), (["--weights"], "john.weights")):
        found = syntax("linearize", "--scheme", "forest", *flags, place.out / "train.en.forest")
        assert found == (AWKWARD / expected).read_text(encoding="utf-8")


def test_faults_in_own_text(place):
    assert "train.en: no such file" in place.error(*OWN)
    place.plain(en="a\nb\n", xx="x\n")
    assert f"valid.xx ends after line 1, but {place.local}/valid.en goes on" in place.error(*OWN)
    place.plain(xx="x\ny\n")
    place.write("valid.en.ptb", "(S (N a))\n(S (N c))\n")
    assert "valid.en.ptb:2: sentence 2 is not the text of" in place.error(*OWN)
    assert "tanaka is in en and ja, not zh and en" in place.error("tanaka", *ZH_EN)


def test_empty_lines_at_the_end_of_one_side_are_no_pairs(place):
    place.plain(en="a\nb\n\n \n", xx="x\ny\n")
    place.run(*OWN)
    assert (place.read("test.en"), place.read("test.xx")) == (["a", "b"], ["x", "y"])


def test_text_after_such_empty_lines_is_refused(place):
    place.plain(en="a\nb\n\nc\n", xx="x\ny\n")
    assert "valid.xx ends after line 2, but" in place.error(*OWN)


def test_every_test_set_is_read(place):
    place.plain(en="a\n", xx="x\n")
    for name in ("test2014", "test_news", "test-a"):
        place.write(f"{name}.en", "b\n")
        place.write(f"{name}.xx", f"{name}\n")
    place.write("README.md", "")
    place.run(*OWN)
    names = ["test", "test-a", "test2014", "test_news"]
    assert (
        list(locate(place.local, ("en", "xx")))[2:]
        == sorted(path.stem for path in place.out.glob("test*.ref0"))
        == names
    )
    assert (place.read("test2014.ref0"), place.read("test_news.ref0"), place.log) == (["test2014"], ["test_news"], "")


def test_a_gap_among_the_references_is_refused(place):
    place.plain(en="a\n", xx="x\n")
    place.write("test.xx.2", "y\n")
    assert "test.xx.2 has no test.xx.1 before it" in place.error(*OWN)


def test_files_that_look_like_the_corpus_and_are_not_used_are_named(place):
    place.plain(en="a\n", xx="x\n")
    unused = [
        "newstest2014.en",
        "dev.en",
        "test.news.en",
        "test-b.xx",
        "Test2.EN",
        "train2.en",
        "train.xx.1",
        "test.en.1",
    ]
    unused += ["test.xx.0", "test.xx1", "test.ref1", "train.en.gz", "train.en.bz2", "train.conllu", "train.xx.conllu"]
    for name in [*unused, "test.xx.1", "LICENSE.txt", "entities.txt", "._test.en"]:
        place.write(name, "b\n")
    place.write("test.en.ptb", "(S (N a))\n")
    place.run(*OWN)
    assert f"are not used: {', '.join(sorted(unused))}. " in place.log


def test_unused_files_are_named_in_an_owners_layout_too(place):
    for name in [*CORPORA["iwslt"].checksums, "tst2015.en", "tst2012.en.conllu"]:
        place.write(name, "a\n")
    place.run("iwslt", "-s", "en", "-t", "vi")
    assert "are not used: tst2012.en.conllu, tst2015.en. " in place.log


@pytest.mark.parametrize("flags", [["--held-out", 1], ["--simplify"]])
def test_a_flag_without_effect_on_a_corpus_is_named(place, flags):
    place.plain(en="a\n", xx="x\n")
    place.run(*OWN, *flags)
    assert f"{flags[0]} has no effect" in place.log


def test_the_flags_of_a_corpus_are_named_for_a_treebank(place):
    for split in ("train", "dev", "test"):
        place.write(f"{split}.conllu", "1\tA\t_\t_\t_\t_\t0\troot\t_\t_\n")
    place.run("ewt", "--lowercase", "--max-length", 5, "--keep-repeats")
    assert sorted(line.split()[2] for line in place.log.splitlines()) == [
        "--keep-repeats",
        "--lowercase",
        "--max-length",
    ]


@pytest.mark.parametrize(("name", "flags"), [("ldc", ZH_EN), ("aspec", EN_JA), ("ptb", []), ("ctb", [])])
def test_a_missing_licensed_corpus_is_named(place, name, flags):
    assert "license" in place.error(name, *flags, local=False)
    assert "license" in (empty := place.error(name, *flags)) and f"{place.local} holds no" in empty


def test_downloads_are_checked_and_kept(place, tmp_path, monkeypatch):
    for name in CORPORA["tanaka"].checksums:
        place.write(name, f"{name} don 't\n")
    sums = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in place.local.iterdir()}
    monkeypatch.setitem(CORPORA, "tanaka", replace(CORPORA["tanaka"], url=place.local.as_uri(), checksums=sums))
    fetch = ["tanaka", *EN_JA, "--downloads", tmp_path / "downloads"]
    (place.local / "test.ja").rename(tmp_path / "good")
    assert "test.ja could not be fetched" in place.error(*fetch, local=False)
    place.write("test.ja", "changed")
    assert f"expected {sums['test.ja']}" in place.error(*fetch, local=False)
    (tmp_path / "good").replace(place.local / "test.ja")
    (place.local / "train.en").unlink()  # it has been fetched
    place.run(*fetch, local=False)
    assert place.read("valid.en") == ["dev.en don 't"]
