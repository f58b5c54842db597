"""`python -m preprocess` in a clone. The code is in `fairseq_syntax.corpus`."""
