"""A corpus in which each sentence has five equally likely trees, and each tree has another translation.

A sentence is "dog sees the cat with hat near box". Each of its last two phrases hangs from the verb or from a noun
before it. The words say nothing about which, so a model that sees only them is right one time in five.
"""

import itertools
import random
from pathlib import Path

from benchmarks.positive_control.packing import pack
from fairseq_syntax.syntax.tree_files.brackets import format_brackets
from fairseq_syntax.syntax.tree_files.conllu import format_conllu
from fairseq_syntax.syntax.tree_files.egret import format_forest
from fairseq_syntax.syntax.trees.conversion import to_constituency
from fairseq_syntax.syntax.trees.dependency import DependencyTree
from fairseq_syntax.syntax.trees.forest import Forest

NOUNS = ("dog", "cat", "girl", "boy", "hat", "box")
VERBS = ("sees", "finds", "paints")
PREPOSITIONS = ("with", "near")
VERB, OBJECT, FIRST, SECOND = 2, 4, 6, 8  # the words' numbers, from 1; the last two are the phrases' nouns
# The heads of the two phrases. The last two trees have the same labels in the same order.
ATTACHMENTS = ((VERB, VERB), (VERB, FIRST), (OBJECT, VERB), (OBJECT, OBJECT), (OBJECT, FIRST))
RIGHT_SHARE = 0.6  # the right tree's probability in the forest; the others share the rest


def tree_of(words: list[str], attachment: tuple[int, int]) -> DependencyTree:
    first, second = ("obl" if head == VERB else "nmod" for head in attachment)
    heads = [VERB, 0, OBJECT, VERB, FIRST, attachment[0], SECOND, attachment[1]]
    return DependencyTree(words, heads, ["nsubj", "root", "det", "obj", "case", first, "case", second])


def translate(tree: DependencyTree, word: int = VERB) -> list[str]:
    """The words in capitals. A phrase ends with its preposition, the object with OM and the sentence with its verb."""
    own = tree.words[word - 1].upper()
    parts = [part for part, head in enumerate(tree.heads, 1) if head == word and tree.words[part - 1] in NOUNS]
    below = [token for part in parts for token in translate(tree, part)]
    if word == VERB:
        return [*below, own]
    closing = {OBJECT: ["OM"], FIRST: [tree.words[FIRST - 2].upper()], SECOND: [tree.words[SECOND - 2].upper()]}
    return [own, *below, *closing.get(word, [])]


def forest_of(words: list[str], right: tuple[int, int]) -> Forest:
    """All five trees. They come in one order whichever is right, so that only the scores tell."""
    wrong_share = (1 - RIGHT_SHARE) / (len(ATTACHMENTS) - 1)
    return pack((tree_of(words, each), RIGHT_SHARE if each == right else wrong_share) for each in ATTACHMENTS)


def write_corpus(folder: Path, sizes: dict[str, int]) -> None:
    """Each split has this many sentences, each once with every tree. No sentence is in two splits."""
    choices = list(itertools.product(itertools.permutations(NOUNS, 4), VERBS, PREPOSITIONS, PREPOSITIONS))
    random.Random(1).shuffle(choices)
    sentences = ([a, verb, "the", b, first, c, second, d] for (a, b, c, d), verb, first, second in choices)
    folder.mkdir(parents=True, exist_ok=True)
    for split, size in sizes.items():
        files: dict[str, list[str]] = {"en": [], "xx": [], "en.conllu": [], "en.ptb": [], "en.forest": []}
        cases = itertools.product(itertools.islice(sentences, size), ATTACHMENTS)
        for number, (words, attachment) in enumerate(cases, 1):
            tree = tree_of(words, attachment)
            files["en"].append(" ".join(words) + "\n")
            files["xx"].append(" ".join(translate(tree)) + "\n")
            files["en.conllu"].append(format_conllu(tree, number))
            files["en.ptb"].append(format_brackets(to_constituency(tree)).rstrip() + "\n")
            files["en.forest"].append(format_forest(forest_of(words, attachment), number))
        for suffix, records in files.items():
            (folder / f"{split}.{suffix}").write_text("".join(records), encoding="utf-8")
