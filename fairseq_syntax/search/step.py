"""One step of the search. It changes its state in place and never waits for the device, so a graph can replay it."""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import torch
from torch import Tensor

from fairseq_syntax.model.architectures.decoder import SyntaxDecoder, on_tokens
from fairseq_syntax.model.backbones.base import DecoderState
from fairseq_syntax.search.beams import choose_survivors
from fairseq_syntax.search.candidates import best_continuations
from fairseq_syntax.search.limits import force_ends


class Rules(NamedTuple):
    beam: int
    eos: int
    pad: int
    unk: int
    unk_penalty: float
    temperature: float


class Turn(NamedTuple):
    """What sets one step apart from another."""

    is_first: bool
    may_end: bool
    must_end: bool  # for the sentences that have reached their limit


class Sentences(TypedDict):
    """Every tensor in here has the sentences first."""

    members: list[DecoderState]
    tokens: Tensor  # [sentences, beam]: the last ones
    scores: Tensor  # [sentences, beam]: the sums so far
    limits: Tensor  # [sentences]: the step at which each must end
    notes: Tensor  # [sentences, a few steps, fields], which the steps overwrite in turn


class State(TypedDict):
    sentences: Sentences
    position: Tensor  # [1]: the number of steps taken


def advance(decoders: Sequence[SyntaxDecoder], state: State, rules: Rules, turn: Turn, steps: int | None) -> None:
    """Extend each hypothesis by a token. `steps` is as in `Decoder.step`."""
    sentences, position = state["sentences"], state["position"]
    width = 1 if turn.is_first else rules.beam  # at first all of a sentence's hypotheses are the same
    members = [
        member | {"own": {name: t[:, :width] for name, t in member["own"].items()}} for member in sentences["members"]
    ]
    results = [
        _predict(decoder, member, sentences["tokens"][:, :width], position, steps, rules.temperature)
        for decoder, member in zip(decoders, members, strict=True)
    ]
    log_probs, attention = results[0] if len(results) == 1 else _mean(results)
    _restrict(log_probs, rules, turn)
    if turn.must_end:
        force_ends(log_probs, sentences["limits"] <= position, rules.eos)
    scores, parents, tokens = best_continuations(log_probs, sentences["scores"][:, :width], 2 * rules.beam)
    survivors, note = choose_survivors(scores, parents, tokens, rules.eos)
    if attention is not None:
        note = torch.cat([note, attention.expand(-1, rules.beam, -1).flatten(1)], 1)
    sentences["notes"].index_copy_(1, position % sentences["notes"].size(1), note[:, None])

    torch.gather(tokens, 1, survivors, out=sentences["tokens"])
    torch.gather(scores, 1, survivors, out=sentences["scores"])
    firsts = torch.arange(0, len(tokens) * width, width, device=tokens.device)
    rows = (parents.gather(1, survivors) + firsts[:, None]).flatten()
    for kept, member in zip(sentences["members"], members, strict=True):
        for name, buffer in kept["own"].items():
            new = member["own"][name].flatten(0, 1)
            if new.data_ptr() == buffer.data_ptr():  # the step has passed it on unchanged
                new = new.clone()
            torch.index_select(new, 0, rows, out=buffer.flatten(0, 1))
    position += 1


def _predict(
    decoder: SyntaxDecoder, state: DecoderState, tokens: Tensor, position: Tensor, steps: int | None, temperature: float
) -> tuple[Tensor, Tensor | None]:
    """Return the next log-probabilities [sentences, width, vocabulary], and the attention on the source tokens."""
    features, attention = decoder.step(tokens, state, position, steps)
    logits = decoder.output_layer(features).float()
    if temperature != 1:
        logits /= temperature
    return torch.log_softmax(logits, 2, out=logits), on_tokens(attention, state["memory"])


def _mean(results: list[tuple[Tensor, Tensor | None]]) -> tuple[Tensor, Tensor | None]:
    """An ensemble's probabilities and attention are the means of its members'."""
    log_probs = torch.stack([log_probs for log_probs, _ in results]).logsumexp(0) - math.log(len(results))
    attention = [attention for _, attention in results if attention is not None]
    return log_probs, torch.stack(attention).sum(0) / len(results) if attention else None


def _restrict(log_probs: Tensor, rules: Rules, turn: Turn) -> None:
    log_probs[..., rules.pad].fill_(-torch.inf)
    if rules.unk_penalty:
        log_probs[..., rules.unk].sub_(rules.unk_penalty)
    if not turn.may_end:
        log_probs[..., rules.eos].fill_(-torch.inf)
