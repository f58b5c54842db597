"""Minimum error rate training (Och 2003): rounds of decoding the dev set and choosing weights on all its candidates."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path

from fairseq_syntax.common.storage import new_folder
from fairseq_syntax.corpus.layout import write_lines
from fairseq_syntax.evaluation.scoring.metrics import Metric, make_metrics
from fairseq_syntax.experiment.forest_to_string.corpus import lines_of
from fairseq_syntax.experiment.forest_to_string.decoder import Weights, decode, format_weights
from fairseq_syntax.experiment.forest_to_string.notation import as_text
from fairseq_syntax.experiment.forest_to_string.programs import output_of
from fairseq_syntax.experiment.forest_to_string.stages import WORK

logger = logging.getLogger(__name__)

DEV = f"{WORK}dev"
CANDIDATES = 200  # of a sentence in a round
LEAST_CHANGE = 0.001  # in the weights, whose sizes sum to 1
FIRST_WEIGHTS = {
    **dict.fromkeys(("egfp", "egfl", "fgep", "fgel"), 0.05),  # a rule's probabilities and lexical weights
    "lm": 0.3,
    "w": 0.3,  # for each word
    "p": -0.15,  # for each rule
    "unk": 0.0,  # for each node that no rule matches
    "parse": 1.0,  # the log probability of the tree
}
SEPARATOR = " ||| "


@dataclass
class Round:
    weights: Weights
    bleu: float  # on the dev set
    new_candidates: int


@dataclass
class Tuning:
    model: Path
    references: list[list[str]]  # each has a line for each forest in the folder DEV
    tokenize: str | None
    in_pieces: bool
    seed: int
    threads: int

    def run(self, most_rounds: int) -> Round:
        """The round with the highest BLEU. Rounds that an earlier run has finished are only read."""
        rounds: list[Round] = []
        for number in range(1, most_rounds + 1):
            if not self._folder(number).exists():
                with new_folder(self._folder(number)) as folder:
                    weights = self._optimize(folder, number, rounds[-1].weights) if rounds else FIRST_WEIGHTS
                    result = self._decode(folder, number, weights)
                    (folder / "round.json").write_text(json.dumps(vars(result)), encoding="utf-8")
            rounds.append(last := Round(**json.loads((self._folder(number) / "round.json").read_bytes())))
            logger.info("tuning, round %d: dev BLEU %.2f, %d new candidates", number, last.bleu, last.new_candidates)
            if not last.new_candidates or (number > 1 and _change(rounds[-2].weights, last.weights) < LEAST_CHANGE):
                break
        return max(rounds, key=lambda found: found.bleu)

    def _folder(self, number: int) -> Path:
        return self.model / f"{WORK}round-{number}"

    def _optimize(self, folder: Path, number: int, start: Weights) -> Weights:
        write_lines(folder / "start", [format_weights(start)])
        write_lines(folder / "unused", [""] * len(self.references[0]))  # it reads a reference even when given counts
        earlier = [f"../{self._folder(before).name}" for before in range(1, number)]
        candidates, counts = (",".join(f"{path}/{name}" for path in earlier) for name in ("candidates", "counts"))
        settings = ["-weight_in", "start", "-rand_seed", self.seed + number, "-threads", self.threads]
        (line,) = output_of(
            ["batch-tune", "-nbest", candidates, "-stat_in", counts, *settings, "unused"], folder=folder
        )
        return {name: float(value) for name, value in (pair.split("=") for pair in line.decode().split())}

    def _decode(self, folder: Path, number: int, weights: Weights) -> Round:
        options = ["-nbest", CANDIDATES, "-nbest_out", f"../{folder.name}/nbest"]
        translations = decode(self.model / DEV, weights, self.in_pieces, self.threads, *options)
        candidates = dict.fromkeys(map(_without_score, lines_of(folder / "nbest")))
        (folder / "nbest").unlink()
        for before in range(1, number):
            for line in lines_of(self._folder(before) / "candidates"):
                candidates.pop(line, None)
        write_lines(folder / "candidates", candidates)
        write_lines(folder / "counts", self._counts(list(candidates)))
        bleu = self._bleu(self.references)
        return Round(weights, float(bleu.scores(bleu.statistics(translations).sum(0))), len(candidates))

    def _counts(self, candidates: list[str]) -> list[str]:
        """Each candidate's counts for BLEU. Travatar's own would take a single reference, and score pieces as words."""
        pairs = [(int(sentence), text) for sentence, text, *_ in (line.split(SEPARATOR) for line in candidates)]
        if not (distinct := list(dict.fromkeys(pairs))):
            return []
        bleu = self._bleu([[lines[sentence] for sentence, _ in distinct] for lines in self.references])
        rows = bleu.statistics([as_text(text, self.in_pieces) for _, text in distinct]).astype(int).tolist()
        counts = dict(zip(distinct, map(in_travatars_order, rows), strict=True))
        return [counts[pair] for pair in pairs]

    def _bleu(self, references: list[list[str]]) -> Metric:
        return make_metrics(["bleu"], references, self.tokenize, False, False)[0]


def in_travatars_order(statistics: list[int]) -> str:
    """For each length of n-gram: the matches, the candidate's n-grams and the reference's."""
    reference, matches, totals = statistics[1], statistics[2:6], statistics[6:10]
    return " ".join(f"{matches[n]} {totals[n]} {max(reference - n, 0)}" for n in range(4))


def _without_score(line: str) -> str:
    """The score depends on the round's weights, and would hide that a candidate is known already."""
    sentence, text, _, features = line.split(SEPARATOR)
    return SEPARATOR.join([sentence, text, "0", " ".join(sorted(features.split()))])


def _change(before: Weights, after: Weights) -> float:
    return sum(abs(before.get(name, 0) - after.get(name, 0)) for name in before | after)
