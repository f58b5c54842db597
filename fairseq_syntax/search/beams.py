"""Which hypotheses live and which have ended, by fairseq's rules. All of it is kept on the host."""

from typing import NamedTuple

import numpy as np


class Ended(NamedTuple):
    """A finished hypothesis. Each field has one number for each step."""

    tokens: np.ndarray
    scores: np.ndarray  # the sums so far
    rows: np.ndarray  # the hypothesis that was continued, counted through all steps of all sentences


class Next(NamedTuple):
    """The hypotheses that go on. The first three fields are [sentences, beam]. `Moves` explains the last three."""

    tokens: np.ndarray
    scores: np.ndarray
    rows: np.ndarray
    holes: np.ndarray
    movers: np.ndarray


class Beams:
    def __init__(self, sentences: int, beam: int, eos: int) -> None:
        self.beam, self.eos = beam, eos
        self.ended: list[list[Ended]] = [[] for _ in range(sentences)]
        self.sentences = np.arange(sentences)  # the unfinished ones, in their present order
        self.paths = np.zeros((sentences, 1, len(Ended._fields), 0))  # [sentences, width, field, steps]
        self.rows_so_far = 0

    def extend(self, scores: np.ndarray, parents: np.ndarray, tokens: np.ndarray, is_last: bool) -> Next | None:
        """Take a step's best 2 * beam continuations, 3 x [sentences, 2 * beam]. None means that all have finished."""
        count, width = self.paths.shape[:2]
        rows = np.arange(count)[:, None] * width + parents
        additions = np.stack([tokens, scores, rows + self.rows_so_far], 2)[..., None]
        paths = np.concatenate([self.paths[np.arange(count)[:, None], parents], additions], 3)
        self.rows_so_far += count * width

        ends = (tokens == self.eos) & (scores > -np.inf)
        for place, rank in zip(*ends[:, : self.beam].nonzero(), strict=True):  # one that ranks lower is dropped
            if len(ended := self.ended[self.sentences[place]]) < self.beam:
                ended.append(Ended(*paths[place, rank].copy()))
        goes_on = np.array([len(self.ended[sentence]) < self.beam for sentence in self.sentences])
        if is_last or not goes_on.any():
            return None

        order = np.arange(goes_on.sum())
        holes, movers = np.flatnonzero(~goes_on[: len(order)]), np.flatnonzero(goes_on[len(order) :]) + len(order)
        order[holes] = movers
        chosen = order[:, None], ends[order].argsort(1, kind="stable")[:, : self.beam]  # the best that do not end
        self.sentences, self.paths = self.sentences[order], paths[chosen]
        return Next(tokens[chosen], scores[chosen], rows[chosen], holes, movers)
