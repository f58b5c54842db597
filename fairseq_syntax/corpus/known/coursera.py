"""Subtitles of Coursera's lectures in English and Chinese, as Song et al. (2020) aligned and tokenized them."""

from pathlib import Path

from fairseq_syntax.corpus.corpus import Corpus, Splits, read_parallel
from fairseq_syntax.corpus.layout import require_one
from fairseq_syntax.corpus.text.pipeline import Pipeline

ABOUT = "the English-Chinese lecture subtitles of shyyhs/CourseraParallelCorpusMining"
REPOSITORY = "https://raw.githubusercontent.com/shyyhs/CourseraParallelCorpusMining"


def read(folder: Path) -> Splits:
    # The English files are those beside the Chinese, since a clone also has them for Japanese.
    chinese = require_one(folder, ABOUT, "train.zh.txt")
    return {
        split: read_parallel({language: [chinese.with_name(f"{name}.{language}.txt")] for language in ("en", "zh")})
        for split, name in {"train": "train", "valid": "dev", "test": "test"}.items()
    }


CORPUS = Corpus(
    ABOUT,
    [Pipeline("en", "moses", lowercase=True), Pipeline("zh", "jieba")],
    read,
    tokenized=True,
    url=f"{REPOSITORY}/8217d39fad27aece860c1741910af27c34337c8a/data/Coursera_En-Zh",
    checksums={
        "train.en.txt": "66579eca8678029d39657525a99d874a18c73e368c8a4ea74c1a45c0c2abf319",
        "train.zh.txt": "b70cb2359bceef6afe1af565546dba0f71f931da522e5ef057d3796f4de40123",
        "dev.en.txt": "ba1f9d7514d73aabb888b028a6e77f9d031eee81dcfb8040d480589cc7fb4e3d",
        "dev.zh.txt": "955ee47e84267a7d854b5c1802a8c6eb8ae17698b33ef2198c1f48a369e76251",
        "test.en.txt": "7d0a3f8670b919b4cad7df3d4092cfb3c7940a2b51b098973ccabc01c11f7d9e",
        "test.zh.txt": "980bb08b813b614df788506b66c5e02e2547183a4678ee3f0096a4b129743f27",
    },
)
