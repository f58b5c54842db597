"""A model for CTranslate2, with its subword models and the lines that run it."""

import base64
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fairseq_syntax.common.extras import import_extra
from fairseq_syntax.corpus.text.fast_tokenizer import FastTokenizer
from fairseq_syntax.corpus.text.words import SENTENCEPIECE_MARKER
from fairseq_syntax.export.engines.plain import POSITIONS, PlainTransformer
from fairseq_syntax.export.engines.usage import Usage
from fairseq_syntax.export.translator import BEAM
from fairseq_syntax.model.architectures.decoder import NEVER
from fairseq_syntax.model.backbones.transformer.config import TransformerConfig
from fairseq_syntax.model.backbones.transformer.halves import make_positions
from fairseq_syntax.model.backbones.transformer.layers import attention_dim
from fairseq_syntax.model.start.pretrained_weights import OUTPUT_BIAS

ACTIVATIONS = {"relu": "RELU", "gelu": "GELU", "silu": "SWISH", "tanh": "Tanh"}
ACTIVATIONS |= dict.fromkeys(("gelu_accurate", "gelu_fast"), "GELUTanh")


def write_for_ctranslate2(model: PlainTransformer, folder: Path, quantize: str | None) -> Usage:
    specs, config = import_extra("ctranslate2.specs", "ctranslate2"), TransformerConfig(**model.settings)
    if config.activation_fn not in ACTIVATIONS:
        raise model.refusal("activation_fn")
    if config.relative_buckets and not config.no_token_positional_embeddings:
        raise model.refusal("relative_buckets")
    if config.encoder_embed_dim != config.decoder_embed_dim:
        raise model.refusal("decoder_embed_dim")
    halves = [
        half(
            model.settings[f"{side}_layers"],
            model.settings[f"{side}_attention_heads"],
            pre_norm=model.settings[f"{side}_normalize_before"],
            activation=getattr(specs.Activation, ACTIVATIONS[config.activation_fn]),
            layernorm_embedding=config.layernorm_embedding,
            relative_attention_bias=bool(config.relative_buckets),
            ffn_glu=config.gated_feed_forward,
            rms_norm=config.rms_norm,
        )
        for side, half in (("encoder", specs.TransformerEncoderSpec), ("decoder", specs.TransformerDecoderSpec))
    ]
    for side, half in zip(("encoder", "decoder"), halves, strict=True):
        _fill_half(half, side, config, model.weights)
    halves[1].projection.weight = model.weights["decoder.output_projection.weight"]
    halves[1].projection.bias = model.weights[OUTPUT_BIAS].clone()

    spec, opening = specs.TransformerSpec(*halves), config.tokens_before_target.split() or ["</s>"]
    if opening[0] == "<pad>":  # Marian had no such token in training, so it may not have learned to avoid it
        halves[1].projection.bias[model.task.tgt_dict.pad()] = NEVER
    spec.config.decoder_start_token = opening[0]
    spec.register_source_vocabulary(_as_its_tokenizer_spells(model.task.src_dict.symbols, model.source.tokenizer_json))
    spec.register_target_vocabulary(_as_its_tokenizer_spells(model.task.tgt_dict.symbols, model.target.tokenizer_json))
    spec.validate()
    spec.optimize(quantization=quantize)
    spec.save(str(folder))
    return _usage(model, folder, opening[1:])


def _fill_half(half: Any, side: str, config: TransformerConfig, weights: dict[str, Tensor]) -> None:
    def fill(spec: Any, name: str, rows: slice = slice(None), attributes: tuple[str, str] = ("weight", "bias")) -> None:
        for attribute, kind in zip(attributes, ("weight", "bias"), strict=True):
            if (weight := weights.get(f"{side}.backbone.{name}.{kind}")) is not None:
                setattr(spec, attribute, weight[rows])

    def fill_norm(spec: Any, name: str) -> None:
        fill(spec, name, attributes=("gamma", "beta"))

    (half.embeddings[0] if side == "encoder" else half.embeddings).weight = weights[f"{side}.embed_tokens.weight"]
    half.scale_embeddings = not config.no_scale_embedding
    if not config.relative_buckets:
        half.position_encodings.encodings = _position_table(side, config, weights)
    for theirs, ours in (("layer_norm", "norm"), ("layernorm_embedding", "embedding_norm")):
        fill_norm(getattr(half, theirs, None), ours)
    inner, hidden = attention_dim(config, side), getattr(config, f"{side}_ffn_embed_dim")
    for index, layer in enumerate(half.layer):
        name, attentions = f"layers.{index}", [layer.self_attention, *([layer.attention] if side == "decoder" else [])]
        for number, block in enumerate([*attentions, layer.ffn]):
            fill_norm(block.layer_norm, f"{name}.norms.{number}")
        for attention in attentions:
            attention.queries_scale = (inner / getattr(config, f"{side}_attention_heads")) ** -0.5
        fill(layer.self_attention.linear[0], f"{name}.to_queries_keys_values")
        fill(layer.self_attention.linear[1], f"{name}.from_self")
        fill(layer.ffn.linear_0, f"{name}.feed_forward.0", slice(hidden))
        fill(layer.ffn.linear_1, f"{name}.feed_forward.3")
        if config.gated_feed_forward:
            fill(layer.ffn.linear_0_noact, f"{name}.feed_forward.0", slice(hidden, None))
        if config.relative_buckets:
            layer.self_attention.relative_attention_bias = weights[f"{side}.backbone.relative_bias.weight"]
            layer.self_attention.relative_attention_max_distance = np.int32(config.relative_max_distance)
        if side == "decoder":
            fill(layer.attention.linear[0], f"{name}.to_queries")
            fill(layer.attention.linear[2], f"{name}.from_source")
            for kind, stacked in _keys_and_values(weights, slice(index * inner, (index + 1) * inner)):
                setattr(layer.attention.linear[1], kind, stacked)


def _keys_and_values(weights: dict[str, Tensor], rows: slice) -> Iterator[tuple[str, Tensor]]:
    for kind in (kind for kind in ("weight", "bias") if f"encoder.backbone.to_keys.{kind}" in weights):
        yield kind, torch.cat([weights[f"encoder.backbone.{name}.{kind}"][rows] for name in ("to_keys", "to_values")])


def _position_table(side: str, config: TransformerConfig, weights: dict[str, Tensor]) -> Tensor:
    if (learned := weights.get(f"{side}.backbone.add_positions.weight")) is not None:
        return learned[torch.arange(max(POSITIONS, len(learned))).clamp(max=len(learned) - 1)]
    return make_positions(config, side)(torch.zeros(1, POSITIONS, config.encoder_embed_dim), 0)[0]


def _as_its_tokenizer_spells(symbols: list[str], description: str | None) -> list[str]:
    if not description:
        return symbols
    tokenizer = FastTokenizer(description)
    own = {tokenizer.spelling(token): token for token in tokenizer.tokenizer.get_vocab()}
    return [own.get(symbol, symbol) for symbol in symbols]


def _usage(model: PlainTransformer, folder: Path, forced: list[str]) -> Usage:
    source, usage = model.source, Usage(model.source, model.target, ["ctranslate2"], ["import ctranslate2"])
    in_pieces = any(symbol.startswith(SENTENCEPIECE_MARKER) for symbol in model.task.tgt_dict.symbols)
    cut, joined = "line.split()", f'"".join(tokens).replace("{SENTENCEPIECE_MARKER}", " ")'
    joined = joined if in_pieces else '(" ".join(tokens) + " ").replace("@@ ", "")'
    if source.tokenizer_json:
        (folder / "tokenizer.json").write_text(
            FastTokenizer(source.tokenizer_json).tokenizer.to_str(), encoding="utf-8"
        )
        usage.needs(
            '"tokenizers<1"', "import tokenizers", 'pieces = tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json")'
        )
        cut, joined = "pieces.encode(line, add_special_tokens=False).tokens", "pieces.decoder.decode(tokens)"
    elif source.sentencepiece_model:
        (folder / "source.spm").write_bytes(base64.b64decode(source.sentencepiece_model))
        usage.needs(
            "sentencepiece",
            "import sentencepiece",
            'pieces = sentencepiece.SentencePieceProcessor(f"{folder}/source.spm")',
        )
        cut = "pieces.encode(line, out_type=str)"
        if model.target.sentencepiece_model:  # it also joins bytes into characters
            (folder / "target.spm").write_bytes(base64.b64decode(model.target.sentencepiece_model))
            usage.setup.append('target_pieces = sentencepiece.SentencePieceProcessor(f"{folder}/target.spm")')
            joined = f'target_pieces.decode_pieces(tokens).replace("{SENTENCEPIECE_MARKER}", " ")'
    elif source.bpe_codes:
        (folder / "source.bpe").write_text(source.bpe_codes, encoding="utf-8")
        usage.needs(
            "subword-nmt",
            "from subword_nmt.apply_bpe import BPE",
            'bpe = BPE(open(f"{folder}/source.bpe", encoding="utf-8"))',
        )
        cut = "bpe.segment_tokens(line.split())"
    before, after = (model.settings[f"tokens_{place}_source"].split() for place in ("before", "after"))
    search = (
        f"beam_size={BEAM}, length_penalty={model.search.get('lenpen', 1.0)}, "
        "max_input_length=0, max_decoding_length=limit"
    )
    usage.setup.append("translator = ctranslate2.Translator(folder)")
    usage.body = [
        f"sources = [{f'{before} + ' * bool(before)}{cut} + {['</s>', *after]} for line in lines]",
        usage.limit(model.search, "max(map(len, sources))"),
        f"results = translator.translate_batch(sources, {f'[{forced}] * len(sources), ' * bool(forced)}{search})",
        f"found = [result.hypotheses[0]{f'[{len(forced)}:]' * bool(forced)} for result in results]",
        f"lines = [{joined} for tokens in found]",
    ]
    return usage
