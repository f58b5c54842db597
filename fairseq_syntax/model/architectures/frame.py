"""The fixed tokens that a pretrained model expects around each source: a task's prefix, or a language's tag.

The model adds them itself. So a data-bin, a parser and a method all see the sentence alone.
"""

from collections.abc import Callable
from dataclasses import replace

import torch
import torch.nn.functional as F
from fairseq.data import Dictionary
from torch import Tensor, nn

from fairseq_syntax.common.tensors.sequences import select
from fairseq_syntax.model.method import EncoderInput


def ids_of(tokens: str, dictionary: Dictionary) -> Tensor:
    return torch.tensor([dictionary.index(token) for token in tokens.split()], dtype=torch.long)


class Frame(nn.Module):
    def __init__(self, before: Tensor, after: Tensor) -> None:
        """Each has token ids. Those `after` the source follow its end token."""
        super().__init__()
        self.before, self.after = len(before), len(after)
        self.ids: Tensor
        self.register_buffer("ids", torch.cat([before, after]), persistent=False)

    def encode(
        self, source: EncoderInput, own_vectors: Tensor, encoder: Callable[[EncoderInput], EncoderInput]
    ) -> tuple[EncoderInput, Tensor]:
        """Run `encoder` on the framed source. `own_vectors` [frame, dim] are the embeddings of `ids`.

        Returns the states of the source's own positions, and those of the frame: [batch, frame, dim].
        """
        (batch, width, dim), size = source.vectors.shape, len(self.ids)
        slots = torch.arange(size, device=self.ids.device)
        places = slots + source.lengths[:, None] * (slots >= self.before)  # [batch, frame]
        vectors = F.pad(source.vectors, (0, 0, self.before, self.after))
        own_vectors = own_vectors.to(vectors.dtype).expand(batch, -1, -1)
        vectors = vectors.scatter(1, places[..., None].expand(-1, -1, dim), own_vectors)
        framed = replace(source, vectors=vectors, lengths=source.lengths + size)
        if source.self_weights is not None:
            framed.self_weights = F.pad(source.self_weights, (self.before, self.after) * 2, value=1.0)
        top = encoder(framed)
        inside = top.vectors[:, self.before : self.before + width]
        return replace(top, vectors=inside, lengths=source.lengths), select(top.vectors, places)
