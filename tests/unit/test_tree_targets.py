"""What tree targets are, and what any objective does to a training step."""

import math

import pytest
import torch
from fairseq.criterions.label_smoothed_cross_entropy import LabelSmoothedCrossEntropyCriterion
from fairseq.logging import metrics
from helpers import ARCHITECTURES, WITH_TARGETS, fresh_model, make_batch, make_model, make_task, read_layer, tiny_sizes

from fairseq_syntax import InputError
from fairseq_syntax.model.architectures.encoder import token_states
from fairseq_syntax.model.batches.fixed_batches import FixedBatches
from fairseq_syntax.model.batches.shapes import Shape, shapes_of
from fairseq_syntax.model.method import EncoderInput
from fairseq_syntax.syntax.trees.controls import control_for
from fairseq_syntax.syntax.trees.dependency import DependencyTree
from fairseq_syntax.training.criterion import FusedCriterion
from fairseq_syntax.training.objectives import add_objectives

CRITERIA = [FusedCriterion, LabelSmoothedCrossEntropyCriterion]


def with_objectives(task, kind=FusedCriterion):
    criterion = kind(task, False, 0.1)
    add_objectives(criterion)
    return criterion


def expected_targets(task, index):
    """Each token's head and relation, worked out from the sentence's tree."""
    tree, record = read_layer(task.data_bin.path, "train", "dependency")[index], task.dataset("train").records([index])
    (record,), labels = record["dependency"], task.data_bin.spec("dependency").labels
    eos = len(record["token_words"])
    heads = [record["word_tokens"][head - 1, 0] if (head := tree.heads[w]) else eos for w in record["token_words"]]
    return [*heads, eos], [*(1 + labels.index(tree.relations[word]) for word in record["token_words"]), 0]


@pytest.mark.parametrize("kind", CRITERIA)
@pytest.mark.parametrize("arch", WITH_TARGETS)
def test_the_loss_is_the_translations_plus_the_weighted_cross_entropies(any_bin, arch, kind):
    task = make_task(any_bin)
    model, sentences = make_model(task, arch), range(5)
    scorer, total, right, tokens = model.objectives.by_name["tree"], 0, 0, 0
    for index in sentences:
        net_input = make_batch(task, [index])["net_input"]
        embeddings = model.encoder.embed_tokens(net_input["src_tokens"]) * model.encoder.backbone.embedding_scale
        (states,) = model.encoder.backbone.encode(EncoderInput(embeddings, net_input["src_lengths"]))
        children, parents = scorer.to_arcs(states).split(128, 1)
        arcs = (children @ parents.T / math.sqrt(128)).log_softmax(1)
        labels = (torch.cat([states, torch.ones(len(states), 1)], 1) @ scorer.relations.weight.T).log_softmax(1)
        for token, (head, relation) in enumerate(zip(*expected_targets(task, index), strict=True)):
            total, tokens = total - arcs[token, head] - labels[token, relation], tokens + 1
            right += int(arcs[token].argmax() == head and labels[token].argmax() == relation)
    batch = make_batch(task, sentences)
    plain, size, plain_log = kind(task, False, 0.1)(model, batch)
    loss, own_size, log = (criterion := with_objectives(task, kind))(model, batch)
    torch.testing.assert_close(loss, plain + 0.3 * total)
    assert own_size == size and all(log[key] == plain_log[key] for key in plain_log)
    with metrics.aggregate(new_root=True) as meters:
        task.reduce_metrics([log, log], criterion)
    found = meters.get_smoothed_values()
    assert found["tree_loss"] == pytest.approx(total.item() / tokens / math.log(2), abs=1e-3)
    assert found["tree_accuracy"] == pytest.approx(100 * right / tokens, abs=0.051)
    with torch.no_grad():  # as in validation
        assert criterion(model, batch)[2].keys() == plain_log.keys()


@pytest.mark.parametrize(
    ("arch", "baseline"), [("tree_targets", "lstm_baseline"), ("transformer_tree_targets", "transformer_baseline")]
)
def test_it_starts_as_exactly_the_baseline_of_its_seed(data_bin, arch, baseline):
    ours, plain = (fresh_model(make_task(data_bin), name, **tiny_sizes(name)).state_dict() for name in (arch, baseline))
    assert {name.partition(".")[0] for name in ours.keys() - plain.keys()} == {"objectives"}
    torch.testing.assert_close({name: ours[name] for name in plain}, plain, atol=0, rtol=0)


@pytest.mark.parametrize("form", ["paper", "added"])
@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_any_method_can_have_them_and_padding_changes_nothing(data_bin, arch, form):
    task, sentences = make_task(data_bin), [0, 1, 3]
    model = make_model(task, arch, syntax_form=form, targets_weight=0.5).double()
    plain, dataset = make_batch(task, sentences), task.dataset("train")
    batches, shape = FixedBatches(dataset, [sentences]), Shape(*(shapes_of(dataset, [sentences])[0] + 3).tolist())
    padded = batches.padded([dataset[index] for index in sentences], shape, batches.room_for([sentences], shape))
    added = []
    for batch in (plain, padded["layout"].views(padded["bytes"])):
        loss = with_objectives(task)(model, batch)[0] - FusedCriterion(task, False, 0.1)(model, batch)[0]
        added.append((loss, *torch.autograd.grad(loss, [model.encoder.embed_tokens.weight])))
    torch.testing.assert_close(*added, atol=1e-4, rtol=1e-5)
    assert added[0][1].abs().max() > 1e-3


def test_a_token_among_symbols_gets_the_mean_of_the_narrowest_that_hold_it():
    spans = torch.tensor([[[0, 2], [2, 3], [2, 3], [0, 3], [3, 4], [0, 1]]])  # the last one is padding
    encoded = EncoderInput(torch.tensor([[[1.0], [2], [4], [50], [7], [99]]]), torch.tensor([5]), spans=spans)
    assert token_states(encoded, 5).flatten().tolist() == [1, 1, 3, 7, 0]


@pytest.mark.parametrize("weight", [-0.1, math.nan, math.inf])
def test_a_weight_that_is_none_is_refused(data_bin, weight):
    with pytest.raises(InputError, match="is no weight"):
        make_model(make_task(data_bin), "tree_targets", targets_weight=weight)


def test_a_negative_warm_up_is_refused(data_bin):
    with pytest.raises(InputError, match="--objective-warmup -1 is no number of updates"):
        make_model(make_task(data_bin), "tree_targets", objective_warmup=-1)


def test_the_control_follows_from_the_words_alone():
    words = ["a", "longest", "of", "any", "of", "any"]
    first, second = (DependencyTree(words, heads, ["x"] * 6) for heads in ([0, 1, 1, 1, 1, 1], [2, 3, 4, 5, 6, 0]))
    control = control_for(first, "surface")
    assert control == control_for(second, "surface") and control.heads == [2, 0, 2, 2, 2, 2]
    assert control.relations[2] == control.relations[4] != control.relations[3]
    assert control_for(DependencyTree([], [], []), "surface") == DependencyTree([], [], [])
