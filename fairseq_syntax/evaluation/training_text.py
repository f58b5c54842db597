"""How many of the test set's source sentences were seen in training."""

from collections import Counter
from itertools import chain, islice

from fairseq_syntax.errors import InputError
from fairseq_syntax.evaluation.outputs import SAMPLE, joined
from fairseq_syntax.evaluation.texts import Text, lines_of
from fairseq_syntax.progress import progress
from fairseq_syntax.syntax.alignment import fold
from fairseq_syntax.text.subwords import join_subwords


def count_in_training(source: list[str], training: Text, subwords: str) -> int:
    """Compare whole lines, ignoring case and spaces. The training text is read once, and is not kept in memory."""
    unseen = Counter(filter(None, map(fold, source)))
    lines = iter(progress(lines_of(training), "reading the training text"))
    start = joined(list(islice(lines, SAMPLE)), subwords, training)  # this also checks the kind of subwords
    if not start:
        raise InputError(f"{training} is empty. Check the path.")
    return sum(unseen.pop(fold(line), 0) for line in chain(start, (join_subwords(line, subwords) for line in lines)))
