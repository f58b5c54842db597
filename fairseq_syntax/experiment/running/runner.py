"""Runs jobs' steps, each once, so that no process outlives the experiment."""

import logging
import os
import re
import signal
import subprocess
import sys
import sysconfig
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO, Any

from fairseq_syntax.common.errors import DIVERGED_STATUS, InputError
from fairseq_syntax.common.progress import LOG_INTERVAL
from fairseq_syntax.common.storage import append, locked_when_free
from fairseq_syntax.experiment.running.actions import Command, Note
from fairseq_syntax.experiment.running.steps import Job, Step

logger = logging.getLogger(__name__)

LAST_LINES = 15  # of a command's output, which explain a failure
CHANGES_SHOWN = 6
# A command leads its own group of processes, beside a watcher that reads from a pipe of ours. The pipe closes when
# we stop the command or die, even by SIGKILL, and the watcher then kills the whole group.
WATCHED = 'exec 3<&0 </dev/null; (read -r _ <&3; kill -KILL 0) >/dev/null 2>&1 & exec "$@" 3<&-'
# A command's output is a pipe, in which each frame of a library's progress bar becomes a line.
SLOW_BARS = dict.fromkeys(("TQDM_DELAY", "TQDM_MININTERVAL", "TQDM_MAXINTERVAL"), str(LOG_INTERVAL))


class CommandFailed(InputError):
    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


class Runner:
    """Threads can share one."""

    def __init__(self, names_lines: bool = False) -> None:
        """With `names_lines`, each line of a command is shown with its step's title, since several run at once."""
        self.names_lines = names_lines
        self._stopped = threading.Event()
        self._pipes: set[IO[Any]] = set()
        self._position = threading.local()  # of the job that each thread runs

    def stop(self) -> None:
        """Kill the running commands, and start no more."""
        self._stopped.set()
        for pipe in list(self._pipes):
            pipe.close()

    def run_job(self, job: Job, environment: dict[str, str]) -> None:
        self._position.text = job.position
        step = None
        for step in job.steps():
            self.run_step(step, environment)
        if step is None:  # otherwise the log would skip the job's number
            self._say(job.name, "nothing to do")

    def run_step(self, step: Step, environment: dict[str, str]) -> None:
        with locked_when_free(step.folder / ".lock", f"{step.title}: waiting for another run", self._check_not_stopped):
            if step.is_done():
                self._say(step.title, "done already")
            else:
                self._run_anew(step, environment)
            for showing in step.shown_by if step.is_done() else ():
                showing.run()

    def _run_anew(self, step: Step, environment: dict[str, str]) -> None:
        step.identity.check_files()
        if changes := step.changes():
            more = f"; and {len(changes) - CHANGES_SHOWN} more" * (len(changes) > CHANGES_SHOWN)
            self._say(step.title, f"it has other inputs than before: {'; '.join(changes[:CHANGES_SHOWN])}{more}")
        if step.link_meanwhile:
            step.link_meanwhile.run()
        self._say(step.title, "running")
        try:
            self._run_actions(step, environment)
        except CommandFailed as error:
            if not (step.if_diverged and error.status == DIVERGED_STATUS):
                raise
            logger.warning("%s has diverged, so it cannot be chosen", step.title)
            step.if_diverged.touch()
            return
        step.identity.check_files()
        step.mark_done()

    def _run_actions(self, step: Step, environment: dict[str, str]) -> None:
        for action in step.actions:
            self._check_not_stopped()
            if isinstance(action, Command):
                self.run_command(action, step.title, environment)
            elif isinstance(action, Note):
                logger.info("%s", action.text)
            else:
                action.run()

    def run_command(self, command: Command, title: str, environment: dict[str, str]) -> None:
        with ExitStack() as stack:
            results = stack.enter_context(command.stdout.open("wb")) if command.stdout else None
            log = stack.enter_context(command.log.open("a", buffering=1, encoding="utf-8")) if command.log else None
            started, last_lines = time.monotonic(), deque[str](maxlen=LAST_LINES)
            process, lines = self._start(command, results, environment, stack)
            for line in lines:
                if log:
                    log.write(line)
                if line.strip():
                    last_lines.append(line.rstrip())
                    self._show(command, title, line)
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        if command.seconds:
            times = (time.monotonic() - started, usage.ru_utime, usage.ru_stime)
            append(command.seconds, " ".join(f"{seconds:.0f}" for seconds in times).encode() + b"\n")
        self._check_not_stopped()
        if process.returncode:
            raise failure(title, command, process.returncode, list(last_lines))

    def _show(self, command: Command, title: str, line: str) -> None:
        if command.digest:
            if news := command.digest(line):
                self._say(title, news)
        elif re.search(command.shows, line) and not line.startswith("error: "):
            sys.stderr.write(f"[{title}] {line}" if self.names_lines else line)

    def _say(self, title: str, news: str) -> None:
        logger.info("%s%s: %s", getattr(self._position, "text", ""), title, news)

    def _start(
        self, command: Command, results: IO[bytes] | None, environment: dict[str, str], stack: ExitStack
    ) -> tuple[subprocess.Popen, Iterator[str]]:
        """The process, and the lines that it prints. It is killed when `stack` closes."""
        # The programs of this installation come first, so its environment need not be activated.
        path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])
        process: Any = subprocess.Popen(
            ["sh", "-c", WATCHED, "sh", *map(str, command.words)],
            stdin=subprocess.PIPE,
            stdout=results or subprocess.PIPE,
            stderr=subprocess.PIPE if results else subprocess.STDOUT,
            env=SLOW_BARS
            | os.environ
            | environment
            | {"PATH": path, "PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"},
            start_new_session=True,
            encoding="utf-8",
            errors="replace",
        )
        stack.enter_context(process)
        stack.callback(self._pipes.discard, process.stdin)
        self._pipes.add(process.stdin)
        self._check_not_stopped()
        return process, process.stderr if results else process.stdout

    def _check_not_stopped(self) -> None:
        if self._stopped.is_set():
            raise KeyboardInterrupt


def failure(title: str, command: Command, status: int, last_lines: list[str]) -> CommandFailed:
    """The command's own message, or else the signal that killed it, or else the end of its traceback."""
    messages = [line.partition("error: ")[2] for line in last_lines if re.match(r"(fairseq[\w -]*: )?error: ", line)]
    if messages:
        cause = messages[-1]
    elif status < 0:
        why = ", perhaps for lack of memory" if -status == signal.SIGKILL else ""
        cause = f"{command.words[0]} was stopped by signal {-status} ({signal.strsignal(-status)}){why}."
    else:
        if command.shows or command.digest:  # otherwise the user has seen these lines
            print(*last_lines, sep="\n", file=sys.stderr)
        cause = last_lines[-1] if last_lines else f"{command.words[0]} ended with status {status}."
    log = f" (The whole log is {command.log})" if command.log else ""
    return CommandFailed(f"{title} failed: {cause}{log}", status)
