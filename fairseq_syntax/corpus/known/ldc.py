"""Chinese-English training text from the LDC, with NIST's test sets. One folder holds or links to all releases."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import UTF_8
from fairseq_syntax.corpus.corpus import Corpus, Row, Splits, read_parallel
from fairseq_syntax.corpus.known import nist
from fairseq_syntax.corpus.known.sgml import attributes, read_segments, read_text
from fairseq_syntax.corpus.layout import find
from fairseq_syntax.corpus.text.pipeline import Pipeline

logger = logging.getLogger(__name__)

ABOUT = "the Chinese-English parallel text and NIST test sets that the LDC licenses"
LINK = re.compile(r"<(alignment|sentpair)\b((?:\"[^\"]*\"|[^>])*)>", re.IGNORECASE)
RELEASE = re.compile(r"^ldc\d|\.(en|zh|tgz|gz|zip|tar)$", re.IGNORECASE)  # a file that looks like one
ADVICE = "Give such text as NAME.zh and NAME.en, line by line."
Segments = dict[tuple[str, str], str]  # by document and id


def read(folder: Path, encoding: str | None = None) -> Splits:
    """Read all releases in the folder. `encoding` is for a copy that was converted from the LDC's own."""
    alignments = [path for path in find(folder, "alignment/*") if _beside(path, "alignment", "chinese")]
    files = [
        *((path, _translated(path, encoding or "GB18030")) for path in find(folder, "source/*.sgm")),
        *((path, _aligned(path, encoding or "Big5-HKSCS")) for path in alignments),
        *((path, _line_by_line(path, encoding or UTF_8)) for path in find(folder, "*.zh")),
    ]
    if not files:
        raise InputError(
            f"{folder} holds no source/*.sgm, no alignment/* beside Chinese/*, and no NAME.zh beside NAME.en. "
            f"Name the folder with {ABOUT}."
        )
    _report_releases(folder, [path for path, _ in files])
    return {"train": chain.from_iterable(rows for _, rows in files), **nist.read(folder, encoding)}


def _report_releases(folder: Path, training: list[Path]) -> None:
    """Say how much each release gives. One in an unknown layout would otherwise be left out unnoticed."""
    counts = Counter(path.relative_to(folder).parts[0] for path in training)
    test_releases = {path.relative_to(folder).parts[0] for path in nist.source_files(folder).values()}
    for entry in sorted(folder.iterdir()):
        if entry.is_dir() and counts[entry.name]:
            logger.info("%s holds %d files of training text", entry, counts[entry.name])
        elif entry.name in counts or entry.name in test_releases or entry.name.startswith("."):
            continue
        elif entry.is_dir() or (RELEASE.search(entry.name) and entry.with_suffix(".zh").name not in counts):
            logger.warning("%s is not used, since it is in no known layout. %s", entry, ADVICE)


def _line_by_line(chinese: Path, encoding: str) -> Iterator[Row]:
    return read_parallel({"zh": [chinese], "en": [chinese.with_suffix(".en")]}, encoding)


def _translated(chinese: Path, encoding: str) -> Iterator[Row]:
    """source/ and translation/ hold documents of the same names, whose segments have the same ids."""
    english = _partner(chinese, "source", "translation")
    translations = _segments(english, encoding)
    for key, text in _segments(chinese, encoding).items():
        yield {"zh": [text], "en": [_look_up(translations, key, english)]}


def _aligned(alignment: Path, encoding: str) -> Iterator[Row]:
    """Each link lists segments of the files of the same name in Chinese/ and English/."""
    paths = {code: _partner(alignment, "alignment", name) for code, name in (("zh", "chinese"), ("en", "english"))}
    segments = {code: _segments(path, encoding) for code, path in paths.items()}
    document, links = "", LINK.findall(read_text(alignment, encoding))
    if not links:
        raise InputError(f"{alignment} has no SentPair tags. {ADVICE}")
    for tag, content in links:
        link = attributes(content)
        if tag.lower() == "alignment":
            document = link.get("docid", "")
            continue
        ids = {"zh": link.get("chinesesegid", ""), "en": link.get("englishsegid", "")}
        yield {
            code: [" ".join(_look_up(segments[code], (document, n), paths[code]) for n in re.findall(r"\w+", numbers))]
            for code, numbers in ids.items()
        }


def _segments(path: Path, encoding: str) -> Segments:
    return {(document, number): text for document, number, text in read_segments(path, encoding)}


def _look_up(segments: Segments, key: tuple[str, str], path: Path) -> str:
    if key not in segments:
        raise InputError(f"{path} has no segment {key[1]} of document {key[0]}. Copy it again.")
    return segments[key]


def _beside(path: Path, ours: str, theirs: str) -> Path | None:
    """Return the file of the same name under the folder `theirs`, which stands beside `ours`."""
    top = next(folder for folder in path.parents if folder.name.lower() == ours)
    folders = (folder for folder in top.parent.iterdir() if folder.name.lower() == theirs)
    return next((folder / path.relative_to(top) for folder in folders), None)


def _partner(path: Path, ours: str, theirs: str) -> Path:
    partner = _beside(path, ours, theirs)
    if partner is None or not partner.is_file():
        raise InputError(
            f"{path} has no file of the same name under {theirs}/, so its release is incomplete or in another "
            f"layout. {ADVICE}"
        )
    return partner


# Hong Kong's text is in the traditional script, and the rest and the Chinese Treebank in the simplified one.
CORPUS = Corpus(ABOUT, [Pipeline("en", "moses", lowercase=True), Pipeline("zh", "jieba", simplify=True)], read)
