"""A generated test set, systems of a known quality, and ways to read the reports on them."""

import json
import random
from html.parser import HTMLParser

from helpers import syntax, write_lines

from fairseq_syntax.experiment.demo.grammar import generate as generate_pairs


def garbled(lines, rate, seed):
    generator = random.Random(seed)
    return [" ".join("Noise," if generator.random() < rate else word for word in line.split()) for line in lines]


def as_generate_output(source, lines):
    order = random.Random(0).sample(range(len(lines)), len(lines))
    rows = (f"S-{i}\t{source[i]}\nH-{i}\t-0.5\t{lines[i]}\nD-{i}\t-0.5\t{lines[i]}\nP-{i}\t-0.1" for i in order)
    return ["2026-01-01 | INFO | fairseq_cli.generate | loading", *rows, "Generate test with beam=5: BLEU4 = 1"]


class Files:
    def __init__(self, folder):
        pairs = generate_pairs(150)
        self.folder, self.source = folder, [" ".join(tree.words) for tree, _ in pairs]
        self.reference = [translation for _, translation in pairs]
        self.flags = ["--source", write_lines(folder / "source", self.source)]
        self.flags += ["--reference", write_lines(folder / "reference", self.reference)]

    def system(self, name, rate, seed=1):
        return write_lines(self.folder / name, garbled(self.reference, rate, seed))

    def report(self, *args, metrics="bleu"):
        syntax("compare", *self.flags, "--json", self.folder / "report.json", "--metrics", metrics, *args)
        return json.loads((self.folder / "report.json").read_text(encoding="utf-8"))

    def difference(self, *systems):
        return self.report(*systems)["comparisons"][0]["differences"]["BLEU"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)
