"""The stages before tuning, with the settings of Travatar's own training. Each fills a folder in the model's."""

import gzip
import logging
from collections.abc import Iterable
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.progress import progress
from fairseq_syntax.corpus.layout import write_lines
from fairseq_syntax.corpus.text.word_alignment import align
from fairseq_syntax.experiment.forest_to_string.corpus import Forests, lines_of
from fairseq_syntax.experiment.forest_to_string.notation import as_brackets, as_line, source_words
from fairseq_syntax.experiment.forest_to_string.programs import Command, output_of, run

logger = logging.getLogger(__name__)

# The stages' folders. Those that start with WORK are deleted when the model is finished.
WORK = "work-"
PAIRS, ALIGNMENT, EXTRACTION = (f"{WORK}{name}" for name in ("pairs", "alignment", "extraction"))
RULES, LANGUAGE_MODEL = "rules", "language-model"
RULE_FILE, LANGUAGE_MODEL_FILE = "table.gz", "model.bin"

LONGEST_SENTENCE = 100  # words; a longer pair is aligned slowly and badly
RULE_WORDS, RULE_VARIABLES, COMPOSED_RULES, RULES_PER_SOURCE = 10, 2, 4, 20
BINARIZATION = ("-binarize", "right")
LANGUAGE_MODEL_ORDER = 5
SOURCE, TARGET, TREES, LINKS = (
    f"../{PAIRS}/source",
    f"../{PAIRS}/target",
    f"../{PAIRS}/trees",
    f"../{ALIGNMENT}/links",
)


def write_pairs(folder: Path, forests: Forests, targets: list[str], in_pieces: bool) -> None:
    """The pairs to take rules from, with each source's best tree."""
    rows = []
    for forest, line in zip(progress(forests, "reading trees"), targets, strict=True):
        source, target = source_words(forest, in_pieces), line.split()
        if source and target and max(len(source), len(target)) <= LONGEST_SENTENCE:
            rows.append((as_line(source), as_line(target), as_brackets(forest, in_pieces)))
    limits = f"1 to {LONGEST_SENTENCE} words on each side"
    if not rows:
        raise InputError(f"{forests.name} has no pair with {limits}, so there is nothing to take rules from.")
    logger.info("%d of the %d pairs have %s", len(rows), len(forests), limits)
    for name, lines in zip((SOURCE, TARGET, TREES), zip(*rows, strict=True), strict=True):
        write_lines(folder / Path(name).name, lines)


def align_words(folder: Path, seed: int) -> None:
    write_lines(folder / Path(LINKS).name, align(lines_of(folder / SOURCE), lines_of(folder / TARGET), seed))


def extract_rules(folder: Path) -> None:
    """Minimal and composed rules of the binarized trees. An unaligned target word goes to the highest rule."""
    sizes = ["-compose", COMPOSED_RULES, "-term_len", RULE_WORDS, "-nonterm_len", RULE_VARIABLES]
    extractor = ["forest-extractor", *BINARIZATION, *sizes, "-attach", "top", "-attach_len", 1, TREES, TARGET, LINKS]
    _write_rules(folder, RULE_FILE, "extracting", [extractor])


def score_rules(folder: Path) -> None:
    """Each rule gets its probability and its lexical weight in both directions, and counts of rules and of words."""
    run(["align2lex.pl", SOURCE, TARGET, LINKS, "backward.lex", "forward.lex"], folder=folder)
    extracted, reverse, sort = ["gzip", "-dc", f"../{EXTRACTION}/{RULE_FILE}"], ["reverse-rt.pl"], ["sort"]
    forward = ["score-t2s.pl", "--lex-prob-file=forward.lex", "--cond-prefix=egf", "--joint"]
    backward = ["score-t2s.pl", "--lex-prob-file=backward.lex", "--cond-prefix=fge"]
    _write_rules(folder, "forward.gz", "scoring forward", [extracted, sort, forward, sort])
    _write_rules(folder, "backward.gz", "scoring backward", [extracted, reverse, sort, backward, reverse, sort])
    combine = ["combine-rt.pl", f"--top-n={RULES_PER_SOURCE}", "forward.gz", "backward.gz"]
    logger.info("the table has %d rules", _write_rules(folder, RULE_FILE, "combining", [combine]))
    for name in ("forward.lex", "backward.lex", "forward.gz", "backward.gz"):
        (folder / name).unlink()


def _write_rules(folder: Path, name: str, description: str, commands: Iterable[Command]) -> int:
    """Compress what a pipeline prints, and return the number of its rules."""
    count = 0
    with gzip.open(folder / name, "wb", compresslevel=1) as file:
        for rule in progress(output_of(*commands, folder=folder), description):
            file.write(rule)
            count += 1
    if not count:
        raise InputError("no rule could be extracted, since no words were aligned. Give a larger corpus.")
    return count


def train_language_model(folder: Path, targets: list[str]) -> None:
    """Modified Kneser-Ney on all target sentences. A corpus too small to estimate the discounts gets fixed ones."""
    write_lines(folder / "text", (as_line(line.split()) for line in targets if line.strip()))
    estimate = ["lmplz", "-o", LANGUAGE_MODEL_ORDER, "-S", "1G", "-T", "./", "--discount_fallback"]
    run(estimate, folder=folder, stdin="text", stdout="model.arpa")
    run(["build_binary", "model.arpa", LANGUAGE_MODEL_FILE], folder=folder)
    for name in ("text", "model.arpa"):
        (folder / name).unlink()
