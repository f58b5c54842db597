"""A tokenizer of the `tokenizers` library, with its tokens spelled as SentencePiece spells them."""

import json
from collections.abc import Sequence
from functools import cache

from fairseq_syntax.common.extras import import_extra
from fairseq_syntax.corpus.text.words import SENTENCEPIECE_MARKER

# Byte-level BPE writes a printable byte as that character of Latin-1, and the others, in order, from U+0100 on.
_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
BYTE_OF = {chr(byte): byte for byte in _PRINTABLE} | {
    chr(0x100 + index): byte for index, byte in enumerate(sorted({*range(0x100)}.difference(_PRINTABLE)))
}


class FastTokenizer:
    def __init__(self, description: str) -> None:
        """`description` is what a tokenizer.json holds."""
        self.tokenizer = import_extra("tokenizers", "pretrained").Tokenizer.from_str(description)
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        self.tokenizer.encode_special_tokens = True  # so that a "<mask>" in the text stays text
        self.is_byte_level = "ByteLevel" in json.dumps(json.loads(description)["decoder"])
        self.unknown = getattr(self.tokenizer.model, "unk_token", None)  # a unigram model keeps the characters itself

    def spelling(self, token: str) -> str:
        return _from_bytes(token) if self.is_byte_level else token

    def cut(self, texts: Sequence[str]) -> list[list[str]]:
        """An unknown token keeps its characters, so that a parser's words can be aligned with it."""
        return [
            [
                "".join(text[start:end].split()) or token if token == self.unknown else self.spelling(token)
                for token, (start, end) in zip(found.tokens, found.offsets, strict=True)
            ]
            for text, found in zip(texts, self.tokenizer.encode_batch(texts, add_special_tokens=False), strict=True)
        ]


@cache
def _from_bytes(token: str) -> str:
    """A space becomes the marker. Other white space, and bytes that are no whole character, become <0xHH>."""
    if not BYTE_OF.keys() >= set(token):  # an added token
        return token
    spelled = []
    for character in bytes(map(BYTE_OF.__getitem__, token)).decode(errors="surrogateescape"):
        if character == " ":
            spelled.append(SENTENCEPIECE_MARKER)
        elif character.isspace() or character == SENTENCEPIECE_MARKER or "\udc80" <= character <= "\udcff":
            spelled += [f"<0x{byte:02X}>" for byte in character.encode(errors="surrogateescape")]
        else:
            spelled.append(character)
    return "".join(spelled)
