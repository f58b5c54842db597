"""Word alignments, by the model of eflomal (Östling and Tiedemann 2016) as sil-thot implements it."""

from collections.abc import Iterator
from typing import Any

from fairseq_syntax.common.extras import import_extra
from fairseq_syntax.common.progress import progress


def import_aligner() -> Any:
    return import_extra("thot.alignment", "aligner")


def align(sources: list[str], targets: list[str], seed: int) -> Iterator[str]:
    """Each pair's links, as `0-0 2-1`."""
    for links in word_links(sources, targets, seed):
        yield " ".join(f"{source}-{target}" for source, target in links)


def word_links(sources: list[str], targets: list[str], seed: int) -> Iterator[list[tuple[int, int]]]:
    """Each pair's links from a source word to a target word. The two directions are joined by grow-diag-final-and."""
    thot = import_aligner()
    forward, backward = _trained(thot, sources, targets, seed), _trained(thot, targets, sources, seed)
    both = thot.SymmetrizedAlignmentModel(forward, backward)
    both.heuristic = thot.SymmetrizationHeuristic.GROW_DIAG_FINAL_AND
    for index in range(len(sources)):
        links = both.get_training_alignment(index)[1].to_numpy()  # [source words, target words]
        yield [(int(source), int(target)) for source, target in zip(*links.nonzero(), strict=True)]


def _trained(thot: Any, sources: list[str], targets: list[str], seed: int) -> Any:
    model = thot.EflomalAlignmentModel()
    model.seed, model.deterministic, model.emit_training_alignments = seed, True, True
    for source, target in zip(sources, targets, strict=True):
        model.add_sentence_pair(source.split(), target.split())
    model.start_training()
    for _ in progress(range(model.scheduled_iterations), "aligning"):
        model.train()
    model.end_training()
    return model
