import os
import re

import pytest
import torch
from helpers import syntax, train
from hypothesis import settings

from fairseq_syntax.demo.grammar import write_corpus

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")
# Threads only wait for each other on tensors this small.
torch.set_num_threads(1)
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["CUDA_VISIBLE_DEVICES"] = ""  # tests fork, which CUDA does not survive; `make gpu-check` covers it


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """Generated text and trees. Long source words are split into subwords."""
    folder = tmp_path_factory.mktemp("corpus")
    write_corpus(folder, {"treebank": 300, "train": 12, "valid": 6, "test": 9})
    for split in ("train", "valid", "test"):
        path = folder / f"{split}.en"
        path.write_text(re.sub(r"(\w{3})(?=\w{3})", r"\1@@ ", path.read_text()))
    return folder


def train_parser(corpus, kind, out, *flags):
    treebanks = ["--train", corpus / "treebank.en.conllu", "--dev", corpus / "valid.en.conllu"]
    syntax("train-parser", kind, *treebanks, "--out", out, *flags)
    return out


@pytest.fixture(scope="session")
def dependency_parser(corpus):
    return train_parser(corpus, "dependency", corpus / "dependency", "--epochs", 2)


@pytest.fixture(scope="session")
def untrained_parser(corpus):
    return train_parser(corpus, "dependency", corpus / "untrained", "--epochs", 0)


@pytest.fixture(scope="session")
def constituency_parser(corpus):
    return train_parser(corpus, "constituency", corpus / "constituency", "--epochs", 2)


@pytest.fixture(scope="session")
def text_flags(corpus):
    return ["-s", "en", "-t", "xx", *(f"--{split}pref={corpus / split}" for split in ("train", "valid", "test"))]


@pytest.fixture(scope="session")
def data_bin(corpus, text_flags, dependency_parser, constituency_parser):
    """All four layers."""
    parsers = ["--dependency-parser", dependency_parser, "--constituency-parser", constituency_parser]
    syntax("prepare", *text_flags, *parsers, "--max-symbols", 70, "--destdir", corpus / "bin")
    return corpus / "bin"


@pytest.fixture(scope="session")
def checkpoint(data_bin, tmp_path_factory):
    """For an architecture, a tiny model that is trained once."""
    trained = {}

    def get(arch):
        if arch not in trained:
            folder = tmp_path_factory.mktemp(arch)
            trained[arch] = train(data_bin, f"{arch}_small", folder, updates=100, dim=48)
        return trained[arch]

    return get
