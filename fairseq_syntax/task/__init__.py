"""The `syntax_translation` task."""

from fairseq_syntax.task.syntax_translation import SyntaxTranslationTask

__all__ = ["SyntaxTranslationTask"]
