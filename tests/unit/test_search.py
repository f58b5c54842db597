"""Our search against fairseq's own, on the same models."""

import itertools

import pytest
import torch
from fairseq.dataclass.configs import GenerationConfig
from fairseq.sequence_generator import SequenceGenerator
from fairseq.tasks.translation import TranslationTask
from helpers import ARCHITECTURES, decoding_model, generate, make_batch, make_model, make_task, train, translations

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.tensors.sequences import pad_on_the_right
from fairseq_syntax.model.kernels import packing
from fairseq_syntax.search import generator, plain
from fairseq_syntax.search.candidates import best_continuations

BOTH = ["lstm_baseline", "transformer_baseline"]
VARIANTS = [(arch, {}) for arch in ARCHITECTURES] + [
    ("lstm_baseline", {"rnn_cell": "gru", "decoder_layers": 2}),
    ("lstm_baseline", {"no_input_feeding": True, "decoder_layers": 2}),
    ("bidirectional_tree", {"tree_coverage": True}),
    ("forest_soa", {"syntax_form": "added"}),
    ("transformer_baseline", {"decoder_normalize_before": True, "decoder_learned_pos": True}),
    ("transformer_baseline", {"layernorm_embedding": True, "fairseq_sinusoids": True}),
]


def both_searches(task, models, search):
    sample = make_batch(task, range(9))
    generators = task.build_generator(models, search), TranslationTask.build_generator(task, models, search)
    assert isinstance(generators[0], generator.Generator) and not isinstance(generators[1], generator.Generator)
    results = []
    sample["net_input"]["src_tokens"] = pad_on_the_right(sample["net_input"]["src_tokens"], task.src_dict.pad())
    for each, task_class in zip(generators, (type(task), TranslationTask), strict=True):  # which packs no weights
        torch.manual_seed(1)
        results.append(task_class.inference_step(task, each, None, sample))
        for hypothesis in itertools.chain(*results[-1]) if search.print_alignment else ():
            hypothesis["alignment"] = [list(map(float, row)) for row in hypothesis["alignment"]]  # from text
    return results


@pytest.fixture
def own_steps(monkeypatch):
    """How many sentences each step of our search had."""
    seen, advance = [], plain.advance

    def counted(decoders, state, *rest):
        seen.append(len(state["sentences"]["tokens"]))
        advance(decoders, state, *rest)

    monkeypatch.setattr(plain, "advance", counted)
    return seen


@pytest.mark.parametrize(("arch", "options"), VARIANTS)
def test_every_model_gets_fairseqs_hypotheses_scores_and_attention(data_bin, own_steps, arch, options):
    task, search = make_task(data_bin), GenerationConfig(beam=3, max_len_b=9, print_alignment="soft")
    ours, theirs = both_searches(task, [decoding_model(task, arch, search=search, **options)], search)
    torch.testing.assert_close(ours, theirs, atol=2e-4, rtol=1e-4)
    assert own_steps


@pytest.mark.parametrize("arch", BOTH)
@pytest.mark.parametrize(
    "options",
    [
        {"beam": 1},
        {"beam": 12},
        {"lenpen": 0.3, "unkpen": -2.0, "temperature": 0.7},
        {"unnormalized": True},
        {"min_len": 6},
        {"min_len": 3, "max_len_b": 3},
    ],
)
def test_the_options_that_it_has(data_bin, own_steps, arch, options):
    task, search = make_task(data_bin), GenerationConfig(**{"max_len_b": 14} | options)
    torch.testing.assert_close(*both_searches(task, [decoding_model(task, arch)], search), atol=2e-4, rtol=1e-4)
    assert own_steps


@pytest.mark.parametrize("arch", BOTH)
@pytest.mark.parametrize("long_row", [1, plain.LONG_ROW])
def test_finished_sentences_leave_and_a_short_cache_grows(data_bin, own_steps, monkeypatch, arch, long_row):
    monkeypatch.setattr(plain, "LONG_ROW", long_row)
    monkeypatch.setattr(plain, "EXPECTED_STEPS", (0, 1))
    task, search = make_task(data_bin), GenerationConfig(beam=2, max_len_b=30)
    for seed in range(4):
        torch.testing.assert_close(*both_searches(task, [decoding_model(task, arch, seed)], search), atol=2e-4, rtol=0)
    assert len(set(own_steps)) > 3


@pytest.mark.parametrize("arch", BOTH)
@pytest.mark.parametrize("options", [{}, {"no_repeat_ngram_size": 3}], ids=["ours", "fairseq's"])
def test_each_sentence_gets_the_limit_that_fairseq_gives_it_alone(data_bin, own_steps, monkeypatch, arch, options):
    monkeypatch.setattr(plain, "EXPECTED_STEPS", (0, 1))
    task, search = make_task(data_bin), GenerationConfig(max_len_a=0.5, max_len_b=1, min_len=3, **options)
    models = [decoding_model(task, arch)]
    sample = make_batch(task, range(9))
    together = task.inference_step(task.build_generator(models, search), models, sample)
    stock = TranslationTask.build_generator(task, models, search)
    alone = [stock.generate(models, make_batch(task, [index]))[0] for index in sample["id"].tolist()]
    for found in itertools.chain(*together, *alone):
        del found["attention"]  # which has the batch's width
    torch.testing.assert_close(together, alone, atol=2e-4, rtol=1e-4)
    longest = [max(len(found["tokens"]) for found in sentence) for sentence in together]
    assert len(set(longest)) > 1 and bool(own_steps) == (not options)


def test_a_stock_model_gets_each_sentences_own_limit_too(data_bin, tmp_path):
    path = train(data_bin, "transformer", tmp_path, updates=1)
    flags = ["--max-len-a", 1, "--max-len-b", 0, "--lenpen", 10]
    together, alone = (translations(generate(data_bin, path, *flags, "--batch-size", size)) for size in (16, 1))
    assert together == alone and len({len(line.split()) for line in together}) > 1


def test_an_ensemble_of_other_methods_and_backbones(data_bin, own_steps):
    task, search = make_task(data_bin), GenerationConfig(max_len_b=12, print_alignment="soft")
    models = [decoding_model(task, arch, search=search) for arch in ("lstm_sawr", "transformer_tree_gru", "forest_soa")]
    torch.testing.assert_close(*both_searches(task, models, search), atol=2e-4, rtol=1e-4)
    assert own_steps


@pytest.mark.parametrize(
    "options",
    [
        {"sampling": True},
        {"no_repeat_ngram_size": 2},
        {"diverse_beam_groups": 5},
        {"match_source_len": True},
        {"retain_dropout": True},
        {"beam": 30},
    ],
)
def test_the_options_that_it_lacks_go_to_fairseq(data_bin, own_steps, options):
    task, search = make_task(data_bin), GenerationConfig(max_len_b=6, **options)
    model = decoding_model(task, "lstm_baseline", search=search, dropout=0.2)
    torch.testing.assert_close(*both_searches(task, [model], search))
    assert not own_steps


def test_a_class_that_the_caller_names_is_kept(data_bin):
    task = make_task(data_bin)
    built = task.build_generator([make_model(task, BOTH[0])], GenerationConfig(), seq_gen_cls=SequenceGenerator)
    assert type(built) is SequenceGenerator


@pytest.mark.parametrize("vocabulary", [50, 64 * 40, 64 * 40 + 17])
def test_the_best_continuations_are_those_of_a_full_sort(vocabulary):
    torch.manual_seed(1)
    log_probs, scores = torch.randn(4, 3, vocabulary), torch.randn(4, 3)
    log_probs[0, 1, -1] = 9  # past the last whole block
    log_probs[1, 2, 5:12] += 9  # all in one block
    totals, places = (log_probs + scores[..., None]).flatten(1).topk(6)
    torch.testing.assert_close(
        best_continuations(log_probs, scores, 6), (totals, places // vocabulary, places % vocabulary)
    )


@pytest.mark.parametrize("arch", BOTH)
def test_weights_are_packed_once_and_again_when_they_change(data_bin, monkeypatch, arch):
    packed, pack = [], packing.pack
    monkeypatch.setattr(packing, "pack", lambda *arguments: packed.append(arguments[2]) or pack(*arguments))
    task = make_task(data_bin, precision="bf16", path="model.pt")
    model, other, sample = decoding_model(task, arch), decoding_model(task, arch, 2), make_batch(task, range(3))

    def translate(model):
        return task.inference_step(task.build_generator([model], GenerationConfig(max_len_b=4)), [model], sample)

    first, count = translate(model), len(packed)
    torch.testing.assert_close(translate(model), first)
    assert set(packed) == {"bf16"} and len(packed) == count
    model.load_state_dict(other.state_dict())
    torch.testing.assert_close(translate(model), translate(other))
    translate(model)
    for weight, original in zip(model.parameters(), decoding_model(task, arch).parameters(), strict=True):
        weight.data.copy_(original)  # as averaging does
    torch.testing.assert_close(translate(model), first)


@pytest.mark.parametrize("rows", [5, 100])
def test_a_large_packed_weight_gives_the_plain_product_for_few_rows_and_for_many(rows):
    weight, bias, x = torch.randn(2048, 512), torch.randn(2048), torch.randn(rows // 5, 5, 512)
    torch.testing.assert_close(packing.pack(weight, bias, "fp32")(x), x @ weight.T + bias, atol=1e-3, rtol=0)


def test_a_model_that_gives_nans_is_named(data_bin):
    task = make_task(data_bin)
    model = decoding_model(task, "lstm_baseline")
    model.decoder.output_projection.bias.data.fill_(torch.nan)
    with pytest.raises(InputError, match="scores are not finite"):
        task.inference_step(
            task.build_generator([model], GenerationConfig(max_len_b=3)), [model], make_batch(task, [0])
        )
