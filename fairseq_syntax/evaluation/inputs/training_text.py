"""How many of the test set's source sentences were seen in training."""

from collections import Counter
from itertools import chain, islice

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.progress import progress
from fairseq_syntax.corpus.text.subwords import join_subwords
from fairseq_syntax.evaluation.inputs.outputs import SAMPLE, joined
from fairseq_syntax.evaluation.inputs.texts import Text, lines_of
from fairseq_syntax.syntax.aligning.alignment import fold


def count_in_training(source: list[str], training: Text, subwords: str) -> int:
    """Compare whole lines, ignoring case and spaces. The training text is read once, and is not kept in memory."""
    unseen = Counter(filter(None, map(fold, source)))
    lines = iter(progress(lines_of(training), "reading the training text"))
    start = joined(list(islice(lines, SAMPLE)), subwords, training)  # this also checks the kind of subwords
    if not start:
        raise InputError(f"{training} is empty. Check the path.")
    return sum(unseen.pop(fold(line), 0) for line in chain(start, (join_subwords(line, subwords) for line in lines)))
