"""Length-sorted batches, and the window beyond which a sentence is parsed in pieces."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from fairseq_syntax.corpus.text.words import Sentence

WINDOW = 200
CHUNK_WORDS = 50_000  # this many words are read at a time, and sorted into batches
BATCH_WORDS = 3000
BATCH_SPANS = 100_000  # charts grow with the square of the length

Result = TypeVar("Result")
Words = list[str]


def chunks(sentences: Iterable[Sentence]) -> Iterator[list[Sentence]]:
    """Group consecutive sentences into chunks large enough to sort well, and small enough to hold in memory."""
    chunk, words = [], 0
    for sentence in sentences:
        chunk.append(sentence)
        words += max(len(sentence.words), len(sentence.tokens) // 2) + 1  # a line without spaces is one word so far
        if words >= CHUNK_WORDS:
            yield chunk
            chunk, words = [], 0
    if chunk:
        yield chunk


def sorted_batches(lengths: Sequence[float], max_words: int = BATCH_WORDS) -> list[list[int]]:
    """Group indices into batches of similar length. Padding counts, so one long sentence cannot inflate a batch."""
    batches: list[list[int]] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        width = lengths[index] + 1
        if batches and (len(batches[-1]) + 1) * width <= min(max_words, BATCH_SPANS / width):
            batches[-1].append(index)
        else:
            batches.append([index])
    return batches


def in_sorted_batches(sentences: Sequence[Words], run: Callable[[list[int]], list[Result]]) -> list[Result]:
    """Call `run` on the indices of each batch, and return the results in the order of the sentences."""
    results: dict[int, Result] = {}
    for batch in sorted_batches([len(words) for words in sentences]):
        results.update(zip(batch, run(batch), strict=True))
    return [results[index] for index in range(len(sentences))]


def split_to_window(words: Words) -> list[Words]:
    """Cut a sentence into pieces of at most WINDOW words.

    Each cut comes after the last punctuation mark in the window's second half, if there is one.
    """
    pieces = []
    while len(words) > WINDOW:
        cut = next((end for end in range(WINDOW, WINDOW // 2, -1) if not any(map(str.isalnum, words[end - 1]))), WINDOW)
        pieces.append(words[:cut])
        words = words[cut:]
    return [*pieces, words] if words else pieces


def in_pieces(
    sentences: Sequence[Words], run: Callable[[list[Words], list[float]], list[Result]]
) -> list[list[Result]]:
    """Cut long sentences into pieces, and return the results of `run` for each one's pieces.

    An empty sentence has none.
    `run` gets a batch of pieces, and the share of its sentence that each one is.
    """
    split = [split_to_window(words) for words in sentences]
    pieces = [piece for sentence in split for piece in sentence]
    shares = [len(piece) / len(words) for words, sentence in zip(sentences, split, strict=True) for piece in sentence]
    results = iter(in_sorted_batches(pieces, lambda batch: run([pieces[i] for i in batch], [shares[i] for i in batch])))
    return [[next(results) for _ in sentence] for sentence in split]
