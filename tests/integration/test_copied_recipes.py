"""`cp -r recipes` gives recipes that run outside the clone."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from experiments import RECIPES, start

from fairseq_syntax.experiment.pairs import CONFIGS


def copy_of_recipes(place):
    subprocess.run(["cp", "-r", RECIPES, place], check=True)
    return place


def configs_used_by(recipe, folder):
    """Those of its training, when it is run in this folder."""
    process = start(recipe, "--methods", "baseline", "--until", "train", "--dry-run", cwd=folder)
    commands, log = process.communicate()
    assert process.returncode == 0, log
    return Path(re.search(r"--config-dir '?(/.*?)'? --config-name", commands)[1])


def test_the_link_of_a_clone_leads_to_the_configs():
    assert (RECIPES / "configs").resolve() == CONFIGS


@pytest.mark.parametrize("name", ["recipes", "my scripts"])
def test_a_copy_runs_with_the_installed_configs(tmp_path, name):
    copy_of_recipes(tmp_path / name)
    assert configs_used_by(f"{name}/en-ja.sh", tmp_path) == CONFIGS


def test_a_copy_with_configs_of_its_own_uses_those(tmp_path):
    shutil.copytree(CONFIGS, tmp_path / "recipes/configs")  # of another copy beside it
    copy = copy_of_recipes(tmp_path / "mine")
    (copy / "configs").unlink()
    shutil.copytree(CONFIGS, copy / "configs")
    assert configs_used_by("./en-ja.sh", copy) == copy / "configs"
