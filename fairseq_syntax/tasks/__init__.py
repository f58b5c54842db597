"""The `syntax_translation` task."""

from fairseq_syntax.tasks.syntax_translation import SyntaxTranslationTask

__all__ = ["SyntaxTranslationTask"]
