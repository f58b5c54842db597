"""Parsers of other libraries, one file for each. Users name them as `LIBRARY:NAME`."""

from fairseq_syntax.syntax.parsers.outside.base import OutsideParser
from fairseq_syntax.syntax.parsers.outside.hugging_face import HuggingFaceEncoder
from fairseq_syntax.syntax.parsers.outside.spacy_parser import SpacyParser
from fairseq_syntax.syntax.parsers.outside.stanza_parser import StanzaParser

LIBRARIES: dict[str, type[OutsideParser]] = {"spacy": SpacyParser, "stanza": StanzaParser, "hf": HuggingFaceEncoder}
