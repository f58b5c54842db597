"""Unit tests train no parser. Theirs have random weights."""

import pytest
from helpers import syntax


def untrained(corpus, kind, folder):
    treebanks = ["--train", corpus / "treebank.en.conllu", "--dev", corpus / "valid.en.conllu"]
    syntax("train-parser", kind, *treebanks, "--epochs", 0, "--out", folder)
    return folder


@pytest.fixture(scope="session")
def dependency_parser(corpus, tmp_path_factory):
    return untrained(corpus, "dependency", tmp_path_factory.mktemp("parser"))


@pytest.fixture(scope="session")
def data_bin(corpus, text_flags, dependency_parser, tmp_path_factory):
    """All four layers."""
    folder = tmp_path_factory.mktemp("unit") / "bin"
    phrases = ["--constituency-parser", untrained(corpus, "constituency", folder.with_name("parser"))]
    parsers = ["--dependency-parser", dependency_parser, *phrases]
    syntax("prepare", *text_flags, *parsers, "--max-symbols", 70, "--destdir", folder)
    return folder
