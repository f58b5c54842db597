"""Ways to run experiments in tests: with programs that only record their calls, or with real ones that start fast."""

import importlib
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import torch
from helpers import exit_code, fairseq, fork, run_syntax, tiny_sizes

from fairseq_syntax.cli.main import main
from fairseq_syntax.common.errors import exit_status_for, message_for
from fairseq_syntax.corpus.text.pipeline import Pipeline, save_pipelines
from fairseq_syntax.experiment.demo.grammar import write_corpus
from fairseq_syntax.experiment.running import runner

RECIPES = Path(__file__).parents[1] / "recipes"
SLOW_IMPORTS = ["torch._dynamo", "sacremoses", "fairseq_syntax.evaluation.report.page", "hydra._internal.hydra"]
OWN = ["own", "--source", "en", "--target", "xx"]


def tiny(backbone="lstm", dim=16):
    """Flags for models that are small, and that end their translations soon."""
    sizes = [f"--set=model.{name}={size}" for name, size in tiny_sizes(backbone, dim).items()]
    return [
        *sizes,
        "--set=dataset.num_workers=0",
        "--set=generation.max_len_b=15",
        "--set=lr_scheduler.warmup_updates=2",
    ]


def own_corpus(folder, annotated=False, **sizes):
    write_corpus(folder, {"train": 160, "valid": 8, "test": 8} | sizes)
    for path in [] if annotated else list(folder.glob("*.en.*")):
        path.unlink()
    return folder


def empty_corpus(folder):
    """For recorded experiments, which look only at the names of its files."""
    folder.mkdir(exist_ok=True)
    for language in ("en", "xx", "ja", "de"):
        (folder / f"train.{language}").touch()
    return folder


def steps(log, state):
    return re.findall(rf"\| \[\d+/\d+\] (.*): {state}$", log, re.MULTILINE)


def experiment(*args, status=0):
    """The summary and the log of a run in this process."""
    found, table, log = run_syntax(["experiment", *args])
    assert found == status, log
    return table, log


def start(program, *args, **options):
    """A recipe or an installed program, as a user would run it."""
    path = f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    return subprocess.Popen([program, *map(str, args)], env=os.environ | {"PATH": path}, **pipes, **options)


def run_forked(self, command, title, environment):
    """In place of `Runner.run_command`. A fork has torch imported already, which saves seconds for each command."""
    program, *args = map(str, command.words)
    for module in SLOW_IMPORTS:
        importlib.import_module(module)

    def run(output):
        with open(command.stdout or output, "a") as sys.stdout, open(output, "a") as sys.stderr:  # noqa: PTH123
            if program == "fairseq-syntax":
                status = main(args)
            elif program == "awk":
                status = subprocess.run([program, *args], stdout=sys.stdout, check=False).returncode
            else:
                try:
                    status = fairseq(program.removeprefix("fairseq-").replace("-", "_"), *args) and 0
                except Exception as error:
                    print(message_for(error) or repr(error), file=sys.stderr)
                    status = exit_status_for(error)
        os._exit(status or 0)

    if command.stdout:
        command.stdout.write_text("")
    with tempfile.NamedTemporaryFile("r") as output:
        if status := exit_code(fork(run, output.name)):
            raise runner.failure(title, command, status, output.read().splitlines()[-runner.LAST_LINES :])


def holds(command, *parts):
    """Whether a command line has each part, with the part's flags in any order."""
    return all(piece in f"{command} " for part in parts for piece in re.split(r"(?<= )(?=--)", part))


class Recorded:
    """Experiments whose programs record their calls, and write only the files that the next stage looks for."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.calls = folder, []
        monkeypatch.setattr(runner.Runner, "run_command", lambda _, *args: self._record(*args))

    def run(self, *args, status=0):
        """The steps that it ran, or its error."""
        self.calls = []
        self.log = log = experiment("--work", self.folder / "work", *args, status=status)[1]
        return log.splitlines()[-1] if status else steps(log, "running")

    def having(self, *parts):
        return [call for call in self.calls if holds(call, *parts)]

    def _record(self, command, title, environment):
        program, *args = words = list(map(str, command.words))
        self.calls.append(" ".join([*words, f"CUDA={environment.get('CUDA_VISIBLE_DEVICES')}"]))
        if command.stdout:
            command.stdout.write_text("")
        pretend(program, args)


def pretend(program, args):
    def value(flag):
        return args[args.index(flag) + 1]

    def write(path, text=""):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text)

    if args[0] == "preprocess" and "--source-lang" in args:
        local = Path(value("--local")) if "--local" in args else None
        languages = value("--source-lang"), value("--target-lang")
        for split in ("train", "valid", "test-a", "test-b"):
            text = (local / split).read_text() if local and (local / split).exists() else "a"
            for suffix in (*languages, "ref0"):
                for folder in (".", "raw"):
                    write(f"{value('--out')}/{folder}/{split}.{suffix}", text)
        for annotation in local.glob("*.*.*") if local else ():
            write(f"{value('--out')}/{annotation.name}", annotation.read_text())
        save_pipelines(Path(value("--out"), "text.json"), *map(Pipeline, languages))
    elif args[0] == "preprocess":
        for split in ("train", "dev"):
            write(f"{value('--out')}/{split}.conllu", Path(value("--out")).parent.name)
    elif args[0] == "train-parser":
        made_by = [part for part in Path(value("--out")).parts if "@" in part]
        write(f"{value('--out')}/parser.json", json.dumps({"format_version": 1, "made by": made_by}))
        write(f"{value('--out')}/weights.safetensors")
        write(f"{value('--out')}/scores.json", json.dumps({"dev": {"UAS": 90, "LAS": 80.5}}))
    elif args[0] == "prepare" and value("--layers") == "words":
        sizes = [value(flag) for flag in ("--thresholdsrc", "--nwordssrc") if flag in args]
        for language in (value("--source-lang"), value("--target-lang")):
            write(f"{value('--destdir')}/dict.{language}.txt", " ".join(sizes))
            for split in ("train", "valid"):
                write(
                    f"{value('--destdir')}/{split}.{language}.bin",
                    Path(f"{value(f'--{split}pref')}.{language}").read_text(),
                )
    elif program == "fairseq-hydra-train":
        write_checkpoints(dict(re.findall(r"^\+?([\w.]+)='?(.*?)'?$", "\n".join(args), re.MULTILINE)))
    elif args[0] == "shortlist":
        for name in ("checkpoint_best_loss.pt", "checkpoint_mean.pt"):
            shutil.copyfile(Path(args[1], "checkpoint_last.pt"), Path(args[1], name))
    elif args[0] == "choose":
        first, penalty = Path(value("--path").split(":")[0]), float(value("--lenpen")) if "--lenpen" in args else 1.4
        shutil.copyfile(first, Path(value("--out"), "checkpoint_best.pt"))
        choice = {"checkpoint": first.name, "updates": [1], "search": {"lenpen": penalty}}
        write(f"{value('--out')}/choice.json", json.dumps(choice))
    elif program == "fairseq-generate":
        checkpoints = [Path(path).parents[2].name for path in value("--path").split(":")]
        text = " ".join([*checkpoints, Path(value("--results-path")).name])
        write(f"{value('--results-path')}/generate-{value('--gen-subset')}.txt", text)
    elif args[0] in ("compare", "summarize"):
        for flag in {"--html", "--markdown", "--latex"}.intersection(args):
            write(value(flag), Path(value(flag)).parent.name)
        if "--json" in args:
            scores = {"BLEU": {"mean": 1, "spread": None, "seeds": [1]}}
            report = {"format_version": 1, "signatures": {"BLEU": ""}, "sentences": 1, "comparisons": []}
            write(value("--json"), json.dumps(report | {"systems": [{"name": "trial", "scores": scores}]}))


def write_checkpoints(overrides):
    """They differ between models, and hold the little that an experiment reads."""
    folder = Path(overrides["checkpoint.save_dir"])
    config = {"model": {"_name": overrides["model._name"], "of": folder.name}, "optimization": {"max_update": 1}}
    checkpoint = {
        "cfg": config | {"distributed_training": {"distributed_world_size": 1}},
        "model": {},
        "task_state": {},
        "optimizer_history": [{"num_updates": 1}],
        "extra_state": {"val_loss": 1.0, "previous_training_time": 1.0},
    }
    for name in ("checkpoint_best.pt", "checkpoint_last.pt"):
        torch.save(checkpoint, folder / name)
