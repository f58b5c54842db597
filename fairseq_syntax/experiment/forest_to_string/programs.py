"""Finding Travatar's programs and running them. This module is quick to import."""

import importlib.util
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.extras import install_command

# Each program's folder in a built copy of Travatar's repository.
FOLDERS = {
    **dict.fromkeys(("travatar", "forest-extractor", "batch-tune"), "src/bin"),
    **dict.fromkeys(("lmplz", "build_binary"), "src/kenlm/lm"),
    **dict.fromkeys(("align2lex.pl", "score-t2s.pl", "reverse-rt.pl", "combine-rt.pl", "filter-rt.pl"), "script/train"),
}
SYSTEM_PROGRAMS = ("perl", "sort", "gzip")
# Rules are sorted by their bytes, and Perl would break ties in another order in each run.
ENVIRONMENT = {"LC_ALL": "C", "PERL_HASH_SEED": "0", "PERL_PERTURB_KEYS": "0"}
QUOTED_CHARACTERS = 400  # of a failed program's log
Command = Sequence[object]


def check_installed() -> None:
    """Raise an `InputError` that says what to install, unless everything that training needs is there."""
    problems = _missing_programs()
    if importlib.util.find_spec("thot") is None:
        command = install_command("forest-to-string", "sil-thot")
        problems.append(f"It needs the word aligner of the extra [forest-to-string]. Run: {command}")
    _refuse(problems)


def check_programs() -> None:
    """As `check_installed`, but without the aligner, which only training needs."""
    _refuse(_missing_programs())


def _refuse(problems: list[str]) -> None:
    if problems:
        raise InputError(f"the forest-to-string system cannot run. {' '.join(problems)}")


def _missing_programs() -> list[str]:
    problems = [f"It needs {name} on PATH." for name in SYSTEM_PROGRAMS if not find(name)]
    if missing := [name for name in FOLDERS if not find(name)]:
        folder = os.environ.get("TRAVATAR_DIR")
        problems.append(
            f"It needs Travatar, and did not find {', '.join(missing)} {f'in {folder} or ' if folder else ''}on PATH. "
            "Build https://github.com/neubig/travatar, and set TRAVATAR_DIR to the folder that you built it in."
        )
    return problems


def find(name: str) -> str | None:
    """A program in TRAVATAR_DIR, or in the built repository whose decoder is on PATH, or else on PATH itself."""
    decoder = shutil.which("travatar")
    root = os.environ.get("TRAVATAR_DIR") or (decoder and Path(decoder).resolve().parent.parent.parent)
    found = (root and name in FOLDERS and shutil.which(Path(root, FOLDERS[name], name))) or shutil.which(name)
    return str(Path(found).absolute()) if found else None


def output_of(*commands: Command, folder: Path, stdin: str | None = None) -> Iterator[bytes]:
    """The lines that a pipeline of commands prints. A failure of any one of them is an error.

    They run in `folder`, and files are named relative to it, because Travatar splits names at spaces and commas.
    """
    environment = os.environ | ENVIRONMENT | {"TMPDIR": "."}
    with ExitStack() as stack:
        stream = stack.enter_context((folder / stdin if stdin else Path(os.devnull)).open("rb"))
        running = []
        for name, *arguments in ([str(part) for part in command] for command in commands):
            log = stack.enter_context(tempfile.TemporaryFile())
            command = [find(name) or name, *arguments]
            process = subprocess.Popen(
                command, stdin=stream, stdout=subprocess.PIPE, stderr=log, cwd=folder, env=environment
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            stream.close()  # or a program would wait forever for a reader that has failed
            stream = process.stdout  # type: ignore[assignment]
            running.append((name, process, log))
        yield from stream
        for name, process, log in reversed(running):  # the last to fail is the cause, and has broken the others' pipes
            if process.wait():
                log.seek(0)
                ending = " ".join(log.read().decode(errors="replace").split())[-QUOTED_CHARACTERS:]
                raise InputError(f"{name} failed with status {process.returncode}. Its log ends with: {ending}")


def run(*commands: Command, folder: Path, stdin: str | None = None, stdout: str | None = None) -> None:
    """Run a pipeline as `output_of` does, and write what it prints to a file."""
    with (folder / stdout if stdout else Path(os.devnull)).open("wb") as file:
        file.writelines(output_of(*commands, folder=folder, stdin=stdin))
