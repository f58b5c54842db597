"""The install lines of the manual and of error messages."""

import re
import runpy
import shlex
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
import setuptools
from packaging.requirements import Requirement

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.extras import import_extra

CLONE = Path(__file__).parents[2]
MANUAL = ["*.md", "docs/*.md"]
CODE = ["Makefile", "recipes/**/*.sh", "fairseq_syntax*/**/*.py", "preprocess/*.py", "benchmarks/**/*.py"]
INSTALL = r"(?:pip[3x]? install|uv add|uv tool install) ([^`&#\n]*)"
OUR_NAME = r"""(?i)(?:^|[\s"'])fairseq[-_.]syntax(?![\w/.-])"""


def arguments_in(patterns):
    """What follows each command that installs."""
    paths = [path for pattern in patterns for path in CLONE.glob(pattern)]
    return [found for path in paths for found in re.findall(INSTALL, path.read_text(encoding="utf-8"))]


def test_nothing_asks_an_index_for_our_name():
    assert re.search(OUR_NAME, '-U "fairseq-syntax[spacy]"') and not re.search(OUR_NAME, "./fairseq-syntax")
    lines = arguments_in(MANUAL + CODE)
    assert lines and not [line for line in lines if re.search(OUR_NAME, line)]


def test_the_manual_names_libraries_with_the_bounds_of_their_extras(monkeypatch):
    declared = {}
    monkeypatch.setattr(setuptools, "setup", declared.update)
    monkeypatch.chdir(CLONE)
    runpy.run_path("setup.py")
    extras = {library for libraries in declared["extras_require"].values() for library in libraries}
    named = {word for line in arguments_in(MANUAL) for word in shlex.split(line) if word[0] not in "-./"}
    assert "spacy>=3.8,<4" in named and named <= extras | {"pip<24.1"}


def test_uv_is_given_what_omegaconf_means_to_ask_for():
    (corrected,) = tomllib.loads((CLONE / "pyproject.toml").read_text())["tool"]["uv"]["dependency-metadata"]
    meant = [line.replace(".*", "") for line in metadata.requires(corrected["name"]) if ";" not in line]
    assert corrected["version"] == metadata.version(corrected["name"])
    assert set(map(Requirement, corrected["requires-dist"])) == set(map(Requirement, meant))


@pytest.mark.parametrize(("installer", "program"), [("pip", "pip"), ("uv", "uv pip")])
def test_a_missing_extra_is_named_by_its_libraries_and_for_the_users_installer(
    tmp_path, monkeypatch, installer, program
):
    (installed := tmp_path / "fairseq_syntax-9.dist-info").mkdir()
    requirements = ["torch", 'one<2,>=1; extra == "wanted"', 'two; extra == "wanted"', 'three; extra == "other"']
    (installed / "METADATA").write_text("".join(f"Requires-Dist: {line}\n" for line in requirements))
    (installed / "INSTALLER").write_text(f"{installer}\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match=f"Run: {program} install 'one<2,>=1' two$"):
        import_extra("no_such_library.part", "wanted")
