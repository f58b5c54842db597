"""What must hold for each method on each backbone."""

import pytest
import torch
from helpers import ARCHITECTURES, log_probs, make_batch, make_model, make_task, syntax, write_pair

# forest_spans is added by default, and a baseline has no form.
OTHER_FORM = [
    (arch, {"syntax_form": "paper" if "spans" in arch else "added"}) for arch in ARCHITECTURES if "baseline" not in arch
]
FORMS = [(arch, {}) for arch in ARCHITECTURES] + OTHER_FORM
VARIANTS = FORMS + [
    ("transformer_forest_soa", {"encoder_learned_pos": True, "decoder_learned_pos": True, "layernorm_embedding": True}),
    ("transformer_baseline", {"fairseq_sinusoids": True}),
    ("sawr_tree_gru", {"live_parser": True, "syntax_form": "added"}),
    ("lstm_baseline", {"rnn_cell": "gru", "decoder_layers": 2}),
    ("lstm_baseline", {"no_input_feeding": True}),
    ("lstm_sawr", {"live_parser": True}),
    ("transformer_sawr", {"mix_parser_layers": True}),
    ("tree_linear", {"syntax_layer": "constituency"}),
    ("forest_soa", {"syntax_layer": "constituency"}),
    ("bidirectional_tree", {"tree_coverage": True, "syntax_layer": "dependency"}),
    ("sawr_tree_gru", {"live_parser": True}),
]
every_variant = pytest.mark.parametrize(("arch", "options"), VARIANTS)


@every_variant
@torch.no_grad()
def test_a_result_does_not_depend_on_batch_or_padding(data_bin, arch, options):
    task = make_task(data_bin)
    model = make_model(task, arch, **options)
    alone = {index: log_probs(model, make_batch(task, [index]))[index] for index in range(6)}
    for padding in ({}, {"left_pad_source": False, "left_pad_target": True}, {"required_seq_len_multiple": 8}):
        task = make_task(data_bin, **padding)
        model = make_model(task, arch, **options)
        torch.testing.assert_close(log_probs(model, make_batch(task, [3, 0, 5, 1, 4, 2])), alone, atol=1e-3, rtol=1e-4)


@every_variant
@torch.no_grad()
def test_step_by_step_decoding_equals_the_training_pass(data_bin, arch, options):
    task = make_task(data_bin)
    model = make_model(task, arch, **options)
    net_input = make_batch(task, range(4))["net_input"]
    tokens, expected = net_input["prev_output_tokens"], model(**net_input)[0]
    memory, state = model.encoder.forward_torchscript(net_input), {}
    for step in range(tokens.size(1)):
        if step == 3:  # as beam search reorders and repeats its hypotheses
            order = torch.tensor([2, 0, 0, 3])
            model.decoder.reorder_incremental_state_scripting(state, order)
            memory, tokens, expected = model.encoder.reorder_encoder_out(memory, order), tokens[order], expected[order]
        logits, _ = model.decoder(tokens[:, : step + 1], memory, state)
        torch.testing.assert_close(logits[:, 0], expected[:, step], atol=1e-4, rtol=1e-4)


@every_variant
def test_every_trained_parameter_gets_a_gradient(data_bin, arch, options):
    task = make_task(data_bin)
    model = make_model(task, arch, **options).train()
    model(**make_batch(task, range(12))["net_input"])[0].square().sum().backward()
    assert [name for name, p in model.named_parameters() if p.requires_grad and not p.grad.any()] == []


@every_variant
@torch.no_grad()
def test_attention_is_a_distribution_over_the_source_tokens(data_bin, arch, options):
    task = make_task(data_bin)
    model = make_model(task, arch, **options)
    model.make_generation_fast_(need_attn=True)
    net_input = make_batch(task, range(4))["net_input"]
    attention = model(**net_input)[1]["attn"]
    assert attention.size(2) == net_input["src_tokens"].size(1)
    for row, length in zip(attention, net_input["src_lengths"], strict=True):
        torch.testing.assert_close(row[:, :length].sum(1), torch.ones(len(row)))


@pytest.fixture(scope="module")
def two_structures(tmp_path_factory, dependency_parser):
    """One sentence twice, with the same labels in the same order and other heads and brackets."""
    folder = tmp_path_factory.mktemp("structures")
    (folder / "train.en").write_text("a b c d\n" * 2)
    (folder / "train.xx").write_text("x y\n" * 2)
    rows = "".join(f"{n}\t{word}\t_\t_\t_\t_\t{{}}\tdep\t_\t_\n" for n, word in enumerate("abcd", 1)) + "\n"
    (folder / "train.en.conllu").write_text(rows.format(0, 3, 1, 1) + rows.format(0, 1, 4, 1))
    (folder / "train.en.ptb").write_text("(S (T a) (S (T b) (T c)) (T d))\n(S (T a) (T b) (S (T c) (T d)))\n")
    leaves = "".join(f"T[{n},{n}] => {word} ||| 0\n" for n, word in enumerate("abcd"))
    inner = ["S[1,2] => T[1,1] T[2,2] ||| -1\nS[0,3] => T[0,0] S[1,2] T[3,3] ||| -1\n"]
    inner += ["S[2,3] => T[2,2] T[3,3] ||| -1\nS[0,3] => T[0,0] T[1,1] S[2,3] ||| -1\n"]
    (folder / "train.en.forest").write_text("".join(f"sentence 1 :\na b c d\n{leaves}{edges}\n" for edges in inner))
    layers = ["--layers", "dependency,constituency,forest"]
    syntax("prepare", "-s", "en", "-t", "xx", "--trainpref", folder / "train", *layers, "--destdir", folder / "bin")
    syntax("prepare", "--layers", "states", "--dependency-parser", dependency_parser, "--destdir", folder / "bin")
    return folder / "bin"


@pytest.mark.parametrize(
    ("arch", "options"),
    FORMS + [(arch, {"syntax_layer": "constituency"}) for arch in ("tree_linear", "forest_noscore")],
)
@torch.no_grad()
def test_structure_alone_changes_the_output(two_structures, arch, options):
    task = make_task(two_structures)
    results = log_probs(make_model(task, arch, **options), make_batch(task, [0, 1]))
    assert ((results[0] - results[1]).abs().max() > 1e-4) == (not arch.endswith(("baseline", "factors", "sawr")))


@pytest.mark.parametrize(("arch", "options"), FORMS)
def test_a_batch_of_empty_lines_trains(data_bin, tmp_path_factory, arch, options):
    folder = tmp_path_factory.getbasetemp() / "empty"
    if not folder.exists():
        syntax("prepare", "--like", data_bin, "--trainpref", write_pair(folder, ["", " "]), "--destdir", folder)
    task = make_task(folder)
    model = make_model(task, arch, **options)
    model(**make_batch(task, [0, 1])["net_input"])[0].sum().backward()
    assert all(parameter.grad is None or parameter.grad.isfinite().all() for parameter in model.parameters())
