"""The source and the references of a comparison, and the way in which translations are read to match them."""

from dataclasses import dataclass

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.corpus.text.words import Sentence, split_sentence
from fairseq_syntax.evaluation.inputs.options import CompareOptions, Systems
from fairseq_syntax.evaluation.inputs.outputs import Output, fitted, joined, read_output, read_text
from fairseq_syntax.evaluation.inputs.plain_text import Sides, load_sides, plain_line
from fairseq_syntax.evaluation.inputs.texts import Text, filled_length


@dataclass
class ScoredSet:
    path: Text  # of the source
    source: list[str]  # without subwords
    sentences: list[Sentence]  # the source's, with their subwords
    references: list[list[str]]
    spare: int  # the blank lines that the source and all references have after their last sentence
    subwords: str
    sides: Sides | None
    language: str | None  # of the target

    @property
    def main_reference(self) -> list[str]:
        """The first reference that each sentence has."""
        return [self.references_of(index)[0] for index in range(len(self.source))]

    @property
    def is_lowercased(self) -> bool:
        """Whether the models were trained on a lowercased target."""
        return bool(self.sides and self.sides.target.lowercase)

    def references_of(self, index: int) -> list[str]:
        return [lines[index] for lines in self.references if lines[index].strip()] or [""]

    def readable_source(self, index: int) -> str:
        return plain_line(self.source[index], self.sides.source, is_joined=True) if self.sides else self.source[index]

    def read_outputs(self, systems: Systems) -> dict[str, list[Output]]:
        target = self.sides.target if self.sides else None
        return {
            name: [read_output(path, self.source, self.path, self.subwords, target, self.spare) for path in paths]
            for name, paths in systems.items()
        }


def read_scored_set(options: CompareOptions, source_lines: list[str]) -> ScoredSet:
    """The set ends with the last line on which the source or a reference has any text."""
    sides = load_sides(options.text, options.target_lang) if options.text else None
    subwords = options.subwords or (sides.source.subwords if sides else "bpe")
    source = joined(source_lines, subwords, options.source)
    if not filled_length(source):
        raise InputError(f"{options.source} is empty. Check the path.")
    references = [read_text(path, "none" if sides else subwords) for path in options.references]
    size = max(filled_length(lines) for lines in (source, *references) if filled_length(lines) <= len(source))
    return ScoredSet(
        options.source,
        source[:size],
        [split_sentence(line, subwords) for line in source_lines[:size]],
        [fitted(lines, path, size, options.source) for path, lines in zip(options.references, references, strict=True)],
        min(map(len, (source, *references))) - size,
        subwords,
        sides,
        options.target_lang or (sides.target.language if sides else None),
    )
