"""`prepare` split over processes."""

import shutil

import pytest
from helpers import AWKWARD, PAIR, contents, exit_code, fork, syntax, syntax_error, write_pair

from fairseq_syntax.common.files import read_lines
from fairseq_syntax.syntax.parsers.saved_parser import PARSERS


@pytest.fixture
def command(corpus, dependency_parser, constituency_parser, tmp_path, monkeypatch):
    monkeypatch.setattr("fairseq_syntax.syntax.parsers.batching.CHUNK_WORDS", 30)
    awkward = write_pair(tmp_path / "test", [line for _, line in read_lines(AWKWARD / "sentences.en")][:9])
    parsers = ["--dependency-parser", dependency_parser, "--constituency-parser", constituency_parser]
    text = [*PAIR, "--trainpref", corpus / "train", "--testpref", awkward]
    return ["prepare", *text, *parsers, "--max-symbols", 40, "--destdir"]


def test_shards_merge_to_the_same_data_bin(command, tmp_path, monkeypatch):
    report = syntax(*command, tmp_path / "whole")
    # Two share a folder. The third stands for another machine, and its chunks are copied over.
    folders = [tmp_path / "bin", tmp_path / "bin", tmp_path / "elsewhere"]
    shards = [fork(syntax, *command, folder, "--num-shards", 3, "--shard-id", i) for i, folder in enumerate(folders)]
    assert [exit_code(shard) for shard in shards] == [0, 0, 0]
    shutil.copytree(tmp_path / "elsewhere", tmp_path / "bin", dirs_exist_ok=True)
    for parser in PARSERS.values():
        monkeypatch.setattr(parser, "analyse", None)
    merged = syntax(*command, tmp_path / "bin")
    assert contents(tmp_path / "bin") == contents(tmp_path / "whole")
    for sentences in (12, 9):
        merged = merged.replace(f", {sentences} sentences merged from shards", "")
    assert merged == report


def test_the_merge_parses_what_no_shard_has_for_its_text_and_options(command, tmp_path):
    syntax(*command, tmp_path / "whole")
    assert "0 sentences" in syntax(*command, tmp_path / "bin", "--num-shards", 99, "--shard-id", 98)
    syntax(*command, tmp_path / "bin", "--num-shards", 2, "--shard-id", 1, "--max-symbols", 300)
    merged = [line.partition(":")[0] for line in syntax(*command, tmp_path / "bin").splitlines() if "merged" in line]
    assert "train states" in merged and "train forest" not in merged
    shutil.rmtree(tmp_path / "bin/syntax/unfinished")
    assert contents(tmp_path / "bin") == contents(tmp_path / "whole")


def test_shards_add_a_layer_to_a_data_bin_without_its_text(data_bin, untrained_parser, tmp_path):
    add = ["prepare", "--layers", "states:other", "--dependency-parser", untrained_parser, "--destdir"]
    syntax(*add, shutil.copytree(data_bin, tmp_path / "bin"), "--num-shards", 1, "--shard-id", 0)
    assert syntax(*add, tmp_path / "bin").count("merged from shards") == 3


@pytest.mark.parametrize("flags", [["--num-shards", 2], ["--shard-id", 0], ["--num-shards", 2, "--shard-id", 2]])
def test_a_shard_needs_both_flags(command, tmp_path, flags):
    assert "--shard-id from 0 to N - 1" in syntax_error(*command, tmp_path / "bin", *flags)
