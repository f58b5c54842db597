"""A report that can print itself, show itself in a notebook, and write itself in each format."""

import html
import os
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.storage import replace_file
from fairseq_syntax.corpus.text.words import Sentence
from fairseq_syntax.evaluation.breakdowns.trees import Trees
from fairseq_syntax.evaluation.inputs.outputs import Output
from fairseq_syntax.evaluation.report import formats
from fairseq_syntax.evaluation.report.findings import Report
from fairseq_syntax.evaluation.report.overwriting import check_destinations
from fairseq_syntax.evaluation.report.tables import report_tables


class Result(Report):
    """It has every field of a `Report`, and also keeps what the page needs for its trees and heat maps."""

    def __init__(
        self, report: Report, outputs: dict[str, Output], source: list[Sentence], trees: Trees, inputs: list[Path]
    ) -> None:
        super().__init__(**vars(report))
        self.outputs, self._sentences, self._trees = outputs, source, trees
        self._inputs = [path.absolute() for path in inputs]

    def as_text(self) -> str:
        """Return the tables as the command prints them."""
        return formats.as_terminal(report_tables(self, with_examples=False))

    def as_markdown(self) -> str:
        return formats.as_markdown(report_tables(self, with_examples=True))

    def as_latex(self) -> str:
        return formats.as_latex(report_tables(self, with_examples=True))

    def as_html(self) -> str:
        from fairseq_syntax.evaluation.report.page import as_html  # late, because matplotlib is slow to import

        return as_html(self, self.outputs, self._sentences, self._trees)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write the report in the format that the file's suffix names: .html, .json, .md, .tex or .txt."""
        file = Path(path)
        writers = {
            ".html": self.as_html,
            ".json": self.as_json,
            ".md": self.as_markdown,
            ".tex": self.as_latex,
            ".txt": self.as_text,
        }
        if file.suffix.lower() not in writers:
            raise InputError(f"{file} names no format. End it in one of {', '.join(writers)}.")
        check_destinations([file], self._inputs)
        replace_file(file, writers[file.suffix.lower()]())

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        """A notebook shows the page in a frame, which keeps the page's styles away from the notebook's own."""
        style = "width: 100%; height: 45rem; border: 0; resize: vertical"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self.as_html())}"></iframe>'
