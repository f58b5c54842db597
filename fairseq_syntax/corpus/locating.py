"""Which files of a corpus give which split. Only their names are looked at."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count, takewhile
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import find_file
from fairseq_syntax.corpus.corpus import Languages, Row, read_parallel
from fairseq_syntax.corpus.formats import opus, reader_of
from fairseq_syntax.corpus.formats.names import corpus_order, listed, names_both, naming, stem_and_ending

SPLIT_NAMES = {"train": ("train", "training"), "valid": ("valid", "validation", "dev", "val"), "test": ("test",)}
TEST_SET = re.compile(r"test[\w-]*")
SHARD = re.compile(r"-\d+-of-(\d+)(?:-[0-9a-f]+)?$")  # Hugging Face may add a hash
METADATA = re.compile(r"(dataset_infos?|dataset_dict|state|counts|text)\.json")


@dataclass
class SplitFiles:
    """The files of one split: those that hold both languages, or those of each language."""

    text: Path  # annotation lies beside this name
    shards: list[Path] = field(default_factory=list)
    sides: dict[str, list[Path]] = field(default_factory=dict)  # the target may have further references
    order: Languages | None = None  # of the shards' sides that do not say their language

    @property
    def files(self) -> list[Path]:
        return self.shards + [path for paths in self.sides.values() for path in paths]

    def rows(self, languages: Languages, encoding: str) -> Iterator[Row]:
        if self.sides:
            yield from read_parallel(self.sides, encoding)
        for shard in self.shards:
            if reader := reader_of(shard):
                yield from reader(shard, self.order or languages, encoding)


def locate(path: Path, languages: Languages) -> dict[str, SplitFiles]:
    """Return train, and those of valid and the test sets that there are, in this order."""
    parts = _parts(path, languages)
    if shards := [shard for part in parts.values() for shard in part.shards]:
        order = corpus_order(shards, languages)
        return {split: replace(part, order=order) for split, part in parts.items()}
    return parts


def _parts(path: Path, languages: Languages) -> dict[str, SplitFiles]:
    if path.is_dir():
        return _in_folder(_pairs_folder(path, languages), languages)
    stem, ending = stem_and_ending(path.name)
    if path.is_file() and reader_of(path):
        return {"train": _with_both([path], languages)}
    beside = opus.by_stem(_files(path.parent)) if path.parent.is_dir() else {}
    if path.is_file():
        if not any(naming(language, [ending[1:]], languages) for language in languages):
            raise InputError(f"{path}: its ending names no known format. {_formats(languages)}")
        return {"train": _line_by_line(path.parent / stem, beside.get(stem, {}) | {ending[1:]: path}, languages)}
    prefix = path.name.removesuffix(".")  # where a shell stops completing
    if any(naming(language, beside.get(prefix, {}), languages) for language in languages):
        return {"train": _line_by_line(path.parent / prefix, beside[prefix], languages)}
    raise InputError(f"{path}: no such file or folder. Check the path.")


def other_splits_beside(file: Path) -> list[str]:
    """Name the valid and test files that lie beside a file of training text."""
    if _split_of(_stem(file)) != "train":
        return []
    return [path.name for path in _files(file.parent) if _split_of(_stem(path)) not in (None, "train")]


def _formats(languages: Languages) -> str:
    return (
        f"A corpus is NAME.{languages[0]} beside NAME.{languages[1]}, OPUS's .zip of those, "
        "or a .tsv, .csv, .tmx, .jsonl or .parquet file. Check the languages, or rename it."
    )


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith(".") and not path.is_dir())


def _pairs_folder(folder: Path, languages: Languages) -> Path:
    """A data set of Hugging Face has its files in data/, or in a folder for each pair of languages."""
    if _texts(folder, languages) or _tables(folder):
        return folder
    inner = [path for path in sorted(folder.iterdir()) if path.is_dir()]
    for_pair = [path for path in inner if names_both(path.name.split("-"), languages)]
    if len(for_pair) > 1:
        raise InputError(f"{folder} holds both {for_pair[0].name} and {for_pair[1].name}. Name one of them.")
    return next((_pairs_folder(path, languages) for path in [*for_pair, folder / "data"] if path in inner), folder)


def _texts(folder: Path, languages: Languages) -> dict[str, dict[str, Path]]:
    """The files with one language each, by stem. A target counts without its source only if it is surely a split."""
    return {
        stem: files
        for stem, files in opus.by_stem(path for path in _files(folder) if not reader_of(path)).items()
        if any(naming(language, files, languages) for language in (languages if stem in SPLIT_NAMES else languages[:1]))
    }


def _tables(folder: Path) -> list[list[Path]]:
    """The files with both languages. The shards of one stay together, and a plain file wins over a gzipped one."""
    series = defaultdict(list)
    for path in _files(folder):
        is_copy = path.suffix == ".gz" and path.with_suffix("").exists()
        if reader_of(path) and not METADATA.fullmatch(path.name) and not is_copy:
            stem, ending = stem_and_ending(path.name)
            series[SHARD.sub(r"-of-\1", stem), ending].append(path)
    return list(series.values())


def _in_folder(folder: Path, languages: Languages) -> dict[str, SplitFiles]:
    texts = _texts(folder, languages)
    if "train" in texts:
        return _plain_layout(folder, texts, languages)
    found: dict[str | None, list[SplitFiles]] = defaultdict(list)
    for stem, files in texts.items():
        split = _split_of(stem)
        if split or names_both(list(files), languages) or len(texts) == 1:
            found[split].append(_line_by_line(folder / stem, files, languages, split))
    for shards in _tables(folder):
        if shards[0].suffix != ".zip" or not texts:  # else it has been unpacked
            found[_split_of(_stem(shards[0]))].append(_with_both(shards, languages))
    unnamed = found.pop(None, [])
    if not (train := found.pop("train", unnamed)):
        raise InputError(f"{folder}/train.{languages[0]}: no such file, nor other training text. {_formats(languages)}")
    others = sorted(filter(None, found), key=lambda split: (split != "valid", split))
    return {split: _only(folder, split, found.get(split, train)) for split in ("train", *others)}


def _plain_layout(folder: Path, texts: dict[str, dict[str, Path]], languages: Languages) -> dict[str, SplitFiles]:
    """Beside train.LANG, only files that have a split's very name are read."""
    stems = {"train": "train"}
    if valid := [name for name in SPLIT_NAMES["valid"] if name in texts]:
        stems["valid"] = valid[0]
    stems |= {stem: stem for stem in sorted(texts) if TEST_SET.fullmatch(stem)}
    return {split: _line_by_line(folder / stem, texts[stem], languages, split) for split, stem in stems.items()}


def _split_of(stem: str) -> str | None:
    words = re.split(r"[._-]", stem.lower())
    named = next((split for split, names in SPLIT_NAMES.items() if set(names) & set(words)), None)
    return stem if named in (None, "test") and re.fullmatch(r"test([\d_-][\w-]*)?", stem) else named


def _only(folder: Path, split: str, parts: list[SplitFiles]) -> SplitFiles:
    if len(parts) > 1:
        fix = "Name one of them, and add the others with --more-data" if split == "train" else "Keep only one there"
        raise InputError(f"{folder}: {split} may be any of {listed([part.files[0].name for part in parts])}. {fix}.")
    first = parts[0].files[0]
    if (shard := SHARD.search(stem_and_ending(first.name)[0])) and 0 < len(parts[0].shards) < int(shard[1]):
        raise InputError(
            f"{folder} has {len(parts[0].shards)} of the {int(shard[1])} shards of {split}. "
            "Fetch the others, or lower the number after -of- in the names of those that you want."
        )
    return parts[0]


def _stem(path: Path) -> str:
    return SHARD.sub("", stem_and_ending(path.name)[0])


def _with_both(shards: list[Path], languages: Languages) -> SplitFiles:
    return SplitFiles(shards[0].with_name(f"{_stem(shards[0])}.{languages[0]}"), shards=shards)


def _line_by_line(stem: Path, files: dict[str, Path], languages: Languages, split: str | None = None) -> SplitFiles:
    (source, source_file), (target, target_file) = opus.sides(stem, files, languages).items()
    further = _further_references(_unpacked(target_file)) if split not in (None, "train") else []
    return SplitFiles(_unpacked(source_file), sides={source: [source_file], target: [target_file, *further]})


def _unpacked(path: Path) -> Path:
    return path.with_name("".join(stem_and_ending(path.name)))


def _further_references(target: Path) -> list[Path]:
    """Return TARGET.1, TARGET.2 and so on. One after a gap in the numbers would be left out of every score."""
    found = list(filter(None, takewhile(bool, (find_file(Path(f"{target}.{number}")) for number in count(1)))))
    numbered, missing = re.compile(rf"{re.escape(target.name)}\.([1-9]\d?)(?:\.gz)?"), len(found) + 1
    for other in _files(target.parent):
        if (match := numbered.fullmatch(other.name)) and int(match[1]) > missing:
            raise InputError(
                f"{other} has no {target.name}.{missing} before it. Number further references from 1, with no gap."
            )
    return found
