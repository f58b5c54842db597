"""Rows of results as Markdown."""

from typing import Any

from fairseq_syntax.evaluation.report.formats import as_markdown
from fairseq_syntax.evaluation.report.tables import Table


def table(title: str, rows: list[dict[str, Any]]) -> str:
    return as_markdown([Table(title, list(rows[0]), [[_cell(value) for value in row.values()] for row in rows])])


def _cell(value: Any) -> str:
    if isinstance(value, dict):
        return f"{_cell(value['median'])} ({_cell(value['min'])} to {_cell(value['max'])})"
    if isinstance(value, float):
        return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"
    return str(value)
