"""A checkpoint that does not belong to the run that is about to load it, and a run that diverges."""

import shutil

import pytest
import torch
from helpers import FUSED, PLUGIN, fairseq, train, training_flags, weights

from fairseq_syntax import Method, register_method
from fairseq_syntax.common.errors import InputError, message_for


@pytest.fixture(scope="module")
def started(data_bin, tmp_path_factory):
    archs = ("forest_soa", "lstm_sawr", "lstm_baseline", "transformer_baseline")
    return {arch: train(data_bin, arch, tmp_path_factory.mktemp(arch)) for arch in archs}


@pytest.mark.parametrize(
    ("before", "arch", "flags", "message"),
    [
        ("forest_soa", "forest_soe", "", "is a forest_soa model, and this run trains forest_soe.*another --save-dir"),
        ("forest_soa", "forest_noscore", "", "this run trains forest_noscore"),
        ("forest_soa", "forest_soa", "--syntax-layer constituency", "with --syntax-layer forest, and this run has"),
        ("forest_soa", "forest_soa", "--syntax-form added", "with --syntax-form paper"),
        ("forest_soa", "forest_soa", "--encoder-hidden-size 8", "size 16, and this run has --encoder-hidden-size 8"),
        ("transformer_baseline", "transformer_baseline", "--encoder-attention-heads 4", "--encoder-attention-heads 2"),
        ("lstm_sawr", "lstm_sawr", "--finetune-parser", "with no --finetune-parser, and this run has --finetune"),
        ("lstm_sawr", "lstm_sawr", "--sawr-dim 5", "with --sawr-dim 0, and this run has --sawr-dim 5"),
        ("lstm_sawr", "lstm_sawr_small", "", "with --sawr-scale 1.0, and this run has --sawr-scale 0.3"),
        ("lstm_sawr", "lstm_sawr", "--optimizer fused_adam", "optimizer FairseqAdam, and this run has FusedAdam"),
        ("lstm_sawr", "lstm_sawr", f"--criterion {FUSED[1]}", "criterion CrossEntropyCriterion.*--reset-optimizer"),
    ],
)
def test_resuming_as_another_model_is_refused(data_bin, started, tmp_path, before, arch, flags, message):
    shutil.copy(started[before], tmp_path)
    with pytest.raises(InputError, match=message):
        train(data_bin, arch, tmp_path, *flags.split(), updates=4)
    assert (tmp_path / "checkpoint_last.pt").read_bytes() == started[before].read_bytes()


@pytest.mark.parametrize(
    ("before", "arch", "flags"),
    [
        ("lstm_sawr", "lstm_sawr_small", "--sawr-scale 1 --dropout 0.1 --live-parser --sawr-dropout 0.1 --lr 0.001"),
        ("lstm_sawr", "lstm_sawr", "--finetune-parser --reset-optimizer"),
        ("forest_soa", "forest_soe", "--reset-optimizer"),
    ],
)
def test_what_leaves_the_model_the_same_or_starts_a_new_optimizer_goes_on(
    data_bin, started, tmp_path, before, arch, flags
):
    shutil.copy(started[before], tmp_path)
    assert torch.load(train(data_bin, arch, tmp_path, *flags.split(), updates=4))["cfg"]["model"]["_name"] == arch


@pytest.mark.parametrize("arch", ["tree_gru", "lstm_sawr", "transformer_baseline"])
def test_finetuning_weights_that_do_not_fit_points_to_base_model(data_bin, started, tmp_path, arch):
    with pytest.raises(InputError, match=f"is a lstm_baseline model, and this run trains {arch}.*--base-model"):
        train(data_bin, arch, tmp_path, "--finetune-from-model", started["lstm_baseline"])


def test_weights_of_another_shape_are_named(data_bin, started, tmp_path):
    checkpoint = torch.load(started["lstm_sawr"])
    checkpoint["model"]["decoder.output_projection.bias"] = torch.zeros(3)
    torch.save(checkpoint, tmp_path / "checkpoint_last.pt")
    with pytest.raises(InputError, match=r"has \[3\] values for decoder.output_projection.bias"):
        train(data_bin, "lstm_sawr", tmp_path, updates=4)


def test_finetuning_a_stock_model_points_to_base_model(data_bin, tmp_path):
    fairseq("train", data_bin, *PLUGIN, "--arch", "transformer_tiny", *training_flags(tmp_path / "stock", 1))
    with pytest.raises(InputError, match="is a transformer_tiny model.*--base-model"):
        train(data_bin, "transformer_sawr", tmp_path, "--finetune-from-model", tmp_path / "stock/checkpoint_last.pt")
    own_task = ["--task", "translation", "--finetune-from-model", tmp_path / "stock/checkpoint_last.pt"]
    with pytest.raises(InputError, match="do not fit this model.*--base-model"):
        train(data_bin, "transformer_baseline", tmp_path, *own_task)


def test_a_method_that_saves_more_or_less_than_its_weights_resumes(data_bin, tmp_path, own_architectures):
    class Unusual(Method):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.norm = self.same_norm = torch.nn.BatchNorm1d(2).requires_grad_(False)
            self.unsaved = torch.nn.Parameter(torch.ones(1), requires_grad=False)
            self.register_state_dict_post_hook(lambda _, state, prefix, *__: state.__delitem__(prefix + "unsaved"))
            self.register_load_state_dict_pre_hook(
                lambda _, state, prefix, *__: state.update({prefix + "unsaved": self.unsaved})
            )

        def get_extra_state(self):
            return {"seen": 1}

        def set_extra_state(self, state):
            assert state == {"seen": 1}

    register_method(Unusual, "unusual_state", None)
    train(data_bin, "unusual_state", tmp_path, updates=1)
    assert torch.load(train(data_bin, "unusual_state", tmp_path))["optimizer_history"][-1]["num_updates"] == 2


def test_the_same_weights_can_be_finetuned_as_another_method(data_bin, started, tmp_path):
    tuned = train(data_bin, "forest_soe", tmp_path, "--finetune-from-model", started["forest_soa"], "--lr", 0)
    torch.testing.assert_close(weights(tuned), weights(started["forest_soa"]))


@pytest.mark.parametrize(("arch", "flags"), [("tree_gru", []), ("transformer_forest_spans", FUSED)])
def test_a_diverging_run_says_so(data_bin, tmp_path, arch, flags):
    with pytest.raises(FloatingPointError) as raised:
        train(data_bin, arch, tmp_path, *flags, "--lr", 3e37, updates=20)
    assert message_for(raised.value).startswith("error: the gradients are not finite")
