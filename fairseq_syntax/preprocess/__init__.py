"""From a corpus or treebank as its owner ships it to the files that `fairseq-syntax` reads."""
