"""An interval means 95%, in a small form of the simulation that docs/compare.md reports."""

import math

import numpy as np
import pytest
import sacrebleu

from benchmarks.intervals import LUCK, FastBleu, World, false_reliance, false_stars, found_gains, with_seeds
from fairseq_syntax.evaluation.scoring.metrics import MeanMetric, Metric
from fairseq_syntax.evaluation.scoring.noise import noise_of, noise_of_mean
from fairseq_syntax.evaluation.scoring.significance import Scored
from fairseq_syntax.evaluation.scoring.student import t_bound, t_tails


@pytest.mark.parametrize(("luck", "system_share"), [("None", 0.0), ("Moderate", 0.3), ("Large", 0.0)])
def test_one_in_twenty_equal_systems_gets_a_star_and_four_in_five_detectable_gains_do(luck, system_share):
    pairs = list(World(50, system_share, LUCK[luck], LUCK[luck]).pairs(1200))
    three = with_seeds(pairs, 3, 3)
    assert 3 < false_stars(three) < 7
    assert 3 < false_stars(with_seeds(pairs, 5, 5)) < 7
    for seeds in ((2, 2), (2, 5), (3, 1), (1, 3)):
        assert false_stars(with_seeds(pairs, *seeds)) < 7
    assert false_reliance(three) < 7
    assert 70 < found_gains(three) < 90


def test_false_stars_stay_rare_if_only_one_system_has_luck_in_training():
    pairs = list(World(50, 0.0, LUCK["Large"], other_luck=0.0).pairs(1200))
    for seeds in ((3, 3), (2, 2), (2, 5)):
        assert false_stars(with_seeds(pairs, *seeds)) < 7


def test_the_simulation_scores_as_sacrebleu_does():
    sums = World(50, 0.3, 1.0, 1.0).statistics(np.random.default_rng(0)).sum(-2)
    assert FastBleu().scores(sums) == pytest.approx(Metric("BLEU", sacrebleu.BLEU()).scores(sums))


@pytest.mark.parametrize(("freedom", "bound"), [(1, 12.706), (2, 4.303), (4, 2.776), (30, 2.042), (10**6, 1.960)])
def test_the_t_distribution_is_that_of_the_tables(freedom, bound):
    assert t_bound(0.95, freedom) == pytest.approx(bound, abs=0.004)
    assert t_tails(-bound, freedom) == pytest.approx(0.05, abs=0.0005)


def scored(scores):
    return Scored(MeanMetric("M", ""), np.stack([scores, np.ones_like(scores)], -1))


def test_a_single_seed_is_as_lucky_as_the_seeds_that_it_is_compared_with():
    three, one = scored(np.repeat([[29.0], [30.0], [31.0]], 40, 1)), scored(np.full((1, 40), 33.0))
    reach = 4.303 * math.sqrt(1 / 3 + 1)
    for found, value in ((one.minus(three), 3), (three.minus(one), -3)):
        assert (found.low, found.high) == pytest.approx((value - reach, value + reach), abs=0.01)
        assert (found.verdict, found.ignores_training_luck) == ("not significant", False)


def test_seeds_with_the_very_same_score_do_not_make_any_gain_significant():
    generator = np.random.default_rng(0)
    ours, theirs = (scored(generator.permuted([100.0 * (np.arange(200) < n)] * 3, axis=1)) for n in (101, 100))
    assert ours.score.spread == theirs.score.spread == 0 and ours.minus(theirs).p > 0.5


def test_copies_of_one_output_do_not_differ_by_rounding():
    scores = np.random.default_rng(0).random((1, 30))
    assert [scored(scores.repeat(copies, 0)).minus(scored(scores)).p for copies in range(2, 8)] == [1] * 6


def test_the_mean_of_two_halves_has_the_noise_of_the_whole_test_set():
    generator = np.random.default_rng(0)
    systems = [sum(generator.normal(0, s, shape) for s, shape in ((9, 800), (9, (3, 800)), (1, (3, 1)))) for _ in "ab"]
    whole = noise_of(*(scored(scores).resampled for scores in systems))
    halves = [noise_of(*(scored(scores[:, half::2]).resampled for scores in systems)) for half in (0, 1)]
    mean = noise_of_mean(halves, [scores.mean(1) for scores in systems])
    assert (mean.shared, mean.by_sentence, mean.luck) == pytest.approx(
        (whole.shared, whole.by_sentence, whole.luck), rel=0.1
    )
