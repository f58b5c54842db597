"""One table for each family: its settings and its weights, under the names that our Transformer has for them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.hugging_face.hub import plain_config

SIDES = ("encoder", "decoder")
SAME_SIZES = ("encoder_layers", "decoder_layers", "encoder_attention_heads", "decoder_attention_heads")
SAME_RATES = ("dropout", "attention_dropout", "activation_dropout")  # BART's names for these are ours
ACTIVATIONS = {  # theirs, and ours
    "relu": "relu",
    "gelu": "gelu",
    "gelu_new": "gelu_accurate",
    "gelu_fast": "gelu_accurate",
    "gelu_pytorch_tanh": "gelu_accurate",
    "silu": "silu",
    "swish": "silu",
    "tanh": "tanh",
    "linear": "linear",
}


@dataclass(frozen=True)
class Family:
    """In the names of weights, {side} is encoder or decoder, and {layer} a layer's number.

    Our modules are named from within the backbone. One that stands for several of theirs stacks them, and a name
    that a model lacks is passed over.
    """

    read: Callable[[Any], dict[str, Any]]  # our settings, from their config
    modules: dict[str, tuple[str, ...]]
    variant: dict[str, bool] = field(default_factory=dict)  # our settings that all its models have
    unused_positions: int = 0  # the first rows of its learned positions
    # From their config, the factor on each of their modules whose name ends so.
    factors: Callable[[Any], dict[str, float]] = lambda config: {}
    language_tag: str = ""  # a regular expression for the tokens that name languages, with the code as a group
    tags_both_sides: bool = False  # or else the target's tag goes before the source

    def settings(self, config: Any) -> dict[str, Any]:
        return self.read(config) | self.variant


def _on_both_sides(**values: Any) -> dict[str, Any]:
    return {f"{side}_{name}": value for side in SIDES for name, value in values.items()}


def _activation(name: str) -> str:
    if name not in ACTIVATIONS:
        raise InputError(f"the base model has the activation {name}, which our Transformer lacks. Name another model.")
    return ACTIVATIONS[name]


def _bart_settings(config: Any) -> dict[str, Any]:
    """Their layer drop is left out, since it would keep training out of CUDA graphs."""
    return {
        **{name: getattr(config, name) for name in SAME_SIZES},
        **{name: float(getattr(config, name)) for name in SAME_RATES},
        **{f"{side}_ffn_embed_dim": getattr(config, f"{side}_ffn_dim") for side in SIDES},
        **_on_both_sides(embed_dim=config.d_model, positions=config.max_position_embeddings),
        "activation_fn": _activation(config.activation_function),
        "no_scale_embedding": not config.scale_embedding,
    }


def bart_options(settings: dict[str, Any]) -> dict[str, Any]:
    """Return their config's values for our settings. It undoes `_bart_settings`, but for the number of positions."""
    theirs = {ours: name for name, ours in reversed(ACTIVATIONS.items())} | {"gelu_fast": "gelu_new"}
    return {
        **{name: settings[name] for name in (*SAME_SIZES, *SAME_RATES)},
        **{f"{side}_ffn_dim": settings[f"{side}_ffn_embed_dim"] for side in SIDES},
        "d_model": settings["encoder_embed_dim"],
        "activation_function": theirs[settings["activation_fn"]],
        "scale_embedding": not settings["no_scale_embedding"],
    }


def _t5_settings(config: Any) -> dict[str, Any]:
    if config.layer_norm_epsilon != 1e-6:
        raise InputError(f"the base model's norms add {config.layer_norm_epsilon}, and ours 1e-6. Name another model.")
    return {
        **_on_both_sides(embed_dim=config.d_model, attention_heads=config.num_heads, ffn_embed_dim=config.d_ff),
        **dict.fromkeys(SAME_RATES, float(config.dropout_rate)),
        "encoder_layers": config.num_layers,
        "decoder_layers": config.num_decoder_layers,
        "attention_head_dim": config.d_kv,
        "activation_fn": _activation(config.dense_act_fn),
        "gated_feed_forward": config.is_gated_act,
        "relative_buckets": config.relative_attention_num_buckets,
        "relative_max_distance": config.relative_attention_max_distance,
        "no_scale_embedding": not getattr(config, "scale_decoder_outputs", False),
    }


def _t5_factors(config: Any) -> dict[str, float]:
    """T5 does not divide its attention's logits, as we do. Where we multiply the embeddings, it divides the output."""
    tables = config.d_model**-0.5 if getattr(config, "scale_decoder_outputs", False) else 1.0
    return {".q": math.sqrt(config.d_kv), "embed_tokens": tables, "lm_head": tables}


def _in_layers(start: str, modules: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    """Put the layer's own name before each name. The encoder has the keys and values of all the decoder's layers."""
    return {
        ours if ours in ("to_keys", "to_values") else "layers.{layer}." + ours: tuple(start + name for name in theirs)
        for ours, theirs in modules.items()
    }


# {last} is the place of the feed-forward net among a layer's parts: 1 in the encoder, and 2 in the decoder.
BART_MODULES = {
    "add_positions": ("model.{side}.embed_positions",),
    "embedding_norm": ("model.{side}.layernorm_embedding",),
    "norm": ("model.{side}.layer_norm",),
    **_in_layers(
        "model.{side}.layers.{layer}.",
        {
            "to_queries_keys_values": ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
            "from_self": ("self_attn.out_proj",),
            "norms.0": ("self_attn_layer_norm",),
            "to_queries": ("encoder_attn.q_proj",),
            "to_keys": ("encoder_attn.k_proj",),
            "to_values": ("encoder_attn.v_proj",),
            "from_source": ("encoder_attn.out_proj",),
            "norms.1": ("encoder_attn_layer_norm",),
            "feed_forward.0": ("fc1",),
            "feed_forward.3": ("fc2",),
            "norms.{last}": ("final_layer_norm",),
        },
    ),
}
T5_MODULES = {
    "relative_bias": ("{side}.block.0.layer.0.SelfAttention.relative_attention_bias",),
    "norm": ("{side}.final_layer_norm",),
    **_in_layers(
        "{side}.block.{layer}.layer.",
        {
            "to_queries_keys_values": ("0.SelfAttention.q", "0.SelfAttention.k", "0.SelfAttention.v"),
            "from_self": ("0.SelfAttention.o",),
            "norms.0": ("0.layer_norm",),
            "to_queries": ("1.EncDecAttention.q",),
            "to_keys": ("1.EncDecAttention.k",),
            "to_values": ("1.EncDecAttention.v",),
            "from_source": ("1.EncDecAttention.o",),
            "norms.1": ("1.layer_norm",),
            "feed_forward.0": tuple("{last}.DenseReluDense." + name for name in ("wi", "wi_0", "wi_1")),
            "feed_forward.3": ("{last}.DenseReluDense.wo",),
            "norms.{last}": ("{last}.layer_norm",),
        },
    ),
}
NORMS_FIRST = _on_both_sides(normalize_before=True)
_WITH_SINUSOIDS = {ours: theirs for ours, theirs in BART_MODULES.items() if ours != "add_positions"}

MARIAN = Family(_bart_settings, _WITH_SINUSOIDS, language_tag=r">>([\w-]+)<<")
M2M_100 = Family(
    _bart_settings,
    _WITH_SINUSOIDS,
    NORMS_FIRST | {"fairseq_sinusoids": True},
    language_tag=r"__([a-z]{2,3})__|([a-z]{3}_[A-Z][a-z]{3})",  # M2M-100's, and NLLB's
    tags_both_sides=True,
)
BART = Family(
    _bart_settings, BART_MODULES, _on_both_sides(learned_pos=True) | {"layernorm_embedding": True}, unused_positions=2
)
MBART = replace(BART, variant=BART.variant | NORMS_FIRST, language_tag=r"([a-z]{2}_[A-Z]{2})", tags_both_sides=True)
T5 = Family(
    _t5_settings,
    T5_MODULES,
    NORMS_FIRST | dict.fromkeys(("rms_norm", "no_layer_biases", "no_token_positional_embeddings"), True),
    factors=_t5_factors,
    language_tag=r"<2([\w-]+)>",  # MADLAD's
)
PEGASUS = Family(_bart_settings, _WITH_SINUSOIDS, NORMS_FIRST)  # models of --size strong are exported as this
FAMILIES = {"marian": MARIAN, "m2m_100": M2M_100, "bart": BART, "mbart": MBART, "t5": T5, "mt5": T5}  # by model type


def family_of(name: Path) -> Family:
    if (kind := str(plain_config(name).get("model_type"))) not in FAMILIES:
        raise InputError(
            f"{name} is a model of the type {kind}, which does not fit our Transformer. "
            f"Name one of the type {', '.join(FAMILIES)}."
        )
    return FAMILIES[kind]
