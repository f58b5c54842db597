"""A stock fairseq Transformer's settings and weights, under the names that they have in `transformer_baseline`."""

import copy
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import torch
from fairseq import models
from fairseq.models.transformer import TransformerModel
from fairseq.tasks import FairseqTask
from torch import Tensor, nn

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.model.architectures.options import ModelConfig, as_flag, update
from fairseq_syntax.model.backbones.transformer.config import PretrainedVariants, TransformerConfig
from fairseq_syntax.model.backbones.transformer.layers import ACTIVATIONS
from fairseq_syntax.model.backbones.transformer.positions import FAIRSEQ_FIRST

STOCK_TRANSFORMERS = ("transformer", "transformer_align")  # fairseq's models, each with several --arch
LACKING = (
    "adaptive_input",
    "adaptive_softmax_cutoff",
    "base_layers",
    "cross_self_attention",
    "no_cross_attention",
    "quant_noise_pq",
    "quant_noise_scalar",
    "scale_attn",
    "scale_fc",
    "scale_heads",
    "scale_resids",
    "encoder_xformers_att_config",
    "decoder_xformers_att_config",
)


def build_stock(config: ModelConfig, weights: dict[str, Tensor], task: FairseqTask, path: Path) -> TransformerModel:
    """Have fairseq build and load the model, because it fills in defaults and updates older checkpoints' names."""
    for name in LACKING:
        if value := getattr(config, name, None):
            raise _lacking(path, name, value)
    config = copy.deepcopy(config)
    update(config, {"encoder_embed_path": None, "decoder_embed_path": None})  # the weights hold them
    model = models.build_model(config, task, from_checkpoint=True)
    try:
        model.load_state_dict(weights)
    except RuntimeError as error:
        cause = str(error).splitlines()[1].strip()
        raise InputError(f"{path} has weights that no stock Transformer has ({cause}) Name another.") from None
    if str(model.cfg.activation_fn) not in ACTIVATIONS:
        raise _lacking(path, "activation_fn", model.cfg.activation_fn)
    if model.decoder.project_out_dim is not None:
        raise _lacking(path, "decoder_output_dim", model.decoder.output_embed_dim)
    if model.cfg.decoder.normalize_before and model.decoder.layer_norm is None:
        raise _lacking(path, "no_decoder_final_norm", True)
    return model


def _lacking(path: Path, name: str, value: object) -> InputError:
    return InputError(
        f"{path} was trained with {as_flag(name, value)}, which our Transformer lacks. "
        "Use a base model without it, or put this one in an ensemble with a syntax model."
    )


def stock_settings(model: TransformerModel) -> dict[str, Any]:
    """Return a value for each field of our config. All but a few fields have fairseq's name and meaning."""
    stock = model.cfg
    settings = asdict(PretrainedVariants()) | {
        "fairseq_sinusoids": True,
        "activation_fn": str(stock.activation_fn),
        "activation_dropout": stock.activation_dropout or stock.relu_dropout or 0.0,
    }
    for side, half in (("encoder", model.encoder), ("decoder", model.decoder)):
        is_learned = isinstance(half.embed_positions, nn.Embedding)
        settings[f"{side}_positions"] = len(half.embed_positions.weight) - FAIRSEQ_FIRST if is_learned else None
        settings[f"{side}_layers"] = len(half.layers)  # fewer than it began with, if it was pruned
    return {
        field.name: getattr(stock, field.name) for field in fields(TransformerConfig) if field.name not in settings
    } | settings


def stock_weights(model: TransformerModel) -> dict[str, Tensor]:
    """Return the stock weights under our names.

    Projections that share their input are one matrix in our model, so their weights are stacked.
    """
    encoder, decoder = model.eval().encoder, model.decoder  # in training, layer drop would hide some layers
    stacks: dict[str, list[nn.Module]] = {
        "encoder.backbone.to_keys": [layer.encoder_attn.k_proj for layer in decoder.layers],
        "encoder.backbone.to_values": [layer.encoder_attn.v_proj for layer in decoder.layers],
        "decoder.output_projection": [decoder.output_projection],
    }
    weights = {"decoder.output_projection.bias": torch.zeros(len(decoder.dictionary))}
    for side, half in (("encoder", encoder), ("decoder", decoder)):
        stacks[f"{side}.embed_tokens"] = [half.embed_tokens]
        for name, norm in (("embedding_norm", half.layernorm_embedding), ("norm", half.layer_norm)):
            if norm is not None:
                stacks[f"{side}.backbone.{name}"] = [norm]
        if isinstance(half.embed_positions, nn.Embedding):
            weights[f"{side}.backbone.add_positions.weight"] = half.embed_positions.weight[FAIRSEQ_FIRST:]
        for index, layer in enumerate(half.layers):
            stacks |= {f"{side}.backbone.layers.{index}.{name}": stack for name, stack in _stacks(layer, side).items()}
    for name, stack in stacks.items():
        for kind, _ in stack[0].named_parameters():
            weights[f"{name}.{kind}"] = torch.cat([module.get_parameter(kind) for module in stack])
    return {name: weight.detach() for name, weight in weights.items()}


def _stacks(layer: Any, side: str) -> dict[str, list[nn.Module]]:
    """Map each module of our layer to the modules of the stock layer that it is made of."""
    attention = layer.self_attn
    stacks = {
        "to_queries_keys_values": [attention.q_proj, attention.k_proj, attention.v_proj],
        "from_self": [attention.out_proj],
        "feed_forward.0": [layer.fc1],
        "feed_forward.3": [layer.fc2],
    }
    norms = [layer.self_attn_layer_norm, layer.final_layer_norm]
    if side == "decoder":
        stacks |= {"to_queries": [layer.encoder_attn.q_proj], "from_source": [layer.encoder_attn.out_proj]}
        norms.insert(1, layer.encoder_attn_layer_norm)
    return stacks | {f"norms.{index}": [norm] for index, norm in enumerate(norms)}
