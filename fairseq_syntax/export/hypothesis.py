"""One of a sentence's translations, with what the search knows about it."""

from dataclasses import dataclass


@dataclass
class Hypothesis:
    text: str
    score: float  # the natural log of its probability, divided by its length to the power of `lenpen`
    tokens: list[str]  # as the model wrote them, without the end of the sentence
    token_scores: list[float]  # the natural log of each token's probability, and then of the end's
    source_tokens: list[str]
    alignment: list[tuple[int, int]] | None = None  # pairs of a source token's index and a target token's, if asked for
