"""What the process does with the memory that it has freed."""

import mmap
import platform
import subprocess
import sys

import pytest
from helpers import train

from fairseq_syntax.task import syntax_translation
from fairseq_syntax.training.process import UPDATES_BETWEEN_RELEASES

# The last block lies above the freed ones, so they are gaps in the heap. It prints the resident pages.
GAPS = """
from pathlib import Path
from fairseq_syntax.training.process import keep_freed_memory, release_freed_memory

keep_freed_memory()
blocks = [b"x" * 2**24 for _ in range(16)]
del blocks[:-1]
print(Path("/proc/self/statm").read_text().split()[1])
release_freed_memory()
print(Path("/proc/self/statm").read_text().split()[1])
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is told to keep memory")
def test_the_gaps_in_the_heap_go_back_to_the_system():
    output = subprocess.run([sys.executable, "-c", GAPS], capture_output=True, text=True, check=True).stdout
    before, after = map(int, output.split())
    assert (before - after) * mmap.PAGESIZE > 14 * 2**24


def test_a_training_releases_them_at_intervals(data_bin, tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(syntax_translation, "release_freed_memory", lambda: calls.append("released"))
    train(data_bin, "lstm_baseline", tmp_path, updates=2 * UPDATES_BETWEEN_RELEASES)
    assert len(calls) == 2
