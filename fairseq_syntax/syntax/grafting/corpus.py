"""Reading the training pairs of a data-bin with their trees, and writing a copy that has new pairs too."""

import shutil
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import torch
from fairseq.data import Dictionary, indexed_dataset

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.progress import progress
from fairseq_syntax.corpus.text.pipeline import TEXT_SETTINGS
from fairseq_syntax.corpus.text.word_alignment import word_links
from fairseq_syntax.syntax.data_bin.binarized import load_dictionary, source_files, target_files
from fairseq_syntax.syntax.data_bin.manifest import kind_of
from fairseq_syntax.syntax.data_bin.reading import DataBin
from fairseq_syntax.syntax.grafting.modifiers import AlignedPair, Word, Words

TRAIN, GRAFTED = "train", "train1"  # fairseq trains on both
BPE_MARKER = "@@"


class TrainingText:
    """The training text of a data-bin, as the ids of its tokens."""

    def __init__(self, data_bin: DataBin, layer: str) -> None:
        if kind_of(layer) != "dependency":
            raise InputError(f"the layer {layer} is not dependency trees. Name such a layer with --syntax-layer.")
        data_bin.spec(layer)  # which says how to add a missing one
        data_bin.check_text(TRAIN)
        data_bin.check_pair(TRAIN)
        if GRAFTED in data_bin.manifest.splits:
            raise InputError(f"{data_bin.path} has several training texts. Prepare them as one, and graft from that.")
        self.data_bin, self.trees = data_bin, data_bin.store(TRAIN, layer)
        self.texts, self.dictionaries = [], []  # each has the source's, then the target's
        for files in (source_files, target_files):
            text, _, dictionary = (data_bin.path / name for name in files(*data_bin.languages, TRAIN))
            if not text.is_file():
                raise InputError(f"{text}: no such file. Grafting needs the training text in both languages.")
            self.texts.append(indexed_dataset.MMapIndexedDataset(str(text.with_suffix(""))))
            self.dictionaries.append(load_dictionary(dictionary, "Copy it again."))

    def aligned_pairs(self, seed: int) -> list[AlignedPair]:
        pairs = list(filter(None, map(self._pair, progress(range(len(self.trees)), "reading"))))
        if not pairs:
            raise InputError(f"no training sentence of {self.data_bin.path} can be cut at each word of its tree.")
        sources, targets = [_spelled(pair.source) for pair in pairs], [_spelled(pair.target) for pair in pairs]
        for pair, links in zip(pairs, word_links(sources, targets, seed), strict=True):
            pair.links = links
        return pairs

    def _pair(self, index: int) -> AlignedPair | None:
        """None if a side is empty, or if two words of the tree share a token and so cannot be parted."""
        tree = self.trees[index]
        source_ids, target_ids = (text[index][:-1].tolist() for text in self.texts)  # without EOS
        source = tuple(tuple(source_ids[start:end]) for start, end in tree["word_tokens"].tolist())
        if not (source and target_ids) or [*chain(*source)] != source_ids:
            return None
        target = tuple(_target_words(target_ids, self.dictionaries[1]))
        return AlignedPair(source, target, tree["heads"].tolist(), tree["relations"].tolist(), links=[])

    def write(self, grafts: Sequence[tuple[Words, Words]], out: Path) -> None:
        """Write a stock data-bin, with the new pairs as a second training text and as files to read."""
        folder, languages = self.data_bin.path, self.data_bin.languages
        for path in chain(*map(folder.glob, ("dict.*.txt", "*.bin", "*.idx", TEXT_SETTINGS))):
            shutil.copyfile(path, out / path.name)
        for side, (language, dictionary) in enumerate(zip(languages, self.dictionaries, strict=True)):
            stem = out / f"{GRAFTED}.{'-'.join(languages)}.{language}"
            builder = indexed_dataset.make_builder(f"{stem}.bin", "mmap", len(dictionary))
            with (out / f"grafted.{language}").open("w", encoding="utf-8", newline="\n") as text:
                for pair in grafts:
                    ids = [*chain(*pair[side])]
                    builder.add_item(torch.tensor([*ids, dictionary.eos()]))
                    print(*(dictionary[token] for token in ids), file=text)
            builder.finalize(f"{stem}.idx")


def _target_words(ids: list[int], dictionary: Dictionary) -> Iterator[Word]:
    """BPE is undone. SentencePiece's pieces count as words, since the text beneath them need not have spaces."""
    start = 0
    for end, token in enumerate(ids, 1):
        if end == len(ids) or not dictionary[token].endswith(BPE_MARKER):
            yield tuple(ids[start:end])
            start = end


def _spelled(words: Words) -> str:
    """The aligner reads text, so each word is written as its tokens' ids."""
    return " ".join("+".join(map(str, word)) for word in words)
