"""Translation memories. Each <tu> is a pair, with a <tuv> for each language."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import open_bytes
from fairseq_syntax.common.progress import progress
from fairseq_syntax.corpus.corpus import Languages, Row
from fairseq_syntax.corpus.formats.names import both_names, spelling

logger = logging.getLogger(__name__)

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
NATIVE_CODE = {"bpt", "ept", "it", "ph", "ut"}  # these hold the markup of the original document
NO_ENTITIES = "and entities are never expanded. Write the characters themselves."
Element = Any  # of lxml


def read(path: Path, languages: Languages, encoding: str) -> Iterator[Row]:
    """XML names its own encoding. It is read twice, since only all its codes tell which ones are meant."""
    units = progress(_units(path), f"finding the languages of {path.name}")
    codes = {_language(variant) for unit in units for variant in unit.iterchildren("{*}tuv")}
    if not codes:
        raise InputError(f"{path}: it has no <tu> with a <tuv>, so it is no TMX or is empty. Export it again.")
    meant = {code: language for language, code in both_names(sorted(codes), languages, path).items()}
    incomplete = []
    for unit in _units(path):
        row: Row = {}
        for variant in unit.iterchildren("{*}tuv"):
            if (language := meant.get(_language(variant))) and language not in row:
                row[language] = ["".join(_text(segment, path) for segment in variant.iterchildren("{*}seg"))]
        if len(row) < len(languages):  # as is usual in a memory of many languages
            incomplete.append(unit.sourceline)
        else:
            yield row
    if incomplete:
        logger.warning(
            "%s:%d: this <tu> lacks %s or %s, and %d more do. They are not read. Add the missing <tuv> to use one.",
            path,
            incomplete[0],
            *languages,
            len(incomplete) - 1,
        )


def _units(path: Path) -> Iterator[Element]:
    from lxml import etree  # late, since few runs need it

    with open_bytes(path) as stream:
        units = etree.iterparse(stream, tag="{*}tu", resolve_entities=False, load_dtd=False, no_network=True)
        try:
            for index, (_, unit) in enumerate(units):
                if not index:
                    _refuse_declared_entities(unit, path)
                yield unit
                unit.clear()
                while unit.getprevious() is not None:
                    del unit.getparent()[0]
        except etree.XMLSyntaxError as error:
            # The exception itself may name a later consequence.
            first = next(iter(units.error_log.filter_from_errors()), None)
            line, cause = (first.line, first.message) if first else (error.lineno or 1, error.msg)
            raise InputError(
                f"{path}:{line}: this is broken XML ({' '.join(cause.split())}). Mend it, or export the file again."
            ) from None


def _refuse_declared_entities(unit: Element, path: Path) -> None:
    """lxml would expand one in an attribute, whatever it is told."""
    declarations = unit.getroottree().docinfo.internalDTD
    if declarations is not None and (entities := declarations.entities()):
        raise InputError(f"{path}: its DOCTYPE declares the entity {entities[0].name}, {NO_ENTITIES}")


def _language(variant: Element) -> str:
    return spelling(variant.get(XML_LANG) or variant.get("lang", ""))  # the second is of TMX 1.1


def _text(element: Element, path: Path) -> str:
    parts = [element.text or ""]
    for child in element:
        if isinstance(child.tag, str):
            if child.tag.rpartition("}")[2] not in NATIVE_CODE:
                parts.append(_text(child, path))
        elif hasattr(child, "name"):  # a comment has none
            raise InputError(f"{path}:{element.sourceline}: this has the entity {child.text}, {NO_ENTITIES}")
        parts.append(child.tail or "")
    return "".join(parts)
