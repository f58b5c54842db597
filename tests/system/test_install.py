"""The hook and `--user-dir fairseq_syntax` from a wheel, an editable install and the checkout, without a network."""

import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
SOURCES = [
    "fairseq_syntax",
    "fairseq_syntax_compat",
    "fairseq_syntax_compat.pth",
    "setup.py",
    "pyproject.toml",
    "README.md",
]
DATA_FILES = {f"fairseq_syntax/{name}" for name in ("experiment/configs/base.yaml", "evaluation/report/page.html")}
PROBE = """
import sys
from argparse import Namespace
import fairseq.utils
assert "fairseq_syntax" not in sys.modules
for spelling in ("fairseq_syntax", "fairseq_syntax", "elsewhere/../fairseq_syntax/"):
    fairseq.utils.import_user_module(Namespace(user_dir=spelling))
assert "lstm_sawr_small" in fairseq.models.ARCH_MODEL_REGISTRY and "syntax_translation" in fairseq.tasks.TASK_REGISTRY
print(sys.modules["fairseq_syntax"].__file__)
"""


def run(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def shipped_files(top):
    """The content of each file of our two packages, by its path."""
    paths = (path for name in SOURCES[:2] for path in (top / name).rglob("*") if path.is_file())
    return {path.relative_to(top).as_posix(): path.read_bytes() for path in paths if path.suffix != ".pyc"}


@pytest.mark.parametrize("editable", [False, True])
def test_an_install_is_found_from_any_folder(tmp_path, editable):
    source, environment = tmp_path / "source", tmp_path / "venv"
    source.mkdir()
    for name in SOURCES:
        (shutil.copytree if (CHECKOUT / name).is_dir() else shutil.copy)(CHECKOUT / name, source / name)
    venv.create(environment)
    python = environment / "bin/python"
    (packages,) = environment.glob("lib/*/site-packages")
    # The dependencies, but not this environment's own .pth files.
    (packages / "zz_dependencies.pth").write_text("\n".join(site.getsitepackages()))
    options = ["--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed", *["--editable"] * editable]
    run(python, "-m", "pip", "install", *options, source, cwd=tmp_path)
    assert sys.prefix not in run(python, "-c", "import sys; print(sys.modules['fairseq_syntax_compat'])", cwd=tmp_path)

    installed = (source if editable else packages) / "fairseq_syntax/__init__.py"
    (tmp_path / "fairseq_syntax").mkdir()  # a folder that only shares the name
    assert run(python, "-I", "-c", PROBE, cwd=tmp_path) == str(installed)
    if not editable:
        assert shipped_files(packages) == shipped_files(source) and shipped_files(source).keys() >= DATA_FILES
        assert run(python, "-I", "-c", PROBE, cwd=source) == str(source / "fairseq_syntax/__init__.py")
