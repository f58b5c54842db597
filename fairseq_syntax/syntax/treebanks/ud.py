"""The public Universal Dependencies treebanks that the small recipes start from."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from fairseq_syntax.common.files import read_lines
from fairseq_syntax.corpus.layout import require_one
from fairseq_syntax.corpus.text.pipeline import Pipeline
from fairseq_syntax.syntax.tree_files.conllu import format_conllu, read_conllu
from fairseq_syntax.syntax.treebanks.treebank import Treebank

SITE = "https://raw.githubusercontent.com/UniversalDependencies"
FULL_WIDTH = dict(zip(",;:?!()", "，；：？！（）", strict=True))


def _files(folder: Path) -> dict[str, Path]:
    return {
        f"{split}.conllu": require_one(folder, "one UD treebank", f"*{split}.conllu", f"*{split}.conllu.gz")
        for split in ("train", "dev", "test")
    }


def read_english(folder: Path) -> dict[str, Iterable[str]]:
    return {name: (line for _, line in read_lines(path)) for name, path in _files(folder).items()}


def read_chinese(folder: Path) -> dict[str, Iterable[str]]:
    return {name: _simplified(path) for name, path in _files(folder).items()}


def _simplified(path: Path) -> Iterator[str]:
    """GSD has traditional characters and ASCII punctuation. A parser of those would know few words of the corpora."""
    script = Pipeline("zh", simplify=True)
    for place, tree in read_conllu(path):
        words = [FULL_WIDTH.get(word) or " ".join(script.words(word)) or word for word in tree.words]
        yield format_conllu(replace(tree, words=words), place.sentence).removesuffix("\n")


ENGLISH = Treebank(
    "UD English EWT 2.16",
    read_english,
    f"{SITE}/UD_English-EWT/r2.16",
    {
        "en_ewt-ud-train.conllu": "3fb78e2b55482c8ee00caa653af436c88c9e5bc9a73ce26e4ae3ddc79d2b7e7b",
        "en_ewt-ud-dev.conllu": "531a54ff90d6ab12201c5a50c3e78e6ddac4de69abc4bce5d275d3cd29efe2b6",
        "en_ewt-ud-test.conllu": "e266e515a0a7547657ed3d90d9ba46487d6bd251f27ad4269d4e8a427c8555cd",
    },
)
CHINESE = Treebank(
    "UD Chinese GSD 1.4, in the simplified script",
    read_chinese,
    f"{SITE}/UD_Chinese-GSD/r1.4",
    {
        "zh-ud-train.conllu": "94c1ad7f8f7d545169bafbef367852b965ec5eada13d614d8e8b6b9297ee6d0d",
        "zh-ud-dev.conllu": "574a2c826fc4207530be65b9cd9d8d9611a9749716ab1e3349ec681b93c7a42f",
        "zh-ud-test.conllu": "c5fe2733ca4a118725fc06d6a7dbce9952254a4a174f3bd75e13ab4d504e9970",
    },
)
