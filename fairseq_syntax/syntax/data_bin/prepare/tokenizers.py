"""Choosing the tokenizer of each parser that is new to a data-bin. It then stays, for all splits and for new text."""

import logging
from itertools import islice
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.corpus.text.words import Sentence
from fairseq_syntax.syntax.data_bin.manifest import WORDS
from fairseq_syntax.syntax.data_bin.prepare.options import PrepareOptions
from fairseq_syntax.syntax.data_bin.prepare.plan import Plan
from fairseq_syntax.syntax.data_bin.prepare.texts import SAMPLE_LINES, text_file
from fairseq_syntax.syntax.data_bin.reading import DataBin
from fairseq_syntax.syntax.data_bin.records import stored_sentence
from fairseq_syntax.syntax.parsers.saved_parser import DESCRIPTION
from fairseq_syntax.syntax.parsers.tokenizing import (
    AUTO,
    NO_OWN_TOKENIZER,
    NONE,
    OWN,
    announce,
    automatic_tokenizer,
    looks_untokenized,
)

logger = logging.getLogger(__name__)

LINES_FOR_ESTIMATE = 100


def choose_tokenizers(plan: Plan, options: PrepareOptions) -> None:
    manifest = plan.manifest
    if options.tokenizer != AUTO and not plan.given_parsers:
        raise InputError("--tokenizer cuts the words of the parsers that are given with it. Name those too.")
    if not manifest.parsers_in_use():
        return
    text_name, sample = _sample(plan, options)
    is_raw, settled = bool(manifest.raw_lines) or looks_untokenized(sample), set(plan.known_parsers)
    # Parsers with a tokenizer come first, since the others can borrow it.
    for parser in sorted(plan.given_parsers, key=lambda parser: not plan.parser(parser).has_tokenizer):
        if options.tokenizer != AUTO:
            _set(plan, parser, _own_or_borrowed(plan, parser) if options.tokenizer == OWN else options.tokenizer)
        elif parser not in settled:
            _set(plan, parser, _automatic(plan, parser, is_raw, settled))
            if is_raw:
                announce(
                    f"the raw text of {text_name}" if manifest.raw_lines else text_name,
                    manifest.tokenizers.get(parser, NONE),
                    plan.given_parsers[parser],
                )
        settled.add(parser)
    manifest.drop_unused_tokenizers()
    few = sample[:LINES_FOR_ESTIMATE]
    for parser in manifest.tokenizers:
        words = sum(len(line.words) for line in plan.cutter(parser).cut(few))
        plan.word_growth[parser] = max(words / max(sum(len(sentence.words) for sentence in few), 1), 1)


def _automatic(plan: Plan, parser: str, is_raw: bool, settled: set[str]) -> str:
    """Return the manifest's name for the tokenizer of --tokenizer auto. A control gets the words of its original."""
    manifest = plan.manifest
    for other in sorted(settled):
        if len({(plan.parser_folders[one] / DESCRIPTION).read_bytes() for one in (parser, other)}) == 1:
            words = manifest.tokenizers.get(other, NONE)  # only their weights differ
            return parser if words == other else words
    in_use = next(iter(manifest.tokenizers.values()), NONE if settled else None)
    chosen = automatic_tokenizer(plan.parser(parser), is_raw, manifest.source_lang, in_use)
    return parser if chosen == OWN else chosen


def _own_or_borrowed(plan: Plan, parser: str) -> str:
    for candidate in (parser, *sorted(plan.manifest.parsers_in_use())):
        if plan.parser(candidate).has_tokenizer:
            return candidate
    raise InputError(NO_OWN_TOKENIZER)


def _set(plan: Plan, parser: str, tokenizer: str) -> None:
    tokenizers = plan.manifest.tokenizers
    if tokenizer == tokenizers.get(parser, NONE):
        return
    if parser in plan.known_parsers:
        logger.warning("%s gets other words from now on, so its layers are made again", plan.given_parsers[parser])
    if tokenizer == NONE:
        del tokenizers[parser]
    else:
        tokenizers[parser] = tokenizer
    for name, spec in plan.manifest.layers.items():
        if spec.parser == parser:
            plan.forget(name)


def _sample(plan: Plan, options: PrepareOptions) -> tuple[str, list[Sentence]]:
    """Return the name and the first lines of the training text, or else of any split."""
    manifest = plan.manifest
    split = min(manifest.splits, key=lambda name: name != "train")
    if prefix := options.prefixes().get(split):
        return str(text_file(prefix, manifest.source_lang)), list(islice(plan.texts.source(prefix), SAMPLE_LINES))
    store = DataBin.prepared(Path(options.destdir)).store(split, WORDS)
    sample = [stored_sentence(store[index], *manifest.splitting) for index in range(min(len(store), SAMPLE_LINES))]
    return f"the {split} split of {options.destdir}", sample
