"""The methods that the papers compare with, and later ones, against naive transcriptions of their equations."""

import math

import pytest
import torch
import torch.nn.functional as F
from helpers import make_batch, make_model, make_task
from omegaconf import OmegaConf

from fairseq_syntax.model.method import EncoderInput
from fairseq_syntax.syntax.data_bin.layers import LAYERS
from fairseq_syntax.syntax.trees.conversion import to_constituency

DIM = 16  # of the tiny models' embeddings. Their recurrent states are twice as wide.


class Row:
    """One sentence: random vectors for its tokens, and its annotation as plain data."""

    def __init__(self, data_bin, index, vectors):
        self.data_bin, self.index, self.vectors = data_bin, index, vectors

    def read(self, name):
        record, layer = self.data_bin.store("train", name)[self.index], LAYERS[name](self.data_bin.spec(name))
        self.label = layer.label_id
        self.owners = [*record["token_words"].tolist(), len(record["word_tokens"])]
        self.spans = [*record["word_tokens"].tolist(), [len(self.vectors) - 1, len(self.vectors)]]
        return layer.decode(record)

    def phrases(self, name):
        return to_constituency(self.read(name)) if name == "dependency" else self.read(name)

    def words(self):
        return [self.vectors[start:end].mean(0) for start, end in self.spans]

    def heads(self):
        """From 0, with EOS as the virtual root."""
        self.tree = self.read("dependency")
        return [head - 1 if head else len(self.tree.words) for head in self.tree.heads]


@pytest.fixture
def check(any_bin):
    """That a step of the method, on a batch, has the values and the gradients of `naive` on each row."""

    def run(arch, step, naive, **options):
        task = make_task(any_bin)
        method = make_model(task, arch, **options).double().encoder.method
        batch = make_batch(task, range(5))
        lengths, batches = batch["net_input"]["src_lengths"], batch["net_input"]["syntax"].values()
        vectors = torch.randn(5, max(lengths), DIM * (1 + (step == "refine")), dtype=torch.double, requires_grad=True)
        found = (
            method(vectors, lengths, *batches)
            if step == "forward"
            else method.refine(EncoderInput(vectors, lengths), *batches)
        )
        totals = [0, 0]
        for row, index in enumerate(batch["id"].tolist()):
            expected = torch.stack(naive(method, Row(task.data_bin, index, vectors[row, : lengths[row]])))
            torch.testing.assert_close(ours := found.vectors[row, : found.lengths[row]], expected)
            totals = [totals[0] + ours.square().sum(), totals[1] + expected.square().sum()]
        inputs = [vectors, *method.parameters()]
        torch.testing.assert_close(*(torch.autograd.grad(total, inputs, materialize_grads=True) for total in totals))

    return run


def label_states(method, row, layer):
    tree, labels, tags = row.phrases(layer), [], []

    def visit(node):
        labels.append(row.label(tree.nodes[node].label))
        tails = tree.incoming()[node][0].tails
        tags.extend([] if tails else [len(labels) - 1])
        for tail in tails:
            visit(tail)

    for top in tree.edges[-1].tails if tree.edges else ():
        visit(top)
    x = method.labels.weight[[*labels, 0]]
    states = torch.cat([method.rnn.rightward(x)[0], method.rnn.leftward(x.flip(0))[0].flip(0)], 1)
    return [
        torch.cat([vector, states[[*tags, -1][word]]]) for vector, word in zip(row.vectors, row.owners, strict=True)
    ]


@pytest.mark.parametrize("layer", ["constituency", "dependency"])
@pytest.mark.parametrize(("arch", "step"), [("tree_parallel", "refine"), ("tree_hierarchical", "forward")])
def test_label_encoders(check, arch, step, layer):
    check(arch, step, lambda method, row: label_states(method, row, layer), syntax_layer=layer, label_hidden_size=5)


def binary_tree(row, layer):
    """Nested pairs of token numbers, or None."""
    tree = row.phrases(layer)

    def to_the_right(parts):
        parts = [part for part in parts if part is not None]
        return (parts[0], to_the_right(parts[1:])) if len(parts) > 1 else next(iter(parts), None)

    def build(node):
        tails = tree.incoming()[node][0].tails
        tokens = [token for token, word in enumerate(row.owners) if word == tree.nodes[node].start]
        return to_the_right([build(tail) for tail in tails] if tails else tokens)

    return build(tree.root) if tree.edges else None


def positions(row, tree):
    """The tokens, then the phrases level by level."""
    phrases = [tree] * isinstance(tree, tuple)
    for phrase in phrases:
        phrases += [child for child in phrase if isinstance(child, tuple)]
    return [*range(len(row.vectors)), *phrases]


@pytest.mark.parametrize("layer", ["constituency", "dependency"])
def test_tree_to_sequence(check, layer):
    def naive(method, row):
        def state(node):
            if isinstance(node, int):
                return row.vectors[node], row.vectors[node]
            (h_left, c_left), (h_right, c_right) = map(state, node)
            affine = method.gates.weight @ torch.cat([h_left, h_right]) + method.gates.bias
            i, f_left, f_right, o, g = (0.1 * affine).chunk(5)
            c = i.sigmoid() * g.tanh() + f_left.sigmoid() * c_left + f_right.sigmoid() * c_right
            return o.sigmoid() * c.tanh(), c

        return [state(node)[0] for node in positions(row, binary_tree(row, layer))]

    check("tree_to_sequence", "refine", naive, syntax_layer=layer)


def gru(from_input, from_hidden, hidden):
    (xr, xz, xn), (hr, hz, hn) = from_input.chunk(3), from_hidden.chunk(3)
    z = (xz + hz).sigmoid()
    return z * hidden + (1 - z) * (xn + (xr + hr).sigmoid() * hn).tanh()


def test_bidirectional_tree(check):
    def naive(method, row):
        def up(node):
            if isinstance(node, int):
                return row.vectors[node]
            left, right = map(up, node)
            r_left, r_right, z_left, z_right, z = method.gates(torch.cat([left, right])).sigmoid().chunk(5)
            return (
                z_left * left
                + z_right * right
                + z * method.candidate(torch.cat([r_left * left, r_right * right])).tanh()
            )

        nodes = positions(row, binary_tree(row, "constituency"))
        above = {child: (node, side) for node in nodes if isinstance(node, tuple) for side, child in enumerate(node)}

        def down(node):
            if node not in above:
                return method.root(up(node)).tanh()
            parent, side = down(above[node][0]), above[node][1]
            return gru(method.from_child[side](up(node)), method.from_parent(parent).chunk(2)[side], parent)

        return [torch.cat([up(node), down(node)]) for node in nodes]

    check("bidirectional_tree", "refine", naive)


@torch.no_grad()
def test_phrases_start_no_larger_than_tokens(data_bin):
    def growth(**options):
        torch.manual_seed(1)
        task = make_task(data_bin)
        sizes = {"_name": "bidirectional_tree_small", "encoder_hidden_size": 1024, "top_down_dim": 1}
        model = task.build_model(OmegaConf.create(sizes | options)).eval()
        net_input = make_batch(task, range(12))["net_input"]
        norms = model.encoder.forward_torchscript(net_input)["values"][..., :-1].norm(dim=2)
        is_token = torch.arange(norms.size(1)) < net_input["src_lengths"][:, None]
        return norms.max() / norms[is_token].max()

    assert growth() == 1 and growth(tree_scale=1.0) > 3


@torch.no_grad()
def test_tree_coverage(any_bin):
    task = make_task(any_bin)
    model = make_model(task, "bidirectional_tree", tree_coverage=True, coverage_dim=3).double()
    net_input = make_batch(task, [1])["net_input"]
    row = Row(task.data_bin, 1, net_input["src_tokens"][0])
    nodes = positions(row, binary_tree(row, "constituency"))
    memory, decoder = model.encoder.forward_torchscript(net_input), model.decoder.backbone
    coverage, states = decoder.coverage, memory["values"][0]
    s, cell, context = memory["initial"][0], torch.zeros_like(memory["initial"][0]), torch.zeros_like(states[0])
    covered, features = dict.fromkeys(nodes, torch.zeros(3).double()), []
    for y in model.decoder.embed_tokens(net_input["prev_output_tokens"][0]):
        s, cell = decoder.layers[0](torch.cat([y, context]), (s, cell))
        logits = model.encoder.backbone.to_keys(states) @ s
        logits = (logits + torch.stack([coverage.to_query(s) @ covered[node] for node in nodes])) / len(s) ** 0.5
        context, attention = logits.softmax(0) @ states, dict(zip(nodes, logits.softmax(0)[:, None], strict=True))
        features.append(decoder.output(torch.cat([s, context])))
        old = dict(covered)
        for node, h in zip(nodes, states, strict=True):
            children = (
                [x for c in node for x in (old[c], attention[c])] if isinstance(node, tuple) else [torch.zeros(8)]
            )
            x = (
                coverage.from_state(h)
                + coverage.from_query(s)
                + coverage.from_attention(torch.cat([attention[node], *children]))
            )
            covered[node] = gru(x, coverage.from_coverage(old[node]), old[node])
    found = model.decoder.extract_features(net_input["prev_output_tokens"], memory)[0][0]
    torch.testing.assert_close(found, torch.stack(features))


def test_dependency_context(check):
    def naive(method, row):
        heads, contexts = row.heads(), []
        words = row.words()

        def nearest(word, head, count):
            others = [w for w, h in enumerate(heads) if h == head]
            return [w for w in others if w < word][-count:] + [w for w in others if w > word][:count]

        for word in range(len(words)):
            unit = (
                [(heads[word], 0), *((w, 1) for w in nearest(word, heads[word], 2))]
                if word < len(heads)
                else [(word, 0)]
            )
            members, roles = zip(*unit, *((w, 2) for w in nearest(word, word, 3)), strict=True)
            kernel = method.filters.weight.view(3, DIM, DIM).permute(1, 2, 0)
            windows = F.conv1d(torch.stack([words[w] for w in members], 1), kernel, padding=1).T
            contexts.append((windows + method.roles.weight[list(roles)]).relu().max(0).values / 2)
        return [torch.cat([vector, contexts[word]]) for vector, word in zip(row.vectors, row.owners, strict=True)]

    check("dependency_context", "forward", naive, context_scale=0.5)


@pytest.mark.parametrize("tag_layer", ["auto", "none"])
def test_factors(check, tag_layer):
    def naive(method, row):
        tree = row.read("constituency")
        tags = {tree.nodes[e.head].start: row.label(tree.nodes[e.head].label) for e in tree.edges if not e.tails}
        tags = [tags.get(word, 0) * (tag_layer == "auto") for word in row.owners]
        names = row.read("dependency").relations
        relations, owners, vectors = [*map(row.label, names), 0], row.owners, []
        for token, word in enumerate(owners):
            first, last = word not in owners[:token], word not in owners[token + 1 :]
            place = {(True, True): 0, (True, False): 1, (False, True): 2, (False, False): 3}[first, last]
            factors = (
                method.relations.weight[relations[word]],
                method.places.weight[place],
                method.tags.weight[tags[token]],
            )
            vectors.append(torch.cat([row.vectors[token], *factors]))
        return vectors

    check("syntax_factors", "forward", naive, tag_layer=tag_layer)


def test_gcn(check):
    def naive(method, row):
        heads = row.heads()
        words = before = row.words()
        for layer in method.layers:
            arcs = [(word, word, 0, layer.loop_bias) for word in range(len(words))]
            for word, (head, relation) in enumerate(zip(heads, row.tree.relations, strict=True)):
                down, up = (table.weight[row.label(relation)] for table in layer.biases)
                arcs += [(head, word, 1, down), (word, head, 2, up)]
            sums = [0] * len(words)
            for u, v, direction, bias in arcs:
                gate = (layer.gates.weight[direction] @ words[u] + bias[0]).sigmoid()
                sums[v] = sums[v] + gate * (layer.messages.weight.chunk(3)[direction] @ words[u] + bias[1:])
            words = [word + total.relu() for word, total in zip(words, sums, strict=True)]
        return [vector + words[word] - before[word] for vector, word in zip(row.vectors, row.owners, strict=True)]

    check("syntax_gcn", "refine", naive)


@torch.no_grad()
def test_edge_dropout_acts_on_the_arcs_alone(data_bin):
    task = make_task(data_bin)
    layer = make_model(task, "syntax_gcn", edge_dropout=1.0).encoder.method.layers[0]
    (batch,) = make_batch(task, [0])["net_input"]["syntax"].values()
    words = torch.randn(batch["spans"].size(1), 2 * DIM)
    alone = layer(words, {name: ends[:0] for name, ends in batch.items()})
    assert not torch.allclose(layer(words, batch), alone)
    torch.testing.assert_close(layer.train()(words, batch), alone)


@torch.no_grad()
def test_pascal(any_bin):
    task = make_task(any_bin)
    model = make_model(task, "transformer_pascal", pascal_variance=2.0, parent_ignoring=0.5)
    assert model.state_dict().keys() == make_model(task, "transformer_baseline").state_dict().keys()
    net_input = make_batch(task, [1])["net_input"]
    row = Row(task.data_bin, 1, x := torch.randn(net_input["src_tokens"].size(1), DIM))
    heads = row.heads()
    parents = [word if head == len(heads) else head for word, head in enumerate([*heads, len(heads)])]
    middles = [(row.spans[parents[word]][0] + row.spans[parents[word]][1] - 1) / 2 for word in row.owners]
    gauss = torch.tensor(
        [[math.exp(-((j - p) ** 2) / 4) / math.sqrt(4 * math.pi) for j in range(len(x))] for p in middles]
    )
    layer = model.encoder.backbone.layers[0]
    queries, keys, values = (part.chunk(2, 1) for part in layer.to_queries_keys_values(x).chunk(3, 1))
    attended = [
        (queries[h] @ keys[h].T / 8**0.5 * factor).softmax(1) @ values[h] for h, factor in enumerate((gauss, 1))
    ]
    expected = layer.norms[0](x + layer.from_self(torch.cat(attended, 1)))
    expected = layer.norms[1](expected + layer.feed_forward(expected))

    def factors():
        return model.encoder.method(x[None], net_input["src_lengths"], *net_input["syntax"].values()).self_weights

    torch.testing.assert_close(layer(x[None], torch.ones(1, 1, 1, len(x), dtype=torch.bool), factors())[0], expected)
    scaled = []
    for each in model.encoder.backbone.layers:
        each.register_forward_pre_hook(lambda _, inputs: scaled.append(inputs[2] is not None))
    model(**net_input)
    assert scaled == [True, False]
    model.train()
    drawn = torch.cat([factors()[0] for _ in range(100)])
    ignored = drawn.eq(1).all(2)
    assert 0.4 < ignored.float().mean() < 0.6 and torch.allclose(drawn[~ignored], gauss.expand_as(drawn)[~ignored])


@pytest.mark.parametrize("arch", ["sawr_tree_gru", "transformer_sawr_forest_soa"])
@torch.no_grad()
def test_a_combined_model_is_the_upper_method_on_the_lower_ones_output(data_bin, arch):
    task = make_task(data_bin)
    method = make_model(task, arch).encoder.method
    net_input = make_batch(task, range(3))["net_input"]
    (states, trees), lengths = net_input["syntax"].values(), net_input["src_lengths"]
    x = torch.randn(3, max(lengths), DIM)
    tokens = torch.cat([x, method.lower.projection(states["states"].float())], 2) @ method.to_width.weight.T
    torch.testing.assert_close(method(x, lengths, states, trees).vectors, method.upper(tokens, lengths, trees).vectors)
    assert (method(x, lengths, states, trees).weights is not None) == ("soa" in arch)
