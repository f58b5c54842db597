"""Attention from the A- lines of `fairseq-generate --print-alignment`, soft or hard."""

from dataclasses import dataclass

from fairseq_syntax.evaluation.inputs.outputs import Output

EOS = "</s>"
LARGEST = 100  # tokens on a side


@dataclass
class HeatMap:
    source: list[str]
    target: list[str]
    weights: list[list[float]]  # [target, source]


def heat_map(output: Output, index: int, source_line: str) -> HeatMap | None:
    """Return None if there is no alignment, or if it does not fit the printed tokens, as after --remove-bpe."""
    source_text, hypothesis, alignment = (output.tagged.get(tag, {}).get(index) for tag in "SHA")
    if not (source_text and hypothesis and alignment):
        return None
    source, target = source_text.split(), hypothesis.partition("\t")[2].split()
    if len(source) == len(source_line.split()):  # which has the words that fairseq prints as <unk>
        source = source_line.split()
    if max(len(source), len(target)) > LARGEST:
        return None
    try:
        if "," in alignment:
            source, target = [*source, EOS], [*target, EOS]
            weights = [[float(weight) for weight in row.split(",")] for row in alignment.split()]
        else:
            links = [int(link.partition("-")[0]) for link in alignment.split()]
            weights = [[float(token == linked) for token in range(max(len(source), linked + 1))] for linked in links]
    except ValueError:
        return None
    fits = len(weights) == len(target) and all(len(row) == len(source) for row in weights)
    return HeatMap(source, target, weights) if fits else None
