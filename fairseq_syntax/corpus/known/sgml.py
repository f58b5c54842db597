"""The documents and segments of LDC's and NIST's files, which no XML parser takes."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import unescape

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import read_lines

PART = re.compile(r"<doc\b([^>]*)>|<seg\b([^>]*?)(?:/>|>(.*?)(</seg\s*>|<seg\b|\Z))", re.IGNORECASE | re.DOTALL)
ATTRIBUTE = re.compile(r"""(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+))""")


class Segment(NamedTuple):
    document: str
    id: str
    text: str


def attributes(tag: str) -> dict[str, str]:
    return {name.lower(): "".join(values).strip() for name, *values in ATTRIBUTE.findall(tag)}


def read_text(path: Path, encoding: str) -> str:
    return "\n".join(line for _, line in read_lines(path, encoding))


def read_segments(path: Path, encoding: str) -> Iterator[Segment]:
    content, document = read_text(path, encoding), ""
    for part in PART.finditer(content):
        document_tag, segment_tag, text, ending = part.groups()
        if document_tag is not None:
            document = attributes(document_tag).get("docid", "")
        elif "id" not in attributes(segment_tag) or not (ending is None or ending.startswith("</")):
            line = content.count("\n", 0, part.start()) + 1
            raise InputError(f"{path}:{line}: this segment has no id, or no closing tag.")
        else:
            text = unescape(text or "", {"&quot;": '"', "&apos;": "'"})
            yield Segment(document, attributes(segment_tag)["id"], " ".join(text.split()))
