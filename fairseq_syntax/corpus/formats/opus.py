"""One text file for each language, as OPUS has them: NAME.en beside NAME.de, on the disk or in its .txt.zip."""

import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.corpus.corpus import Languages, Row, read_parallel
from fairseq_syntax.corpus.formats.names import both_names, listed, naming, stem_and_ending

AnyFile = TypeVar("AnyFile", Path, zipfile.Path)


def by_stem(files: Iterable[AnyFile]) -> dict[str, dict[str, AnyFile]]:
    """Group files by their names without the ending, and then by the ending. A plain file wins over a gzipped one."""
    groups: dict[str, dict[str, AnyFile]] = defaultdict(dict)
    for file in sorted(files, key=lambda file: file.name):
        stem, ending = stem_and_ending(file.name)
        if stem and not stem.startswith("."):
            groups[stem].setdefault(ending[1:], file)
    return dict(groups)


def sides(stem: object, files: dict[str, AnyFile], languages: Languages) -> dict[str, AnyFile]:
    """Choose each language's file among those of one stem."""
    for language in languages:
        if not naming(language, files, languages):
            raise InputError(f"{stem}.{language}: no such file. Each text needs one file in each of the two languages.")
    return {language: files[ending] for language, ending in both_names(list(files), languages, f"{stem}.*").items()}


def read_archive(path: Path, languages: Languages, encoding: str) -> Iterator[Row]:
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        raise InputError(f"{path}: cannot be unpacked ({error}). Copy it again.") from None
    with archive:
        members = by_stem(zipfile.Path(archive, name) for name in archive.namelist())
        stems = [stem for stem, files in members.items() if naming(languages[0], files, languages)]
        if len(stems) != 1:
            raise InputError(
                f"{path} must hold one NAME.{languages[0]} and its NAME.{languages[1]}, but holds "
                f"{listed(archive.namelist()) or 'nothing'}. Check the languages, or unpack it and name its folder."
            )
        files = sides(path / stems[0], members[stems[0]], languages)
        try:
            yield from read_parallel({language: [file] for language, file in files.items()}, encoding)
        except RuntimeError as error:  # a password, or a compression that Python lacks
            raise InputError(f"{path}: cannot be unpacked ({error}). Unpack it, and name its folder.") from None
