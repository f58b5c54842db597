"""The tree and forest methods against naive transcriptions, on the user's own annotation and on parsers'."""

import shutil

import pytest
import torch
from helpers import AWKWARD, log_probs, make_batch, make_model, make_task, syntax, write_pair

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.tensors.sequences import pad_on_the_right, span_sums
from fairseq_syntax.model.parts.labels import LabelEmbedding
from fairseq_syntax.syntax.data_bin.layers import LAYERS
from fairseq_syntax.syntax.data_bin.records import unpack_strings
from fairseq_syntax.syntax.trees.conversion import to_constituency
from fairseq_syntax.syntax.trees.forest import in_visiting_order
from fairseq_syntax.syntax.trees.linearization import forest_sequence, mixed_sequence


def run_method(data, arch, **options):
    """The method, its output on a batch, and each row's embeddings, record and annotation."""
    task = make_task(data)
    model = make_model(task, arch, **options).double()
    batch, method = make_batch(task, range(5)), model.encoder.method
    net_input, name = batch["net_input"], method.feeds[0].layer.name
    embeddings = model.encoder.embed_tokens(pad_on_the_right(net_input["src_tokens"], 1)).detach().requires_grad_()
    output = method(embeddings, net_input["src_lengths"], *net_input["syntax"].values())
    layer, store = LAYERS[name](task.data_bin.spec(name)), task.data_bin.store("train", name)
    rows = [
        (embeddings[row, :length], store[index], layer.decode(store[index]))
        for row, (index, length) in enumerate(zip(batch["id"], net_input["src_lengths"], strict=True))
    ]
    return method, embeddings, output, rows


def label_vector(table, label):
    return table.weight[table.labels.index(label) + 1]


def naive_tree_gru(method, tokens, record, tree):
    dim, up, down = tokens.size(1), method.bottom_up, method.top_down
    words = [tokens[-1], *(tokens[start:end].mean(0) for start, end in record["word_tokens"])]
    relations = [method.relations.weight[0], *(label_vector(method.relations, name) for name in tree.relations)]
    x = [torch.cat(parts) for parts in zip(words, relations, strict=True)]
    zero = tokens.new_zeros(dim)

    def bottom_up(node):
        children = [word for word, head in enumerate(tree.heads, 1) if head == node]
        left = sum((bottom_up(child) for child in children if child < node), zero)
        right = sum((bottom_up(child) for child in children if child > node), zero)
        *gate_inputs, candidate_input = up.from_input(x[node]).split(dim)
        r_left, r_right, z_left, z_right, z = (
            (w_x + u[:, :dim] @ left + u[:, dim:] @ right).sigmoid()
            for w_x, u in zip(gate_inputs, up.to_gates.weight.split(dim), strict=True)
        )
        u_left, u_right = up.to_candidate.weight.split(dim, 1)
        g = (candidate_input + u_left @ (r_left * left) + u_right @ (r_right * right)).tanh()
        return z_left * left + z_right * right + z * g

    def top_down(node):
        head = tree.heads[node - 1] if node else 0
        p, side = top_down(head) if node else zero, int(node > head)
        *gate_inputs, candidate_input = down.from_input(x[node]).split(dim)
        r, z_p, z = (
            (w_x + u @ p).sigmoid() for w_x, u in zip(gate_inputs, down.to_gates[side].weight.split(dim), strict=True)
        )
        return z_p * p + z * (candidate_input + down.to_candidate[side].weight @ (r * p)).tanh()

    nodes = [*(record["token_words"] + 1), 0]
    return torch.stack([method.output(torch.cat([bottom_up(n), top_down(n)])) for n in nodes]) + method.from_token(
        tokens
    )


def test_batched_tree_gru_equals_the_recursive_one_with_gradients(any_bin):
    method, embeddings, output, rows = run_method(any_bin, "tree_gru")
    expected = torch.cat([naive_tree_gru(method, *row) for row in rows])
    actual = torch.cat([vectors[:length] for vectors, length in zip(output.vectors, output.lengths, strict=True)])
    torch.testing.assert_close(actual, expected)
    probe, inputs = torch.randn_like(actual), [embeddings, *method.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad((result * probe).sum(), inputs) for result in (actual, expected)))


def test_without_subwords_the_tree_gru_replaces_the_embeddings(corpus, tmp_path):
    text = ["-s", "en", "-t", "xx", "--trainpref", corpus / "treebank"]
    syntax("prepare", *text, "--layers", "dependency", "--destdir", tmp_path)
    method, _, output, ((tokens, *annotation), *_) = run_method(tmp_path, "tree_gru")
    torch.testing.assert_close(
        output.vectors[0], naive_tree_gru(method, tokens, *annotation) - method.from_token(tokens)
    )


@pytest.mark.parametrize("layer", ["dependency", "constituency"])
def test_linearization_embeds_the_mixed_sequence_and_keeps_the_tokens(any_bin, layer):
    method, _, output, rows = run_method(any_bin, "tree_linear", syntax_layer=layer)
    for row, (tokens, record, tree) in enumerate(rows):
        leaves = [[t for t, owner in enumerate(record["token_words"]) if owner == w] for w in range(len(tree.words))]
        symbols = [*mixed_sequence(to_constituency(tree) if layer == "dependency" else tree, leaves), len(tokens) - 1]
        expected = [label_vector(method.labels, s) if isinstance(s, str) else tokens[s] for s in symbols]
        torch.testing.assert_close(output.vectors[row, : output.lengths[row]], torch.stack(expected))
        assert [symbols[position] for position in output.keep[row, : len(tokens)]] == list(range(len(tokens)))


def naive_symbols(method, tokens, record, forest):
    """Each symbol's plain sum, and the tokens that it covers."""
    operator = dict(zip("⊗⊙⊕©", method.operators.weight, strict=True))
    words = [tokens[start:end].sum(0) for start, end in record["word_tokens"]]
    forest = in_visiting_order(forest)
    nodes = [
        label_vector(method.labels, label) + operator["⊗"] + sum(words[start:end]) + (end - start - 1) * operator["⊙"]
        for label, start, end in forest.nodes
    ]
    symbols, spans = [], []
    for node, (_, start, end), edges in zip(nodes, forest.nodes, forest.incoming(), strict=True):
        tails = [edge.tails for edge in edges if edge.tails]
        symbols += [node, *(operator["©"] + sum(nodes[t] for t in ts) + (len(ts) - 1) * operator["⊕"] for ts in tails)]
        spans += [[record["word_tokens"][start, 0], record["word_tokens"][end - 1, 1]]] * (1 + len(tails))
    return torch.stack([*symbols, tokens[-1]]), [*spans, [len(tokens) - 1, len(tokens)]]


@pytest.mark.parametrize("arch", ["forest_noscore", "forest_soe", "forest_soa"])
def test_prefix_sum_embeddings_equal_plain_sums(any_bin, arch):
    method, _, output, rows = run_method(any_bin, arch, no_symbol_scale=True)
    assert (output.weights is not None) == (arch == "forest_soa")
    for row, (tokens, record, forest) in enumerate(rows):
        expected, spans = naive_symbols(method, tokens, record, forest)
        weights = torch.tensor([weight for _, weight in forest_sequence(forest)] + [0.5]).double()
        length = output.lengths[row]
        expected = expected * weights[:, None] if arch == "forest_soe" else expected
        torch.testing.assert_close(output.vectors[row, :length], expected, atol=1e-6, rtol=0)
        assert output.spans[row, :length].tolist() == spans
        if arch == "forest_soa":
            torch.testing.assert_close(output.weights[row, :length], weights, atol=1e-6, rtol=0)


def test_a_symbol_is_divided_by_the_size_that_its_terms_give_it(own_bin):
    method, _, output, rows = run_method(own_bin, "forest_soa")
    divisors = set()
    for row, (tokens, record, forest) in enumerate(rows):
        sums, spans = naive_symbols(method, tokens, record, forest)
        for position, (symbol, _) in enumerate(forest_sequence(forest)):
            start, end = spans[position]
            terms = end - start + symbol.count("⊗") + sum(symbol.count(operator) ** 2 for operator in "⊗⊙⊕©")
            divisors.add(divisor := (terms / 3) ** 0.5)
            torch.testing.assert_close(output.vectors[row, position], sums[position] / divisor, atol=1e-6, rtol=0)
        torch.testing.assert_close(output.vectors[row, len(sums) - 1], sums[-1])  # EOS
    assert min(divisors) == 1 and max(divisors) > 3


def test_weights_that_were_trained_without_the_scales_compute_what_they_did(own_bin):
    task = make_task(own_bin)
    old = make_model(task, "forest_soa", no_symbol_scale=True, no_attention_scale=True).eval()
    new = make_model(task, "forest_soa").eval()
    net_input = make_batch(task, range(5))["net_input"]
    new.load_state_dict(new.state_dict() | old.state_dict())
    assert not torch.equal(new(**net_input)[0], old(**net_input)[0])
    new.load_state_dict(old.state_dict())
    assert torch.equal(new(**net_input)[0], old(**net_input)[0])


def test_the_example_forest_survives_the_data_bin(own_bin):
    _, _, _, rows = run_method(own_bin, "forest_soa")
    (forest,) = (forest for _, record, forest in rows if unpack_strings(record["words"])[:1] == ["John"])
    symbols, weights = zip(*forest_sequence(forest), strict=True)
    assert list(symbols) == (AWKWARD / "john.symbols").read_text().split()
    assert [f"{weight:.3f}" for weight in weights] == (AWKWARD / "john.weights").read_text().split()


def test_span_sums_keep_short_late_spans_in_half_precision():
    vectors = torch.full((1, 1000, 1), 3.0, dtype=torch.bfloat16)
    assert span_sums(vectors, torch.tensor([[[998, 999]]])).item() == 3


@pytest.mark.parametrize("arch", ["forest_soe", "forest_soa", "transformer_forest_soe", "transformer_forest_soa"])
@torch.no_grad()
def test_with_weights_of_one_scores_change_nothing(data_bin, arch):
    task = make_task(data_bin)
    scored, plain = make_model(task, arch), make_model(task, arch[:-3] + "noscore")
    batch = make_batch(task, range(4))
    assert not torch.allclose(log_probs(scored, batch)[0], log_probs(plain, batch)[0], atol=1e-4)
    (layer,) = batch["net_input"]["syntax"].values()
    layer["weights"].fill_(1)
    torch.testing.assert_close(log_probs(scored, batch), log_probs(plain, batch))


def test_bracket_files_cannot_give_scores(own_bin):
    with pytest.raises(InputError, match="SoE and SoA need scores, and the constituency layer"):
        run_method(own_bin, "forest_soa", syntax_layer="constituency")


def test_a_forest_files_best_tree_has_scores(own_bin, tmp_path):
    for name in ("en", "xx", "en.forest"):
        shutil.copy(own_bin.parent / f"train.{name}", tmp_path)
    text = ["-s", "en", "-t", "xx", "--trainpref", tmp_path / "train"]
    syntax("prepare", *text, "--layers", "constituency", "--destdir", tmp_path / "bin")
    _, _, output, _ = run_method(tmp_path / "bin", "forest_soa", syntax_layer="constituency")
    assert {f"{weight:.3f}" for weight in output.weights.flatten().tolist()} == {"0.500", "0.429"}


def test_label_embeddings_follow_their_names():
    saved, other = LabelEmbedding(["NP", "VP", "S"], 4), LabelEmbedding(["S", "new", "NP", "newer"], 4)
    other.load_state_dict(saved.half().state_dict())
    assert torch.equal(other.weight, saved.weight[[0, 3, 0, 1, 0]].float())


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@torch.no_grad()
def test_a_deep_tree_stays_finite_in_half_precision(tmp_path, dtype):
    """With all gates open a state grows by up to 1 a word, and no faster."""
    size = 1000
    prefix = write_pair(tmp_path / "train", ["w " * size])
    rows = (f"{word}\tw\t_\t_\t_\t_\t{word - 1}\tdep\t_\t_\n" for word in range(1, size + 1))
    (tmp_path / "train.en.conllu").write_text("".join(rows))
    syntax("prepare", "-s", "en", "-t", "xx", "--trainpref", prefix, "--layers", "dependency", "--destdir", tmp_path)
    task = make_task(tmp_path)
    model = make_model(task, "tree_gru")
    for tree_pass in (model.encoder.method.bottom_up, model.encoder.method.top_down):
        for name, parameter in tree_pass.named_parameters():
            parameter.copy_(torch.full_like(parameter, 9) if name.endswith("bias") else parameter.abs())
    assert model.to(dtype)(**make_batch(task, [0])["net_input"])[0].isfinite().all()
