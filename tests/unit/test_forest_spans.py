"""forest_spans against a naive transcription, and its posteriors against those of whole trees."""

import pytest
import torch
from helpers import make_batch, make_model, make_task

from benchmarks.positive_control import attachments
from fairseq_syntax.common.tensors.sequences import pad_on_the_right
from fairseq_syntax.model.added.form import AddedForm
from fairseq_syntax.model.methods.forest_spans import WIDTHS, node_posteriors
from fairseq_syntax.syntax.data_bin.layers import LAYERS
from fairseq_syntax.syntax.data_bin.manifest import LayerSpec
from fairseq_syntax.syntax.trees.conversion import to_constituency


@pytest.mark.parametrize("right", attachments.ATTACHMENTS)
def test_a_nodes_posterior_is_the_probability_of_the_trees_that_have_it(right):
    words = list("abcdefgh")
    forest = attachments.forest_of(words, right)
    trees = {heads: to_constituency(attachments.tree_of(words, heads)).nodes for heads in attachments.ATTACHMENTS}
    expected = [sum(0.6 if h == right else 0.1 for h, nodes in trees.items() if node in nodes) for node in forest.nodes]
    record = LAYERS["forest"](LayerSpec(labels=sorted({node.label for node in forest.nodes}))).encode(forest)
    assert node_posteriors(record).tolist() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("layer", ["forest", "constituency"])
@torch.no_grad()
def test_each_token_gets_the_phrases_that_open_close_and_hold_it(any_bin, layer):
    task = make_task(any_bin)
    model = make_model(task, "forest_spans", syntax_form="paper", syntax_layer=layer, phrase_dim=6).double()
    batch, method, store = make_batch(task, range(5)), model.encoder.method, task.data_bin.store("train", layer)
    net_input = batch["net_input"]
    embeddings = model.encoder.embed_tokens(pad_on_the_right(net_input["src_tokens"], 1))
    output = method(embeddings, net_input["src_lengths"], *net_input["syntax"].values()).vectors
    for row, (index, length) in enumerate(zip(batch["id"], net_input["src_lengths"], strict=True)):
        record, expected = store[index], torch.zeros(3, length, 6).double()
        for (label, first, last), posterior in zip(record["nodes"], node_posteriors(record), strict=True):
            start, end = record["word_tokens"][first, 0], record["word_tokens"][last - 1, 1]
            width = max(place for place, least in enumerate(WIDTHS) if least <= last - first)
            contents = method.from_tokens(embeddings[row, start:end].mean(0))
            phrase = posterior * (method.labels.weight[label] + method.widths.weight[width] + contents).tanh()
            expected[0, start] += phrase
            expected[1, end - 1] += phrase
            expected[2, start:end] += phrase / (end - start)
        expected = torch.cat([embeddings[row, :length], *expected], 1)
        torch.testing.assert_close(output[row, :length], expected, atol=1e-6, rtol=0)


def test_it_is_added_by_default_and_its_encoder_sees_only_the_tokens(data_bin):
    task = make_task(data_bin)
    method = make_model(task, "forest_spans").encoder.method
    task.load_dataset("train")
    assert isinstance(method, AddedForm) and method.to_second_pass is None
    assert task.dataset("train").encoder_lengths.tolist() == task.dataset("train").dataset.src_sizes.tolist()
