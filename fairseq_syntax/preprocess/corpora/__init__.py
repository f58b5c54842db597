"""One file for each parallel corpus."""

from fairseq_syntax.preprocess.corpora import aspec, iwslt, kftt, ldc, tanaka, tatoeba
from fairseq_syntax.preprocess.corpus import Corpus

CORPORA = {
    "tanaka": tanaka.CORPUS,
    "kftt": kftt.CORPUS,
    "iwslt": iwslt.CORPUS,
    "tatoeba": tatoeba.CORPUS,
    "aspec": aspec.CORPUS,
    "ldc": ldc.CORPUS,
    "own": Corpus("your own train, valid and test files"),
}
