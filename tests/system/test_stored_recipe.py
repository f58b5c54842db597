"""The work folders that releases made, without their logs, lose nothing. Never make the archives again.

Each release ran an experiment with its archive's options and corpus, and the dependency parser that it stored.
"""

import tarfile
from pathlib import Path

import pytest
from experiments import experiment, steps
from helpers import contents

STORED = Path(__file__).parents[1] / "stored"


@pytest.mark.parametrize(("archive", "parser"), [("recipe-1.tar.gz", "1"), ("ac4ff15/work.tar.gz", "ac4ff15")])
def test_an_experiment_goes_on_beside_all_that_a_release_made(tmp_path, forked, archive, parser):
    with tarfile.open(STORED / archive) as opened:
        opened.extractall(tmp_path, filter="data")
    work = tmp_path / "folder"
    runs = work / "en-xx/own-small/lstm"
    made = {path: content for path, content in contents(work).items() if "@" in str(path)}
    report = contents(runs / "report", "[!.]*")
    options = ["own", *(tmp_path / "options").read_text().split(), "--methods", "baseline,sawr", "--dev-only"]
    options += ["--data", tmp_path / "corpus", "--dependency-parser", STORED / parser / "dependency", "--work", work]

    assert "sawr" in experiment(*options)[0]
    assert len(made) > 80 and made.items() <= contents(work).items()
    assert Path("test.html") in report and [contents(folder) for folder in runs.glob("report@*")] == [report]
    assert not list(runs.glob("report/test*")) and not steps(experiment(*options)[1], "running")
