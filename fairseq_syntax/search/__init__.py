"""A beam search that gives fairseq's translations and scores in less time."""
