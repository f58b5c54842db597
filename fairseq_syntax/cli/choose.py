"""Choose a checkpoint and a length penalty by their BLEU on the dev set."""

import argparse
from pathlib import Path

import sacrebleu

from fairseq_syntax.cli.arguments import add_cpu, add_subwords, add_user_dir
from fairseq_syntax.cli.text_options import add_text_options
from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import split_names
from fairseq_syntax.common.flags import at_least, flag_name
from fairseq_syntax.evaluation.choosing.choice import choose
from fairseq_syntax.evaluation.choosing.files import BEST, CHOICE, LAST
from fairseq_syntax.evaluation.choosing.penalties import PENALTIES, Scorer
from fairseq_syntax.evaluation.choosing.searching import SENTENCES_AT_ONCE, Searcher
from fairseq_syntax.evaluation.inputs.options import CompareOptions
from fairseq_syntax.export.search_options import OPTIONS, search_config
from fairseq_syntax.search.limits import with_usual_limit

SEARCH_HELP = {name: OPTIONS[name][2] for name in ("beam", "max_len_a", "max_len_b")}
SEARCH_HELP["lenpen"] = f"keep this length penalty (default: choose one from {min(PENALTIES):g} to {max(PENALTIES):g})"
SCORING = ("tokenize", "multi_bleu", "lowercase", "subwords", "text", "target_lang")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data_bin", type=Path, metavar="BIN", help="the data-bin whose split valid is decoded")
    parser.add_argument(
        "--path",
        action="append",
        required=True,
        metavar="A.pt[:B.pt]",
        help="try this checkpoint or ensemble. Repeat the flag for each candidate",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help=f"write {BEST} and {CHOICE} here")
    parser.add_argument("--source", type=Path, required=True, metavar="FILE", help="the source text of the dev set")
    parser.add_argument(
        "--reference",
        type=Path,
        action="append",
        required=True,
        metavar="FILE",
        help="a reference translation. Repeat the flag for several",
    )
    tokens = parser.add_mutually_exclusive_group()
    tokens.add_argument(
        "--tokenize",
        choices=sacrebleu.BLEU.TOKENIZERS,
        help="score with this tokenizer of sacreBLEU (default: the one that compare chooses)",
    )
    tokens.add_argument("--multi-bleu", action="store_true", help="compute BLEU as `multi-bleu.perl -lc` does")
    parser.add_argument("--lowercase", action="store_true", help="ignore case")
    add_text_options(parser)
    add_subwords(parser, default=None)
    for name, help_text in SEARCH_HELP.items():
        kind = OPTIONS[name][0]
        parser.add_argument(flag_name(name), type=kind, metavar="NX"[kind is float], help=help_text)
    parser.add_argument(
        "--batch-size",
        type=at_least(1),
        default=SENTENCES_AT_ONCE,
        metavar="N",
        help=f"decode this many sentences at once (default: {SENTENCES_AT_ONCE})",
    )
    add_cpu(parser)
    add_user_dir(parser)


def run(args: argparse.Namespace) -> None:
    candidates = list(map(split_names, args.path))
    _check(candidates, args.out)
    given = {name: getattr(args, name) for name in SEARCH_HELP if getattr(args, name) is not None}
    searcher = Searcher(args.data_bin, "valid", search_config(with_usual_limit(given)), args.batch_size, args.cpu)
    scorer = Scorer(CompareOptions(args.source, args.reference, {}, **{name: getattr(args, name) for name in SCORING}))
    record = choose(candidates, PENALTIES if args.lenpen is None else [args.lenpen], searcher, scorer, args.out)
    search = " ".join(f"{flag_name(name)} {value}" for name, value in record["search"].items())
    print(f"{record['checkpoint']} is best, with a dev BLEU of {record['bleu']:.2f} under {search}")


def _check(candidates: list[list[Path]], out: Path) -> None:
    if not all(candidates):
        raise InputError("--path is empty. Name a checkpoint.")
    for path in (path for candidate in candidates for path in candidate):
        if not path.is_file():
            raise InputError(f"{path}: no such file. Check --path.")
    if (out / BEST).exists() and (out / LAST).exists() and not (out / CHOICE).exists():
        raise InputError(f"{out / BEST} is a training's own, and would be overwritten. Give another --out.")
