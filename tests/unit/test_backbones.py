"""Each backbone against a naive transcription of its equations, one sentence and one step at a time."""

import math

import pytest
import torch
from helpers import log_probs, make_batch, make_model, make_task
from omegaconf import OmegaConf

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.syntax.parsers.saved_parser import load_parser


def cell(kind, module, suffix, x, state):
    w_ih, w_hh, b_ih, b_hh = (
        getattr(module, name + suffix) for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    )
    h, c = state
    if kind == "lstm":
        i, f, g, o = (w_ih @ x + b_ih + w_hh @ h + b_hh).chunk(4)
        c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        return o.sigmoid() * c.tanh(), c
    (xr, xz, xn), (hr, hz, hn) = (w_ih @ x + b_ih).chunk(3), (w_hh @ h + b_hh).chunk(3)
    z = (xz + hz).sigmoid()
    return (1 - z) * (xn + (xr + hr).sigmoid() * hn).tanh() + z * h, c


def naive_recurrent(model, inputs, weights, previous, keep=None):
    encoder, decoder = model.encoder.backbone, model.decoder.backbone
    kind = "lstm" if decoder.is_lstm else "gru"

    def run(rnn, vectors):
        state, outputs = (torch.zeros(rnn.hidden_size),) * 2, []
        for x in vectors:
            state = cell(kind, rnn, "_l0", x, state)
            outputs.append(state[0])
        return torch.stack(outputs)

    h = inputs
    for layer in encoder.layers:
        h = torch.cat([run(layer.rightward, h), run(layer.leftward, h.flip(0)).flip(0)], 1)
    h = h if keep is None else h[keep]
    states = [(s, torch.zeros_like(s)) for s in encoder.to_initial_state(h.mean(0)).tanh().chunk(len(decoder.layers))]
    context, outputs = torch.zeros(h.size(1)), []
    for y in previous:
        x = model.decoder.embed_tokens.weight[y]
        x = torch.cat([x, context]) if decoder.feeding else x
        for index, layer in enumerate(decoder.layers):
            states[index] = cell(kind, layer, "" if decoder.feeding else "_l0", x, states[index])
            x = states[index][0]
        logits = torch.stack([w * (x @ encoder.to_keys.weight @ h_k) for h_k, w in zip(h, weights, strict=True)])
        context = (logits / math.sqrt(len(x))).softmax(0) @ h
        outputs.append(model.decoder.output_projection(decoder.output[0](torch.cat([x, context])).tanh()))
    return torch.stack(outputs).log_softmax(-1)


def positions(length, dim):
    angles = [[p / 10_000 ** (2 * i / dim) for i in range(dim // 2)] for p in range(length)]
    return torch.tensor([[*map(math.sin, row), *map(math.cos, row)] for row in angles])


def attention(q, k, v, heads, weights=1.0, causal=False):
    outputs = []
    for q_h, k_h, v_h in zip(*(part.chunk(heads, 1) for part in (q, k, v)), strict=True):
        logits = q_h @ k_h.T / math.sqrt(q_h.size(1)) * weights
        outputs.append((logits + torch.full_like(logits, -math.inf).triu(1) if causal else logits).softmax(1) @ v_h)
    return torch.cat(outputs, 1)


def naive_transformer(model, inputs, weights, previous, keep=None):
    encoder, decoder = model.encoder.backbone, model.decoder.backbone

    def run(layer, x, keys=None, values=None):
        def own(x):
            return layer.from_self(
                attention(*layer.to_queries_keys_values(x).chunk(3, 1), layer.heads, causal=keys is not None)
            )

        def source(x):
            return layer.from_source(attention(layer.to_queries(x), keys, values, layer.heads, weights))

        def feed_forward(x):
            return layer.feed_forward[3](layer.feed_forward[0](x).relu())

        for norm, block in zip(
            layer.norms, [own, feed_forward] if keys is None else [own, source, feed_forward], strict=True
        ):
            x = x + block(norm(x)) if layer.normalize_before else norm(x + block(x))
        return x

    dim = decoder.output_dim
    h = encoder.to_width(inputs) + positions(len(inputs), dim)
    for layer in encoder.layers:
        h = run(layer, h)
    h = encoder.norm(h) if keep is None else encoder.norm(h)[keep]
    x = model.decoder.embed_tokens(previous) * math.sqrt(dim) + positions(len(previous), dim)
    for layer, keys, values in zip(
        decoder.layers, encoder.to_keys(h).split(dim, 1), encoder.to_values(h).split(dim, 1), strict=True
    ):
        x = run(layer, x, keys, values)
    return model.decoder.output_projection(decoder.norm(x)).log_softmax(-1)


@pytest.mark.parametrize(
    ("arch", "options"),
    [
        ("lstm_baseline", {}),
        ("lstm_baseline", {"rnn_cell": "gru"}),
        ("lstm_baseline", {"no_input_feeding": True}),
        ("lstm_baseline", {"no_input_feeding": True, "rnn_cell": "gru", "decoder_layers": 2}),
        ("lstm_baseline", {"encoder_layers": 2, "decoder_layers": 2}),
        ("transformer_baseline", {}),
        ("transformer_baseline", {"encoder_normalize_before": True, "decoder_normalize_before": True}),
        # Weights on the logits, as the formula has them, against the scaled keys. And kept positions.
        ("forest_soa", {}),
        ("transformer_forest_soa", {}),
        ("tree_linear", {}),
        ("transformer_tree_linear", {}),
    ],
)
@torch.no_grad()
def test_backbone_equals_its_equations(data_bin, arch, options):
    task = make_task(data_bin)
    model = make_model(task, arch, **options)
    naive, scale = (naive_transformer, math.sqrt(16)) if "transformer" in arch else (naive_recurrent, 1)
    for index, batched in log_probs(model, make_batch(task, [0, 1, 2, 3])).items():
        alone = make_batch(task, [index])["net_input"]
        embeddings = model.encoder.embed_tokens(alone["src_tokens"]) * scale
        source = model.encoder.method(embeddings, alone["src_lengths"], *alone.get("syntax", {}).values())
        weights = torch.ones(embeddings.size(1)) if source.weights is None else source.weights[0]
        keep = None if source.keep is None else source.keep[0]
        expected = naive(model, source.vectors[0], weights, alone["prev_output_tokens"][0], keep)
        torch.testing.assert_close(batched, expected, atol=1e-4, rtol=1e-4)


def test_recurrent_weights_start_as_the_papers_do_and_sawrs_projection_at_zero(data_bin, dependency_parser):
    config = {"_name": "lstm_sawr_small", "finetune_parser": True, "no_frequency_bias": True}
    model = make_task(data_bin).build_model(OmegaConf.create(config))
    weights = dict(model.named_parameters())
    assert not any(weights.pop(f"encoder.method.projection.{name}").any() for name in ("weight", "bias"))
    for name, weight in weights.items():
        assert ".parser." in name or 0.09 < weight.abs().max() <= 0.1, name
    expected = load_parser(dependency_parser).encoder.state_dict()
    torch.testing.assert_close(model.encoder.method.parser.encoder.state_dict(), expected)


@pytest.mark.parametrize(
    ("arch", "options", "message"),
    [
        ("lstm_baseline", {"rnn_cell": "rnn"}, "--rnn-cell rnn is unknown"),
        ("lstm_baseline", {"share_all_embeddings": True}, "--joined-dictionary"),
        (
            "lstm_baseline",
            {"share_decoder_input_output_embed": True, "decoder_out_embed_dim": 8},
            "--decoder-out-embed",
        ),
        ("transformer_baseline", {"encoder_attention_heads": 3}, "multiple of --encoder-attention-heads"),
        ("tree_gru", {"syntax_layer": "forest"}, "the layer forest does not suit"),
    ],
)
def test_impossible_options_are_named(data_bin, arch, options, message):
    with pytest.raises(InputError, match=message):
        make_model(make_task(data_bin), arch, **options)
