"""The metrics. Each gives statistics for every sentence, and a score for any sum of those."""

import operator
import string
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import sacrebleu

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.limits import Limit
from fairseq_syntax.evaluation.inputs.options import METRICS
from fairseq_syntax.evaluation.inputs.texts import Text
from fairseq_syntax.evaluation.scoring.ribes import BREVITY_POWER, PRECISION_POWER, ribes

ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
CHARACTERS = Limit(100_000, "characters", "Give each sentence its own line.")
# The time of these two metrics grows faster than a line. At these lengths, the worst line takes several seconds.
WORDS = {
    "TER": Limit(300, "words, on which TER is too slow", "Leave ter out of --metrics, or split the line."),
    "RIBES": Limit(3_000, "words, on which RIBES is too slow", "Leave ribes out of --metrics, or split the line."),
}


class Metric:
    """One of sacreBLEU's metrics.

    It uses private methods of sacreBLEU, whose own bootstrap calls two copies of a system different.
    """

    def __init__(self, name: str, metric: sacrebleu.metrics.base.Metric) -> None:
        self.name, self.metric = name, metric
        self.sign = -1 if name == "TER" else 1  # the direction in which a score improves

    @property
    def signature(self) -> str:
        return str(self.metric.get_signature())

    def words(self, line: str) -> list[str]:
        return self.metric._preprocess_segment(line).split()

    def statistics(self, translations: Sequence[str]) -> np.ndarray:
        """Count what the metric needs of each translation: [sentences, counts]."""
        return np.array(self.metric._extract_corpus_statistics(translations, None), dtype=np.float64)

    def scores(self, sums: np.ndarray) -> np.ndarray:
        """Score sums of statistics: [..., counts] -> [...]."""
        rows = sums.reshape(-1, sums.shape[-1]).tolist()
        return np.reshape([self.metric._compute_score_from_stats(row).score for row in rows], sums.shape[:-1])


class MeanMetric(Metric):
    """The mean of the sentences' own scores. A sentence's statistics are its score, and 1 if it counts or else 0."""

    def __init__(self, name: str, signature: str, sign: int = 1) -> None:
        self.name, self._signature, self.sign = name, signature, sign

    @property
    def signature(self) -> str:
        return self._signature

    def scores(self, sums: np.ndarray) -> np.ndarray:
        return sums[..., 0] / np.maximum(sums[..., 1], 1)


class BestOfReferences(MeanMetric):
    """Each sentence gets its best score against any reference, in percent. One without a reference does not count."""

    def __init__(
        self,
        name: str,
        signature: str,
        score: Callable[[list[str], list[str]], float],
        words_of: Callable[[str], list[str]],
        references: Sequence[Sequence[str]],
    ) -> None:
        self.score, self.words_of = score, words_of
        self.references = [list(filter(None, map(words_of, lines))) for lines in zip(*references, strict=True)]
        counts = {len(present) or len(references) for present in self.references}
        super().__init__(name, f"nrefs:{counts.pop() if len(counts) == 1 else 'var'}|{signature}")

    def words(self, line: str) -> list[str]:
        return self.words_of(line)

    def statistics(self, translations: Sequence[str]) -> np.ndarray:
        rows = [
            (100 * max((self.score(words, reference) for reference in references), default=0), bool(references))
            for words, references in zip(map(self.words_of, translations), self.references, strict=True)
        ]
        return np.array(rows, dtype=np.float64)


class MultiBleu(sacrebleu.BLEU):
    """BLEU as `multi-bleu.perl -lc` computes it.

    Perl reads bytes, so it lowercases only A to Z and splits only at ASCII spaces.
    """

    def __init__(self, references: Sequence[Sequence[str]]) -> None:
        super().__init__(tokenize="none", smooth_method="none", force=True, references=references)

    def _preprocess_segment(self, sent: str) -> str:
        return " ".join(word.hex() for word in sent.translate(ASCII_LOWER).encode().split())

    def get_signature(self) -> str:  # type: ignore[override]
        return "multi-bleu.perl -lc|" + str(super().get_signature()).replace("case:mixed", "case:ascii-lc")


def make_metrics(
    names: Sequence[str], references: Sequence[Sequence[str]], tokenize: str | None, lowercase: bool, multi_bleu: bool
) -> list[Metric]:
    """Make the named metrics. BLEU is always the first, since the rest of a report is about it."""
    for unknown in set(names) - METRICS.keys():
        raise InputError(f'"{unknown}" is no metric. Choose from {", ".join(METRICS)}.')
    if tokenize not in (None, *sacrebleu.BLEU.TOKENIZERS):
        raise InputError(f'"{tokenize}" is no tokenizer. Choose from {", ".join(sacrebleu.BLEU.TOKENIZERS)}.')
    present = _without_gaps(references)
    try:
        bleu = MultiBleu(present) if multi_bleu else sacrebleu.BLEU(lowercase, True, tokenize, references=present)
    except (ImportError, RuntimeError) as error:  # it needs one of sacreBLEU's extras
        raise InputError(f"--tokenize {tokenize}: {' '.join(str(error).split())}") from None
    metrics = [Metric("BLEU", bleu)]
    if "chrf" in names:
        metrics.append(Metric("chrF", sacrebleu.CHRF(lowercase=lowercase or multi_bleu, references=present)))
    if "ter" in names:
        asian = tokenize in ("zh", "ja-mecab", "char")  # or a sentence without spaces would be one word
        metrics.append(Metric("TER", sacrebleu.TER(normalized=asian, asian_support=asian, references=present)))

    def words(line: str) -> list[str]:
        return bleu.tokenizer(line).split()

    def lowercase_words(line: str) -> list[str]:
        return words(line.lower())

    tokens = f"tok:{bleu.tokenizer_signature}"
    if "ribes" in names:  # its authors' script ignores case unless it is told otherwise
        signature = f"case:lc|{tokens}|alpha:{PRECISION_POWER}|beta:{BREVITY_POWER}"
        metrics.append(BestOfReferences("RIBES", signature, ribes, lowercase_words, references))
    if "exact" in names:
        case, words_of = ("lc", lowercase_words) if lowercase or multi_bleu else ("mixed", words)
        metrics.append(BestOfReferences("Exact", f"case:{case}|{tokens}", operator.eq, words_of, references))
    return metrics


def check_sizes(metrics: Sequence[Metric], path: Text, lines: Iterable[tuple[int, str]]) -> None:
    """Refuse a numbered line that would hold up a metric, before any is scored."""
    limited = [(metric, WORDS[metric.name]) for metric in metrics if metric.name in WORDS]
    for number, line in lines:
        if len(line) > CHARACTERS.most:
            raise InputError(f"{path}:{number}: this line {CHARACTERS}")
        for metric, limit in limited:
            if len(line) > limit.most and len(metric.words(line)) > limit.most:
                raise InputError(f"{path}:{number}: this line {limit}")


def has_gaps(references: Sequence[str]) -> bool:
    """Tell whether some of one sentence's references are blank, but not all."""
    return 0 < sum(bool(line.strip()) for line in references) < len(references)


def _without_gaps(references: Sequence[Sequence[str]]) -> list[Any]:
    """sacreBLEU skips a None. It would take a blank line for a short reference, which lifts the brevity penalty."""
    sentences = zip(*references, strict=True)
    kept = ([line if line.strip() else None for line in lines] if has_gaps(lines) else lines for lines in sentences)
    return list(zip(*kept, strict=True))
