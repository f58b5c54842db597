"""Turning a corpus or a treebank, as its owner ships it, into the files that `fairseq-syntax` reads."""
