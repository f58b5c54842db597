"""Parser accuracy, in percent."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

from fairseq_syntax.syntax.trees.dependency import DependencyTree
from fairseq_syntax.syntax.trees.forest import ROOT, Forest, Node

# The settings of evalb's COLLINS.prm.
PUNCTUATION_TAGS = {",", ":", "``", "''", "."}
EQUAL_LABELS = {"PRT": "ADVP"}


def attachment_scores(gold: Sequence[DependencyTree], predicted: Sequence[DependencyTree]) -> dict[str, float]:
    """Compute UAS and LAS as in the CoNLL 2018 shared task: punctuation counts, and relation subtypes do not."""
    words = attached = labelled = 0
    for right, guess in zip(gold, predicted, strict=True):
        for index, head in enumerate(right.heads):
            words += 1
            if head == guess.heads[index]:
                attached += 1
                labelled += right.relations[index].partition(":")[0] == guess.relations[index].partition(":")[0]
    return {"UAS": 100 * attached / words, "LAS": 100 * labelled / words}


def scored_brackets(forest: Forest, gold: Forest) -> list[Node | None]:
    """Return each hyperedge's head as evalb sees it. Tags, the root and the gold tree's punctuation are left out."""
    counted = [False] * len(gold.words)
    for edge in gold.edges:
        if not edge.tails:
            counted[gold.nodes[edge.head].start] = gold.nodes[edge.head].label not in PUNCTUATION_TAGS
    position = [0, *accumulate(counted)]
    brackets: list[Node | None] = []
    for edge in forest.edges:
        label, start, end = forest.nodes[edge.head]
        visible = edge.tails and label != ROOT and position[start] < position[end]
        brackets.append(Node(EQUAL_LABELS.get(label, label), position[start], position[end]) if visible else None)
    return brackets


def bracket_scores(gold: Sequence[Forest], predicted: Sequence[Forest]) -> dict[str, float]:
    """Compute labelled precision, recall and F1 over all sentences, as evalb counts them."""
    matched = wanted = found = 0
    for right, guess in zip(gold, predicted, strict=True):
        in_gold, in_guess = (Counter(filter(None, scored_brackets(tree, right))) for tree in (right, guess))
        matched += (in_gold & in_guess).total()
        wanted += in_gold.total()
        found += in_guess.total()
    return {
        "precision": 100 * matched / max(found, 1),
        "recall": 100 * matched / max(wanted, 1),
        "F1": 200 * matched / max(found + wanted, 1),
    }
