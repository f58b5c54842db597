"""What `prepare` is asked to do."""

from dataclasses import dataclass
from pathlib import Path


@dataclass
class PrepareOptions:
    """The options of `prepare`. The fields down to `dataset_impl` are those of fairseq-preprocess."""

    destdir: str = "data-bin"
    source_lang: str | None = None
    target_lang: str | None = None
    trainpref: str | None = None
    validpref: str | None = None
    testpref: str | None = None
    srcdict: str | None = None
    tgtdict: str | None = None
    thresholdsrc: int = 0
    thresholdtgt: int = 0
    nwordssrc: int = -1
    nwordstgt: int = -1
    padding_factor: int = 8
    joined_dictionary: bool = False
    only_source: bool = False
    align_suffix: str | None = None
    alignfile: str | None = None
    workers: int = 1
    dict_only: bool = False
    dataset_impl: str = "mmap"

    layers: list[str] | None = None
    dependency_parser: Path | None = None
    constituency_parser: Path | None = None
    like: Path | None = None
    subwords: str | None = None
    forest_margin: float | None = None
    max_symbols: int | None = None
    control: str | None = None
    train_only: bool = False
    num_shards: int | None = None
    shard_id: int | None = None
    cpu: bool = False
    tag_pattern: str | None = None
    tokenizer: str = "auto"
    parser_precision: str = "fp32"

    def prefixes(self) -> dict[str, str]:
        """Return each split's file prefix, under the names that fairseq gives them: train, train1, valid and so on."""
        found = {}
        for name, prefixes in (("train", self.trainpref), ("valid", self.validpref), ("test", self.testpref)):
            for index, prefix in enumerate(prefixes.split(",") if prefixes else []):
                found[f"{name}{index or ''}"] = prefix
        return found

    def shapes_dictionaries(self) -> bool:
        names = ("thresholdsrc", "thresholdtgt", "nwordssrc", "nwordstgt", "padding_factor", "joined_dictionary")
        return any(getattr(self, name) != getattr(PrepareOptions, name) for name in names)
