"""A trained model on a data-bin that has gained or lost a layer's labels."""

import pytest
import torch
from fairseq import checkpoint_utils
from helpers import log_probs, make_batch, make_model, make_task, syntax, train, weights

from fairseq_syntax.common.errors import InputError


@pytest.fixture(scope="module")
def tagless_bin(tmp_path_factory, text_flags, dependency_parser):
    folder = tmp_path_factory.mktemp("tagless")
    syntax(
        "prepare", *text_flags, "--layers", "dependency", "--dependency-parser", dependency_parser, "--destdir", folder
    )
    return folder


@torch.no_grad()
def test_factors_stay_the_same_when_tags_come_and_are_refused_when_they_go(tagless_bin, data_bin):
    tasks = make_task(tagless_bin), make_task(data_bin)
    untagged, tagged = (make_model(task, "syntax_factors") for task in tasks)
    with pytest.raises(InputError, match="a layer that this data-bin lacks"):
        make_model(tasks[0], "syntax_factors").load_state_dict(tagged.state_dict())
    tagged.load_state_dict(untagged.state_dict())
    torch.testing.assert_close(
        log_probs(tagged, make_batch(tasks[1], [0])), log_probs(untagged, make_batch(tasks[0], [0]))
    )


def test_factors_trained_without_tags_never_ask_for_them(tmp_path, tagless_bin, data_bin):
    task = make_task(data_bin)
    checkpoint_utils.load_model_ensemble([str(train(tagless_bin, "syntax_factors", tmp_path))], task=task)
    assert [feed.layer.name for feed in task.feeds.values()] == ["dependency"]


def test_training_goes_on_with_more_labels_only_with_a_new_optimizer(tmp_path, tagless_bin, data_bin):
    flags = ["syntax_factors", tmp_path, "--optimizer", "fused_adam"]
    train(tagless_bin, *flags)
    with pytest.raises(InputError, match="other labels"):
        train(data_bin, *flags, updates=4)
    assert len(weights(train(data_bin, *flags, "--reset-optimizer"))["encoder.method.tags.weight"]) > 1
