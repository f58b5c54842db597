"""Files as users have them give the data-bin of the clean files."""

import gzip
import re
import shutil

import pytest
from helpers import PAIR, contents, syntax, syntax_error, write_pair

LINES = ["the dog 's bone ( old )", "", "New York & 東京", "", "", "a cat"]
SUFFIXES = ("en", "xx", "en.conllu", "en.ptb", "en.forest")
ANNOTATION = SUFFIXES[2:]


def multi_line(text):
    return text.replace(" (", "\n  (")


def no_records_for_empty_lines(text):
    return re.sub(r"# sent_id = \d+\n\n|\(ROOT\)\n|sentence \d+ :\n\n\n", "", text)


CHANGES = {
    "byte-order mark": (SUFFIXES, lambda text: "\ufeff" + text),
    "CRLF": (SUFFIXES, lambda text: text.replace("\n", "\r\n")),
    "no final newline": (SUFFIXES, str.rstrip),
    "trailing spaces": (SUFFIXES, lambda text: text.replace("\n", " \t\n")),
    "doubled empty lines": (ANNOTATION, lambda text: "\n\n" + text.replace("\n\n", "\n\n\n") + "\n\n"),
    "comments": (ANNOTATION, lambda text: f"# made (by a parser\n{text}\n# the end\n"),
    "tabs": (("en", "xx", "en.ptb", "en.forest"), lambda text: text.replace(" ", "\t")),
    "no-break spaces": (("en", "xx", "en.ptb", "en.forest"), lambda text: text.replace(" ", "\u00a0")),
    "other line ends inside a line": (("en", "xx"), lambda text: text.replace(" ", "\r\x85\u2028\x0c ")),
    "multi-line trees": (("en.ptb",), multi_line),
    "an unlabelled root": (("en.ptb",), lambda text: text.replace("(ROOT", "(")),
    "CoNLL-X columns": (("en.conllu",), lambda text: re.sub(r"(\t\d+\t\w+)\t_\t_$", r"\1\1", text, flags=re.M)),
    "no records for empty lines": (ANNOTATION, no_records_for_empty_lines),
}


def prepare(prefix, folder):
    layers = ["--layers", "dependency,constituency,forest"]
    return ["prepare", *PAIR, "--trainpref", prefix, *layers, "--destdir", folder]


def stored(folder):
    return contents(folder, "*") | contents(folder, "syntax/splits/*/*/*")


@pytest.fixture(scope="module")
def clean(dependency_parser, constituency_parser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    write_pair(folder / "x", LINES)
    for kind, parser in (("conllu", dependency_parser), ("ptb", constituency_parser), ("forest", constituency_parser)):
        parsed = syntax("parse", "--parser", parser, "--format", kind, folder / "x.en")
        (folder / f"x.en.{kind}").write_text(parsed, encoding="utf-8")
    syntax(*prepare(folder / "x", folder / "bin"))
    return folder


@pytest.fixture
def copy(clean, tmp_path):
    return shutil.copytree(clean, tmp_path / "données 東京", ignore=shutil.ignore_patterns("bin"))


@pytest.mark.parametrize("name", CHANGES)
def test_a_saved_file_gives_the_clean_result(clean, copy, name):
    suffixes, change = CHANGES[name]
    for path in (copy / f"x.{suffix}" for suffix in suffixes):
        text = path.read_text(encoding="utf-8")
        assert change(text) != text
        path.write_bytes(change(text).encode())
    syntax(*prepare(copy / "x", copy / "bin"))
    assert stored(copy / "bin") == stored(clean / "bin")


def test_gzipped_files_give_the_clean_result(clean, copy):
    for path in list(copy.iterdir()):
        path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    syntax(*prepare(copy / "x", copy / "bin"))
    assert stored(copy / "bin") == stored(clean / "bin")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_another_encoding_is_named_with_its_line(copy, suffix):
    first, rest = (path := copy / f"x.{suffix}").read_bytes().split(b"\n", 1)
    path.write_bytes(first + b"\n\xe9" + rest)
    assert f"{path}:2: this line is not UTF-8" in syntax_error(*prepare(copy / "x", copy / "bin"))


def test_escaped_and_segmented_text_gets_the_same_trees(clean, copy):
    escaped = (clean / "x.en").read_text(encoding="utf-8").replace("&", "&amp;").replace("'", "&apos;")
    pieces = re.sub(r"(\S)(\S*)", r"▁\1 \2", escaped)
    for name, text, flags in (("moses", escaped, []), ("pieces", pieces, ["--subwords", "sentencepiece"])):
        (copy / "x.en").write_text(text, encoding="utf-8")
        syntax(*prepare(copy / "x", copy / name), *flags)
        for field in ("heads", "nodes", "tails", "words"):
            trees = (sorted(contents(folder, f"**/{field}.*").values()) for folder in (copy / name, clean / "bin"))
            assert next(trees) == next(trees)


@pytest.mark.parametrize("kind", ["dependency", "constituency"])
def test_a_treebank_of_three_sentences_trains_a_parser(clean, tmp_path, kind):
    treebank = clean / ("x.en.conllu" if kind == "dependency" else "x.en.ptb")
    assert syntax("train-parser", kind, "--train", treebank, "--dev", treebank, "--epochs", 2, "--out", tmp_path)


def test_parse_does_not_take_pieces_for_words(dependency_parser, tmp_path):
    (tmp_path / "text").write_text("▁a ▁pi lot\n", encoding="utf-8")
    message = syntax_error("parse", "--parser", dependency_parser, "--format", "conllu", tmp_path / "text")
    assert "Give --subwords sentencepiece" in message


@pytest.mark.parametrize("suffix", ["conll", "conllx"])
def test_prepare_finds_conll_files_by_their_other_names(corpus, tmp_path, suffix):
    prefix = write_pair(tmp_path / "train", (corpus / "valid.en").read_text().splitlines())
    shutil.copy(corpus / "valid.en.conllu", f"{prefix}.en.{suffix}")
    report = syntax("prepare", *PAIR, "--trainpref", prefix, "--layers", "dependency", "--destdir", tmp_path / "bin")
    assert "train dependency: from" in report


@pytest.mark.parametrize("suffix", ["en.conllu", "en.forest"])
def test_carriage_returns_alone_are_named(clean, tmp_path, suffix):
    path = tmp_path / f"x.{suffix}"
    path.write_bytes((clean / path.name).read_bytes().replace(b"\n", b"\r"))
    assert f"{path}:1: its lines end in a carriage return" in syntax_error("linearize", "--scheme", "mixed", path)
