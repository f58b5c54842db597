"""A data-bin for machines that have no corpus."""

from pathlib import Path

from fairseq_syntax.data.prepare import PrepareOptions, prepare
from fairseq_syntax.demo.grammar import SOURCE, TARGET, write_corpus
from fairseq_syntax.parsing.training import TrainingOptions, read_treebanks, train_parser


def generate_data_bin(folder: Path, sentences: int, vocabulary: int, size: str) -> Path:
    """The demo's grammar with all layers. Unused entries fill the dictionaries up to `vocabulary`."""
    write_corpus(folder, {"treebank": 300, "train": sentences, "valid": sentences // 4})
    for kind in ("dependency", "constituency"):
        trees = read_treebanks(kind, [folder / f"treebank.{SOURCE}.conllu"])
        train_parser(kind, trees, trees[:20], folder / kind, TrainingOptions(size, epochs=2))
    text = {f"{split}pref": str(folder / split) for split in ("train", "valid")}
    parsers = {f"{kind}_parser": folder / kind for kind in ("dependency", "constituency")}
    prepare(PrepareOptions(str(folder / "bin"), SOURCE, TARGET, padding_factor=vocabulary, **text, **parsers))
    return folder / "bin"
