"""50,000 short pairs of the Tanaka Corpus, as odashi/small_parallel_enja filtered and tokenized them."""

from pathlib import Path

from fairseq_syntax.corpus.corpus import Corpus, Splits, read_renamed
from fairseq_syntax.corpus.text.pipeline import Pipeline


def read(folder: Path) -> Splits:
    return read_renamed(folder, ("en", "ja"), valid="dev", test="test")


CORPUS = Corpus(
    "50,000 English-Japanese pairs of the Tanaka Corpus",
    [Pipeline("en", "moses", lowercase=True), Pipeline("ja", "fugashi")],
    read,
    tokenized=True,
    url="https://raw.githubusercontent.com/odashi/small_parallel_enja/master",
    checksums={
        "train.en": "148b05dcd28638fe20ee84f2b1127001c80982be352007dda241fb759adadc76",
        "train.ja": "fc81a1434349ec98a449d7ae9cd2530057f689637684ecfed3501ea6a8a07ecc",
        "dev.en": "04a2673449770657fd5e3b963cb856be3130923212b6db8ac7eaeef18f06c041",
        "dev.ja": "cd534f56b8639dc130f86a365e5ec0aa70042000bdd740a622fbbf8b6be4acca",
        "test.en": "45edb380749ec2b49cca7618fc5a7595fc9f791180672ba466b90c873a4aa8bf",
        "test.ja": "d37dc460a81b064e4106c8913eb11fa300da05cf3f58a7a5bbfec7e20947ddef",
    },
)
