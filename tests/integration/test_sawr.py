import shutil

import numpy as np
import pytest
import torch
from fairseq import checkpoint_utils
from helpers import generate, log_probs, make_batch, make_model, make_task, scores, syntax, train, translations

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.corpus.text.words import split_sentence
from fairseq_syntax.syntax.parsers.saved_parser import load_parser

BACKBONES = ["lstm_sawr", "transformer_sawr"]


def loss(model, batch):
    return torch.nn.functional.cross_entropy(
        model(**batch["net_input"])[0].transpose(1, 2), batch["target"], ignore_index=1
    )


@torch.no_grad()
def test_each_token_gets_its_words_state_and_eos_the_roots(corpus, data_bin, dependency_parser):
    task = make_task(data_bin)
    model, parser = make_model(task, "lstm_sawr"), load_parser(dependency_parser)
    sentence = split_sentence((corpus / "train.en").read_text().splitlines()[1])
    assert len(sentence.tokens) > len(sentence.words)
    root, *words = parser.encoder(parser.lexicon.encode([sentence.words]))[-1][0]
    states = torch.stack([words[word] for word in sentence.token_words] + [root])
    net_input = make_batch(task, [1])["net_input"]
    embeddings, method = model.encoder.embed_tokens(net_input["src_tokens"]), model.encoder.method
    actual = method(embeddings, net_input["src_lengths"], *net_input["syntax"].values()).vectors[0]
    torch.testing.assert_close(actual, torch.cat([embeddings[0], method.projection(states)], 1), atol=3e-3, rtol=0)


@pytest.mark.parametrize("arch", BACKBONES)
def test_stored_and_live_states_give_the_same_loss(data_bin, arch):
    stored_task, live_task = make_task(data_bin), make_task(data_bin)
    stored, live = make_model(stored_task, arch), make_model(live_task, arch, seed=2, live_parser=True)
    live.load_state_dict(stored.state_dict())
    live.train()  # the frozen parser must stay in eval mode
    batches = make_batch(stored_task, range(12)), make_batch(live_task, range(12))
    assert loss(live, batches[1]).item() == pytest.approx(loss(stored, batches[0]).item(), abs=1e-5)


@pytest.mark.parametrize("arch", BACKBONES)
def test_stored_and_live_states_give_the_same_translations(data_bin, checkpoint, arch):
    stored = generate(data_bin, checkpoint(arch))
    live = generate(data_bin, checkpoint(arch), "--model-overrides", "{'live_parser': True}")
    assert translations(live) == translations(stored)
    assert scores(live) == pytest.approx(scores(stored), abs=1e-4)


@pytest.mark.parametrize("arch", BACKBONES)
@torch.no_grad()
def test_shuffled_states_raise_the_loss(data_bin, checkpoint, arch):
    task = make_task(data_bin)
    (model,), _ = checkpoint_utils.load_model_ensemble([str(checkpoint(arch))], task=task)
    batch = make_batch(task, range(12))
    before = loss(model.eval(), batch)
    (layer,) = batch["net_input"]["syntax"].values()
    layer["states"] = layer["states"].roll(1, 0)
    assert loss(model, batch) > 1.1 * before


@pytest.fixture(scope="module")
def stateless_bin(tmp_path_factory, text_flags, dependency_parser):
    folder = tmp_path_factory.mktemp("stateless")
    syntax("prepare", *text_flags, "--layers", "words", "--dependency-parser", dependency_parser, "--destdir", folder)
    assert not list(folder.rglob("states*"))
    return folder


@pytest.mark.parametrize("flag", ["--live-parser", "--mix-parser-layers", "--finetune-parser"])
def test_only_fine_tuning_changes_the_parser(stateless_bin, dependency_parser, tmp_path, monkeypatch, flag):
    built = []
    monkeypatch.setattr(
        "fairseq_syntax.syntax.data_bin.reading.load_parser", lambda path: built.append(load_parser(path)) or built[-1]
    )
    path = train(stateless_bin, "lstm_sawr", tmp_path, flag, "--weight-decay", 0.1, updates=3)
    (model,), _ = checkpoint_utils.load_model_ensemble([str(path)], task=make_task(stateless_bin))
    original, trained, loaded = (p.encoder.state_dict() for p in (load_parser(dependency_parser), *built))
    torch.testing.assert_close(loaded, trained, atol=0, rtol=0)
    assert {torch.equal(original[name], trained[name]) for name in original} == {flag != "--finetune-parser"}
    mix = model.encoder.method.parser.layer_weights
    assert mix.any() if flag == "--mix-parser-layers" else mix is None
    assert len(translations(generate(stateless_bin, path))) == 9


@pytest.mark.parametrize(
    ("flags", "rate"),
    [
        ([], 0.0005),
        (["--parser-lr", 0.002, "--optimizer", "fused_adam"], 0.002),
        (["--lr", 0.0002], 0.0002),
        (["--lr-scheduler", "inverse_sqrt", "--warmup-updates", 9, "--warmup-init-lr", 0.002], 0.0001),
    ],
)
def test_a_fine_tuned_parser_has_its_own_rate(stateless_bin, dependency_parser, tmp_path, flags, rate):
    """With a huge epsilon, Adam's step is the decay alone, which tells the rate."""
    flags = ["--finetune-parser", "--weight-decay", 10, "--adam-eps", 1e9, *flags]
    trained = torch.load(train(stateless_bin, "lstm_sawr", tmp_path, *flags, updates=1))
    for name, original in load_parser(dependency_parser).encoder.named_parameters():
        weight = trained["model"][f"encoder.method.parser.encoder.{name}"]
        torch.testing.assert_close(weight, original * (1 - 10 * rate))
    assert len(trained["last_optimizer_state"]["param_groups"]) == 1  # as in the checkpoints that it must resume


@torch.no_grad()
def test_the_layer_mix_is_a_softmax_over_all_layers(data_bin):
    task = make_task(data_bin)
    parser = make_model(task, "lstm_sawr", mix_parser_layers=True).encoder.method.parser
    parser.layer_weights.copy_(torch.tensor([0.0, np.log(3)]))
    (batch,) = make_batch(task, [0])["net_input"]["syntax"].values()
    lower, upper = (layer[0, batch["positions"][0]] for layer in parser.encoder(batch["ids"]))
    torch.testing.assert_close(parser(**batch)[0], (lower + 3 * upper) / 4, atol=1e-3, rtol=0)


@pytest.mark.parametrize("live", [False, True])
@torch.no_grad()
def test_named_layers_hold_other_parsers_states(data_bin, untrained_parser, tmp_path, live):
    both = shutil.copytree(data_bin, tmp_path / "bin")
    syntax("prepare", "--destdir", both, "--layers", "states:untrained", "--dependency-parser", untrained_parser)
    task = make_task(both)
    real, control = (
        make_model(task, "lstm_sawr", live_parser=live, syntax_layer=n) for n in ("states", "states:untrained")
    )
    batch = make_batch(task, [0])
    assert not torch.allclose(log_probs(real, batch)[0], log_probs(control, batch)[0], atol=1e-3)
    with pytest.raises(InputError, match="Another parser's states give nonsense"):
        control.load_state_dict(real.state_dict())
