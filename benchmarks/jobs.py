"""How much --jobs 2 speeds up an experiment, and whether it gives the same translations.

python -m benchmarks.jobs en-ja --corpus tanaka --data tanaka --methods baseline --seeds 1,2,3,4 --updates 200

The arguments are those of `fairseq-syntax experiment`. The data-bin is made first, and is not timed.
"""

import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

from fairseq_syntax.evaluation.report.formats import markdown_table
from fairseq_syntax.evaluation.report.tables import Table

WAYS = (["--jobs", "2", "--threads", "1"], ["--jobs", "1", "--threads", "1"], ["--jobs", "1", "--threads", "2"])


def seconds_of(arguments: list[str]) -> float:
    started = time.perf_counter()
    program = Path(sysconfig.get_path("scripts"), "fairseq-syntax")
    subprocess.run([program, "experiment", *arguments], stdout=sys.stderr, check=True)
    return time.perf_counter() - started


def translations(work: Path) -> list[str]:
    """Those of every model, with their scores."""
    outputs = sorted(work.glob("*/*/*/*/seed*@*/*.out"))
    return [line for path in outputs for line in path.read_text(encoding="utf-8").splitlines() if line[:2] == "H-"]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        prepared = Path(folder, "prepared")
        seconds_of([*sys.argv[1:], "--work", str(prepared), "--until", "prepare"])
        # Each way gets its own copy, since runs in one work folder share their models.
        copies = [shutil.copytree(prepared, Path(folder, str(index)), symlinks=True) for index in range(len(WAYS))]
        times = [seconds_of([*sys.argv[1:], *way, "--work", str(work)]) for way, work in zip(WAYS, copies, strict=True)]
        found = list(map(translations, copies))
    rows = [
        [" ".join(way), f"{seconds:.0f}", f"{seconds / times[0]:.2f}"]
        + [f"{sum(a == b for a, b in zip(lines, found[0], strict=True))} of {len(lines)}"]
        for way, seconds, lines in zip(WAYS, times, found, strict=True)
    ]
    print(markdown_table(Table("", ["Flags", "Seconds", "Time over the first row's", "Equal translations"], rows)))


if __name__ == "__main__":
    main()
