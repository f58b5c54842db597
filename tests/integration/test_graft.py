"""`fairseq-syntax graft`, on generated text whose long words are cut into subwords."""

import re
import sys

import pytest
from fairseq.data.indexed_dataset import MMapIndexedDataset
from helpers import contents, lines_of, syntax, syntax_error, write_pair

from fairseq_syntax.experiment.demo.grammar import ADJECTIVES, BEINGS, INVENTED, write_corpus
from fairseq_syntax.syntax.data_bin.binarized import load_dictionary


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graft")
    write_corpus(folder, {"train": 400, "valid": 4})
    for name in ("train.en", "train.xx", "valid.en", "valid.xx"):
        (folder / name).write_text(re.sub(r"\b(\w{2})(?=\w{2})", r"\1@@ ", (folder / name).read_text()))
    text = ["-s", "en", "-t", "xx", "--trainpref", folder / "train", "--validpref", folder / "valid"]
    syntax("prepare", *text, "--layers", "dependency", "--destdir", folder / "bin")
    return folder / "bin"


def test_new_pairs_are_translations_and_the_old_data_is_unchanged(prepared, tmp_path):
    before = contents(prepared)
    report = syntax("graft", prepared, "--out", tmp_path / "bin")
    assert contents(prepared) == before
    for pattern in ("train.*", "valid.*", "dict.*"):
        assert contents(tmp_path / "bin", pattern) == contents(prepared, pattern)
    sides = [lines_of(tmp_path / "bin" / f"grafted.{language}") for language in ("en", "xx")]
    assert report.endswith(f"400 pairs, and {len(sides[0])} grafted ones\n") and len(sides[0]) > 100
    for language, lines in zip(("en", "xx"), sides, strict=True):
        dictionary = load_dictionary(prepared / f"dict.{language}.txt", "")
        stored = MMapIndexedDataset(str(tmp_path / "bin" / f"train1.en-xx.{language}"))
        assert [dictionary.string(stored[index]) for index in range(len(stored))] == lines
    for source, target in zip(*sides, strict=True):
        source, target = source.replace("@@ ", "").split(), target.replace("@@ ", "").split()
        for word in (*BEINGS, *ADJECTIVES):
            assert source.count(word) == target.count(INVENTED[word]), (source, target)

    syntax("graft", prepared, "--out", tmp_path / "again")
    syntax("graft", prepared, "--out", tmp_path / "other", "--seed", 2)
    assert contents(tmp_path / "again") == contents(tmp_path / "bin") != contents(tmp_path / "other")


def test_what_cannot_be_grafted_is_named_and_nothing_is_written(prepared, own_bin, tmp_path, monkeypatch):
    out = ["--out", tmp_path / "out"]
    assert "not dependency trees" in syntax_error("graft", prepared, *out, "--syntax-layer", "constituency")
    assert "has no dependency:x layer" in syntax_error("graft", prepared, *out, "--syntax-layer", "dependency:x")
    assert "no modifier in" in syntax_error("graft", own_bin, *out)
    write_pair(tmp_path / "train", ["a"])
    (tmp_path / "train.en.conllu").write_text("1\ta\t_\t_\t_\t_\t0\troot\t_\t_\n")
    flags = ["-s", "en", "-t", "xx", "--trainpref", tmp_path / "train", "--layers", "dependency", "--only-source"]
    syntax("prepare", *flags, "--destdir", tmp_path / "source")
    assert "in both languages" in syntax_error("graft", tmp_path / "source", *out)
    monkeypatch.setitem(sys.modules, "thot.alignment", None)
    assert "pip install" in syntax_error("graft", prepared, *out)
    assert not list(tmp_path.glob("out*"))
