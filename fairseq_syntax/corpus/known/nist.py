"""The Chinese test sets of the NIST OpenMT evaluations, each with four English references."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import UTF_8
from fairseq_syntax.corpus.corpus import Row, Splits
from fairseq_syntax.corpus.known.sgml import read_segments
from fairseq_syntax.corpus.layout import find, require

ABOUT = "NIST OpenMT 2002 (LDC2010T10) and a later year (LDC2010T11, T12, T14 or T17), which the LDC licenses"
DEVELOPMENT, TESTS = "mt02", ("mt03", "mt04", "mt05", "mt06")


def read(folder: Path, encoding: str | None) -> Splits:
    return {split: _rows(source, encoding) for split, source in source_files(folder).items()}


def source_files(folder: Path) -> dict[str, Path]:
    """Find each split's Chinese text. The papers develop on MT02, and test on the later years that are there."""
    years = [year for year in TESTS if find(folder, *_sources(year))] or TESTS[:1]
    names = {"valid": DEVELOPMENT} | {f"test-{year}": year for year in years}
    return {split: _source_file(folder, year) for split, year in names.items()}


def _sources(year: str) -> list[str]:
    return [f"{year}_chinese_evalset*-src.{suffix}" for suffix in ("xml", "sgm")]


def _source_file(folder: Path, year: str) -> Path:
    """A release holds each set twice, as XML and as SGML. MT06 also has a part from GALE, with one reference."""
    found = require(folder, ABOUT, *_sources(year))
    return min(found, key=lambda path: ("gale" in path.name, path.suffix != ".xml"))


def _rows(source: Path, encoding: str | None) -> Iterator[Row]:
    reference = source.with_name(source.name.replace("-src.", "-ref."))
    encoding = UTF_8 if source.suffix == ".xml" else encoding or "GB18030"
    references = defaultdict(list)
    for document, number, text in read_segments(reference, encoding):
        references[document, number].append(text)
    segments = list(read_segments(source, encoding))
    usual = Counter(map(len, references.values())).most_common(1)[0][0] if references else 4
    for document, number, text in segments:
        if len(found := references[document, number]) != usual:
            raise InputError(
                f"{reference} has {len(found)} references for segment {number} of {document}, not {usual}."
            )
        yield {"zh": [text], "en": found}
