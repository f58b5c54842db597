"""One language of a corpus on its way from lines to words."""

from dataclasses import dataclass

from fairseq_syntax.corpus.cleaning.lengths import estimated_words
from fairseq_syntax.corpus.text.pipeline import Pipeline
from fairseq_syntax.corpus.text.tokenizers import TOKENIZERS, Segmenter
from fairseq_syntax.corpus.writing import Line, one_line


@dataclass(frozen=True)
class Side:
    pipeline: Pipeline
    comes_tokenized: bool

    def line(self, text: str) -> Line:
        raw = one_line(text)
        return Line(self.pipeline.words(raw, self.comes_tokenized), None if self.comes_tokenized else raw)

    def counted(self, line: Line) -> list[str]:
        """Return the words that cleaning counts. A script without spaces has none until a segmenter finds them."""
        is_segmented = self.comes_tokenized or issubclass(TOKENIZERS[self.pipeline.tokenizer], Segmenter)
        return line.words if is_segmented else estimated_words(line.words)
