"""The replayed search against the CPU's, which tests/unit/test_search.py holds to fairseq's."""

import copy

import pytest
import torch
from fairseq import utils
from fairseq.dataclass.configs import FairseqConfig, GenerationConfig
from helpers import ARCHITECTURES, decoding_model, fresh_model, make_batch, make_task

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.model.backbones.transformer.halves import TransformerDecoder
from fairseq_syntax.model.kernels import packing
from fairseq_syntax.search import graphed, plain, workspace
from simulated_cuda.device.machine import simulated_gpu
from simulated_cuda.device.tensors import DEVICE, OPERATIONS, WAITS

BOTH = ["lstm_baseline", "transformer_baseline"]
VARIANTS = [(arch, {}) for arch in ARCHITECTURES] + [
    ("lstm_baseline", {"rnn_cell": "gru", "decoder_layers": 2}),
    ("lstm_baseline", {"no_input_feeding": True}),
    ("bidirectional_tree", {"tree_coverage": True}),
    ("transformer_baseline", {"decoder_learned_pos": True}),
]


def search(task, models, config, batches, device=DEVICE):
    generator, found = task.build_generator(models, config), []
    for sentences in batches:
        batch = utils.apply_to_sample(lambda t: t.to(device, non_blocking=True), make_batch(task, sentences))
        OPERATIONS.clear(), WAITS.clear()
        found.append(task.inference_step(generator, models, batch))
    return found


def assert_as_on_the_cpu(task, models, config, batches=([0, 1, 2], [3, 4, 5])):
    expected = search(task, models, config, batches, "cpu")
    with simulated_gpu():
        found = search(task, [copy.deepcopy(model).to(DEVICE) for model in models], config, batches)
        replays, found = OPERATIONS["replay"], utils.move_to_cpu(found)
    for hypothesis in (each for results in (found, expected) for batch in results for best in batch for each in best):
        if config.print_alignment:
            hypothesis["alignment"] = [list(map(float, row)) for row in hypothesis["alignment"]]  # from text
    torch.testing.assert_close(found, expected, atol=2e-4, rtol=1e-4)
    return replays


@pytest.mark.parametrize(("arch", "options"), VARIANTS)
def test_every_model_gets_the_same_hypotheses_scores_and_attention(data_bin, arch, options):
    task, config = make_task(data_bin, graphs="on"), GenerationConfig(beam=2, max_len_b=5, print_alignment="soft")
    assert assert_as_on_the_cpu(task, [decoding_model(task, arch, search=config, **options)], config)


@pytest.mark.parametrize("arch", BOTH)
def test_each_sentence_has_its_own_limit(data_bin, arch):
    task, config = make_task(data_bin, graphs="on"), GenerationConfig(beam=2, max_len_a=0.5, max_len_b=0, lenpen=9)
    assert assert_as_on_the_cpu(task, [decoding_model(task, arch, search=config)], config)


@pytest.mark.parametrize("kind", ["flan", "mbart", "nllb"])
def test_a_pretrained_model_with_its_prefix_or_its_tags(pretrained, kind):
    base, data_bin = pretrained(kind)
    task, config = make_task(data_bin, graphs="on"), GenerationConfig(beam=2, max_len_b=20, print_alignment="soft")
    model = fresh_model(task, "transformer_baseline", base_model=f"hf:{base}")
    model.prepare_for_inference_(FairseqConfig(generation=config))
    assert assert_as_on_the_cpu(task, [model], config)


def test_an_ensemble_with_other_options(data_bin):
    task = make_task(data_bin, graphs="on")
    config = GenerationConfig(min_len=2, max_len_b=6, lenpen=0.3, unkpen=-2.0, temperature=0.7, print_alignment="soft")
    models = [decoding_model(task, arch, search=config) for arch in ("lstm_sawr", "transformer_tree_gru", "forest_soa")]
    assert assert_as_on_the_cpu(task, models, config)


@pytest.mark.parametrize("graphs", ["on", "off"])
@pytest.mark.parametrize("arch", BOTH)
def test_finished_sentences_leave_and_the_cache_grows(data_bin, monkeypatch, arch, graphs):
    sizes, module = set(), graphed if graphs == "on" else plain
    advance = module.advance

    def noting(decoders, state, *rest):
        tokens = state["sentences"]["tokens"]
        sizes.update([len(tokens)] if tokens.is_cuda else [])
        advance(decoders, state, *rest)

    for patch in ((graphed, "FIRST_ROOM", 4), (graphed, "FEWEST_SENTENCES", 1), (plain, "EXPECTED_STEPS", (0, 1))):
        monkeypatch.setattr(*patch)
    monkeypatch.setattr(module, "advance", noting)
    task, config = make_task(data_bin, graphs=graphs), GenerationConfig(beam=2, max_len_b=30)
    for seed in range(4):
        assert_as_on_the_cpu(task, [decoding_model(task, arch, seed)], config, [range(9)])
    assert len(sizes) > 2 and max(sizes) == (10 if graphs == "on" else 9)


@pytest.mark.parametrize("arch", BOTH)
def test_a_later_batch_only_replays_and_waits_once_in_four_steps(data_bin, monkeypatch, arch):
    packed, pack = [], packing.pack
    monkeypatch.setattr(packing, "pack", lambda *arguments: packed.append(1) or pack(*arguments))
    task, config = make_task(data_bin, graphs="on"), GenerationConfig(beam=2, min_len=11, max_len_b=11)
    with simulated_gpu():
        models = [decoding_model(task, arch).to(DEVICE)]
        search(task, models, config, [[0, 1]])
        count = len(packed)
        search(task, models, config, [[1, 0]])
    assert (OPERATIONS["replay"], OPERATIONS["topk"], WAITS.total(), len(packed)) == (12, 0, 3, count)


@pytest.mark.parametrize("arch", BOTH)
def test_the_graphs_follow_the_weights_and_stay_few(data_bin, monkeypatch, arch):
    task, config = make_task(data_bin, graphs="on", precision="bf16", path="a.pt"), GenerationConfig(max_len_b=4)
    with simulated_gpu():
        model, other = (decoding_model(task, arch, seed).to(DEVICE) for seed in (1, 2))

        def translate(model):
            return utils.move_to_cpu(search(task, [model], config, [[0, 1]]))

        first, weights = translate(model), {name: weight.clone() for name, weight in model.state_dict().items()}
        model.load_state_dict(other.state_dict())
        torch.testing.assert_close(translate(model), translate(other))
        for name, weight in model.named_parameters():
            weight.data.copy_(weights[name])  # as averaging does
        torch.testing.assert_close(translate(model), first)
        assert translate(model) and not OPERATIONS["topk"]
        monkeypatch.setattr(workspace, "MOST_GRAPHS", 1)
        assert translate(model) and OPERATIONS["topk"]


def wait(step):
    return lambda self, embeddings, *rest: step(self, embeddings + 0 * embeddings.sum().item(), *rest)


def run_out_of_memory(step):
    def failing(self, embeddings, state, position, steps, *rest):
        if steps is None:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return step(self, embeddings, state, position, steps, *rest)

    return failing


@pytest.mark.parametrize(("fault", "reason"), [(wait, "waits for the GPU"), (run_out_of_memory, "ran out of memory")])
def test_a_search_that_cannot_be_captured_takes_the_plain_path(data_bin, monkeypatch, caplog, fault, reason):
    monkeypatch.setattr(TransformerDecoder, "step", fault(TransformerDecoder.step))
    task, config = make_task(data_bin), GenerationConfig(beam=2, max_len_b=5)
    model = decoding_model(task, "transformer_baseline")
    assert not assert_as_on_the_cpu(task, [model], config) and caplog.text.count(reason) == 1
    with pytest.raises(InputError, match=reason):
        assert_as_on_the_cpu(make_task(data_bin, graphs="on"), [model], config)


def test_the_check_catches_a_frozen_position(data_bin, monkeypatch):
    step, counts = TransformerDecoder.step, iter(range(100))

    def counting_on_the_host(self, embeddings, state, position, *rest):
        return step(self, embeddings, state, torch.full_like(position, next(counts) // 2), *rest)

    monkeypatch.setattr(TransformerDecoder, "step", counting_on_the_host)
    task = make_task(data_bin, graphs="on")
    with simulated_gpu(), pytest.raises(InputError, match="a replay differs from the plain work"):
        search(task, [decoding_model(task, "transformer_baseline").to(DEVICE)], GenerationConfig(), [[0, 1]])


def test_options_that_need_fairseqs_search_are_named(data_bin):
    task = make_task(data_bin, graphs="on")
    with simulated_gpu(), pytest.raises(InputError, match="need fairseq's own search"):
        search(task, [decoding_model(task, BOTH[0]).to(DEVICE)], GenerationConfig(sampling=True), [[0]])
