"""Writing a data-bin: fairseq's own files, the words, the layers, the parsers and the manifest."""

from fairseq_syntax.syntax.data_bin.prepare.options import PrepareOptions
from fairseq_syntax.syntax.data_bin.prepare.run import prepare

__all__ = ["PrepareOptions", "prepare"]
