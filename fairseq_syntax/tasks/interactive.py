"""Getting each line's syntax past fairseq-interactive, which keeps only a batch's tokens and lengths."""

from collections import deque
from collections.abc import Sequence
from typing import Any

import torch
from fairseq.data import BaseWrapperDataset

from fairseq_syntax.data.dataset import SyntaxDataset
from fairseq_syntax.errors import InputError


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
