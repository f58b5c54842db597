"""A seeded toy grammar: English-like sentences with their trees, and translations into an invented language.

The target language puts heads last and marks roles with particles, so word order differs throughout.
A phrase in "with" or "near" is ambiguous in form: its noun decides whether it modifies the verb or the
object, and the translation shows which.
"""

import random
from dataclasses import dataclass, field
from pathlib import Path

from fairseq_syntax.syntax.tree_files.conllu import format_conllu
from fairseq_syntax.syntax.trees.dependency import DependencyTree

SOURCE, TARGET = "en", "xx"
BEINGS = ("dog", "cat", "girl", "boy", "farmer", "doctor", "fox", "pilot", "queen", "robot", "sailor", "bear")
VERBS = ("sees", "chases", "finds", "paints", "follows", "greets", "watches", "feeds")
ADJECTIVES = ("small", "young", "happy", "tall", "quiet", "brave")
PREPOSITIONS = ("with", "near")
ON_THE_VERB = ("telescope", "lantern", "brush", "camera", "ladder", "net")
ON_THE_NOUN = ("hat", "scarf", "beard", "collar", "badge", "tail")


def _invent_words() -> dict[str, str]:
    words = (*BEINGS, *VERBS, *ADJECTIVES, *PREPOSITIONS, *ON_THE_VERB, *ON_THE_NOUN, "says")
    syllables = [consonant + vowel for consonant in "bklmnprstv" for vowel in "aeiou"]
    forms = random.Random(0).sample([first + second for first in syllables for second in syllables], len(words))
    return dict(zip(words, forms, strict=True))


INVENTED = _invent_words()


@dataclass
class Phrase:
    word: str
    relation: str
    before: list["Phrase"] = field(default_factory=list)
    after: list["Phrase"] = field(default_factory=list)

    def in_order(self, head: "Phrase | None" = None) -> list[tuple["Phrase", "Phrase | None"]]:
        """List each word with its head, from left to right."""
        before, after = ([pair for part in side for pair in part.in_order(self)] for side in (self.before, self.after))
        return [*before, (self, head), *after]

    def translate(self) -> list[str]:
        if self.relation in ("det", "case", "mark", "punct"):
            return []
        parts = [part for part in self.before if part.relation != "amod"] + self.after[::-1]
        words = [word for part in parts for word in part.translate()] + [INVENTED[self.word]]
        words += [INVENTED[part.word] for part in self.before if part.relation in ("amod", "case")]
        particle = {"nsubj": "ka", "obj": "om", "nmod": "ni", "obl": "de", "ccomp": "tu"}.get(self.relation)
        return [*words, particle] if particle else words


def _noun(generator: random.Random, nouns: tuple[str, ...], relation: str) -> Phrase:
    before = [Phrase(generator.choice(PREPOSITIONS), "case")] if relation in ("obl", "nmod") else []
    before.append(Phrase(generator.choice(("the", "a")), "det"))
    before += [Phrase(generator.choice(ADJECTIVES), "amod")] if generator.random() < 0.25 else []
    return Phrase(generator.choice(nouns), relation, before)


def _clause(generator: random.Random, relation: str) -> Phrase:
    subject = _noun(generator, BEINGS, "nsubj")
    if relation == "root" and generator.random() < 0.15:
        clause = _clause(generator, "ccomp")
        clause.before.insert(0, Phrase("that", "mark"))
        return Phrase("says", relation, [subject], [clause])
    verb = Phrase(generator.choice(VERBS), relation, [subject], [_noun(generator, BEINGS, "obj")])
    if generator.random() < 0.4:
        verb.after[0].after.append(_noun(generator, ON_THE_NOUN, "nmod"))
    if generator.random() < 0.4:
        verb.after.append(_noun(generator, ON_THE_VERB, "obl"))
    return verb


def generate(count: int, seed: int = 1) -> list[tuple[DependencyTree, str]]:
    """Generate distinct sentences, each as its tree and its translation."""
    generator = random.Random(seed)
    pairs: dict[tuple[str, ...], tuple[DependencyTree, str]] = {}
    while len(pairs) < count:
        root = _clause(generator, "root")
        root.after.append(Phrase(".", "punct"))
        words = root.in_order()
        number = {id(word): position for position, (word, _) in enumerate(words, 1)}
        heads = [number.get(id(head), 0) for _, head in words]
        tree = DependencyTree([word.word for word, _ in words], heads, [word.relation for word, _ in words])
        pairs[tuple(tree.words)] = (tree, " ".join([*root.translate(), "."]))
    return list(pairs.values())


def write_corpus(folder: Path, sizes: dict[str, int]) -> None:
    """Write NAME.en, NAME.xx and NAME.en.conllu for each name in `sizes`. No sentence is in two of these sets."""
    folder.mkdir(parents=True, exist_ok=True)
    pairs = iter(generate(sum(sizes.values())))
    for name, size in sizes.items():
        part = [next(pairs) for _ in range(size)]
        (folder / f"{name}.{SOURCE}").write_text("".join(" ".join(tree.words) + "\n" for tree, _ in part))
        (folder / f"{name}.{TARGET}").write_text("".join(translation + "\n" for _, translation in part))
        trees = (format_conllu(tree, number) for number, (tree, _) in enumerate(part, 1))
        (folder / f"{name}.{SOURCE}.conllu").write_text("".join(trees))
