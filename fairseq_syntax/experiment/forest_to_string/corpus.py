"""The forests of a data-bin, and the text that goes with them."""

from collections.abc import Iterator
from pathlib import Path

from fairseq.data.indexed_dataset import MMapIndexedDataset

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import read_rows
from fairseq_syntax.corpus.text.words import SENTENCEPIECE_MARKER
from fairseq_syntax.evaluation.inputs.outputs import joined
from fairseq_syntax.syntax.data_bin.binarized import load_dictionary, target_files
from fairseq_syntax.syntax.data_bin.layers.phrases import ForestLayer
from fairseq_syntax.syntax.data_bin.manifest import kind_of
from fairseq_syntax.syntax.data_bin.reading import DataBin
from fairseq_syntax.syntax.data_bin.reserved_tokens import clean_line
from fairseq_syntax.syntax.trees.forest import Forest


class Forests:
    """One split of a layer of forests or of constituency trees."""

    def __init__(self, data_bin: DataBin, layer: str, split: str) -> None:
        if kind_of(layer) not in ("forest", "constituency"):
            raise InputError(f"the layer {layer} has no phrases. Name a forest or a constituency layer.")
        self.spec, self.name = data_bin.spec(layer), f"the split {split} of {data_bin.path}"
        data_bin.check_text(split)
        self.store = data_bin.store(split, layer)
        self.fingerprint = data_bin.manifest.splits[split].layers[layer].fingerprint

    def __len__(self) -> int:
        return len(self.store)

    def __iter__(self) -> Iterator[Forest]:
        layer = ForestLayer(self.spec)
        return (layer.decode(self.store[index]) for index in range(len(self)))

    def read_parallel(self, path: Path) -> list[str]:
        """The lines of a file that has one for each forest."""
        if len(lines := [line for _, line in read_rows(path)]) != len(self):
            raise InputError(
                f"{path} has {len(lines)} lines, but {self.name} has {len(self)}. Each sentence needs one line."
            )
        return lines


def read_target(data_bin: DataBin, forests: Forests, path: Path) -> tuple[list[str], bool]:
    """The training target, and whether it is in pieces.

    BPE is undone. SentencePiece's pieces stay, since the text beneath them need not have spaces between its words.
    """
    lines, subwords = forests.read_parallel(path), data_bin.manifest.subwords
    _check_binarized(data_bin, lines, path)
    if subwords == "sentencepiece" and any(SENTENCEPIECE_MARKER in line for line in lines):
        return lines, True
    return joined([" ".join(line.split()) for line in lines], subwords, path), False


def _check_binarized(data_bin: DataBin, lines: list[str], path: Path) -> None:
    """Another text of the same length would give a useless system and no error."""
    text, _, dictionary_file = (data_bin.path / name for name in target_files(*data_bin.languages, "train"))
    if not text.exists():
        return
    data_bin.check_pair("train")
    stored = MMapIndexedDataset(str(text.with_suffix("")))
    dictionary = load_dictionary(dictionary_file, "Copy it again.")
    for index, line in enumerate(lines):
        if [*map(dictionary.index, clean_line(line.split()).split())] != stored[index][:-1].tolist():
            raise InputError(
                f"{path}:{index + 1}: this is not sentence {index + 1} of the training target in {data_bin.path}. "
                "Give the file that was prepared, with its subwords."
            )


def lines_of(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").split("\n")[:-1]
