"""A work folder that release e03dc62 made, without its logs, stays valid. Never make the archive again.

That release ran recipes/own.sh with the archive's options and corpus, and the dependency parser of tests/stored/1.
"""

import re
import subprocess
import tarfile
from pathlib import Path

from helpers import contents

TESTS = Path(__file__).parents[1]


def test_only_a_corrected_model_trains_again_and_the_log_says_why(tmp_path, scripts_on_path):
    with tarfile.open(TESTS / "stored/recipe-1.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    runs = tmp_path / "folder/en-xx/own-small/lstm"
    stored = contents(runs, "*/seed1@*/*")

    def run(*flags):
        command = [TESTS.parent / "recipes/own.sh", *(tmp_path / "options").read_text().split(), *flags]
        command += ["--data", "corpus", "--dependency-parser", TESTS / "stored/1/dependency", "--work", "folder"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stderr
        return result.stderr, set(re.findall(r"\| (.*): running$", result.stderr, re.MULTILINE))

    log, steps = run()
    again = {"train tree_gru, seed 1", "generate valid with tree_gru, seed 1", "generate test with tree_gru, seed 1"}
    assert steps == again | {"compare valid", "compare test", "summarize"}
    assert "tree_gru, seed 1: the Tree-GRU's first weights were corrected, so it trains again" in log
    assert len(stored) > 20 and stored.items() <= contents(runs, "*/seed1@*/*").items()
    log, steps = run()
    assert not steps and "trains again" not in log

    log, steps = run("--methods", "sawr", "--seeds", "1,2,3", "--until", "train")
    assert steps == {"train sawr, seed 2", "train sawr, seed 3"}
    assert re.findall(r"but that of \S+/lstm/(\S+) started at random", log) == ["sawr/seed1", "sawr/seed1"]
