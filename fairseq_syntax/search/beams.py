"""Which hypotheses live and which have ended, by fairseq's rules.

The device chooses those that live, and notes each step's candidates. The host reads the notes a few steps later.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

# A step's note has these fields for each of its 2 * beam candidates, the best first. Any attention comes after them.
SCORE, TOKEN, PARENT, SURVIVOR = FIELDS = range(
    4
)  # the hypothesis in place i of the next step is candidate SURVIVOR[i]


def choose_survivors(scores: Tensor, parents: Tensor, tokens: Tensor, eos: int) -> tuple[Tensor, Tensor]:
    """From 3 x [sentences, 2 * beam], return the best candidates that do not end, [sentences, beam], and the note."""
    order = ((tokens == eos) & (scores > -torch.inf)).byte().argsort(dim=1, stable=True)
    return order[:, : order.size(1) // 2], torch.cat([scores, torch.cat([tokens, parents, order], 1).float()], 1)


class Ended(NamedTuple):
    """A finished hypothesis. Each field has one row for each step."""

    tokens: np.ndarray
    scores: np.ndarray  # the sums so far
    attention: np.ndarray  # [steps, source tokens or none]


class Notes:
    def __init__(self, sentences: int, beam: int, eos: int) -> None:
        self.beam, self.eos = beam, eos
        self.ended = np.zeros(sentences, np.int64)  # how many hypotheses of each sentence
        self._parts: list[np.ndarray] = []  # each [sentences, steps, fields]

    def add(self, sentences: np.ndarray, notes: np.ndarray) -> np.ndarray:
        """Take the notes [n, steps, fields] of these n sentences, and tell for each whether it goes on."""
        self._parts.append(np.zeros((len(self.ended), *notes.shape[1:]), np.float32))
        self._parts[-1][..., : 2 * self.beam] = -np.inf  # the scores of the sentences that have left
        self._parts[-1][sentences] = notes
        self.ended[sentences] += self._ends(notes).sum((1, 2))
        return self.ended[sentences] < self.beam

    def hypotheses(self) -> list[list[Ended]]:
        """Trace each sentence's first `beam` finished hypotheses back to their start."""
        notes = np.concatenate(self._parts, 1)
        scores, tokens, parents, survivors = (self._field(notes, field) for field in FIELDS)
        attention = notes[..., len(FIELDS) * 2 * self.beam :]
        attention = attention.reshape(*notes.shape[:2], self.beam, attention.shape[2] // self.beam)
        ends = self._ends(notes).reshape(len(notes), -1)
        sentences, places = (ends & (ends.cumsum(1) <= self.beam)).nonzero()
        last_steps, rank = np.divmod(places, self.beam)
        ranks = np.zeros((len(sentences), notes.shape[1]), np.int64)  # of each hypothesis's candidate at each step
        for step in reversed(range(notes.shape[1])):
            ranks[:, step] = rank
            parent = parents[sentences, step, rank].astype(np.int64)
            rank = np.where(step <= last_steps, survivors[sentences, step - 1, parent].astype(np.int64), rank)
        rows = sentences[:, None], np.arange(notes.shape[1])
        paths = tokens[*rows, ranks], scores[*rows, ranks], attention[*rows, parents[*rows, ranks].astype(np.int64)]
        found: list[list[Ended]] = [[] for _ in notes]
        for sentence, last_step, *path in zip(sentences.tolist(), last_steps.tolist(), *paths, strict=True):
            found[sentence].append(Ended(*(field[: last_step + 1] for field in path)))
        return found

    def _field(self, notes: np.ndarray, field: int) -> np.ndarray:
        return notes[..., field * 2 * self.beam : (field + 1) * 2 * self.beam]

    def _ends(self, notes: np.ndarray) -> np.ndarray:
        """Mark the candidates that end a hypothesis: [sentences, steps, beam]. One that ranks lower is dropped."""
        return ((self._field(notes, TOKEN) == self.eos) & (self._field(notes, SCORE) > -np.inf))[..., : self.beam]
