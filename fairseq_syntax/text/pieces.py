"""Learning and reading SentencePiece models. They are passed around in base64, as text.json holds them."""

import base64
import io
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fairseq_syntax.errors import InputError
from fairseq_syntax.extras import import_extra
from fairseq_syntax.syntax import limits
from fairseq_syntax.syntax.words import SENTENCEPIECE_MARKER

logger = logging.getLogger(__name__)

RESERVED_PIECES = 3  # <unk>, <s> and </s>
THREADS = 4  # The model depends on the number of threads, so that must not follow the machine.


def learn_model(lines: Sequence[str], size: int, name: str) -> str:
    """Learn a unigram model of at most `size` pieces that changes no character. `name` is the text's, for messages."""
    least = len(set(SENTENCEPIECE_MARKER).union(*lines) - {" "}) + RESERVED_PIECES
    if size < least:
        logger.warning("%s needs %d pieces for its characters alone, so it gets that many, not %d", name, least, size)
    model = io.BytesIO()
    try:
        _library().SentencePieceTrainer.train(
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


def load_model(model: str) -> Any:
    """Return SentencePiece's processor for a model."""
    return _library().SentencePieceProcessor(model_proto=base64.b64decode(model))


def _library() -> Any:
    return import_extra("sentencepiece", "sentencepiece")
