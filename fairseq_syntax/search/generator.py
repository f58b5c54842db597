"""fairseq's generator with our search inside."""

from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from fairseq.search import BeamSearch
from fairseq.sequence_generator import SequenceGenerator, SequenceGeneratorWithAlignment
from torch import Tensor

from fairseq_syntax.common.cuda_graphs.buffers import Arena
from fairseq_syntax.common.errors import InputError
from fairseq_syntax.model.architectures.model import SyntaxModel
from fairseq_syntax.model.kernels.dropout import Dropout
from fairseq_syntax.search.beams import Ended
from fairseq_syntax.search.graphed import GraphedSearch
from fairseq_syntax.search.limits import ending_at, limits_of
from fairseq_syntax.search.plain import Search
from fairseq_syntax.search.step import Rules
from fairseq_syntax.search.workspace import IN_USE, Workspace

Hypothesis = dict[str, Tensor]


class Generator(SequenceGenerator):
    def _generate(
        self,
        sample: dict[str, Any],
        prefix_tokens: Tensor | None = None,
        constraints: Tensor | None = None,
        bos_token: int | None = None,
    ) -> list[list[Hypothesis]]:
        if (workspace := IN_USE.get()) is None:  # it was called without its task
            again = partial(self._generate, sample, prefix_tokens, constraints, bos_token)
            return Workspace("fp32", None).run(self.model.models, again)
        if prefix_tokens is not None or constraints is not None or not self._has_every_option():
            if workspace.choice and any(isinstance(model, SyntaxModel) for model in self.model.models):
                workspace.choice.fall_back("the search", "its options or models need fairseq's own search")
            with self._own_limits(sample) if prefix_tokens is None and constraints is None else nullcontext():
                return self._with_forced_tokens(super()._generate(sample, prefix_tokens, constraints, bos_token))
        ended = self._search(sample["net_input"], self.eos if bos_token is None else bos_token, workspace)
        if not all(ended):
            raise InputError("the model's scores are not finite. Its training has diverged, or --fp16 overflows.")
        return self._hypotheses(ended, sample["net_input"]["src_tokens"])

    @cached_property
    def forced_tokens(self) -> int:
        """The tokens that a pretrained model is made to write first. Every library counts them in a length."""
        return max(getattr(model.decoder, "lead", 0) for model in self.model.models)

    def _with_forced_tokens(self, found: list[list[Hypothesis]]) -> list[list[Hypothesis]]:
        """Rank the hypotheses of fairseq's own search anew, since it does not see those tokens."""
        for hypotheses in found if self.forced_tokens else ():
            for each in hypotheses:
                each["score"] = each["positional_scores"].sum() / self._divisor(len(each["tokens"]))
            hypotheses.sort(key=lambda each: float(each["score"]), reverse=True)
        return found

    def _divisor(self, tokens: int) -> float:
        return (tokens + self.forced_tokens) ** (self.len_penalty if self.normalize_scores else 0)

    def _has_every_option(self) -> bool:
        return (
            type(self.search) is BeamSearch
            and not (self.repeat_ngram_blocker or self.lm_model or self.match_source_len)
            and self.token_indices_to_suppress is None
            and self.vocab_size > 2 * self.beam_size
            and all(isinstance(model, SyntaxModel) for model in self.model.models)
            and not any(module.rate for module in self.model.modules() if isinstance(module, Dropout))
        )

    def _limits(self, net_input: dict[str, Any]) -> np.ndarray:
        """The most tokens of each translation."""
        lengths = net_input["src_lengths"]  # reading them waits for the device, which a fixed limit need not do
        on_host = lengths.cpu().numpy() if self.max_len_a else np.zeros(len(lengths))
        limits = limits_of(on_host, self.max_len_a, self.max_len_b).clip(max=self.max_len - 1)
        if self.min_len > (highest := limits.max()):
            raise InputError(f"--min-len {self.min_len} is over the limit of {highest} tokens. Raise --max-len-b.")
        return limits.clip(min=self.min_len)

    def _own_limits(self, sample: dict[str, Any]) -> AbstractContextManager:
        """fairseq's own search would give every sentence the limit of the longest."""
        if self.match_source_len or not self.max_len_a:
            return nullcontext()
        device = sample["net_input"]["src_tokens"].device
        limits = torch.from_numpy(self._limits(sample["net_input"])).to(device)
        ids = sample["id"] if isinstance(sample.get("id"), Tensor) else torch.arange(len(limits), device=device)
        return ending_at(limits, ids, self.search)

    def _search(self, net_input: dict[str, Any], first_token: int, workspace: Workspace) -> list[list[Ended]]:
        rules = Rules(self.beam_size, self.eos, self.pad, self.unk, self.unk_penalty, self.temperature)
        batch = list(self.model.models), rules, net_input, self._limits(net_input)
        if (replays := workspace.replays) and replays.is_on:
            # What is kept for later batches must not be made in inference mode, since they may come outside it.
            on_its_device = torch.cuda.device(net_input["src_tokens"].device)
            with suppress(torch.OutOfMemoryError), on_its_device, torch.inference_mode(False), torch.no_grad():
                return GraphedSearch(*batch, replays, workspace.arena).run(first_token, self.min_len)
            workspace.arena = Arena()
            replays.give_up("it ran out of memory")
        return Search(*batch).run(first_token, self.min_len)

    def _hypotheses(self, ended: list[list[Ended]], source: Tensor) -> list[list[Hypothesis]]:
        """Return the hypotheses in fairseq's form, each sentence's best first."""
        ranked = [sorted(sentence, key=self.final_score, reverse=True) for sentence in ended]
        paths = [path for sentence in ranked for path in sentence]
        lengths, nothing = [len(path.tokens) for path in paths], torch.empty(0)

        def on_device(array: np.ndarray, dtype: type = np.float32) -> Tensor:
            return torch.from_numpy(array.astype(dtype)).to(source.device, non_blocking=True)

        tokens, scores, attention = (np.concatenate(field) for field in zip(*paths, strict=True))
        before = np.roll(scores, 1)
        before[np.cumsum(lengths) - lengths] = 0
        columns = zip(
            on_device(tokens, np.int64).split(lengths),
            on_device(np.array([self.final_score(path) for path in paths])).unbind(),
            on_device(scores - before).split(lengths),
            on_device(attention[:, : source.size(1)]).T.split(lengths, 1) if attention.size else [nothing] * len(paths),
            strict=True,
        )
        names = ("tokens", "score", "positional_scores", "attention")
        hypotheses = (dict(zip(names, column, strict=True), alignment=nothing) for column in columns)
        return [[next(hypotheses) for _ in sentence] for sentence in ranked]

    def final_score(self, path: Ended) -> float:
        return float(path.scores[-1]) / self._divisor(len(path.tokens))


class AligningGenerator(SequenceGeneratorWithAlignment, Generator):
    """For --print-alignment: fairseq makes alignments of the attention that our search returns."""


def with_our_search(args: Any, options: dict[str, Any]) -> dict[str, Any]:
    """Add our generator's class to the options of fairseq's `build_generator`, unless they name a class."""
    if options.get("seq_gen_cls"):
        return options
    if not (alignment := getattr(args, "print_alignment", None)):
        return options | {"seq_gen_cls": Generator}
    arguments = (options.get("extra_gen_cls_kwargs") or {}) | {"print_alignment": alignment}
    return options | {"seq_gen_cls": AligningGenerator, "extra_gen_cls_kwargs": arguments}
