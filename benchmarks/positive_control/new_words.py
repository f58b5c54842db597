"""SAWR's corpus. A parser's states follow from the text, so here words decide the tree, and only a treebank has all.

A sentence is "dog sees the cat with WORD". Half of the invented words hang from the verb and half from the object.
The validation text has only words that the parallel training text never shows, so the translator reads each as <unk>.
As in real text, some training words are frequent and the rest are rare. The rare ones are <unk> too, so the translator
cannot learn all attachments by heart.
"""

import random
import string
from pathlib import Path

from benchmarks.positive_control.attachments import NOUNS, OBJECT, PREPOSITIONS, VERB, VERBS
from fairseq_syntax.syntax.tree_files.conllu import format_conllu
from fairseq_syntax.syntax.trees.dependency import DependencyTree

WORDS, HELD_OUT, FREQUENT = 200, 60, 10


def write_corpus(folder: Path, sizes: dict[str, int]) -> None:
    """`sizes` has the sentences of treebank, train and valid."""
    generator = random.Random(1)
    # Random letters, so that a word's spelling says nothing of its head.
    heads = {"".join(generator.choices(string.ascii_lowercase, k=7)): (VERB, OBJECT)[n % 2] for n in range(WORDS)}
    new, seen = list(heads)[:HELD_OUT], list(heads)[HELD_OUT:]
    invented = {"treebank": new + seen, "train": seen + seen[:FREQUENT] * (len(seen) // FREQUENT), "valid": new}
    folder.mkdir(parents=True, exist_ok=True)
    for split, size in sizes.items():
        files: dict[str, list[str]] = {"en": [], "xx": [], "en.conllu": []}
        for number in range(1, size + 1):
            word = invented[split][number % len(invented[split])]
            (subject, thing), verb = generator.sample(NOUNS, 2), generator.choice(VERBS)
            words = [subject, verb, "the", thing, preposition := generator.choice(PREPOSITIONS), word]
            on_verb = heads[word] == VERB
            relations = ["nsubj", "root", "det", "obj", "case", "obl" if on_verb else "nmod"]
            tree = DependencyTree(words, [VERB, 0, OBJECT, VERB, len(words), heads[word]], relations)
            phrase = ["it", preposition]  # no invented word is translated, since a new one could not be
            target = [subject, thing, *(["om", *phrase] if on_verb else [*phrase, "om"]), verb]
            files["en"].append(" ".join(words) + "\n")
            files["xx"].append(" ".join(target).upper() + "\n")
            files["en.conllu"].append(format_conllu(tree, number))
        for suffix, records in files.items():
            (folder / f"{split}.{suffix}").write_text("".join(records), encoding="utf-8")
