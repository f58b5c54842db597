"""Tables for a terminal, Markdown and LaTeX. Whatever a cell holds, it stays text."""

import re
from collections.abc import Iterable

from tabulate import tabulate

from fairseq_syntax.evaluation.report.tables import Table

CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")
# The last two would start a link. An underscore inside a word is no markup.
MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
BLOCK_START = re.compile(r"^([0-9]+(?=[.)] )|(?=[-+#]))(.)")
LATEX_LINE = 75  # a table with more characters in a row is set in smaller type
LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a row's end, these two would be its arguments
    "*": "{*}",
    "±": r"$\pm$",
    "–": "--",
}


def printable(text: str) -> str:
    return CONTROL.sub(lambda match: " " if match[0].isspace() else "\ufffd", text)


def as_terminal(tables: Iterable[Table]) -> str:
    parts = []
    for table in tables:
        header, *rows = ([printable(cell) for cell in row] for row in (table.header, *table.rows))
        grid = [tabulate(rows, header, disable_numparse=True)] if header else []
        parts.append("\n".join([printable(table.title), "", *grid, *map(printable, table.notes)]))
    return "\n\n".join(parts) + "\n"


def markdown_table(table: Table) -> str:
    """Format a table and its notes, without its title."""
    rows = (table.header, ["---"] * len(table.header), *table.rows)
    lines = "".join(f"| {' | '.join(map(_markdown, row))} |\n" for row in rows)
    return "\n".join([lines] * bool(table.header) + [_paragraph(note) + "\n" for note in table.notes])


def as_markdown(tables: Iterable[Table]) -> str:
    return "\n".join(f"## {_markdown(table.title)}\n\n{markdown_table(table)}" for table in tables)


def as_latex(tables: Iterable[Table]) -> str:
    preamble = "% It needs the packages booktabs and longtable, and a font for the sentences' scripts.\n"
    return "\n".join([preamble, *("\n".join(_latex_table(table)) + "\n" for table in tables)])


def _latex_table(table: Table) -> list[str]:
    title = _latex(table.title)
    notes = [_latex(note).replace("bar{}", r"bar\allowbreak{}") for note in table.notes]
    if not table.header:
        return [rf"\paragraph{{{title}.}}", "\n\n".join(notes)]
    header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in (table.header, *table.rows))
    body = [r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
    columns = "l" * (len(table.header) - 1)
    if table.holds_sentences:
        start = [rf"\begin{{longtable}}{{{columns}p{{0.55\linewidth}}}}", rf"\caption{{{title}.}} \\"]
        return [*start, *body, r"\end{longtable}", *notes]
    width = sum(max(map(len, column)) for column in zip(table.header, *table.rows, strict=False))
    size = [r"\scriptsize\setlength{\tabcolsep}{3pt}"] * (width > LATEX_LINE)
    tabular = [rf"\begin{{tabular}}{{{columns}l}}", *body, r"\end{tabular}"]
    caption = " ".join([f"{title}.", *notes])
    return [r"\begin{table}", r"\centering", *size, *tabular, rf"\caption[{title}]{{{caption}}}", r"\end{table}"]


def _paragraph(text: str) -> str:
    """A note can start with a system's name, which must not start a heading or a list."""
    return BLOCK_START.sub(r"\1\\\2", _markdown(text).lstrip())


def _markdown(text: str) -> str:
    return MARKDOWN.sub(lambda match: "\\" + match[0], printable(text))


def _latex(text: str) -> str:
    escaped = "".join(LATEX.get(character, character) for character in printable(text))
    return re.sub(r"([!?])(?=`)", r"\1{}", escaped)  # these pairs would be ligatures
