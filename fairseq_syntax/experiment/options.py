"""What an experiment is asked to do. Each field is a flag of `fairseq-syntax experiment`."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from fairseq_syntax.common.flags import at_least, flag
from fairseq_syntax.corpus.cleaning.lengths import Cleaning
from fairseq_syntax.corpus.inputs import MoreData, encoding, more_data
from fairseq_syntax.evaluation.inputs.options import METRICS
from fairseq_syntax.experiment.names import (
    OutsideSystem,
    ParserName,
    TreebankName,
    definition,
    folder_or_name,
    matching,
    outside_system,
    parser_name,
    several,
    subword_models,
    treebank_name,
)
from fairseq_syntax.experiment.pairs import CONFIGS, OWN, PAIRS, SIZES, STRONG_METHODS, PairDefaults

STAGES = ("data", "parser", "prepare", "train", "generate", "compare")
STUDIES = ("finetune", "ensembles", "hybrid", "parser-quality", "grid")
BACKBONES = ("lstm", "transformer")
BEAM, LENGTH_PENALTY = 5, 1.0
USUAL_METRICS = ("bleu", "chrf", "ribes", "exact")
PASSED_ON = ("preprocess", "prepare", "compare")  # the commands that can be given flags through an experiment
PassedOn = dict[str, Any]  # the values of those flags, under the names that they have in their command's options

main_flag = partial(flag, group="what most experiments need")
systems_flag = partial(flag, group="more to compare")
data_flag = partial(flag, group="the corpus and its text")
parser_flag = partial(flag, group="parsers")
training_flag = partial(flag, group="training and tuning")
report_flag = partial(flag, group="decoding and the report")
papers_flag = partial(flag, group="the papers' recipes")
# These say where and when the work is done. The report names the threads and the devices that each training had.
running_flag = partial(flag, group="running", changes_results=False)
cluster_flag = partial(flag, group="on a cluster", changes_results=False)

word = matching("[A-Za-z0-9_]*", "letters, digits and _")
language = matching("([A-Za-z0-9_]+(-[A-Za-z0-9_]+)*)?", "a code such as en, pt-BR or eng_Latn")


def _passed_on(command: str) -> Any:
    help_text = f"pass one argument to `fairseq-syntax {command}`; repeatable"
    return flag({}, help_text, group="flags for the single commands", metavar="FLAG")


@dataclass
class ExperimentOptions:
    pair: str = main_flag(
        OWN,
        f"the two languages, such as en-sw. For {', '.join(list(PAIRS)[:-1])}, a corpus and a treebank can be fetched",
        names=("pair",),
        nargs="?",
        metavar="SOURCE-TARGET",
    )
    data: Path | None = main_flag(
        None,
        "your corpus: OPUS's files, a TSV, CSV, TMX, JSON Lines or Parquet file, or a folder with the splits",
        type=Path,
        metavar="FILE_OR_FOLDER",
    )
    source: str = main_flag(
        "", "the language to translate from, for a code such as pt-BR", type=language, metavar="LANG"
    )
    target: str = main_flag("", "the language to translate into", type=language, metavar="LANG")
    dependency_parser: ParserName | None = main_flag(
        None,
        "use this parser instead of training one: spacy:NAME, stanza:LANGUAGE, hf:NAME or a folder",
        type=parser_name,
        metavar="PARSER",
    )
    methods: tuple[str, ...] = main_flag(
        (),
        "the systems to train, of which the first is the baseline "
        f"(default: the pair's, mostly {','.join(PairDefaults.methods)}; at size strong, {','.join(STRONG_METHODS)})",
        type=several(str),
        metavar="A,B",
    )
    controls: bool = main_flag(False, "add each method's control, which has its size and no syntax")
    seeds: tuple[int, ...] = main_flag(
        (1,),
        "train each system once with each of these seeds (default: 1)",
        type=several(matching("[1-9][0-9]*", "whole numbers from 1, with commas between them", int)),
        metavar="1,2,3",
    )
    size: str = main_flag(
        "",
        "the recipe: small for a CPU, strong for a larger Transformer on a GPU, or the papers' (default: small)",
        choices=SIZES,
    )
    backbone: str = main_flag(
        "", "the kind of encoder and decoder (default: lstm; size strong has only the transformer)", choices=BACKBONES
    )
    updates: int | None = main_flag(
        None,
        "train every system for N updates (default: 8 epochs, 30 at size strong, and the pair's at size paper)",
        type=at_least(1),
        metavar="N",
    )
    devices: str = main_flag(
        "",
        "cpu, or GPU numbers such as 0,1, which the jobs divide (default: one GPU for each job)",
        type=matching("(cpu|[0-9]+(,[0-9]+)*)?", "cpu, or numbers with commas between them"),
        metavar="LIST",
        changes_results=False,
    )
    work: Path = main_flag(
        Path("work"), "the folder for all that is made (default: work)", type=Path, metavar="DIR", changes_results=False
    )

    outside: list[OutsideSystem] = systems_flag(
        [],
        "add another system's plain translations of the dev set and of each test set to the report; repeatable",
        type=outside_system,
        metavar="NAME=VALID_FILE,TEST_FILE",
    )
    base_model: Path | None = systems_flag(
        None,
        "start every system from this checkpoint, or from the pretrained model hf:NAME_OR_FOLDER, "
        "and take its dictionaries and its subword model",
        type=Path,
        metavar="MODEL",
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

    more_data: list[MoreData] = data_flag(
        [],
        "also train on these pairs, with TAG in front of each source, such as BT for <BT>; repeatable",
        type=more_data,
        metavar="FILE_OR_FOLDER[:TAG]",
    )
    held_out: int | None = data_flag(
        None,
        "cut off N pairs each for a dev and a test set that the corpus lacks (default: by its size)",
        type=at_least(1),
        metavar="N",
    )
    keep_repeats: bool = data_flag(False, "keep repeated and untranslated pairs, and copies of dev and test sources")
    encoding: str | None = data_flag(
        None, "read the corpus in this encoding (default: UTF-8)", type=encoding, metavar="NAME"
    )
    max_length: int | None = data_flag(
        None,
        f"drop training pairs with more than N words (default: the pair's, mostly {PairDefaults.max_length})",
        type=at_least(1),
        metavar="N",
    )
    max_ratio: float | None = data_flag(
        None,
        f"drop training pairs whose lengths differ over R-fold (default: {Cleaning.max_ratio})",
        type=at_least(1, float),
        metavar="R",
    )
    sample: int | None = data_flag(
        None, "train on a fixed random N of the pairs; 0 takes them all", type=at_least(0), metavar="N"
    )
    tokenized: bool = data_flag(False, "take the text as tokenized already")
    lowercase: bool = data_flag(False, "lowercase both sides")
    subwords: str | None = data_flag(
        None,
        "sentencepiece cuts both sides as they are, and bpe cuts the target after a tokenizer "
        "(default: sentencepiece for your own raw text, else bpe)",
        choices=("bpe", "sentencepiece"),
    )
    vocabulary_size: int | None = data_flag(
        None,
        "learn N subwords for each side, also for the source with bpe (default: by --size)",
        type=at_least(1),
        metavar="N",
    )
    subword_model: tuple[Path, ...] | None = data_flag(
        None,
        "apply these BPE codes or SentencePiece models, one for both languages or one for each, instead of "
        "learning any; none says that the text is in subwords already",
        type=subword_models,
        metavar="FILE[,FILE]",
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
    parser_epochs: int | None = parser_flag(None, "train each parser for N epochs", type=at_least(1), metavar="N")
    parser_encoder: Path | str = parser_flag(
        "", "build the parsers on this Hugging Face model or folder", type=folder_or_name, metavar="NAME"
    )
    live_parser: bool = parser_flag(False, "store no states, and let SAWR parse as it trains")

    batch_size: int | None = training_flag(
        None,
        "the sentences in an update, over all devices (default: 80, except at size strong)",
        type=at_least(1),
        metavar="N",
    )
    batch_tokens: int | None = training_flag(
        None,
        "fill an update with N tokens of the text instead, over all devices (default: 8192 at size strong)",
        type=at_least(1),
        metavar="N",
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
    configs: Path = training_flag(
        CONFIGS, "your copy of the Hydra configs (default: the package's)", type=Path, metavar="DIR"
    )

    beam: int | None = report_flag(None, f"the size of the beam (default: {BEAM})", type=at_least(1), metavar="N")
    lenpen: float | None = report_flag(
        None,
        "the length penalty; over 1 favours longer translations "
        f"(default: chosen on dev, and {LENGTH_PENALTY:g} at size paper)",
        type=float,
        metavar="X",
    )
    metrics: tuple[str, ...] = report_flag(
        USUAL_METRICS,
        f"the report's scores, of {', '.join(METRICS)} (default: {','.join(USUAL_METRICS)})",
        type=several(matching("|".join(METRICS), f"any of {', '.join(METRICS)}")),
        metavar="A,B",
    )
    bleu_tokenizer: str | None = report_flag(
        None, "score BLEU with this tokenizer of sacreBLEU (default: the one for the target's script)", metavar="NAME"
    )
    reliance: bool = report_flag(False, "also decode each model with its control's syntax, and report what it loses")
    dev_only: bool = report_flag(False, "leave the test sets alone, as tuning by hand should")

    name: str = running_flag(
        "",
        "the folder for this report and the links to its models (default: the backbone)",
        type=matching(r"(?!(data|bin)$)([A-Za-z0-9_][A-Za-z0-9_.-]*)?", "a plain name other than data and bin"),
        metavar="NAME",
    )
    until: str = running_flag(STAGES[-1], "stop after this stage (default: compare)", choices=STAGES)
    dry_run: bool = running_flag(False, "print the plain commands as a script, and run nothing")
    tensorboard: bool = running_flag(False, "write each training's curves for TensorBoard")
    jobs: int = running_flag(
        1,
        "run up to N independent steps at once, on separate GPUs or cores (default: 1)",
        type=at_least(1),
        metavar="N",
    )
    threads: int | None = running_flag(
        None, "the CPU threads of each job (default: its share of the cores)", type=at_least(1), metavar="N"
    )

    slurm: list[str] | None = cluster_flag(
        None,
        "submit the steps to Slurm, with an option of sbatch such as partition=gpu or gpus_per_node=1; repeatable",
        action="append",
        nargs="?",
        const="",
        metavar="KEY=VALUE",
    )
    no_wait: bool = cluster_flag(False, "return as soon as Slurm has all the jobs that it takes")
    shards: int | None = cluster_flag(
        None,
        "divide each layer's parsing among N jobs (default: 4 with --slurm, else 1)",
        type=at_least(1),
        metavar="N",
    )

    corpus: str = papers_flag(
        "",
        "a corpus that `fairseq-syntax preprocess` knows, of which --data is then your copy "
        "(default: the pair's, or own with --data unless the size is paper)",
        type=word,
        metavar="NAME",
    )
    studies: tuple[str, ...] = papers_flag(
        (),
        f"add these studies of the papers: {', '.join(STUDIES)}",
        type=several(matching("|".join(STUDIES), f"any of {', '.join(STUDIES)}")),
        metavar="A,B",
    )
    default_treebanks: tuple[TreebankName, ...] | None = papers_flag(
        None,
        "the treebanks to use where no parser and no annotation is given (default: the pair's)",
        type=several(treebank_name),
        metavar="A,B",
    )
    without_defaults: list[str] = papers_flag(
        [],
        "leave out the pair's settings, or the vocabulary flags that --size gives to that command; repeatable",
        choices=("pair", "preprocess", "prepare"),
    )

    preprocess: PassedOn = _passed_on("preprocess")
    prepare: PassedOn = _passed_on("prepare")
    compare: PassedOn = _passed_on("compare")

    @property
    def corpus_folder(self) -> Path:
        """It holds the text, the data-bins and the models, which all experiments on this corpus share."""
        return self.work / f"{self.source}-{self.target}" / f"{self.corpus}-{self.size}"

    def parser(self, kind: str) -> ParserName | None:
        return self.dependency_parser if kind == "dependency" else self.constituency_parser
