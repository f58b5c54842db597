"""From the options as the user gave them to whole ones, and the checks that need no work to be done."""

import logging
import re
from dataclasses import is_dataclass, replace
from pathlib import Path
from typing import Any

from fairseq_syntax.errors import InputError
from fairseq_syntax.experiment.contents import real_place
from fairseq_syntax.experiment.names import treebank_name
from fairseq_syntax.experiment.options import ExperimentOptions
from fairseq_syntax.experiment.pairs import AUTO, AUTO_CORPORA, PAIRS, Pair
from fairseq_syntax_compat.plugin import PLUGIN

logger = logging.getLogger(__name__)


def completed(options: ExperimentOptions) -> ExperimentOptions:
    """The options with the pair's defaults for all that was left out, and with absolute paths."""
    if not (options.configs / "pair" / f"{options.pair}_{options.size}.yaml").is_file():
        raise InputError(f'{options.configs}/pair has no language pair "{options.pair}". Ours are {", ".join(PAIRS)}.')
    has_defaults = options.pair in PAIRS and "pair" not in options.without_defaults
    pair = PAIRS[options.pair][options.size] if has_defaults else Pair()
    names = ("source", "target", "corpus", "max_length", "methods")
    options = replace(options, **{name: getattr(pair, name) for name in names if not getattr(options, name)})
    if options.default_treebanks is None:
        options.default_treebanks = tuple(map(treebank_name, pair.treebanks))
    if options.user_dir == Path(PLUGIN):
        options.user_dir = None
    options = _with_absolute_paths(options)
    if options.corpus == AUTO:
        options = _with_auto_corpus(options)
    _check(options)
    return options


def _with_absolute_paths(value: Any) -> Any:
    if isinstance(value, Path):
        return real_place(value)
    if isinstance(value, list | tuple):
        return type(value)(map(_with_absolute_paths, value))
    if isinstance(value, dict):
        return {name: _with_absolute_paths(item) for name, item in value.items()}
    return replace(value, **_with_absolute_paths(vars(value))) if is_dataclass(value) else value  # type: ignore[type-var]


def _with_auto_corpus(options: ExperimentOptions) -> ExperimentOptions:
    """A work folder goes on with the corpus that it holds. A data stage that failed leaves it none."""
    if not (auto := AUTO_CORPORA.get(options.pair)):
        raise InputError(f"--corpus {AUTO} is for {', '.join(AUTO_CORPORA)}. Name a corpus for {options.pair}.")
    fetched, users_copy = (replace(options, corpus=name).corpus_folder for name in (auto.fetched, auto.users_copy))
    if options.data or (any(users_copy.glob("data@*/done")) and not fetched.is_dir()):
        reason = "--data is given" if options.data else f"{users_copy} holds it"
        flags = f"--corpus {auto.fetched}" + (f" --sample {auto.sample}" if auto.sample else "")
        logger.info("The corpus is %s, since %s. For larger test sets, add %s", auto.users_copy, reason, flags)
        return replace(options, corpus=auto.users_copy)
    return replace(options, corpus=auto.fetched, sample=auto.sample if options.sample is None else options.sample)


def _check(options: ExperimentOptions) -> None:
    if not (options.source and options.target):
        raise InputError("name the languages with --source and --target.")
    if not options.seeds:
        raise InputError("--seeds is empty. Give at least one.")
    for flag, folder in (("--data", options.data), ("--user-dir", options.user_dir)):
        if folder and not folder.is_dir():
            raise InputError(f"{folder}: no such folder. Check {flag}.")
    for model in (model for model in options.subword_model or () if not model.is_file()):
        raise InputError(f"{model}: no such file. Check --subword-model.")
    check_path(options.work, "--work")
    if options.data and options.work.is_relative_to(options.data):
        raise InputError(
            f"{options.work} lies in {options.data}, which would then change with every run. Give another --work."
        )
    if "ensembles" in options.studies and len(options.seeds) < 3:
        raise InputError("three-of-a-kind ensembles need three seeds. Add --seeds 1,2,3")
    if options.no_wait and options.slurm is None:
        raise InputError("--no-wait leaves the jobs to Slurm. Add --slurm.")


def check_path(path: Path, flag: str) -> None:
    if re.search(r"[:,'\\$]", str(path)):
        raise InputError(
            f"fairseq and Hydra cannot take a path with : , ' \\ or $, as {path} has. Give another {flag}."
        )
