"""Treebanks. Each is written as train, dev and test files for `fairseq-syntax train-parser`."""

from fairseq_syntax.syntax.treebanks import penn, ud
from fairseq_syntax.syntax.treebanks.treebank import Treebank

TREEBANKS: dict[str, Treebank] = {"ewt": ud.ENGLISH, "gsd": ud.CHINESE, "ptb": penn.ENGLISH, "ctb": penn.CHINESE}
