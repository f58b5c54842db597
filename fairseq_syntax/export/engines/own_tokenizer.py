"""Our own subword models and dictionaries as a tokenizer of `transformers`."""

import base64
import json
import tempfile
from pathlib import Path
from typing import Any

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.extras import import_extra
from fairseq_syntax.corpus.text.pretrained.vocabulary import SPECIAL_TOKENS
from fairseq_syntax.corpus.text.words import BPE_MARKER, SENTENCEPIECE_MARKER
from fairseq_syntax.export.engines.plain import OWN_FORMAT, PlainTransformer

WORD_END = "</w>"
SPECIAL = list(SPECIAL_TOKENS.values())
Rows = tuple[int, list[int], list[int]]  # the size of their tables, and the row of each source and each target token


def save_own_tokenizer(model: PlainTransformer, folder: Path) -> Rows:
    if model.source.tokenizer_json:
        raise InputError(f"{model.path} has a pretrained model's tokenizer, but not its weights. {OWN_FORMAT}")
    return (_save_sentencepiece if model.source.sentencepiece_model else _save_words_or_bpe)(model, folder)


def _save_sentencepiece(model: PlainTransformer, folder: Path) -> Rows:
    """Marian's tokenizer has a SentencePiece model and a vocabulary for each side."""
    source, target = model.task.src_dict, model.task.tgt_dict
    with tempfile.TemporaryDirectory() as drafts:
        paths = [Path(drafts, name) for name in ("source.spm", "target.spm", "source.json", "target.json")]
        for path, side in zip(paths, (model.source, model.target), strict=False):
            path.write_bytes(base64.b64decode(side.sentencepiece_model or model.source.sentencepiece_model or ""))
        for path, dictionary in zip(paths[2:], (source, target), strict=True):
            path.write_text(json.dumps(dictionary.indices), encoding="utf-8")
        marian = import_extra("transformers", "pretrained").MarianTokenizer
        marian(*map(str, paths), separate_vocabs=True, model_max_length=None).save_pretrained(folder)
    return max(len(source), len(target)), list(range(len(source))), list(range(len(target)))


def _save_words_or_bpe(model: PlainTransformer, folder: Path) -> Rows:
    """One vocabulary holds both sides' tokens, and all that BPE may make on its way to them."""
    tokenizers, codes = import_extra("tokenizers", "pretrained"), model.source.bpe_codes
    if codes and not codes.startswith("#version: 0.2"):
        raise InputError(f"{model.path} has BPE codes of version 0.1, which transformers cannot express. {OWN_FORMAT}")
    source, target = model.task.src_dict.symbols, model.task.tgt_dict.symbols
    in_pieces = any(symbol.startswith(SENTENCEPIECE_MARKER) for symbol in target)
    source = [*SPECIAL, *map(_with_word_end, source[len(SPECIAL) :])] if codes else source
    # The target's <unk> is spelled as a word, so that it shows in a translation.
    target = target if in_pieces else [*SPECIAL[:-1], *map(_with_word_end, target[len(SPECIAL) - 1 :])]
    merges: list[Any] = list(dict.fromkeys(tuple(line.split(" ")) for line in (codes or "").split("\n")[1:] if line))
    tokens = dict.fromkeys([*source, *target, *(part for pair in merges for part in (*pair, "".join(pair)))])
    rows = {token: row for row, token in enumerate(tokens)}

    tokenizer = tokenizers.Tokenizer(
        tokenizers.models.BPE(rows, merges, unk_token="<unk>", end_of_word_suffix=WORD_END)
        if codes
        else tokenizers.models.WordLevel(rows, "<unk>")
    )
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
        "$A </s>", special_tokens=[("</s>", rows["</s>"])]
    )
    tokenizer.decoder = tokenizers.decoders.Metaspace() if in_pieces else tokenizers.decoders.BPEDecoder(WORD_END)
    roles = {f"{role}_token": symbol for role, symbol in SPECIAL_TOKENS.items()}
    import_extra("transformers", "pretrained").PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, **roles, model_input_names=["input_ids", "attention_mask"]
    ).save_pretrained(folder)
    return len(rows), [rows[token] for token in source], [rows[token] for token in target]


def _with_word_end(symbol: str) -> str:
    """subword-nmt marks a subword that goes on, and `tokenizers` one that ends a word."""
    return (
        symbol.removesuffix(BPE_MARKER) if symbol.endswith(BPE_MARKER) and symbol != BPE_MARKER else symbol + WORD_END
    )
