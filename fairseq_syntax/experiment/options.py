"""What an experiment is asked to do. Each field is a flag of `fairseq-syntax experiment`."""

from dataclasses import MISSING, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from fairseq_syntax.experiment.names import (
    ParserName,
    TreebankName,
    definition,
    folder_or_name,
    matching,
    parser_name,
    several,
    subword_models,
    treebank_name,
)
from fairseq_syntax.experiment.pairs import CONFIGS, PAIRS, SIZES, Pair
from fairseq_syntax.flags import at_least, flag

STAGES = ("data", "parser", "prepare", "train", "generate", "compare")
STUDIES = ("finetune", "ensembles", "hybrid", "parser-quality", "grid")
BACKBONES = ("lstm", "transformer")
BEAM, LENGTH_PENALTY = 5, 1.0
PASSED_ON = ("preprocess", "prepare", "compare")  # the commands that can be given flags through an experiment
PassedOn = dict[str, Any]  # the values of those flags, under the names that they have in their command's options

systems_flag = partial(flag, group="what to compare")
data_flag = partial(flag, group="data")
parser_flag = partial(flag, group="parsers")
training_flag = partial(flag, group="training and tuning")
report_flag = partial(flag, group="decoding and the report")
# These say where and when the work is done. The report names the threads and the devices that each training had.
running_flag = partial(flag, group="running", changes_results=False)

word = matching("[A-Za-z0-9_]*", "letters, digits and _")


def _passed_on(command: str) -> dict[str, Any]:
    return {"default": {}, "help": f"pass one argument to `fairseq-syntax {command}`; repeatable", "metavar": "FLAG"}


@dataclass
class ExperimentOptions:
    pair: str = flag(
        MISSING, f"the language pair whose settings to take: {', '.join(PAIRS)}", names=("pair",), metavar="PAIR"
    )

    methods: tuple[str, ...] = systems_flag(
        (),
        "the systems to train, of which the first is the baseline "
        f"(default: the pair's, mostly {','.join(Pair.methods)})",
        type=several(str),
        metavar="A,B",
    )
    controls: bool = systems_flag(False, "add each method's control, which has its size and no syntax")
    studies: tuple[str, ...] = systems_flag(
        (),
        f"add these studies of the papers: {', '.join(STUDIES)}",
        type=several(matching("|".join(STUDIES), f"any of {', '.join(STUDIES)}")),
        metavar="A,B",
    )
    backbone: str = systems_flag("", "the kind of encoder and decoder (default: lstm)", choices=BACKBONES)
    size: str = systems_flag(
        "small", "the size of the corpus, the models and the parsers (default: small)", choices=SIZES
    )
    seeds: tuple[int, ...] = systems_flag(
        (1,),
        "train each system once with each of these seeds (default: 1)",
        type=several(matching("[1-9][0-9]*", "whole numbers from 1, with commas between them", int)),
        metavar="1,2,3",
    )
    base_model: Path | None = systems_flag(
        None,
        "start every system from this trained model, and take its dictionaries and its subword model",
        type=Path,
        metavar="CHECKPOINT",
    )
    user_dir: Path | None = systems_flag(
        None, "the package that registers a method of your own", type=Path, metavar="DIR"
    )
    define: list[tuple[str, str]] = systems_flag(
        [],
        "have a method read another kind of layer than its config names; repeatable",
        type=definition,
        metavar="METHOD=KIND",
    )

    corpus: str = data_flag(
        "",
        "a corpus that `fairseq-syntax preprocess` knows, or auto to choose by --data (default: the pair's)",
        type=word,
        metavar="NAME",
    )
    data: Path | None = data_flag(
        None, "your copy of the corpus; a public one is fetched without it", type=Path, metavar="DIR"
    )
    source: str = data_flag("", "the language to translate from, such as en", type=word, metavar="LANG")
    target: str = data_flag("", "the language to translate into", type=word, metavar="LANG")
    max_length: int | None = data_flag(
        None, "drop training pairs with more than N words", type=at_least(1), metavar="N"
    )
    sample: int | None = data_flag(
        None, "train on a fixed random N of the pairs; 0 takes them all", type=at_least(0), metavar="N"
    )
    subwords: str | None = data_flag(
        None,
        "bpe cuts the tokenized target, and sentencepiece both sides of the raw text (default: bpe)",
        choices=("bpe", "sentencepiece"),
    )
    subword_model: tuple[Path, ...] | None = data_flag(
        None,
        "apply these BPE codes or SentencePiece models, one for both languages or one for each, instead of "
        "learning any; none says that the text is in subwords already",
        type=subword_models,
        metavar="FILE[,FILE]",
    )
    preprocess: PassedOn = data_flag(**_passed_on("preprocess"))
    prepare: PassedOn = data_flag(**_passed_on("prepare"))
    without_defaults: list[str] = data_flag(
        [],
        "leave out the pair's settings, or the vocabulary flags that --size gives to that command; repeatable",
        choices=("pair", "preprocess", "prepare"),
    )

    dependency_parser: ParserName | None = parser_flag(
        None,
        "use this parser instead of training one: spacy:NAME, stanza:LANGUAGE, hf:NAME or a folder",
        type=parser_name,
        metavar="PARSER",
    )
    constituency_parser: ParserName | None = parser_flag(
        None, "use this parser for phrases and forests: stanza:LANGUAGE or a folder", type=parser_name, metavar="PARSER"
    )
    treebanks: tuple[TreebankName, ...] = parser_flag(
        (),
        "train parsers on these: ewt, gsd, NAME=DIR for your copy of one, or a folder with train and dev files",
        type=several(treebank_name),
        metavar="A,B",
    )
    default_treebanks: tuple[TreebankName, ...] | None = parser_flag(
        None,
        "the treebanks to use where no parser and no annotation is given (default: the pair's)",
        type=several(treebank_name),
        metavar="A,B",
    )
    parser_epochs: int | None = parser_flag(None, "train each parser for N epochs", type=at_least(1), metavar="N")
    parser_encoder: Path | str = parser_flag(
        "", "build the parsers on this Hugging Face model or folder", type=folder_or_name, metavar="NAME"
    )
    live_parser: bool = parser_flag(False, "store no states, and let SAWR parse as it trains")

    updates: int | None = training_flag(
        None, "train every system for N updates (default: the pair's)", type=at_least(1), metavar="N"
    )
    batch_size: int | None = training_flag(
        None, "the sentences in an update, over all devices (default: the configs' 80)", type=at_least(1), metavar="N"
    )
    configs: Path = training_flag(
        CONFIGS, "your copy of the Hydra configs (default: the package's)", type=Path, metavar="DIR"
    )
    overrides: list[str] = training_flag(
        [],
        "a Hydra override, such as model.dropout=0.3, for all systems or for the named one; repeatable",
        names=("--set",),
        metavar="[NAME:]KEY=VALUE",
    )
    sweep: list[str] = training_flag(
        [],
        "try these values for every system, and keep the best on dev; repeat it to try all combinations",
        metavar="KEY=A,B,C",
    )
    choose_by: str = training_flag(
        "bleu", "the dev score that decides a sweep (default: bleu)", choices=("bleu", "loss")
    )

    beam: int | None = report_flag(None, f"the size of the beam (default: {BEAM})", type=at_least(1), metavar="N")
    lenpen: float | None = report_flag(
        None,
        f"the length penalty; over 1 favours longer translations (default: {LENGTH_PENALTY})",
        type=float,
        metavar="X",
    )
    reliance: bool = report_flag(False, "also decode each model with its control's syntax, and report what it loses")
    compare: PassedOn = report_flag(**_passed_on("compare"))
    dev_only: bool = report_flag(False, "leave the test sets alone, as tuning by hand should")

    work: Path = running_flag(Path("work"), "the folder for all that is made (default: work)", type=Path, metavar="DIR")
    name: str = running_flag(
        "",
        "the folder for this report and the links to its models (default: the backbone)",
        type=matching(r"(?!(data|bin)$)([A-Za-z0-9_][A-Za-z0-9_.-]*)?", "a plain name other than data and bin"),
        metavar="NAME",
    )
    until: str = running_flag(STAGES[-1], "stop after this stage (default: compare)", choices=STAGES)
    dry_run: bool = running_flag(False, "print the plain commands as a script, and run nothing")
    devices: str = running_flag(
        "",
        "cpu, or GPU numbers such as 0,1, which the jobs divide (default: one GPU for each job)",
        type=matching("(cpu|[0-9]+(,[0-9]+)*)?", "cpu, or numbers with commas between them"),
        metavar="LIST",
    )
    jobs: int = running_flag(
        1,
        "run up to N independent steps at once, on separate GPUs or cores (default: 1)",
        type=at_least(1),
        metavar="N",
    )
    threads: int | None = running_flag(
        None, "the CPU threads of each job (default: its share of the cores)", type=at_least(1), metavar="N"
    )
    slurm: list[str] | None = running_flag(
        None,
        "submit the steps to Slurm, with an option of sbatch such as partition=gpu or gpus_per_node=1; repeatable",
        action="append",
        nargs="?",
        const="",
        metavar="KEY=VALUE",
    )
    no_wait: bool = running_flag(False, "return as soon as Slurm has all the jobs that it takes")
    shards: int | None = running_flag(
        None,
        "divide each layer's parsing among N jobs (default: 4 with --slurm, else 1)",
        type=at_least(1),
        metavar="N",
    )

    @property
    def corpus_folder(self) -> Path:
        """It holds the text, the data-bins and the models, which all experiments on this corpus share."""
        return self.work / f"{self.source}-{self.target}" / f"{self.corpus}-{self.size}"

    def parser(self, kind: str) -> ParserName | None:
        return self.dependency_parser if kind == "dependency" else self.constituency_parser
