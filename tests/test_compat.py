"""Each workaround of fairseq_syntax_compat, where the commands' own tests do not already fail without it.

test_commands.py covers hashable configs, checkpoint types, the Transformer's fast path, stock models under
Hydra, Hydra's config groups and its error printer, validation without --task, and the muted advice.
test_install.py covers --user-dir, and test_safe_loading.py the settings that fairseq evaluates.
"""

import subprocess
import sys

import pytest
from helpers import interactive, rows

from fairseq_syntax.errors import InputError


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.strip()


def test_the_hook_imports_nothing_until_fairseq_is_imported():
    loaded = python(
        "import sys; print(*[n for n in sys.modules if n.startswith(('fairseq', 'torch', 'hydra', 'numpy'))])"
    )
    assert loaded == "fairseq_syntax_compat"


def test_other_dataclasses_keep_their_rules():
    code = """
import dataclasses, sys
original = dataclasses.dataclass
import hydra
@dataclasses.dataclass
class Mine:
    x: int = 0
print(dataclasses.dataclass is original, Mine.__hash__, "fairseq_syntax" in sys.modules)
"""
    assert python(code) == "True None False"


def test_hydra_is_mended_under_pytest(tmp_path):
    (tmp_path / "test_nothing.py").write_text("def test_hydra():\n    import hydra\n")
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert "1 passed" in result.stdout, result.stderr


def test_interactive_lines_end_only_at_newlines(data_bin, checkpoint, tmp_path):
    (tmp_path / "text").write_bytes(b"\xef\xbb\xbfthe\rdog\r\na dog")
    output = interactive(data_bin, checkpoint("lstm_baseline"), tmp_path / "text")
    assert rows(output, "S") == [["the dog"], ["a dog"]]
    (tmp_path / "text").write_bytes(b"a\ncaf\xe9\n")
    with pytest.raises(InputError, match="text:2: this line is not UTF-8"):
        interactive(data_bin, checkpoint("lstm_baseline"), tmp_path / "text")
