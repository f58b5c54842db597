"""A small version of benchmarks/long_sources: a model learns to find the words of a long source."""

import pytest

from benchmarks.long_sources.runs import ENOUGH, long_bin, train

UPDATES = 600


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return long_bin(tmp_path_factory.mktemp("long_sources"))


@pytest.mark.parametrize(
    "arch", ["lstm_baseline", "tree_targets", "forest_soa", "transformer_baseline", "transformer_forest_soa"]
)
def test_a_model_learns_to_read_long_sources(data, arch):
    assert train(data, arch, "", UPDATES).accuracy >= ENOUGH


@pytest.mark.parametrize("start", ["", "--no-frequency-bias"])  # the papers have the second start
def test_a_forest_model_without_its_scales_does_not(data, start):
    assert train(data, "forest_soa", f"{start} --no-attention-scale --no-symbol-scale", UPDATES).accuracy < ENOUGH / 2


def test_tree_targets_without_their_warm_up_do_not(data):
    assert train(data, "tree_targets", "--objective-warmup 0", UPDATES).accuracy < ENOUGH
