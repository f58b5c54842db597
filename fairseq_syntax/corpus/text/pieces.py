"""Learning, reading and applying SentencePiece models. They are passed around in base64, as text.json holds them."""

import base64
import io
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from fairseq_syntax.common import limits
from fairseq_syntax.common.errors import InputError
from fairseq_syntax.corpus.text.spellings import BYTE_PIECE
from fairseq_syntax.corpus.text.words import SENTENCEPIECE_MARKER

logger = logging.getLogger(__name__)

RESERVED_PIECES = 3  # <unk>, <s> and </s>
THREADS = 4  # The model depends on the number of threads, so that must not follow the machine.
UNLEARNABLE = re.compile(f"[{SENTENCEPIECE_MARKER}\u2585]")  # SentencePiece skips a whole line for the second
MARKER_STAND_IN = "\N{EM SPACE}"  # No word holds white space, so no model has a piece with it.
MARKER_BYTES = [f"<0x{byte:02X}>" for byte in SENTENCEPIECE_MARKER.encode()]
SPECIAL_TOKEN = re.compile(f"<unk>|<pad>|</?s>|.*{BYTE_PIECE.pattern}.*")


def learn_model(lines: Sequence[str], size: int, name: str) -> str:
    """Learn a unigram model of at most `size` pieces that changes no character. `name` is the text's, for messages."""
    lines = [UNLEARNABLE.sub(" ", line) for line in lines]
    least = len(set(SENTENCEPIECE_MARKER).union(*lines) - {" "}) + RESERVED_PIECES
    if size < least:
        logger.warning("%s needs %d pieces for its characters alone, so it gets that many, not %d", name, least, size)
    model = io.BytesIO()
    try:
        SentencePieceTrainer.train(
            sentence_iterator=iter(lines),
            model_writer=model,
            vocab_size=max(size, least),
            hard_vocab_limit=False,  # a tiny corpus has fewer pieces to offer
            character_coverage=1.0,
            normalization_rule_name="identity",  # the default would respell what the parser and the user see
            max_sentence_length=limits.BYTES.most,
            num_threads=THREADS,
            minloglevel=2,
        )
    except RuntimeError as error:
        raise InputError(f"SentencePiece could not learn from {name} ({error}). Check that text.") from None
    return base64.b64encode(model.getvalue()).decode()


def read_model(path: Path) -> str:
    """Read a model from the .model file that SentencePiece wrote."""
    model = base64.b64encode(path.read_bytes()).decode()
    try:
        load_model(model).encode("")
    except RuntimeError:
        raise InputError(f"{path} is no SentencePiece model. Name the .model file that spm_train wrote.") from None
    return model


def load_model(model: str) -> SentencePieceProcessor:
    return SentencePieceProcessor(model_proto=base64.b64decode(model))


def cut_losslessly(model: SentencePieceProcessor, texts: list[str]) -> list[list[str]]:
    """Cut texts as SentencePiece does, but for the pieces that would be read back as something else.

    Words must be set apart by plain spaces.
    """
    texts = [text.replace(SENTENCEPIECE_MARKER, MARKER_STAND_IN) for text in texts]
    return [
        list(_unmistakable(model, pieces)) if "<" in text or MARKER_STAND_IN in text else pieces
        for text, pieces in zip(texts, model.encode(texts, out_type=str), strict=True)
    ]


def _unmistakable(model: SentencePieceProcessor, pieces: Iterable[str]) -> Iterator[str]:
    """A run of unknown characters is one piece, which may spell a special token, or hold the marker's stand-in."""
    for piece in pieces:
        if MARKER_STAND_IN in piece or (SPECIAL_TOKEN.fullmatch(piece) and not model.is_byte(model.piece_to_id(piece))):
            for character in piece:
                yield from MARKER_BYTES if character == MARKER_STAND_IN else [character]
        else:
            yield piece
