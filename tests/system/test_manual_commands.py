"""Every command of the README and the tutorial, as it is written there, on a tiny corpus with tiny models."""

import re
import shlex
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from experiments import experiment, own_corpus, start, tiny
from helpers import lines_of, write_lines
from outside_models import raw, write_spacy

CLONE = Path(__file__).parents[2]
NEEDS_NETWORK = ("pip install ", "uv pip install ", "python -m spacy download ")  # test_install_lines.py checks these
BRIEFLY = ["--updates=3", "--beam=2", "--set=generation.max_len_b=6", "--set=dataset.num_workers=0"]


def commands_of(page):
    """The lines of a page's code blocks. In a block with a prompt, the lines without one are output."""
    commands = []
    for block in re.findall(r"(?<=\n\n)(?:    .*\n)+", (CLONE / page).read_text(encoding="utf-8")):
        lines = [line.strip() for line in block.replace("\\\n", "").splitlines()]
        commands += [line[2:] for line in lines if line.startswith("$ ")] or lines
    return [command for command in commands if not command.startswith(NEEDS_NETWORK)]


def run(command, *for_experiments):
    words = shlex.split(command, comments=True)
    if words[:2] == ["fairseq-syntax", "experiment"]:
        sizes = [] if "--base-model" in words else tiny("transformer")
        return experiment(*words[2:], *sizes, *BRIEFLY, *for_experiments)[0]
    process = start("bash", "-o", "pipefail", "-c", command)
    output, log = process.communicate()
    assert process.returncode == 0, f"{command}\n{log}"
    return output


@pytest.fixture
def folder(tmp_path, corpus, forked, monkeypatch):
    """A library takes a model's name for a folder if there is one, so the tiny parser goes by the real ones' names."""
    monkeypatch.chdir(tmp_path)
    write_spacy(tmp_path / "en_core_web_sm", corpus / "treebank.en.conllu")
    shutil.copytree("en_core_web_sm", "en_core_web_md")
    return tmp_path


def test_the_readme(folder):
    demo, test, activation, example = commands_of("README.md")
    dry_run = f"make --dry-run -C {shlex.quote(str(CLONE))} "  # test_demo.py runs the demo, and CI runs the tests
    assert "fairseq-syntax demo" in run(demo.replace("make ", dry_run))
    assert "pytest" in run(test.replace("make ", dry_run))

    Path(".venv").symlink_to(sys.prefix)
    assert run(f"{activation} && fairseq-syntax --version")

    for path in own_corpus(folder / "tanaka").glob("*.xx"):
        path.rename(path.with_suffix(".ja"))
    report = run(example, "--corpus", "tanaka_full", "--data", "tanaka")
    assert re.findall(r"^(\S+) +\d", report, re.MULTILINE)[:3] == ["baseline", "tree_targets", "tree_targets-surface"]


def test_the_tutorial(folder, corpus, pretrained):
    with zipfile.ZipFile("de-en.txt.zip", "w") as archive:
        archive.write(write_lines(folder / "Toy.de-en.en", map(raw, lines_of(corpus / "treebank.en"))), "Toy.de-en.en")
        archive.write(corpus / "treebank.xx", "Toy.de-en.de")
    shutil.copytree(pretrained("t5")[0], folder / "google-t5/t5-small")

    trial, report, scores, _, translation, fine_tuned = map(run, commands_of("docs/tutorial.md"))
    assert "tree_targets" in trial and "tree_targets-surface" in report and re.search(r"^base +\d", fine_tuned, re.M)
    assert "chrF2" in scores and translation.count("\n") == 1
    named = re.findall(r"`(work/\S+)`", (CLONE / "docs/tutorial.md").read_text(encoding="utf-8"))
    assert named and all(Path(path).is_file() for path in named)
