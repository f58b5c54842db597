"""What an experiment keeps in its work folder, with programs that only record their calls."""

import shutil
import subprocess

import pytest
from helpers import contents, syntax

OPTIONS = ["en-vi", "--methods", "baseline,sawr"]


@pytest.fixture
def runs(recorded):
    recorded.run(*OPTIONS)
    return recorded.folder / "work/en-vi/iwslt-small/lstm"


def test_earlier_reports_are_kept_once_each_and_the_users_files_stay(recorded, runs):
    report, first = runs / "report", contents(runs / "report")
    own = ["test-notes.md", "test-a.notes", "test.md", "summary.json", "tests-by-hand/test-a.html"]
    for name in own:
        (report / name).parent.mkdir(exist_ok=True)
        (report / name).write_text("mine")
    for flags in (["--dev-only"], [], ["--dev-only"]):
        recorded.run(*OPTIONS, *flags)
        assert all((report / name).read_text() == "mine" for name in own)
        assert (report / "test-a.html").exists() == (not flags) and not report.is_symlink()
    kept = [contents(folder) for folder in runs.glob("report@*")]
    assert len(kept) == 2 and first in kept


@pytest.mark.parametrize(
    ("name", "later"), [("valid.md", ["--beam", 2]), ("valid.md", []), ("test-b.tex", ["--dev-only"])]
)
def test_a_report_that_the_user_edited_is_kept(recorded, runs, name, later):
    (runs / "report" / name).write_text("my changes")
    recorded.run(*OPTIONS, *later)
    assert [path.read_text() for path in runs.glob(f"report@*/{name}")] == ["my changes"]


def test_a_file_of_the_user_with_a_reports_name_is_kept(recorded):
    (report := recorded.folder / "work/en-vi/iwslt-small/lstm/report").mkdir(parents=True)
    (report / "summary.md").write_text("mine")
    recorded.run(*OPTIONS)
    assert [path.read_text() for path in report.parent.glob("report@*/*")] == ["mine"]


def test_a_deleted_report_comes_back_without_work(recorded, runs):
    before = contents(runs / "report")
    shutil.rmtree(runs / "report")
    assert not recorded.run(*OPTIONS) and contents(runs / "report") == before


def test_two_names_share_a_model_and_keep_their_own_translations(recorded, runs):
    before = (runs / "sawr/seed1/valid.out").read_text()
    ran = recorded.run(*OPTIONS, "--name", "wide", "--beam", 12)
    assert ran and not any(step.startswith("train") for step in ran)
    ours, theirs = runs / "sawr/seed1", runs.with_name("wide") / "sawr/seed1"
    assert (ours / "checkpoint_last.pt").samefile(theirs / "checkpoint_last.pt")
    assert not (ours / "choice.json").samefile(theirs / "choice.json")
    assert (ours / "valid.out").read_text() == before != (theirs / "valid.out").read_text()


def test_two_systems_share_a_model_that_is_the_same(recorded):
    recorded.run("en-vi", "--methods", "forest_spans,forest_spans-added", "--until", "train")
    assert len(recorded.having("fairseq-hydra-train")) == 1


@pytest.mark.parametrize("follows_links", [False, True])
def test_a_copy_of_a_work_folder_runs_nothing_again_and_loses_nothing(recorded, runs, follows_links):
    copy = shutil.copytree(recorded.folder / "work", recorded.folder / "copy", symlinks=not follows_links)
    shutil.rmtree(recorded.folder / "work")
    seed = copy / "en-vi/iwslt-small/lstm/sawr/seed1"
    (seed / "notes").write_text("mine")
    assert not recorded.run(*OPTIONS, "--work", copy)
    assert "train sawr, seed 1" in recorded.run(*OPTIONS, "--work", copy, "--updates", 9)
    assert seed.is_symlink() and [path.read_text() for path in seed.parent.glob("seed1?*/notes")] == ["mine"]
    assert not [path for path in copy.rglob("*") if not path.exists()]  # no link leads out of the copy


def test_a_dry_runs_script_brings_back_an_earlier_report_and_its_links(recorded, runs):
    first, translations = contents(runs / "report"), (runs / "sawr/seed1/valid.out").read_text()
    recorded.run(*OPTIONS, "--beam", 2)
    second = contents(runs / "report")
    script = syntax("experiment", *OPTIONS, "--work", recorded.folder / "work", "--dry-run")
    subprocess.run(["sh"], input=script, text=True, check=True)
    assert contents(runs / "report") == first and (runs / "sawr/seed1/valid.out").read_text() == translations
    assert second in map(contents, runs.glob("report@*"))
