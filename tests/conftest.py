import os
import re
import sysconfig
from functools import cache
from unittest import mock

import pytest
import torch
from experiments import Recorded, run_forked
from fairseq.models import MODEL_REGISTRY
from helpers import AWKWARD, lines_of, syntax, train, train_parser, write_lines, write_pair, write_sentencepiece
from hypothesis import settings
from outside_models import raw
from places import Place

from fairseq_syntax.experiment.demo.grammar import write_corpus
from fairseq_syntax.experiment.running.runner import Runner
from fairseq_syntax.model.architectures import registry

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")
# Threads only wait for each other on tensors this small.
torch.set_num_threads(1)
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["CUDA_VISIBLE_DEVICES"] = ""  # tests fork, which CUDA does not survive; `make gpu-check` covers it

ODD_LINES = ["Don &apos;t tag #_", "", "Yes it is"]
ODD_BRACKETS = "(S (V Do) (R n't) (VP (V tag) (NP (N #) (N _))))\n( (I Yes) (N it) (V is))\n"


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """Generated text and trees. Long source words are split into subwords."""
    folder = tmp_path_factory.mktemp("corpus")
    write_corpus(folder, {"treebank": 300, "train": 12, "valid": 6, "test": 9})
    for split in ("train", "valid", "test"):
        path = folder / f"{split}.en"
        path.write_text(re.sub(r"(\w{3})(?=\w{3})", r"\1@@ ", path.read_text()))
    return folder


@pytest.fixture(scope="session")
def raw_corpus(corpus, tmp_path_factory):
    """The same text untokenized: as SPLIT.raw, and as SPLIT.en in the pieces of the SentencePiece model `pieces`."""
    folder = tmp_path_factory.mktemp("raw")
    encode = write_sentencepiece(folder / "pieces", map(raw, lines_of(corpus / "treebank.en")))
    for split in ("treebank", "train", "valid", "test"):
        lines = [raw(line) for line in lines_of(corpus / f"{split}.en")]
        write_lines(folder / f"{split}.raw", lines)
        write_lines(folder / f"{split}.en", map(encode, lines))
        write_lines(folder / f"{split}.xx", lines_of(corpus / f"{split}.xx"))
    return folder


@pytest.fixture(scope="session")
def raw_flags(raw_corpus):
    splits = (f"--{split}pref={raw_corpus / split}" for split in ("train", "valid", "test"))
    return ["-s", "en", "-t", "xx", *splits, "--subwords", "sentencepiece"]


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
def raw_pair(corpus, tmp_path_factory):
    """The text as raw SPLIT.en and SPLIT.de, with its trees. Its last line has characters that no tokenizer knows."""
    folder = tmp_path_factory.mktemp("pair")
    for split in ("train", "valid", "test"):
        write_lines(folder / f"{split}.en", [*map(raw, lines_of(corpus / f"{split}.en")), "the caf\xe9 \u2013 \u732b"])
        write_lines(folder / f"{split}.de", [*lines_of(corpus / f"{split}.xx"), "\u201eK\xe4se\u201c \U0001f9c0"])
    return folder


@pytest.fixture(scope="session")
def pretrained(corpus, raw_pair, dependency_parser, constituency_parser, tmp_path_factory):
    """For a kind of `pretrained_models`, its folder and a data-bin for it with all four layers. Each is made once."""
    from pretrained_models import write_pretrained  # late, since `transformers` takes seconds to import

    @cache
    def get(kind):
        folder = tmp_path_factory.mktemp(kind)
        lines = [*map(raw, lines_of(corpus / "treebank.en")), *lines_of(corpus / "treebank.xx")]
        model = write_pretrained(kind, folder / "model", lines)
        text = ["-s", "en", "-t", "de", *(f"--{split}pref={raw_pair / split}" for split in ("train", "valid", "test"))]
        parsers = ["--dependency-parser", dependency_parser, "--constituency-parser", constituency_parser]
        syntax("prepare", *text, *parsers, "--like", f"hf:{model}", "--max-symbols", 70, "--destdir", folder / "bin")
        return model, folder / "bin"

    return get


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


@pytest.fixture(scope="session")
def own_bin(tmp_path_factory):
    """Tokens that cut across words, subwords, an empty line, a crossing arc and several roots."""
    folder = tmp_path_factory.mktemp("own")
    lines = (AWKWARD / "trees.en").read_text().splitlines()
    prefix = write_pair(folder / "train", [*lines[:2], *ODD_LINES])
    extra = "2\tit\t_\t_\t_\t_\t3\tnsubj\t_\t_\n3\tis\t_\t_\t_\t_\t0\troot\t_\t_\n"
    (folder / "train.en.conllu").write_text((AWKWARD / "trees.conllu").read_text().rstrip() + "\n" + extra)
    (folder / "train.en.ptb").write_text("(())\n(())\n" + ODD_BRACKETS)
    failed = "".join(
        f"sentence 2 :\n{line}\n\n" for line in ("A letter arrived from the bank today", "Do n't tag # _", "Yes it is")
    )
    (folder / "train.en.forest").write_text((AWKWARD / "john.forest").read_text() + failed)
    layers = ["--layers", "dependency,constituency,forest"]
    syntax("prepare", "-s", "en", "-t", "xx", "--trainpref", prefix, *layers, "--destdir", folder / "bin")
    return folder / "bin"


@pytest.fixture
def own_architectures(monkeypatch):
    """What a test registers stays out of the lists that other tests read."""
    monkeypatch.setattr(registry, "ARCHITECTURES", {"lstm": [], "transformer": []})
    with mock.patch.dict(MODEL_REGISTRY):
        yield


@pytest.fixture
def place(tmp_path):
    return Place(tmp_path)


@pytest.fixture
def recorded(tmp_path, monkeypatch):
    return Recorded(tmp_path, monkeypatch)


@pytest.fixture
def forked(monkeypatch):
    """An experiment in this process runs its real commands, without their start-up."""
    monkeypatch.setattr(Runner, "run_command", run_forked)


@pytest.fixture
def scripts_on_path(monkeypatch):
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)


@pytest.fixture(params=["own_bin", "data_bin"])
def any_bin(request):
    return request.getfixturevalue(request.param)
