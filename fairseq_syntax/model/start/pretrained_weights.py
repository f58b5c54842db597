"""Moving weights between a model of `transformers` and our Transformer, in both directions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from fairseq_syntax.common.hugging_face.families import SIDES, Family
from fairseq_syntax.corpus.text.pretrained.vocabulary import NO_ROW
from fairseq_syntax.model.architectures.decoder import NEVER

OUTPUT_BIAS = "decoder.output_projection.bias"
Rows = tuple[Sequence[int], Sequence[int]]  # for each token of our source and target, their row or NO_ROW


class WeightPart(NamedTuple):
    theirs: Tensor  # it shares its memory with their model
    factor: float  # ours is this many times theirs


def sharing_of(model: Any) -> dict[str, bool]:
    """Return our settings for the tables that are tied in their model. Its config does not always say so."""
    source, target, output = (table.weight.data_ptr() for table in _tables(model).values())
    return {
        "share_all_embeddings": source == target == output,
        "share_input_embeddings": source == target,
        "share_decoder_input_output_embed": target == output,
    }


def take_weights(model: Any, family: Family, rows: Rows) -> dict[str, Tensor]:
    """Return their model's weights under our names."""
    weights = {
        name: torch.cat([part.theirs * part.factor for part in parts]) for name, parts in _stacks(model, family).items()
    }
    tied: dict[int, Tensor] = {}  # a large vocabulary is not copied thrice
    for name, (table, factor), places in _with_rows(model, family, rows):
        if table.data_ptr() not in tied:
            tied[table.data_ptr()] = table[places].mul_(factor)
            tied[table.data_ptr()][places == NO_ROW] = NEVER if name == OUTPUT_BIAS else 0
        weights[name] = tied[table.data_ptr()]
    return weights


def give_weights(weights: dict[str, Tensor], model: Any, family: Family, rows: Rows) -> None:
    """Write our weights into their model."""
    for name, parts in _stacks(model, family).items():
        for part, ours in zip(parts, weights[name].chunk(len(parts)), strict=True):
            part.theirs.copy_(ours / part.factor)
    for name, (table, factor), places in _with_rows(model, family, rows):
        table[places[places != NO_ROW]] = weights[name][places != NO_ROW] / factor


def _tables(model: Any) -> dict[str, Any]:
    return {
        "encoder.embed_tokens": model.get_encoder().embed_tokens,
        "decoder.embed_tokens": model.get_decoder().embed_tokens,
        "decoder.output_projection": model.lm_head,
    }


def _with_rows(model: Any, family: Family, rows: Rows) -> list[tuple[str, WeightPart, Tensor]]:
    """List the weights that have a row for each token, each with their rows in our order."""
    factors, (source, target) = family.factors(model.config), map(torch.tensor, rows)
    found = [
        (f"{name}.weight", WeightPart(table.weight.data, factors.get(ending, 1.0)), places)
        for (name, table), ending, places in zip(
            _tables(model).items(), ("embed_tokens", "embed_tokens", "lm_head"), (source, target, target), strict=True
        )
    ]
    bias = getattr(model, "final_logits_bias", torch.zeros(1, len(model.lm_head.weight)))[0]
    return [*found, (OUTPUT_BIAS, WeightPart(bias, 1.0), target)]


def _stacks(model: Any, family: Family) -> dict[str, list[WeightPart]]:
    """Map each other weight of ours to the parts that it is stacked from."""
    theirs, factors, settings = model.state_dict(), family.factors(model.config), family.settings(model.config)
    stacks: dict[str, dict[str, WeightPart]] = {}  # the parts by their names, since some come up with each layer
    for last, side in enumerate(SIDES, 1):
        for layer in range(settings[f"{side}_layers"]):
            place = {"side": side, "layer": layer, "last": last}
            for ours, modules in family.modules.items():
                owner = "encoder" if ours in ("to_keys", "to_values") else side
                first = family.unused_positions if ours == "add_positions" else 0
                for module in (module.format(**place) for module in modules):
                    factor = next((factor for ending, factor in factors.items() if module.endswith(ending)), 1.0)
                    for kind in (kind for kind in ("weight", "bias") if f"{module}.{kind}" in theirs):
                        parts = stacks.setdefault(f"{owner}.backbone.{ours.format(**place)}.{kind}", {})
                        parts[module] = WeightPart(theirs[f"{module}.{kind}"][first:], factor)
    return {name: list(parts.values()) for name, parts in stacks.items()}
