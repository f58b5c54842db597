"""fairseq's generator with our search inside. It waits for the device once a step, to see which hypotheses end."""

import math
from typing import Any

import numpy as np
import torch
from fairseq.search import BeamSearch
from fairseq.sequence_generator import SequenceGenerator, SequenceGeneratorWithAlignment
from torch import Tensor

from fairseq_syntax.errors import InputError
from fairseq_syntax.kernels.dropout import Dropout
from fairseq_syntax.kernels.packing import packing_in_use
from fairseq_syntax.models.model import SyntaxModel
from fairseq_syntax.search.beams import Beams, Ended
from fairseq_syntax.search.candidates import best_continuations
from fairseq_syntax.search.member import Member
from fairseq_syntax.search.steps import Moves

Hypothesis = dict[str, Tensor]
# Expect this many steps for each source token, and this many more. A longer translation only makes a cache grow.
EXPECTED_STEPS = (2, 10)


class Generator(SequenceGenerator):
    def _generate(
        self,
        sample: dict[str, Any],
        prefix_tokens: Tensor | None = None,
        constraints: Tensor | None = None,
        bos_token: int | None = None,
    ) -> list[list[Hypothesis]]:
        if prefix_tokens is not None or constraints is not None or not self._has_every_option():
            return super()._generate(sample, prefix_tokens, constraints, bos_token)
        return self._search(sample["net_input"], self.eos if bos_token is None else bos_token)

    def _has_every_option(self) -> bool:
        return (
            type(self.search) is BeamSearch
            and not (self.repeat_ngram_blocker or self.lm_model or self.match_source_len)
            and self.token_indices_to_suppress is None
            and self.vocab_size > 2 * self.beam_size
            and all(isinstance(model, SyntaxModel) for model in self.model.models)
            and not any(module.rate for module in self.model.modules() if isinstance(module, Dropout))
        )

    def _search(self, net_input: dict[str, Any], first_token: int) -> list[list[Hypothesis]]:
        source = net_input["src_tokens"]
        last_step = min(int(self.max_len_a * source.size(1) + self.max_len_b), self.max_len - 1)
        if self.min_len > last_step:
            raise InputError(f"--min-len {self.min_len} is over the limit of {last_step} tokens. Raise --max-len-b.")
        expected_steps = min(EXPECTED_STEPS[0] * source.size(1) + EXPECTED_STEPS[1], last_step + 1)
        packing = packing_in_use()
        members = [Member(model, net_input, expected_steps * self.beam_size, packing) for model in self.model.models]
        beams, attention = Beams(len(source), self.beam_size, self.eos), []
        tokens, scores = source.new_full((len(source), 1), first_token), source.new_zeros(len(source), 1).float()
        for step in range(last_step + 1):
            log_probs, step_attention = self._predict(members, tokens)
            attention += [] if step_attention is None else [step_attention.flatten(0, 1)]
            self._restrict(log_probs, may_end=step >= self.min_len, must_end=step == last_step)
            best = best_continuations(log_probs, scores, 2 * self.beam_size)
            totals, parents, words = torch.stack([part.double() for part in best]).cpu().numpy()
            going_on = beams.extend(totals, parents.astype(np.int64), words.astype(np.int64), step == last_step)
            if going_on is None:
                break
            tokens, scores, *indices = (_to_device(array, source.device) for array in going_on)
            for member in members:
                member.move(Moves(*indices))
        if not all(beams.ended):
            raise InputError("the model's scores are not finite. Its training has diverged, or --fp16 overflows.")
        return self._hypotheses(beams.ended, torch.cat(attention) if attention else None, source.device)

    def _predict(self, members: list[Member], tokens: Tensor) -> tuple[Tensor, Tensor | None]:
        """An ensemble's probabilities and attention are the means of its members'."""
        results = [member.step(tokens, self.temperature) for member in members]
        if len(results) == 1:
            return results[0]
        log_probs = torch.stack([log_probs for log_probs, _ in results]).logsumexp(0) - math.log(len(results))
        attention = [attention for _, attention in results if attention is not None]
        return log_probs, torch.stack(attention).sum(0) / len(results) if attention else None

    def _restrict(self, log_probs: Tensor, may_end: bool, must_end: bool) -> None:
        log_probs[..., self.pad].fill_(-torch.inf)
        log_probs[..., self.unk].sub_(self.unk_penalty)
        if must_end:
            log_probs[..., : self.eos].fill_(-torch.inf)
            log_probs[..., self.eos + 1 :].fill_(-torch.inf)
        if not may_end:
            log_probs[..., self.eos].fill_(-torch.inf)

    def _hypotheses(
        self, ended: list[list[Ended]], attention: Tensor | None, device: torch.device
    ) -> list[list[Hypothesis]]:
        """Return the hypotheses in fairseq's form, each sentence's best first.

        `attention` has the rows of all steps.
        """
        ranked = [sorted(sentence, key=self._score, reverse=True) for sentence in ended]
        paths = [path for sentence in ranked for path in sentence]

        def on_device(arrays: list[np.ndarray], dtype: type) -> tuple[Tensor, ...]:
            return _to_device(np.concatenate(arrays).astype(dtype), device).split([len(array) for array in arrays])

        columns = zip(
            on_device([path.tokens for path in paths], np.int64),
            _to_device(np.array([self._score(path) for path in paths]), device).unbind(),
            on_device([np.diff(path.scores, prepend=0) for path in paths], np.float32),
            on_device([path.rows for path in paths], np.int64),
            strict=True,
        )
        hypotheses = (
            {
                "tokens": tokens,
                "score": score,
                "positional_scores": token_scores,
                "attention": torch.empty(0) if attention is None else attention.index_select(0, rows).T,
                "alignment": torch.empty(0),
            }
            for tokens, score, token_scores, rows in columns
        )
        return [[next(hypotheses) for _ in sentence] for sentence in ranked]

    def _score(self, path: Ended) -> float:
        return path.scores[-1] / len(path.tokens) ** (self.len_penalty if self.normalize_scores else 0)


class AligningGenerator(SequenceGeneratorWithAlignment, Generator):
    """For --print-alignment: fairseq makes alignments of the attention that our search returns."""


def _to_device(array: np.ndarray, device: torch.device) -> Tensor:
    """Copy an array to the device without waiting for the copy. Scores become float32."""
    tensor = torch.from_numpy(array)
    return (tensor.float() if tensor.is_floating_point() else tensor).to(device, non_blocking=True)


def with_our_search(args: Any, options: dict[str, Any]) -> dict[str, Any]:
    """Add our generator's class to the options of fairseq's `build_generator`, unless they name a class."""
    if options.get("seq_gen_cls"):
        return options
    if not (alignment := getattr(args, "print_alignment", None)):
        return options | {"seq_gen_cls": Generator}
    arguments = (options.get("extra_gen_cls_kwargs") or {}) | {"print_alignment": alignment}
    return options | {"seq_gen_cls": AligningGenerator, "extra_gen_cls_kwargs": arguments}
