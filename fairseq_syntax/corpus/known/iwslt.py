"""English-Vietnamese TED talks of IWSLT 2015, as Stanford NLP tokenized them."""

from pathlib import Path

from fairseq_syntax.corpus.corpus import Corpus, Splits, read_renamed
from fairseq_syntax.corpus.text.pipeline import Pipeline

MIRROR = "https://raw.githubusercontent.com/stefan-it/nmt-en-vi/93193ddf269449c98495e3455b2bb261b4851234/data"
ARCHIVES = {"train": "train-en-vi.tgz", "tst2012": "dev-2012-en-vi.tgz", "tst2013": "test-2013-en-vi.tgz"}


def read(folder: Path) -> Splits:
    return read_renamed(folder, ("en", "vi"), valid="tst2012", test="tst2013")


CORPUS = Corpus(
    "the English-Vietnamese talks of IWSLT 2015",
    [Pipeline("en", "moses-escaped"), Pipeline("vi", "moses-escaped")],
    read,
    tokenized=True,
    url="https://nlp.stanford.edu/projects/nmt/data/iwslt15.en-vi",
    checksums={
        "train.en": "c26dfeed74b6bf3752f5ca552f2412456f0de153f7c804df8717931fb3a5c78a",
        "train.vi": "707206edf2dc0280273952c7b70544ea8a1363aa69aaeb9d70514b888dc3067d",
        "tst2012.en": "b8fbcd0d4199d41276421d1f7228298df67dd9e2c5c134c2ee8cdf3ec27801e2",
        "tst2012.vi": "01004078b3f36b0c46e81b65fc6851230b3c823405c76d1d82ef3b786b512ff0",
        "tst2013.en": "3860ce60bc5b85d96cc2d3d580cf1bc9d62440e939c1b964676d3607c4e8f1df",
        "tst2013.vi": "29af16842808da2812b8fd4d47fc05d082ba870e60ab7755090ad04b380994cd",
    },
    mirrors={f"{name}.{code}": [f"{MIRROR}/{archive}"] for name, archive in ARCHIVES.items() for code in ("en", "vi")},
)
