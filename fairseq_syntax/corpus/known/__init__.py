"""One file for each corpus that is known by name."""

from fairseq_syntax.corpus.corpus import Corpus
from fairseq_syntax.corpus.known import (
    aspec,
    coursera,
    iwslt,
    kftt,
    ldc,
    structural,
    tanaka,
    tanaka_full,
    tatoeba,
)

CORPORA = {
    "tanaka": tanaka.CORPUS,
    "tanaka_full": tanaka_full.CORPUS,
    "kftt": kftt.CORPUS,
    "kftt_raw": kftt.RAW_CORPUS,
    "structural": structural.CORPUS,
    "coursera": coursera.CORPUS,
    "iwslt": iwslt.CORPUS,
    "tatoeba": tatoeba.CORPUS,
    "aspec": aspec.CORPUS,
    "ldc": ldc.CORPUS,
    "own": Corpus("your own pairs, as two text files or as TSV, CSV, TMX, JSON Lines or Parquet"),
}
