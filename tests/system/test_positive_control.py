"""A small version of benchmarks/positive_control: methods learn what only syntax can tell them."""

from collections import Counter, defaultdict

import pytest
from fairseq.utils import apply_to_sample
from helpers import ARCHITECTURES, make_batch, make_model, make_task

from benchmarks.positive_control.__main__ import ONE_BEST, ceiling
from benchmarks.positive_control.reliance import reliance, save_baseline, start_from
from benchmarks.positive_control.runs import attachment_bin, new_word_bin, train
from fairseq_syntax.evaluation.reliance.decoding import REAL
from fairseq_syntax.evaluation.reliance.stand_ins import CONTROL


@pytest.fixture(scope="module")
def attachments(tmp_path_factory):
    return attachment_bin(tmp_path_factory.mktemp("attachments"), sentences=100)


@pytest.mark.parametrize(("arch", "flags"), [(arch, "") for arch in ARCHITECTURES] + [("forest_noscore", ONE_BEST)])
def test_a_stated_ceiling_is_the_share_of_trees_that_the_model_can_tell_apart(attachments, arch, flags):
    task = make_task(attachments)
    model = make_model(task, arch, **({"syntax_layer": "constituency"} if flags else {})).double()
    translations = defaultdict(Counter)
    for index in range(5):  # one sentence, with each of its trees
        batch = make_batch(task, [index], "valid")
        net_input = batch["net_input"]
        memory = model.encoder(net_input["src_tokens"], net_input["src_lengths"], net_input.get("syntax"))
        seen = str(apply_to_sample(lambda tensor: tensor.tolist(), memory))
        translations[seen][tuple(batch["target"][0].tolist())] += 1
    assert 20 * sum(max(counts.values()) for counts in translations.values()) == ceiling(arch, flags)


@pytest.mark.parametrize(
    ("arch", "form"),
    [
        ("tree_gru", "paper"),
        ("tree_gru", "added"),
        ("forest_spans", "added"),
        ("forest_soa", "added"),
        ("transformer_pascal", "added"),
    ],
)
def test_a_method_that_sees_the_whole_tree_learns_to_use_it_and_collapses_without_it(attachments, arch, form):
    result = train(attachments, arch, f"--syntax-form {form}", 2000, ceiling=95)
    assert result.exact_matches >= 95
    found = reliance(result.trainer)
    assert found[REAL].exact_matches == result.exact_matches
    assert found[CONTROL].exact_matches <= 40  # a guess among the five trees gets 20
    assert found[CONTROL].loss > 2 * found[REAL].loss


def test_a_model_whose_addition_is_still_zero_loses_nothing(attachments, tmp_path):
    base = save_baseline(attachments, tmp_path)
    for arch in ("tree_gru", "forest_soa", "lstm_sawr"):
        real, *controls = reliance(start_from(base, attachments, arch)).values()
        assert real.exact_matches == 20
        assert set(controls) == {real}


def test_sawr_knows_how_new_words_attach_and_its_control_does_not(tmp_path):
    data = new_word_bin(tmp_path)
    trained, untrained = (
        train(data, "lstm_sawr", f"--syntax-form added --syntax-layer {layer}", 1000).exact_matches
        for layer in ("states", "states:untrained")
    )
    assert trained >= untrained + 20
