"""From the options as the user gave them to whole ones, and the checks that need no work to be done."""

import re
from dataclasses import is_dataclass, replace
from pathlib import Path
from typing import Any

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.corpus.known import CORPORA
from fairseq_syntax.evaluation.scoring.metrics import make_metrics
from fairseq_syntax.experiment.contents import real_place
from fairseq_syntax.experiment.names import treebank_name
from fairseq_syntax.experiment.options import ExperimentOptions
from fairseq_syntax.experiment.pairs import AUTO, OWN, PAIRS, PairDefaults
from fairseq_syntax_compat.plugin import PLUGIN

PAIR_OF_CODES = re.compile(r"(\w+)-(\w+)", re.ASCII)


def completed(options: ExperimentOptions) -> ExperimentOptions:
    """The options with the pair's defaults for all that was left out, and with absolute paths."""
    options = _with_languages(replace(options, size=options.size or "small"))
    if options.size == "strong" and not options.base_model:
        options = _with_strong_backbone(options)
    known = PAIRS.get(options.pair, PAIRS[OWN])[options.size]
    pair = PairDefaults() if "pair" in options.without_defaults else known
    names = ("source", "target", "max_length", "methods")
    options = replace(options, **{name: getattr(pair, name) for name in names if not getattr(options, name)})
    if options.corpus in ("", AUTO):
        options = _with_usual_corpus(options, known if options.corpus else pair)
    if options.default_treebanks is None:
        options.default_treebanks = tuple(map(treebank_name, pair.treebanks))
    if options.user_dir == Path(PLUGIN):
        options.user_dir = None
    options = _with_absolute_paths(options)
    _check(options)
    return options


def _with_languages(options: ExperimentOptions) -> ExperimentOptions:
    """An unknown pair without a config file of its own only names the languages."""
    if options.pair in PAIRS:
        languages = None
    elif _pair_config(options).is_file():
        languages = PAIR_OF_CODES.fullmatch(options.pair)
    elif languages := PAIR_OF_CODES.fullmatch(options.pair):
        options = replace(options, pair=OWN)
    else:
        raise InputError(
            f'"{options.pair}" is no language pair. Give one such as en-sw. '
            "If a code has a hyphen, give --source and --target instead, as in --source pt-BR --target en."
        )
    source, target = languages.groups() if languages else ("", "")
    return replace(options, source=options.source or source, target=options.target or target)


def _pair_config(options: ExperimentOptions) -> Path:
    return options.configs / "pair" / f"{options.pair}_{options.size}.yaml"


def _with_strong_backbone(options: ExperimentOptions) -> ExperimentOptions:
    if options.backbone == "lstm":
        raise InputError(
            "--size strong is a recipe for the Transformer. For --backbone lstm, give --size small or --size paper."
        )
    return replace(options, backbone="transformer")


def _with_usual_corpus(options: ExperimentOptions, pair: PairDefaults) -> ExperimentOptions:
    """The papers' corpora cannot be fetched, so at their size --data is a copy of the pair's."""
    if options.data and options.size != "paper":
        return replace(options, corpus=OWN)
    return replace(options, corpus=pair.corpus, sample=pair.sample if options.sample is None else options.sample)


def _with_absolute_paths(value: Any) -> Any:
    if isinstance(value, Path):
        return real_place(value)
    if isinstance(value, list | tuple):
        return type(value)(map(_with_absolute_paths, value))
    if isinstance(value, dict):
        return {name: _with_absolute_paths(item) for name, item in value.items()}
    return replace(value, **_with_absolute_paths(vars(value))) if is_dataclass(value) else value  # type: ignore[type-var]


def _check(options: ExperimentOptions) -> None:
    if not (options.source and options.target):
        raise InputError("name the languages, as a pair such as en-sw or with --source and --target.")
    if not options.configs.is_dir():
        raise InputError(f"{options.configs}: no such folder. Check --configs.")
    if options.size == "paper" and not _pair_config(options).is_file():  # which has its number of updates
        raise InputError(f"{options.configs}/pair has no {_pair_config(options).name}. Check --configs.")
    if options.batch_size and options.batch_tokens:
        raise InputError("an update is filled by sentences or by tokens. Give --batch-size or --batch-tokens.")
    if options.corpus not in CORPORA:
        raise InputError(f'there is no corpus "{options.corpus}". Give --corpus one of {", ".join(CORPORA)}.')
    if options.corpus == OWN and not (options.data or "local" in options.preprocess):
        fetched = ", ".join(name for name in PAIRS if name != OWN)
        raise InputError(f"name your corpus with --data. One is fetched only for {fetched}.")
    for name in (name for name in ("seeds", "metrics") if not getattr(options, name)):
        raise InputError(f"--{name} is empty. Give at least one.")
    if options.data and options.corpus != OWN and not options.data.is_dir():
        raise InputError(
            f"{options.data} is no folder. --data is your copy of {options.corpus} here. "
            "For a corpus of your own, give --corpus own."
        )
    if options.user_dir and not options.user_dir.is_dir():
        raise InputError(f"{options.user_dir}: no such folder. Check --user-dir.")
    for model in (model for model in options.subword_model or () if not model.is_file()):
        raise InputError(f"{model}: no such file. Check --subword-model.")
    scores: dict[str, Any] = {"metrics": options.metrics, "tokenize": options.bleu_tokenizer} | options.compare
    make_metrics(scores["metrics"], [["a reference"]], scores["tokenize"], lowercase=False, multi_bleu=False)
    check_path(options.work, "--work")
    for corpus in (options.data, *(more.path for more in options.more_data)):
        if corpus and options.work.is_relative_to(corpus):
            raise InputError(
                f"{options.work} lies in {corpus}, which would then change with every run. Give another --work."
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
