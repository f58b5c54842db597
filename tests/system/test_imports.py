"""The package imports little until it must."""

import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
REGISTERED = """
import sys
assert "tree_gru" in sys.modules["fairseq.models"].ARCH_MODEL_REGISTRY
assert "syntax_translation" in sys.modules["fairseq.tasks"].TASK_REGISTRY
assert "fused_adam" in sys.modules["fairseq.optim"].OPTIMIZER_REGISTRY
"""


def python(code):
    result = subprocess.run([sys.executable, "-c", code], cwd=CHECKOUT, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize(
    "imports",
    [
        "import fairseq_syntax; import fairseq",
        "import fairseq; import fairseq_syntax",
        "from fairseq_syntax.syntax.data_bin.binarized import load_dictionary",  # it imports fairseq half-way through
        "import fairseq_syntax; fairseq_syntax.training.process.tune_process()",
    ],
)
def test_everything_is_registered_once_both_are_imported(imports):
    python(imports + REGISTERED)


@pytest.mark.parametrize("arguments", ["--help", "--version", "linearize --help", "compare --help"])
def test_light_commands_import_no_torch(arguments):
    code = f"""
import contextlib, sys
from fairseq_syntax.cli.main import main
with contextlib.suppress(SystemExit):
    main({arguments.split()})
print("imported:", *sorted({{"torch", "fairseq", "matplotlib"}} & sys.modules.keys()))
"""
    first, *_, last = python(code).splitlines()
    assert "fairseq-syntax" in first and last == "imported:"


def test_every_public_name_is_there():
    python("import fairseq_syntax; assert all(getattr(fairseq_syntax, name) for name in fairseq_syntax.__all__)")


def test_python_m_preprocess_is_the_command():
    result = subprocess.run(
        [sys.executable, "-m", "preprocess", "--help"], cwd=CHECKOUT, capture_output=True, text=True
    )
    assert result.returncode == 0 and result.stdout.startswith("usage: fairseq-syntax preprocess")
