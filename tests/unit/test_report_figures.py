"""The figures of a report, against values that are worked out by hand or by simulation."""

import math

import numpy as np
import pytest

from fairseq_syntax.evaluation.breakdowns.source_syntax import Parses, SourceSyntax, forest_uncertainty
from fairseq_syntax.evaluation.scoring.metrics import MeanMetric, make_metrics
from fairseq_syntax.evaluation.scoring.power import power_of
from fairseq_syntax.evaluation.scoring.ribes import ribes, word_ranks
from fairseq_syntax.evaluation.scoring.significance import Scored
from fairseq_syntax.syntax.trees.dependency import DependencyTree
from fairseq_syntax.syntax.trees.forest import Forest, Hyperedge, flat_tree


@pytest.mark.parametrize(
    ("translation", "reference", "ranks"),
    [
        ("c x a b", "a b c", [2, 0, 1]),
        ("the dog saw the cat", "the cat saw the dog", [3, 4, 2, 3, 1]),  # "saw the" wins over "the cat"
        ("a b a", "a c", []),  # no run tells the two apart
        ("a a a b", "b a a a", [1, 3, 0]),
    ],
)
def test_repeated_words_are_placed_by_their_neighbours(translation, reference, ranks):
    assert word_ranks(translation.split(), reference.split()) == ranks


@pytest.mark.parametrize(
    ("translation", "reference", "score"),
    [
        ("a b c d", "a b c d", 1),
        ("d c b a", "a b c d", 0),
        ("c d a b", "a b c d", 2 / 6),
        ("a x c", "a b c d", (2 / 3) ** 0.25 * math.exp(1 - 4 / 3) ** 0.1),
        ("a x", "a", 0.5**0.25),
        ("a x", "a b", 0),
        ("", "a", 0),
    ],
)
def test_ribes_of_a_sentence(translation, reference, score):
    assert ribes(translation.split(), reference.split()) == pytest.approx(score)


def test_ribes_and_exact_match_take_the_best_reference_and_follow_the_tokenizer():
    def scores(translations, references, tokenize, lowercase=False):
        _, *metrics = make_metrics(["ribes", "exact"], references, tokenize, lowercase, False)
        return [metric.scores(metric.statistics(translations).sum(0)) for metric in metrics]

    references = [["c b a", "", "a b c"], ["a b c", "", ""]]  # the second sentence has none, and does not count
    assert scores(["a b c", "x", "A c b"], references, "none") == pytest.approx([100 * (1 + 2 / 3) / 2, 50])
    assert [scores(["A b."], [["a b ."]], None, lowercase)[1] for lowercase in (False, True)] == [0, 100]
    assert [scores(["同意我"], [["我同意"]], name)[0] for name in ("none", "char")] == pytest.approx([0, 100 / 3])


def simulated(generator, sentences, seeds=1, gain=0.0, seed_noise=0.0):
    """A system whose sentences score 30 + gain on average, with a standard deviation of 10."""
    scores = generator.normal(30 + gain, 10, (seeds, sentences)) + seed_noise * np.linspace(-1, 1, seeds)[:, None]
    return Scored(MeanMetric("M", ""), np.stack([scores, np.ones_like(scores)], -1))


def test_the_detectable_difference_is_that_of_the_normal_distribution():
    generator = np.random.default_rng(0)
    power = power_of(*(simulated(generator, 2000).resampled for _ in range(2)))
    error = 10 * (2 / 2000) ** 0.5
    assert power.detectable == pytest.approx((1.96 + 0.84) * error, rel=0.1) and not power.limited_by_seeds
    assert power.sentences_needed == pytest.approx(2 * (10 * (1.96 + 0.84) / 0.5) ** 2, rel=0.2)


def test_seeds_are_the_limit_only_where_they_differ_by_more_than_their_luck_with_sentences():
    generator = np.random.default_rng(0)
    far_apart = power_of(*(simulated(generator, 1000, 3, seed_noise=3).resampled for _ in range(2)))
    assert far_apart.limited_by_seeds and far_apart.seeds_needed == pytest.approx(2 * (3 * 2.8 / 0.5) ** 2, rel=0.3)
    alike = power_of(*(simulated(generator, 50, 200).resampled for _ in range(2)))  # their scores spread by 1.4
    assert not alike.limited_by_seeds
    copy = simulated(generator, 50).resampled
    assert power_of(copy, copy) is None


def test_the_spread_of_seeds_cancels_between_the_same_models():
    real = simulated(np.random.default_rng(0), 200, 3, seed_noise=5)
    control = Scored(real.metric, real.statistics - [1, 0])
    assert control.minus(real).verdict == "not significant"
    paired = control.minus(real, same_models=True)
    assert (paired.verdict, paired.low, paired.high) == ("worse", pytest.approx(-1), pytest.approx(-1))


def measured(syntax):
    measures, notes = syntax.measures()
    return {measure.name: measure.values for measure in measures}, notes


def test_the_measures_of_a_dependency_tree_leave_out_the_arc_to_punctuation():
    tree = DependencyTree(["She", "saw", "the", "old", "man", "."], [2, 0, 5, 5, 2, 2], ["x"] * 6)
    parses = Parses("a file", [tree, None])
    values, notes = measured(SourceSyntax(parses, parses))
    assert values == {"tree depth": [3, None], "longest dependency": [3, None]}
    assert len(notes) == 1 and "no breakdown by parser uncertainty" in notes[0]


def test_the_measures_of_a_forest_are_those_of_its_best_tree_and_a_failed_parse_has_none():
    forest = Forest(["a", "b", "c"])
    a, b, c = (forest.add_word("N", position) for position in range(3))
    root = forest.add_phrase("ROOT", [phrase := forest.add_phrase("NP", [a, b]), c])
    forest.edges[3:] = [
        Hyperedge(phrase, (a, b), math.log(0.8)),
        Hyperedge(root, (a, b, c), math.log(0.2)),
        Hyperedge(root, (phrase, c), math.log(0.8)),
    ]
    parses = Parses("a file", [forest, flat_tree(["a", "b"]), Forest(["a"])], scored=True)
    values, _ = measured(SourceSyntax(parses, None, forest_uncertainty(parses)))
    assert values == {"tree depth": [2, None, None], "parser uncertainty (%)": [20, None, None]}
