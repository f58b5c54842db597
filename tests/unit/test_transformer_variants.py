"""The Transformer's options that act in training or decoding. test_base_model.py compares the others with fairseq."""

import pytest
import torch
from fairseq.dataclass.configs import FairseqConfig, GenerationConfig
from helpers import make_batch, make_model, make_task

from fairseq_syntax.common.errors import InputError


@pytest.mark.parametrize("arch", ["transformer_baseline", "transformer_pascal"])
def test_checkpointed_activations_give_the_same_gradients_and_keep_fewer_tensors(data_bin, arch):
    task, gradients, kept = make_task(data_bin), [], []
    for recomputes in (False, True):
        model = make_model(task, arch, dropout=0.2, attention_dropout=0.2, checkpoint_activations=recomputes).train()
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda t, s=sizes: s.append(t.numel()) or t, lambda t: t):
            loss = model(**make_batch(task, range(4))["net_input"])[0].square().sum()
        gradients.append(torch.autograd.grad(loss, list(model.parameters())))
        kept.append(sum(sizes))
    torch.testing.assert_close(*gradients)
    assert kept[1] < kept[0] / 2


@pytest.mark.parametrize("side", ["encoder", "decoder"])
@torch.no_grad()
def test_layer_drop_skips_its_share_of_layers_in_training_alone(data_bin, side):
    task = make_task(data_bin)
    model, calls = make_model(task, "transformer_baseline", **{f"{side}_layerdrop": 0.25}), []
    for layer in getattr(model, side).backbone.layers:
        layer.register_forward_hook(lambda *_: calls.append(1))
    net_input = make_batch(task, [0])["net_input"]
    for training, least, most in ((False, 200, 200), (True, 130, 170)):
        calls.clear()
        for _ in range(100):
            model.train(training)(**net_input)
        assert least <= len(calls) <= most


@pytest.mark.parametrize(
    ("arch", "rate", "modules", "is_random"),
    [
        ("lstm_baseline", "dropout", None, True),
        ("lstm_baseline", "decoder_dropout_out", ["LSTMDecoder"], True),
        ("lstm_baseline", "decoder_dropout_out", ["LSTMEncoder"], False),
        ("transformer_baseline", "attention_dropout", None, True),
        ("transformer_baseline", "attention_dropout", ["MultiheadAttention"], True),
        ("transformer_baseline", "activation_dropout", ["TransformerDecoderLayerBase"], True),
        ("transformer_baseline", "activation_dropout", ["TransformerDecoder"], False),
        ("transformer_baseline", "attention_dropout", "MultiheadAttention", True),  # as from the command line
        ("transformer_baseline", "activation_dropout", "TransformerDecoder", False),
    ],
)
@torch.no_grad()
def test_retained_dropout_acts_in_decoding(data_bin, arch, rate, modules, is_random):
    task = make_task(data_bin)
    for retain in (False, True):
        model = make_model(task, arch, **{rate: 0.3})
        generation = GenerationConfig(retain_dropout=retain, retain_dropout_modules=modules)
        model.prepare_for_inference_(FairseqConfig(generation=generation))
        net_input = make_batch(task, [0])["net_input"]
        assert torch.equal(model(**net_input)[0], model(**net_input)[0]) != (retain and is_random)


@torch.no_grad()
def test_learned_positions_follow_the_tasks_limits_and_a_longer_line_is_still_translated(data_bin):
    task = make_task(data_bin, max_source_positions=3, max_target_positions=4)
    model = make_model(task, "transformer_baseline", encoder_learned_pos=True, decoder_learned_pos=True)
    assert model.resolved == {"encoder_positions": 3, "decoder_positions": 4}
    assert model(**make_batch(task, [0])["net_input"])[0].isfinite().all()


def test_an_unknown_activation_is_named(data_bin):
    with pytest.raises(InputError, match="--activation-fn glu is unknown. Choose from relu, gelu"):
        make_model(make_task(data_bin), "transformer_baseline", activation_fn="glu")
