"""The recipes' configs hold the papers' settings, and train."""

import re

import pytest
import torch
from experiments import OWN, empty_corpus
from fairseq.models import MODEL_DATACLASS_REGISTRY
from helpers import exit_code, fairseq, fork

from fairseq_syntax.model.backbones.recurrent import RecurrentConfig

PAPER = {  # the corpus, its longest training pair, and a method to try
    "zh-en": ("ldc", 50, "sawr"),
    "en-vi": ("iwslt", 150, "tree_gru"),
    "en-ja": ("aspec", 50, "forest_soa"),
    "en-zh": ("ldc", 50, "tree_linear"),
    "own": ("own", 100, "baseline"),
}


def one_update(recorded, data_bin):
    """The checkpoint of the recipe's first training, if it ends after one update on this data-bin."""
    call = re.sub(r"(syntax_layer='\w+):\w+", r"\1", recorded.having("fairseq-hydra-train")[0])
    arguments = [
        *call.replace("'", "").split()[1:-1],
        f"task.data={data_bin}",
        f"checkpoint.save_dir={recorded.folder}",
    ]
    arguments += ["optimization.max_update=1", "checkpoint.no_save_optimizer_state=true"]
    assert (
        exit_code(fork(fairseq, "hydra_train", *arguments, "dataset.disable_validation=true", "dataset.num_workers=0"))
        == 0
    )
    checkpoint = torch.load(recorded.folder / "checkpoint_last.pt")
    (recorded.folder / "checkpoint_last.pt").unlink()
    assert checkpoint["optimizer_history"][-1]["num_updates"] == 1
    return checkpoint["cfg"], checkpoint["model"]


@pytest.mark.parametrize(("size", "arch"), [("small", "lstm_baseline_small"), ("paper", "lstm_baseline")])
def test_the_stock_model_has_the_sizes_of_our_baseline_and_its_own_best_settings(recorded, data_bin, size, arch):
    recorded.run("en-vi", "--size", size, "--methods", "stock", "--until", "train")
    cfg, ours = one_update(recorded, data_bin)[0], vars(MODEL_DATACLASS_REGISTRY[arch]())
    if size == "small":
        assert cfg["optimization"]["lr"] == [0.005]
        ours |= {"dropout": 0.1, "decoder_dropout_out": 0.1}
    names = [
        name for name in vars(RecurrentConfig()) if name.endswith(("dim", "size", "layers", "dropout", "dropout_out"))
    ]
    assert len(names) == 9 and [cfg["model"][name] for name in names] == [ours[name] for name in names]


@pytest.mark.parametrize("backbone", ["lstm", "transformer"])
@pytest.mark.parametrize("recipe", PAPER)
def test_paper_size_has_the_papers_settings_and_takes_an_update(recorded, data_bin, recipe, backbone):
    corpus, length, method = PAPER[recipe]
    languages = [*OWN[1:], "--tokenized", "--data", empty_corpus(recorded.folder / "data")] * (recipe == "own")
    recorded.run(recipe, "--size", "paper", "--backbone", backbone, "--methods", method, *languages)
    assert recorded.having(
        f"preprocess {corpus} ", f"--max-length {length} ", "--subwords bpe --target-vocabulary-size 32000"
    )
    assert not recorded.having("--source-vocabulary-size")
    assert recorded.having("--nwordssrc 50000 --nwordstgt 32000") and recorded.having("compare", "--multi-bleu")
    assert recorded.having("--beam 5") and (method == "baseline" or recorded.having("train-parser", "--size paper"))

    cfg, weights = one_update(recorded, data_bin)
    assert (cfg["optimization"]["lr"], cfg["optimization"]["clip_norm"], cfg["dataset"]["batch_size"]) == (
        [5e-4],
        5,
        80,
    )
    assert cfg["optimizer"]["_name"] == "fused_adam"
    assert weights["encoder.embed_tokens.weight"].size(1) == weights["decoder.embed_tokens.weight"].size(1) == 512
    assert method != "sawr" or len(weights["encoder.method.projection.weight"]) == 512
    model = cfg["model"]
    if backbone == "lstm":
        assert weights["decoder.backbone.layers.0.weight_ih"].shape == (3 * 1024, 512 + 2 * 1024)  # a GRU that is fed
        assert (model["decoder_dropout_out"], model["dropout"], model["encoder_layers"]) == (0.5, 0, 1)
        assert (cfg["criterion"]["label_smoothing"], cfg["lr_scheduler"]["_name"]) == (0, "fixed")
        assert 0.099 < weights["decoder.backbone.layers.0.weight_hh"].abs().max() < 0.101
    else:
        sizes = [model[f"{side}_{name}"] for side in ("encoder", "decoder") for name in ("layers", "attention_heads")]
        assert sizes == [6, 8, 6, 8]


@pytest.mark.parametrize(("size", "arch"), [("small", "transformer_baseline_small"), ("paper", "transformer_baseline")])
def test_the_stock_transformer_has_the_sizes_of_our_baseline(recorded, data_bin, size, arch):
    recorded.run("en-vi", "--size", size, "--backbone", "transformer", "--methods", "stock", "--until", "train")
    (cfg, weights), ours = one_update(recorded, data_bin), vars(MODEL_DATACLASS_REGISTRY[arch]())
    names = [name for name in ours if re.fullmatch(r"(en|de)coder_(\w*embed_dim|layers|attention_heads)|dropout", name)]
    assert len(names) == 9 and [cfg["model"][name] for name in names] == [ours[name] for name in names]
    assert weights["encoder.layers.0.fc1.weight"].shape == (ours["encoder_ffn_embed_dim"], ours["encoder_embed_dim"])


@pytest.mark.parametrize("method", ["stock", "forest_soa"])
def test_size_strong_has_its_recipe_and_takes_an_update(recorded, data_bin, method):
    recorded.run("en-vi", "--size", "strong", "--methods", method, "--until", "train")
    cfg, weights = one_update(recorded, data_bin)
    model, optimizer, optimization = cfg["model"], cfg["optimizer"], cfg["optimization"]
    names = ("layers", "embed_dim", "ffn_embed_dim", "attention_heads", "normalize_before")
    for side in ("encoder", "decoder"):
        assert [model[f"{side}_{name}"] for name in names] == [6, 256, 1024, 4, True]
    assert (model["dropout"], model["attention_dropout"], cfg["criterion"]["label_smoothing"]) == (0.2, 0.1, 0.1)
    assert torch.equal(weights["decoder.output_projection.weight"], weights["decoder.embed_tokens.weight"])
    assert (optimizer["_name"], optimizer["adam_betas"], optimizer["weight_decay"]) == (
        "fused_adam",
        "(0.9,0.98)",
        0.05,
    )
    assert (optimization["lr"], optimization["clip_norm"]) == ([0.002], 1)
    assert [cfg["lr_scheduler"][name] for name in ("_name", "power", "end_learning_rate")] == ["polynomial_decay", 1, 0]
    assert (cfg["dataset"]["max_tokens"], cfg["dataset"]["batch_size"]) == (8192, None) and cfg["task"]["batch_by_text"]
