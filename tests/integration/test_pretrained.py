"""`--base-model hf:FOLDER` starts as exactly the model that `transformers` runs."""

from pathlib import Path

import pytest
import torch
from fairseq.dataclass.configs import FairseqConfig, GenerationConfig
from helpers import ARCHITECTURES, fresh_model, lines_of, log_probs, make_batch, make_task
from pretrained_models import USAGE, Theirs

from fairseq_syntax.corpus.text.pretrained.vocabulary import pretrained_text

METHODS = [arch for arch in ARCHITECTURES if arch.startswith("transformer")]
MOST_TOKENS = 20


def started(pretrained, kind, arch, search=None):
    folder, data_bin = pretrained(kind)
    task = make_task(data_bin)
    model = fresh_model(task, arch, base_model=f"hf:{folder}")
    model.prepare_for_inference_(FairseqConfig(generation=search or GenerationConfig()))
    return task, model


def whole_batch(task):
    task.load_dataset("test")
    return make_batch(task, range(len(task.dataset("test"))), "test")


def assert_same_scores(pretrained, raw_pair, kind, arch):
    theirs, (task, model) = Theirs(kind, pretrained(kind)[0]), started(pretrained, kind, arch)
    with torch.no_grad():
        ours = log_probs(model, whole_batch(task))
    for index, pair in enumerate(zip(lines_of(raw_pair / "test.en"), lines_of(raw_pair / "test.de"), strict=True)):
        target, expected = task.dataset("test")[index]["target"], theirs.token_scores(*pair)
        found = ours[index][range(len(target)), target]
        torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)
        assert abs(found.sum() - expected.sum()) < 1e-4


@pytest.mark.parametrize("arch", ["transformer_baseline", "transformer_tree_gru"])
@pytest.mark.parametrize("kind", USAGE)
def test_each_family_gives_the_scores_and_the_greedy_translations_of_transformers(pretrained, raw_pair, kind, arch):
    assert_same_scores(pretrained, raw_pair, kind, arch)
    theirs, (task, model) = Theirs(kind, pretrained(kind)[0]), started(pretrained, kind, arch)
    rows, batch = pretrained_text(Path(f"hf:{pretrained(kind)[0]}")).vocabularies[1].rows, whole_batch(task)
    generator = task.build_generator([model], GenerationConfig(beam=1, max_len_b=MOST_TOKENS))
    lines = lines_of(raw_pair / "test.en")
    for index, (best,) in zip(batch["id"], task.inference_step(generator, [model], batch), strict=True):
        assert [rows[token] for token in best["tokens"][:-1]] == theirs.greedy(lines[index], MOST_TOKENS)


@pytest.mark.parametrize("arch", METHODS)
@pytest.mark.parametrize("kind", ["t5", "mbart"])  # one has tokens before the source, and the other after it
def test_every_method_starts_as_the_pretrained_model(pretrained, raw_pair, kind, arch):
    assert_same_scores(pretrained, raw_pair, kind, arch)


@pytest.mark.parametrize("kind", ["t5", "nllb"])
def test_our_search_finds_what_that_of_fairseq_finds_with_attention_on_the_source_alone(pretrained, kind):
    config = GenerationConfig(beam=3, max_len_b=MOST_TOKENS, print_alignment="soft")
    task, model = started(pretrained, kind, "transformer_baseline", config)
    batch, generator = whole_batch(task), task.build_generator([model], config)
    ours = task.inference_step(generator, [model], batch)
    generator.token_indices_to_suppress = torch.tensor([], dtype=torch.long)  # only fairseq's search has this option
    for found, expected in zip(ours, task.inference_step(generator, [model], batch), strict=True):
        assert [each["tokens"].tolist() for each in found] == [each["tokens"].tolist() for each in expected]
        torch.testing.assert_close(found[0]["score"], expected[0]["score"])
        torch.testing.assert_close(found[0]["attention"], expected[0]["attention"])
        assert len(found[0]["attention"]) == batch["net_input"]["src_tokens"].size(1)
