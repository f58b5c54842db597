"""How long a finished experiment takes to answer when its command is repeated. The target is under 10 seconds.

python -m benchmarks.repeating own --source en --target ja --data corpus --work work …

The arguments are those of `fairseq-syntax experiment`. The first run finishes the experiment, and is not timed.
"""

import subprocess
import sys
import sysconfig
import time
from pathlib import Path

COMMAND = [Path(sysconfig.get_path("scripts"), "fairseq-syntax"), "experiment", *sys.argv[1:]]
REPEATS = 3


def main() -> None:
    subprocess.run(COMMAND, stdout=sys.stderr, check=True)
    for _ in range(REPEATS):
        started = time.perf_counter()
        log = subprocess.run(COMMAND, capture_output=True, text=True, check=True).stderr
        seconds = time.perf_counter() - started
        print(f"{seconds:.1f} s: {log.count(': done already')} steps done already, {log.count(': running')} run again")


if __name__ == "__main__":
    main()
