"""fairseq's search options as an exported model takes them. Each works, or is refused by name."""

import math
from dataclasses import fields
from numbers import Integral, Real
from typing import Any

from fairseq.dataclass.configs import GenerationConfig

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.search.limits import USUAL_LIMIT

CHOSEN_SEARCH = "chosen_search"  # in a checkpoint's `extra_state`: the options with which it won on the dev set
CHOSEN_SCORE = "chosen_score"  # and its BLEU there, with that score's signature

# The options that work: each one's type, its lowest value, and its help.
OPTIONS: dict[str, tuple[type, float | None, str]] = {
    "beam": (int, 1, "keep this many hypotheses during the search (default: 5)"),
    "nbest": (int, 1, "give this many translations of each line, with their scores"),
    "print_alignment": (bool, None, "give the source token that each target token attends to most"),
    "lenpen": (float, None, "divide a score by the length to this power; more favours long translations (default: 1)"),
    "unnormalized": (bool, None, "do not divide scores by the length"),
    "unkpen": (float, None, "subtract this from the score of the unknown word"),
    "max_len_a": (float, 0, "allow this many tokens for each source token, besides --max-len-b"),
    "max_len_b": (
        int,
        0,
        "allow this many tokens (default: {max_len_b}, and {max_len_a} for each source token)".format(**USUAL_LIMIT),
    ),
    "min_len": (int, 0, "write at least this many tokens (default: 1)"),
    "match_source_len": (bool, None, "write as many tokens as the source has"),
    "no_repeat_ngram_size": (int, 0, "never write a sequence of this many tokens twice"),
    "temperature": (float, 0, "divide the logits by this (default: 1)"),
    "sampling": (bool, None, "draw tokens at random instead of searching"),
    "sampling_topk": (int, -1, "with --sampling, draw from this many likeliest tokens"),
    "sampling_topp": (float, -1, "with --sampling, draw from the likeliest tokens that have this much probability"),
    "diverse_beam_groups": (int, -1, "split the beam into this many groups, which avoid each other's tokens"),
    "diverse_beam_strength": (float, 0, "make the groups avoid each other this strongly (default: 0.5)"),
    "diversity_rate": (float, -1, "penalize the continuations of one hypothesis by their rank, times this"),
}
WITHOUT_EFFECT = ("no_early_stop", "no_beamable_mm")  # in fairseq too
DEFAULTS = {field.name: field.default for field in fields(GenerationConfig)}
ELSEWHERE = {
    "constraints": "fairseq-interactive",
    "score_reference": "fairseq-generate",
    "prefix_size": "fairseq-generate",
    "lm_path": "fairseq-generate",
}


def search_config(options: dict[str, Any]) -> GenerationConfig:
    """Return fairseq's config of these options, after checking each one and how they go together."""
    if options.get("print_alignment") == "soft":
        raise InputError("print_alignment='soft' is not available here. Give True, or use fairseq-generate.")
    options = options | {"print_alignment": bool(options.get("print_alignment"))}
    for name, value in options.items():
        if name in OPTIONS:
            _check_value(name, value)
        elif name not in DEFAULTS:
            raise InputError(f"{name} is no search option. Choose from {', '.join(OPTIONS)}.")
        elif name not in WITHOUT_EFFECT and value != DEFAULTS[name]:
            advice = f"Use {ELSEWHERE[name]} with the data-bin for that." if name in ELSEWHERE else "Leave it out."
            raise InputError(f"the search option {name} is not available for an exported model. {advice}")
    config = GenerationConfig(**options | {"print_alignment": "hard" if options["print_alignment"] else None})
    _check_together(config)
    return config


def check_vocabulary(config: GenerationConfig, size: int) -> None:
    """fairseq's other searches take more candidates at a step than a tiny target dictionary has."""
    if config.sampling_topk > size:
        raise InputError(f"sampling_topk is over the {size} tokens that this model can write. Lower it.")
    if (config.diverse_beam_groups > 0 or config.diversity_rate > -1) and 2 * config.beam >= size:
        raise InputError(
            f"a diverse beam must be under half of the {size} tokens that this model can write. Lower beam."
        )


def _check_value(name: str, value: Any) -> None:
    kind, lowest, _ = OPTIONS[name]
    if kind is bool:
        return
    if not isinstance(value, Integral if kind is int else Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a {'whole ' * (kind is int)}number, not {value!r}.")
    if lowest is not None and float(value) < lowest:
        raise InputError(f"{name} must be at least {lowest}, not {value}.")


def _check_together(config: GenerationConfig) -> None:
    strategies = {
        "sampling": config.sampling,
        "diverse_beam_groups": config.diverse_beam_groups > 0,
        "match_source_len": config.match_source_len,
        "diversity_rate": config.diversity_rate > -1,
    }
    if len(chosen := [name for name, is_on in strategies.items() if is_on]) > 1:
        raise InputError(f"{' and '.join(chosen)} are different searches. Give one of them.")
    for name in ("sampling_topk", "sampling_topp"):
        if getattr(config, name) >= 0 and not config.sampling:
            raise InputError(f"{name} shapes sampling. Give sampling too.")
    if config.nbest > config.beam:
        raise InputError(f"nbest is {config.nbest}, but a beam of {config.beam} finds no more than that. Raise beam.")
    if config.diverse_beam_groups > 0 and config.beam % config.diverse_beam_groups:
        raise InputError(f"diverse_beam_groups must divide the beam of {config.beam}.")
    if config.temperature == 0:
        raise InputError("temperature must be above 0. For the likeliest token at each step, give a beam of 1.")
