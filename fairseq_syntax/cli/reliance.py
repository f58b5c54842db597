"""Decode one model with its real syntax and with a control in its place, and report what is lost."""

import argparse
import logging
from pathlib import Path

import sacrebleu

from fairseq_syntax.cli.arguments import add_cpu, add_user_dir
from fairseq_syntax.cli.text_options import add_text_options
from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.flags import at_least
from fairseq_syntax.common.storage import replace_file
from fairseq_syntax.corpus.text.pipeline import Pipeline
from fairseq_syntax.evaluation.inputs.outputs import fitted, read_text
from fairseq_syntax.evaluation.inputs.plain_text import load_sides
from fairseq_syntax.evaluation.reliance.decoding import decode_with_controls, joined_target, load_model, stored_targets
from fairseq_syntax.evaluation.reliance.scores import METRICS, reliance_tables
from fairseq_syntax.evaluation.reliance.stand_ins import CONTROL
from fairseq_syntax.evaluation.report.formats import as_terminal
from fairseq_syntax.evaluation.scoring.bleu_tokenizers import choose_tokenizer
from fairseq_syntax.evaluation.scoring.metrics import Metric, make_metrics
from fairseq_syntax.export.search_options import OPTIONS, search_config
from fairseq_syntax.syntax.trees.controls import INPUT_CONTROLS
from fairseq_syntax.task import SyntaxTranslationTask

logger = logging.getLogger(__name__)

SEARCH_HELP = {name: OPTIONS[name][2] for name in ("beam", "lenpen", "max_len_a")}
SEARCH_HELP["max_len_b"] = "allow this many tokens in a translation (default: 200)"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data_bin", type=Path, metavar="BIN", help="a data-bin with the layers that the model reads")
    parser.add_argument("--path", type=Path, required=True, metavar="FILE", help="the checkpoint of one model")
    parser.add_argument("--split", default="valid", help="the split of BIN to decode (default: valid)")
    parser.add_argument(
        "--control", choices=INPUT_CONTROLS, default="random", help="what replaces a tree or a forest (default: random)"
    )
    parser.add_argument(
        "--reference",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="score against this file instead of the split's target; repeat it for several references",
    )
    parser.add_argument(
        "--tokenize",
        choices=sacrebleu.BLEU.TOKENIZERS,
        help="score with this tokenizer of sacreBLEU (default: the one that compare chooses)",
    )
    add_text_options(parser)
    parser.add_argument("--control-output", type=Path, metavar="FILE", help="write the control's translations here")
    for name, help_text in SEARCH_HELP.items():
        kind = OPTIONS[name][0]
        parser.add_argument(f"--{name.replace('_', '-')}", type=kind, metavar="NX"[kind is float], help=help_text)
    parser.add_argument(
        "--batch-size", type=at_least(1), metavar="N", help="decode this many sentences at once (default: 12000 tokens)"
    )
    add_cpu(parser)
    add_user_dir(parser)


def run(args: argparse.Namespace) -> None:
    search = search_config({name: getattr(args, name) for name in SEARCH_HELP if getattr(args, name) is not None})
    if args.control_output:
        _check_output(args)
    target = load_sides(args.text, args.target_lang).target if args.text else None
    task, model = load_model(args.data_bin, args.path, args.cpu)
    task.owns_process = True
    task.load_dataset(args.split)
    references = _references(args, task, target)
    metrics = _metrics(args, references, target) if references else []
    results = decode_with_controls(task, model, args.split, search, args.batch_size, args.control, target)
    if args.control_output:
        text = "".join(f"{line}\n" for line in results[CONTROL].translations)
        replace_file(args.control_output, text)
    print(as_terminal(reliance_tables(results, metrics)), end="")


def _check_output(args: argparse.Namespace) -> None:
    """Before the decoding takes its time."""
    output = args.control_output.resolve()
    folders = [Path(folder).resolve() for folder in (args.data_bin, args.user_dir) if folder]
    inputs = [args.path, *args.reference, *filter(None, [args.text])]
    inputs += [path for folder in folders for path in folder.rglob("*")]
    if (output.exists() and not output.is_file()) or not output.parent.is_dir():
        raise InputError(f"--control-output {args.control_output} must name a plain file in a folder that exists.")
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"--control-output {args.control_output} would overwrite an input. Name another file.")


def _references(args: argparse.Namespace, task: SyntaxTranslationTask, target: Pipeline | None) -> list[list[str]]:
    dataset, split = task.dataset(args.split), f"the split {args.split} of {args.data_bin}"
    if args.reference:
        references = [fitted(read_text(path, "none"), path, len(dataset), split) for path in args.reference]
        return references if target else [list(map(joined_target, lines)) for lines in references]
    if dataset.has_target:
        return [stored_targets(task, args.split, target)]
    logger.warning("%s has no target, so only changes are counted. For scores, give --reference.", args.split)
    return []


def _metrics(args: argparse.Namespace, references: list[list[str]], target: Pipeline | None) -> list[Metric]:
    language = args.target_lang or (target.language if target else None)
    tokenize = args.tokenize or choose_tokenizer(language, references[0])
    return make_metrics(METRICS, references, tokenize, bool(target and target.lowercase), False)
