"""What a model's option says on its field decides how it is treated, and what the user gives always wins."""

import json
import shutil
import sys
from dataclasses import dataclass, field, make_dataclass
from typing import List, Optional  # noqa: UP035  # fairseq reads only these

import pytest
import torch
from fairseq import checkpoint_utils
from fairseq.models import MODEL_REGISTRY
from helpers import PLUGIN, exit_code, fairseq, fork, syntax, tiny_sizes, train, training_flags

import fairseq_syntax
from fairseq_syntax import InputError, Method, Role, Sawr, combine, option, register_method
from fairseq_syntax.model.architectures.options import defaults_of, options_with_role
from fairseq_syntax.model.architectures.registry import tuned_rate
from fairseq_syntax.model.methods.tree_gru import TreeGru

ROUTES = ("flags", "overrides", "group", "group with +", "file", "group and file", "file with its own group")


def run(route, data, folder, arch, updates=1, **given):
    """Train with options that are given in this way, and return the model's settings in the checkpoint."""
    if route == "flags":
        flags = [f"--{name.replace('_', '-')}" + f"={value}" * (value is not True) for name, value in given.items()]
        fairseq("train", data, *PLUGIN, "--arch", arch, *flags, *training_flags(folder, updates))
    else:
        assert exit_code(fork(hydra_train, route, data, folder, arch, updates, given)) == 0
    return torch.load(folder / "checkpoint_last.pt")["cfg"]["model"]


def hydra_train(route, data, folder, arch, updates, given):
    """Hydra takes over its process's logging and folder, so this runs in a process of its own."""
    from fairseq_cli.hydra_train import cli_main
    from hydra.core.global_hydra import GlobalHydra

    config = {
        "common": {"user_dir": "fairseq_syntax", "cpu": True},
        "task": {"_name": "syntax_translation", "data": str(data)},
        "criterion": {"_name": "cross_entropy"},
        "optimizer": {"_name": "adam"},
        "lr_scheduler": {"_name": "fixed"},
        "optimization": {"max_update": updates, "lr": [0.001]},
        "dataset": {"batch_size": 16, "num_workers": 0},
        "checkpoint": {"save_dir": str(folder), "no_epoch_checkpoints": True},
    }
    overrides = [f"model.{name}={value}" for name, value in given.items()]
    added = [f"+{override}" for override in overrides]
    in_file, arguments = {
        "overrides": ({"model": {}}, [f"+model._name={arch}", *added]),
        "group": ({"defaults": [{"model": None}]}, [f"model={arch}", *overrides]),
        "group with +": ({}, [f"+model={arch}", *added]),
        "file": ({"model": {"_name": arch, **given}}, []),
        "group and file": ({"model": given}, [f"+model={arch}"]),
        "file with its own group": ({"defaults": [{"model": arch}], "model": given}, []),
    }[route]
    (folder / "run.yaml").write_text("# @package _group_\n" + json.dumps(config | in_file))
    sys.argv = ["train", f"--config-dir={folder}", "--config-name=run", *arguments, f"hydra.run.dir={folder}"]
    GlobalHydra.instance().clear()
    cli_main()


@pytest.fixture(scope="module")
def base(data_bin, tmp_path_factory):
    rates = ["--dropout", 0.3, "--attention-dropout", 0.2, "--activation-dropout", 0.25]
    return str(train(data_bin, "transformer_baseline", tmp_path_factory.mktemp("base"), *rates, updates=1))


@pytest.mark.parametrize("route", ROUTES)
def test_a_value_that_equals_its_default_wins_over_the_base_and_on_resuming(data_bin, base, tmp_path, route):
    def rates(**given):
        saved = run(route, data_bin, tmp_path, "transformer_tree_to_sequence", base_model=base, **given)
        return [saved[name] for name in ("dropout", "attention_dropout", "activation_dropout", "tree_scale")]

    assert rates(dropout=0.1, tree_scale=0.1) == [0.1, 0.2, 0.25, 0.1]
    assert rates(attention_dropout=0.0, tree_scale=0.1, updates=2) == [0.1, 0.0, 0.25, 0.1]


@pytest.mark.parametrize("route", ["flags", "group"])
@pytest.mark.parametrize(("given", "expected"), [({}, 1), ({"sawr_scale": 0.3}, 0.3)])
def test_a_value_that_equals_its_default_wins_over_the_added_form(data_bin, tmp_path, route, given, expected):
    sizes = tiny_sizes("lstm")
    saved = run(route, data_bin, tmp_path, "lstm_sawr_small", syntax_form="added", **sizes, **given)
    wanted = defaults_of("lstm_sawr_small", "added") | sizes | given
    assert {name: saved[name] for name in wanted} == wanted
    (model,), _, _ = checkpoint_utils.load_model_ensemble_and_task([str(tmp_path / "checkpoint_last.pt")])
    assert model.encoder.method.inner.scale == expected


@pytest.mark.parametrize("route", ["overrides", "group", "file"])
def test_a_default_size_that_contradicts_the_base_is_refused_under_hydra(data_bin, base, tmp_path, route, capfd):
    given = {"base_model": base, "encoder_layers": 6}
    assert exit_code(fork(hydra_train, route, data_bin, tmp_path, "transformer_sawr", 1, given)) == 1
    assert "Leave out --encoder-layers 6" in capfd.readouterr().err


def test_a_misspelt_option_is_named_under_hydra(data_bin, tmp_path, capfd):
    assert exit_code(fork(hydra_train, "group", data_bin, tmp_path, "lstm_sawr", 1, {"dropot": 0.1})) == 1
    assert "InputError: lstm_sawr has no option dropot" in capfd.readouterr().err


def test_a_value_of_a_wrong_type_is_named_under_hydra(data_bin, tmp_path, capfd):
    assert exit_code(fork(hydra_train, "group", data_bin, tmp_path, "lstm_sawr", 1, {"dropout": "abc"})) == 1
    assert "InputError: model.dropout: Value 'abc' could not be converted to Float" in capfd.readouterr().err


def test_an_override_for_decoding_wins_over_the_added_form(data_bin, tmp_path):
    path = train(data_bin, "lstm_sawr_small", tmp_path, "--syntax-form", "added", updates=1)
    (model,), _, _ = checkpoint_utils.load_model_ensemble_and_task([str(path)], {"sawr_scale": 0.3})
    assert model.encoder.method.inner.scale == 0.3


def test_a_value_that_cannot_win_is_refused(data_bin, base, tmp_path):
    for given, message in [
        ({"base_model": base, "freeze_base": True, "decoder_layerdrop": 0.5}, "Leave out --decoder-layerdrop 0.5"),
        ({"encoder_learned_pos": True, "encoder_positions": 0}, "--encoder-positions 0 learns no position"),
    ]:
        with pytest.raises(InputError, match=message):
            run("flags", data_bin, tmp_path, "transformer_sawr_small", **given)
    with pytest.raises(InputError, match="brings its own embeddings. Leave out --encoder-embed-path vectors"):
        train(data_bin, "transformer_baseline", tmp_path, "--finetune-from-model", base, "--encoder-embed-path=vectors")


def test_a_run_goes_on_with_a_copy_of_its_base_but_not_with_another(data_bin, base, tmp_path):
    other = train(data_bin, "transformer_baseline", tmp_path / "other", updates=1)
    copied, base = (str(shutil.copy(base, tmp_path / name)) for name in ("copy.pt", "base.pt"))
    run("flags", data_bin, tmp_path, "transformer_sawr", base_model=base)
    shutil.copy(other, base)  # as when the base's own training goes on
    with pytest.raises(InputError, match=f"came from {base}, and {other} is another model"):
        run("flags", data_bin, tmp_path, "transformer_sawr", 2, base_model=other)
    assert run("flags", data_bin, tmp_path, "transformer_sawr", 2, base_model=copied)["base_model"] == base


class Named(Method):
    """Its options' names say the opposite of their fields."""

    @dataclass
    class Config:
        longest_path: int = option(3, "no file")
        merge_data: str = option("sum", "no folder")
        my_dropout: float = option(0.1, "declares nothing")
        bare: int = 1
        several: List[int] = field(default_factory=lambda: [1, 2])  # noqa: UP006
        pooling_layer: str = option("mean", "no layer of the data-bin")
        lexicon: str = option("words.txt", "a file", role=Role.PATH)
        noise_scale: float = option(0.0, "for training", role=Role.TRAINING)
        trees: Optional[str] = option(None, "a layer", role=Role.LAYER)  # noqa: UP045

    def __init__(self, config, *arguments):
        super().__init__(config, *arguments)
        self.settings = config.longest_path, config.merge_data, config.lexicon


@pytest.fixture(scope="module")
def named(data_bin, tmp_path_factory):
    """A checkpoint of that method."""
    with pytest.MonkeyPatch.context() as patch:  # it stays out of the lists that other tests read
        patch.setattr(fairseq_syntax.model.architectures.registry, "ARCHITECTURES", {"lstm": []})
        register_method(Named, "named", None)
    folder = tmp_path_factory.mktemp("named")
    yield train(data_bin, "named", folder, "--longest-path", 5, "--lexicon", folder / "words", updates=1)
    del MODEL_REGISTRY["named"], MODEL_REGISTRY["named_small"]


def test_an_export_erases_declared_paths_and_nothing_else(data_bin, named, tmp_path):
    syntax("export", data_bin, "--path", named, "--out", tmp_path / "model")
    assert str(named.parent) not in (tmp_path / "model/model.json").read_text()
    assert fairseq_syntax.load(tmp_path / "model").models[0].encoder.method.settings == (5, "sum", None)


def test_a_stock_models_export_has_no_path_of_the_training_machine(data_bin, tmp_path):
    stock = ["train", data_bin, *PLUGIN, "--arch", "transformer_tiny"]
    fairseq(*stock, *training_flags(tmp_path / "first", 1))
    paths = ["--finetune-from-model", tmp_path / "first/checkpoint_last.pt", "--plasma-path", tmp_path / "plasma"]
    fairseq(*stock, *training_flags(tmp_path, 1), *paths, "--ema-seed-model", tmp_path / "seed.pt")
    syntax("export", data_bin, "--path", tmp_path / "checkpoint_last.pt", "--out", tmp_path / "model")
    (member,) = json.loads((tmp_path / "model/model.json").read_text())["members"]
    assert [name for name, value in member["config"].items() if "/" in str(value)] == []


@pytest.mark.parametrize(
    "flag", ["--merge-data max", "--my-dropout 0.2", "--bare 2", "--several [3]", "--trees forest"]
)
def test_an_option_may_not_change_on_resuming_unless_it_says_so(data_bin, named, tmp_path, flag):
    shutil.copy(named, tmp_path)
    with pytest.raises(InputError, match=f"this run has {flag.split()[0]} .*another --save-dir"):
        train(data_bin, "named", tmp_path, "--longest-path", 5, *flag.split())


def test_training_options_and_paths_may_change_and_an_option_that_a_checkpoint_lacks_had_its_default(
    data_bin, named, tmp_path
):
    checkpoint = torch.load(named)
    for name in ("merge_data", "several", "syntax_form", "given_options"):
        del checkpoint["cfg"]["model"][name]
    torch.save(checkpoint, tmp_path / "checkpoint_last.pt")
    with pytest.raises(InputError, match="trained with --merge-data sum"):
        train(data_bin, "named", tmp_path, "--longest-path", 5, "--merge-data", "max")
    path = train(data_bin, "named", tmp_path, "--longest-path", 5, "--noise-scale", 0.5, "--lexicon", "moved")
    saved = torch.load(path)["cfg"]["model"]
    assert (saved["noise_scale"], saved["lexicon"]) == (0.5, "moved")


def test_roles_come_from_the_fields(named):
    assert options_with_role("named", Role.LAYER) == {"trees": None}
    assert options_with_role("syntax_factors", Role.LAYER) == {"syntax_layer": "dependency", "tag_layer": "auto"}
    assert options_with_role("sawr_forest_soa_small", Role.LAYER) == {"syntax_layer": "forest", "lower_layer": "states"}
    paths = dict.fromkeys(["base_model", "encoder_embed_path", "decoder_embed_path"])
    assert options_with_role("named_small", Role.PATH) == paths | {"lexicon": "words.txt"}
    rates = {"dropout": 0.2, "decoder_dropout_out": 0.3, "addition_dropout": 0.3, "noise_scale": 0}
    assert options_with_role("named_small", Role.TRAINING) == rates | {
        "no_frequency_bias": False,
        "objective_warmup": None,
    }
    assert options_with_role("transformer", Role.LAYER) == {}
    with pytest.raises(ValueError, match="'path' is no role"):
        option(None, "a file", role="path")


def test_a_combined_method_keeps_what_its_parts_fields_say(own_architectures):
    class Lower(Sawr):
        @dataclass
        class Config(Sawr.Config):
            noise: "float" = option(1.0, "its own", 0.5, 0.25, added=2.0, role=Role.TRAINING)

    register_method(combine(Lower, TreeGru), "noisy", "transformer_noisy")
    assert options_with_role("noisy_small", Role.TRAINING)["noise"] == 0.25
    assert [defaults_of("noisy_small", form)["noise"] for form in (None, "paper", "added")] == [0.25, 0.25, 2]
    assert defaults_of("transformer_noisy", "added")["noise"] == 2
    assert tuned_rate("noisy_small") == 0.005


def test_only_the_small_recurrent_presets_with_sawr_have_a_tuned_rate():
    archs = ("lstm_sawr_small", "sawr_tree_gru_small", "lstm_sawr", "transformer_sawr_small", "tree_gru_small", "lstm")
    assert [tuned_rate(arch) for arch in archs] == [0.005, 0.005, None, None, None, None]


@pytest.mark.parametrize(
    ("name", "owner"),
    [
        ("addition_dropout", "every architecture's"),
        ("base_model", "every architecture's"),
        ("activation_fn", "the backbone's"),
        ("rnn_cell", "the backbone's"),
    ],
)
def test_an_option_with_one_of_our_names_is_refused_before_anything_is_registered(name, owner):
    class Clashing(Method):
        Config = make_dataclass("Config", [(name, str, option("", "its own"))])

    with pytest.raises(InputError, match=f"Clashing.Config has {name}, which is {owner}. Give it another name"):
        register_method(Clashing, "clashing", "transformer_clashing")
    assert "clashing" not in MODEL_REGISTRY
