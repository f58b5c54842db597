"""A finished experiment, in which tests change one input to see what runs again."""

import shutil

import pytest
from experiments import Recorded, empty_corpus
from usual_experiment import STORED, USUAL

from fairseq_syntax.experiment.pairs import CONFIGS


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """A folder with one of each kind of input, and a work folder in which the usual experiment has finished."""
    folder = tmp_path_factory.mktemp("inputs")
    texts = ["data/train", "other/train", "codes", "vectors", "words.txt", "encoder/config.json", "pipeline/meta.json"]
    texts += ["ptb/wsj", "package/__init__.py", "package/table.tsv", "valid.conllu", "scores"]
    texts += [f"{trees}/{split}.conllu" for trees in ("trees", "other") for split in ("train", "dev")]
    for name in texts:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(f"# {name}\n")
    for name in ("data", "other"):
        empty_corpus(folder / name)
    for kind in ("dependency", "constituency"):
        shutil.copytree(STORED / "1" / kind, folder / kind)
    configs = shutil.copytree(CONFIGS, folder / "configs")
    (configs / "pair/own_small.yaml").write_text("# @package _global_\noptimization:\n  max_update: 9\n")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(folder)
        Recorded(folder, monkeypatch).run(*USUAL)
    return folder


@pytest.fixture
def finished(inputs, recorded, monkeypatch):
    shutil.copytree(inputs, recorded.folder, symlinks=True, dirs_exist_ok=True)
    monkeypatch.chdir(recorded.folder)
    return recorded
