"""Unit tests train no parser. Theirs have random weights."""

import pytest
from helpers import syntax, train_parser


@pytest.fixture(scope="session")
def dependency_parser(corpus, tmp_path_factory):
    return train_parser(corpus, "dependency", tmp_path_factory.mktemp("parser"), "--epochs", 0)


@pytest.fixture(scope="session")
def data_bin(corpus, text_flags, dependency_parser, tmp_path_factory):
    """All four layers."""
    folder = tmp_path_factory.mktemp("unit") / "bin"
    phrases = ["--constituency-parser", train_parser(corpus, "constituency", folder.with_name("parser"), "--epochs", 0)]
    parsers = ["--dependency-parser", dependency_parser, *phrases]
    syntax("prepare", *text_flags, *parsers, "--max-symbols", 70, "--destdir", folder)
    return folder
