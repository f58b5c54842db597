"""Every architecture trains and decodes on the device as it does on the CPU, and does not wait for the device."""

import pytest
import torch
from helpers import ARCHITECTURES, make_batch, make_model, make_task

from fairseq_syntax.common.tensors import attention, sequences
from fairseq_syntax.model.kernels import recurrent
from simulated_cuda.device.machine import simulated_gpu, skip
from simulated_cuda.passes import AUTOCAST, STEPS, error, moved, search, train_step

TOLERANCES = {"fp32": 1e-4, "bf16": 0.2, "amp": 0.05, "fp16": 0.05}
VARIANTS = [(arch, {}) for arch in ARCHITECTURES] + [
    ("lstm_baseline", {"rnn_cell": "gru", "decoder_layers": 2}),
    ("lstm_baseline", {"no_input_feeding": True}),
    ("lstm_sawr", {"finetune_parser": True, "mix_parser_layers": True}),
    ("bidirectional_tree", {"tree_coverage": True}),
    ("sawr_tree_gru", {"syntax_form": "added"}),
    ("transformer_forest_soa", {"syntax_form": "added"}),
]
PRE_NORM = {"encoder_normalize_before": True, "decoder_normalize_before": True}
FUSED = [("lstm_sawr", {"rnn_cell": "gru"}), ("transformer_sawr", PRE_NORM), ("transformer_baseline", {})]
FUSED += [("tree_gru", {}), ("forest_soa", {})]


def tiny(data_bin, arch, options):
    task = make_task(data_bin)
    if arch.startswith("transformer"):
        # Rounding can carry a unit across ReLU's kink. One such unit changes these tiny models' gradients by 6%.
        options = options | {"activation_fn": "gelu"}
    model, batch = make_model(task, arch, **options), make_batch(task, [0, 1])
    batch["target"], batch["ntokens"] = batch["target"][:, :STEPS], 2 * STEPS
    batch["net_input"]["prev_output_tokens"] = batch["net_input"]["prev_output_tokens"][:, :STEPS]
    return task, model, batch


@pytest.mark.parametrize(("arch", "options"), VARIANTS)
def test_training_and_decoding_in_each_precision(data_bin, arch, options):
    task, model, batch = tiny(data_bin, arch, options)
    expected, expected_scores = train_step(task, model, batch), search(task, model, batch)[0]
    for precision in AUTOCAST:
        with simulated_gpu(skip):
            on_device = moved(model, batch, precision)
            found = train_step(task, *on_device, precision)
            assert error(found.gradients, expected.gradients) < TOLERANCES[precision], precision
            if precision != "amp":  # with which fairseq decodes in float32
                narrow = "bf16" if precision == "bf16" else "fp32"
                decoding = make_task(data_bin, path="model.pt", precision=narrow, graphs="off")
                scores, waits = search(decoding, *on_device)
                assert error(scores, expected_scores) < TOLERANCES[precision] and waits == STEPS // 4, precision
            on_device[0].train()  # with the methods' own dropout
            assert found.waits == train_step(task, *on_device, precision, fused=True).waits == {}, precision


@pytest.mark.parametrize("precision", AUTOCAST)
@pytest.mark.parametrize(("arch", "options"), FUSED)
def test_training_through_the_triton_programs(data_bin, arch, options, precision):
    task, model, batch = tiny(data_bin, arch, options)
    expected = train_step(task, model, batch)
    with simulated_gpu():
        found = train_step(task, *moved(model, batch, precision), precision, fused=True)
    assert error(found.gradients, expected.gradients) < TOLERANCES[precision]


def test_a_tensor_left_on_the_host_is_caught(data_bin, monkeypatch):
    monkeypatch.setattr(sequences, "select", lambda vectors, _: vectors + torch.zeros(vectors.size(2)))
    task, model, batch = tiny(data_bin, "lstm_baseline", {})
    train_step(task, model, batch)
    with simulated_gpu(), pytest.raises(RuntimeError, match="on the same device"):
        train_step(task, *moved(model, batch))


def test_a_wrong_type_is_caught(data_bin, monkeypatch):
    update = recurrent.lstm_update
    monkeypatch.setattr(recurrent, "lstm_update", lambda *state: update(*state[:3], state[3].float()))
    task, model, batch = tiny(data_bin, "lstm_baseline", {})
    with simulated_gpu():
        train_step(task, *moved(model, batch))
        with pytest.raises(RuntimeError, match="several types"):
            train_step(task, *moved(model, batch, "fp16"), "fp16")


def test_a_wait_is_caught(data_bin, monkeypatch):
    monkeypatch.setattr(recurrent, "softmax", lambda logits: (logits - logits.max().item()).softmax(-1))
    task, model, batch = tiny(data_bin, "lstm_baseline", {})
    with simulated_gpu():
        assert train_step(task, *moved(model, batch)).waits == {"_local_scalar_dense": STEPS}


def test_attention_never_goes_to_cudnn(data_bin, monkeypatch):
    allowed, attend = [], attention.F.scaled_dot_product_attention

    def spy(*arguments):
        allowed.append(torch.backends.cuda.cudnn_sdp_enabled())
        return attend(*arguments)

    task, model, batch = tiny(data_bin, "transformer_baseline", {})
    monkeypatch.setattr(attention.F, "scaled_dot_product_attention", spy)
    with simulated_gpu():
        train_step(task, *moved(model, batch))
        search(task, *moved(model, batch))
    assert allowed and not any(allowed) and torch.backends.cuda.cudnn_sdp_enabled()
