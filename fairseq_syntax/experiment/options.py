"""What an experiment is asked to do, and the checks that need no file."""

import logging
import re
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from fairseq_syntax.errors import InputError
from fairseq_syntax.experiment.pairs import AUTO, AUTO_CORPORA, CONFIGS, PAIRS, Pair

logger = logging.getLogger(__name__)

STAGES = ("data", "parser", "prepare", "train", "generate", "compare")
STUDIES = ("finetune", "ensembles", "hybrid", "parser-quality", "grid")
BACKBONES = ("lstm", "transformer")
PLUGIN = "fairseq_syntax"
BATCH_SIZE, BEAM, LENGTH_PENALTY = 80, 5, 1.0
ALREADY_SEGMENTED = "none"  # as --subword-model

WORD, NUMBER, STUDY = "[A-Za-z0-9_]+", "[1-9][0-9]*", f"({'|'.join(STUDIES)})"
PATTERNS = {
    "source": WORD,
    "target": WORD,
    "corpus": WORD,
    "name": "([A-Za-z0-9_][A-Za-z0-9_.-]*)?",
    "studies": f"({STUDY}(,{STUDY})*)?",
    "seeds": f"{NUMBER}(,{NUMBER})*",
    "devices": "(cpu|[0-9]+(,[0-9]+)*)?",
}


@dataclass
class ExperimentOptions:
    """The fields are the flags of `fairseq-syntax experiment`, whose help explains them."""

    pair: str
    size: str = "small"
    without_defaults: list[str] = field(default_factory=list)
    # What to compare
    methods: str = ""
    controls: bool = False
    studies: str = ""
    backbone: str = ""
    seeds: str = "1"
    base_model: Path | None = None
    user_dir: str = PLUGIN
    define: list[str] = field(default_factory=list)
    # Data
    corpus: str = ""
    data: Path | None = None
    source: str = ""
    target: str = ""
    max_length: int = 0
    sample: int | None = None
    subwords: str | None = None
    subword_model: str = ""
    preprocess: list[str] = field(default_factory=list)
    prepare: list[str] = field(default_factory=list)
    # Parsers
    treebanks: str = ""
    default_treebanks: str = ""
    dependency_parser: str = ""
    constituency_parser: str = ""
    parser_epochs: int | None = None
    parser_encoder: str = ""
    live_parser: bool = False
    # Training and tuning
    updates: int | None = None
    batch_size: int = BATCH_SIZE
    configs: Path = CONFIGS
    overrides: list[str] = field(default_factory=list)
    sweep: list[str] = field(default_factory=list)
    choose_by: str = "bleu"
    # Decoding and the report
    beam: int = BEAM
    lenpen: float = LENGTH_PENALTY
    reliance: bool = False
    compare: list[str] = field(default_factory=list)
    dev_only: bool = False
    # Running
    work: Path = Path("work")
    name: str = ""
    until: str = STAGES[-1]
    dry_run: bool = False
    devices: str = ""
    jobs: int = 1
    threads: int | None = None
    slurm: list[str] | None = None
    no_wait: bool = False
    shards: int | None = None

    @property
    def seed_list(self) -> list[int]:
        return list(dict.fromkeys(map(int, self.seeds.split(","))))

    @property
    def corpus_folder(self) -> Path:
        """It holds the text and the data-bins, which all experiments on this corpus share."""
        return self.work / f"{self.source}-{self.target}" / f"{self.corpus}-{self.size}"

    def studying(self, study: str) -> bool:
        return study in self.studies.split(",")


def completed(options: ExperimentOptions) -> ExperimentOptions:
    """The options with the pair's defaults for all that was left out, and with absolute paths."""
    if not (options.configs / "pair" / f"{options.pair}_{options.size}.yaml").is_file():
        raise InputError(f'{options.configs}/pair has no language pair "{options.pair}". Ours are {", ".join(PAIRS)}.')
    has_defaults = options.pair in PAIRS and "pair" not in options.without_defaults
    pair = PAIRS[options.pair][options.size] if has_defaults else Pair()
    options = replace(options, **{name: value for name, value in asdict(pair).items() if not getattr(options, name)})
    options.work, options.configs = options.work.absolute(), options.configs.resolve()
    options.data = options.data and options.data.absolute()
    if options.corpus == AUTO:
        options = _with_auto_corpus(options)
    if options.user_dir != PLUGIN:
        if not Path(options.user_dir).is_dir():
            raise InputError(f"{options.user_dir}: no such folder. Check --user-dir.")
        options.user_dir = str(Path(options.user_dir).resolve())
    _check(options)
    return options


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
    for name, pattern in PATTERNS.items():
        if not re.fullmatch(pattern, value := getattr(options, name)):
            raise InputError(f'--{name} cannot be "{value}". See `fairseq-syntax experiment --help`.')
    check_path(options.work, "--work")
    if options.data and options.work.resolve().is_relative_to(options.data.resolve()):
        raise InputError(
            f"{options.work} lies in {options.data}, which would then change with every run. Give another --work."
        )
    if options.studying("ensembles") and len(options.seed_list) < 3:
        raise InputError("three-of-a-kind ensembles need three seeds. Add --seeds 1,2,3")
    if options.no_wait and options.slurm is None:
        raise InputError("--no-wait leaves the jobs to Slurm. Add --slurm.")


def check_path(path: Path, flag: str) -> None:
    if re.search(r"[:,'\\$]", str(path)):
        raise InputError(
            f"fairseq and Hydra cannot take a path with : , ' \\ or $, as {path} has. Give another {flag}."
        )


def take_flags(arguments: list[str], names: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """These flags with their values, and the other arguments."""
    taken: list[str] = []
    others: list[str] = []
    for before, argument in zip(["", *arguments], arguments, strict=False):
        (taken if before in names or argument.partition("=")[0] in names else others).append(argument)
    return taken, others
