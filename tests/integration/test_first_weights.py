"""How a new model starts on forests with a trained parser's scores."""

import pytest
import torch
from helpers import fresh_model, make_batch, make_task

from fairseq_syntax.model.architectures import registry


def size(vectors):
    return vectors.square().mean().sqrt()


@pytest.mark.parametrize("arch", registry.ARCHITECTURES["transformer"])
@torch.no_grad()
def test_the_words_start_as_large_as_the_transformers_positions(data_bin, arch):
    task = make_task(data_bin)
    model, seen = fresh_model(task, f"{arch}_small"), []
    model.encoder.backbone.to_width.register_forward_hook(lambda *hook: seen.append(hook[2]))
    net_input = make_batch(task, [0])["net_input"]
    model(**net_input)
    net_input["src_tokens"][0, :-1] += 1
    model(**net_input)
    assert size(seen[0] - seen[1]) > 0.5
