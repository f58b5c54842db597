"""Getting each line's syntax past fairseq-interactive, which keeps only a batch's tokens and lengths."""

import atexit
import logging
from collections import deque
from collections.abc import Sequence
from typing import Any

import torch
from fairseq import utils
from fairseq.data import BaseWrapperDataset, FairseqDataset

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import split_names
from fairseq_syntax.corpus.text.pipeline import TEXT_SETTINGS, load_pipelines
from fairseq_syntax.corpus.text.words import SENTENCEPIECE_MARKER
from fairseq_syntax.model.batches.dataset import SyntaxDataset
from fairseq_syntax.model.batches.new_text import NewText

logger = logging.getLogger(__name__)


class InteractiveInput:
    """fairseq asks its task first for the tokens of some lines, then for their dataset, and then to translate batches.

    This remembers the lines from one call to the next.
    """

    def __init__(self, task: Any) -> None:
        files, name = split_names(task.cfg.annotation), "the input" if task.cfg.input == "-" else task.cfg.input
        self.text: NewText = task.new_text(files, name)
        self._settings = (task.src_dict, task.tgt_dict), task.cfg.left_pad_source
        settings = task.data_bin.path / TEXT_SETTINGS
        self._source = load_pipelines(settings)[0] if settings.is_file() else None
        self._dataset: SyntaxDataset | None = None
        self._relay: BatchRelay | None = None
        if files:
            atexit.register(_warn_of_leftovers, self.text)

    def tokens(self, lines: list[str]) -> tuple[list[torch.Tensor], list[int]]:
        if self._source and self._source.is_pretrained:  # its data-bin takes raw text, as in `prepare`
            cut = self._source.tokens_of_all(list(map(self._source.words, lines)))
            lines = [
                line if SENTENCEPIECE_MARKER in line else " ".join(own) for line, own in zip(lines, cut, strict=True)
            ]
        self._dataset = self.text.dataset(lines, *self._settings)
        return self._dataset.dataset.src, self._dataset.dataset.src_sizes.tolist()

    def dataset(self, src_tokens: list[torch.Tensor], constraints: torch.Tensor | None) -> FairseqDataset | None:
        """Return the dataset of these tokens, or None if they came from elsewhere and need no syntax."""
        dataset = self._dataset
        if from_hub := dataset is None or src_tokens is not dataset.dataset.src:  # `from_pretrained` binarizes itself
            if not self.text.feeds:
                return None
            dataset = self.text.dataset(lines_behind(src_tokens), *self._settings)
        assert dataset is not None
        dataset.dataset.constraints = constraints
        if from_hub or not self.text.feeds:  # the hub hands whole batches on
            return dataset
        self._relay = BatchRelay(dataset)
        return self._relay

    def with_syntax(self, net_input: dict[str, Any]) -> dict[str, Any]:
        if self._relay is None or "syntax" in net_input:
            return net_input
        tokens = net_input["src_tokens"]
        syntax = utils.apply_to_sample(lambda t: t.to(tokens.device, non_blocking=True), self._relay.syntax_of(tokens))
        return net_input | {"syntax": syntax}


def _warn_of_leftovers(new_text: NewText) -> None:
    """Warn at exit of unused annotation, since fairseq-interactive does not tell the task when its input ends."""
    try:
        new_text.finish()
    except InputError as error:
        logger.warning("%s", error)


def lines_behind(src_tokens: Sequence[torch.Tensor]) -> list[str]:
    """Return the lines behind these ids from fairseq's hub interface.

    The workaround `keep_lines_with_their_ids` attaches them.
    """
    lines: list[Any] = [getattr(tokens, "line", None) for tokens in src_tokens]
    if None in lines:
        raise InputError(
            "token ids are not enough to parse. Get them from the model's `encode`, or from the task's "
            "get_interactive_tokens_and_lengths."
        )
    return lines


class BatchRelay(BaseWrapperDataset):
    """Holds on to each batch as it is made. Batches are translated in that order, so the next one is known.

    Looking syntax up by token ids would not do: two lines can differ only in their unknown words.
    """

    can_reuse_epoch_itr_across_epochs = False  # or the task would keep every buffer's layers for ever

    def __init__(self, dataset: SyntaxDataset) -> None:
        super().__init__(dataset)
        self.first_line = dataset.first_line
        self._waiting: deque[dict[str, Any]] = deque()

    def collater(self, samples: list[dict[str, Any]]) -> dict[str, Any]:
        batch = self.dataset.collater(samples)
        self._waiting.append(batch["net_input"])
        return batch

    def syntax_of(self, src_tokens: torch.Tensor) -> dict[str, Any]:
        net_input = self._waiting.popleft()
        if not torch.equal(net_input["src_tokens"], src_tokens.cpu()):
            raise RuntimeError("batches were translated in another order than they were made in")
        return net_input["syntax"]
