"""Where a base model's dictionaries are taken from, and where they never are."""

import shutil
from pathlib import Path

import pytest
from fairseq import checkpoint_utils
from helpers import PAIR, lines_of, syntax, syntax_error, train, write_lines

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.model.start.dictionaries import find_dictionaries

# The last kind of checkpoint has no fingerprint.
KINDS = {"ours": ["lstm_baseline"], "stock": ["transformer"], "stock task": ["transformer", "--task", "translation"]}


@pytest.fixture(scope="module")
def bins(corpus, tmp_path_factory):
    """The data-bin `own`, and `other`, whose dictionaries have the same tokens in another order."""
    folder = tmp_path_factory.mktemp("bins")
    text = [*PAIR, "--trainpref", corpus / "train", "--validpref", corpus / "valid", "--layers", "words"]
    syntax("prepare", *text, "--destdir", folder / "own")
    source = write_lines(folder / "reversed", lines_of(folder / "own/dict.en.txt")[::-1])
    syntax("prepare", *text, "--srcdict", source, "--destdir", folder / "other")
    return folder


@pytest.fixture
def project(bins, tmp_path, monkeypatch):
    """The current folder, which has `own` as `bin`."""
    shutil.copytree(bins / "own", tmp_path / "project/bin")
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


def trained(kind, data, save_dir):
    arch, *flags = KINDS[kind]
    return train(data, arch, save_dir, *flags, updates=1).absolute()


def found_in(path):
    files = find_dictionaries(checkpoint_utils.load_checkpoint_to_cpu(str(path)), ("en", "xx"), path)
    assert [file.name for file in files] in ([], ["dict.en.txt", "dict.xx.txt"])
    return files[0].parent.resolve() if files else None


def copy_dictionaries(data_bin, folder):
    for file in data_bin.glob("dict.*"):
        shutil.copy(file, folder)


@pytest.mark.parametrize("kind", KINDS)
def test_a_relative_path_counts_only_with_a_fingerprint(bins, project, tmp_path, monkeypatch, kind):
    shutil.copytree(bins / "other", tmp_path / "bin")
    trained(kind, "bin", Path("run"))
    moved = project.rename(tmp_path / "moved")
    monkeypatch.chdir(tmp_path)
    assert found_in(moved / "run/checkpoint_last.pt") == (None if kind == "stock task" else moved / "bin")
    alone = (moved / "run").rename(tmp_path / "run")
    assert found_in(alone / "checkpoint_last.pt") is None
    copy_dictionaries(moved / "bin", alone)
    assert found_in(alone / "checkpoint_last.pt") == alone


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("change", ["rewritten", "swapped", "linked"])
def test_a_data_bin_that_was_replaced_is_not_taken(bins, project, kind, change):
    older = shutil.copytree(bins / "other", project / "older")
    path = trained(kind, project / "bin", project / "run")
    assert found_in(path) == project / "bin"
    if change == "rewritten":
        copy_dictionaries(older, project / "bin")
    else:
        shutil.rmtree(project / "bin")
        older.rename(project / "bin") if change == "swapped" else (project / "bin").symlink_to(older)
    assert found_in(path) is None
    assert found_in(Path(shutil.copy(path, project / "later-copy.pt"))) is None


@pytest.mark.parametrize("kind", ["ours", "stock"])
def test_a_fingerprint_refuses_other_dictionaries_everywhere(bins, project, kind):
    path = trained(kind, "bin", project / "run")
    shutil.rmtree("bin")
    copy_dictionaries(bins / "other", path.parent)
    assert found_in(path) is None
    with pytest.raises(InputError, match="trained with other dictionaries"):
        train(
            bins / "other",
            KINDS["ours"][0] if kind == "ours" else "transformer_baseline",
            project,
            "--base-model",
            path,
        )
    assert "other dictionaries" in syntax_error("export", bins / "other", "--path", path, "--out", "model")


def test_the_right_data_bin_is_not_refused_for_what_a_relative_path_finds(bins, project):
    path = trained("stock task", "bin", project / "run")
    copy_dictionaries(bins / "other", project / "bin")
    assert train(bins / "own", "transformer_baseline", project / "new", "--base-model", path).is_file()


def test_the_data_bin_is_preferred_to_equal_dictionaries_beside_the_checkpoint(project):
    path = trained("stock task", project / "bin", project / "run")
    copy_dictionaries(project / "bin", path.parent)
    assert found_in(path) == project / "bin"
