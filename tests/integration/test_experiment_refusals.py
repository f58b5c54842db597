"""An experiment names a bad option before it runs anything."""

import pytest

from fairseq_syntax.cli.main import argument_parser


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--methods", "baseline,sawrr"], '"sawrr" is no method'),
        (["--methods", "sawr-chain"], 'sawr has no variant "chain"'),
        (["--studies", "ensembles"], "need three seeds"),
        (["--seeds", ""], "--seeds is empty"),
        (["--methods", "baseline-added"], 'baseline has no variant "added"'),
        (["--methods", "pascal"], "pascal needs --backbone transformer"),
        (["--set", "model.dropuot=0.1"], "Key 'dropuot' not in"),
        (["--set", "model.sawr_scale=1"], "do not suit baseline"),
        (["--set", "optimization.max_update=many"], "could not be converted to Integer"),
        (["--set", "optimization.rate=1"], "Key 'rate' not in"),
        (["--set", "optimisation.lr=1"], "has no group optimisation"),
        (["--set", "model.dropout"], "Hydra says"),
        (["--set", "dropout=0.1"], "as in model.dropout"),
        (["--set", "model.dropout=0.1,0.2"], "has several values"),
        (["--set", "generation.sampling=true"], "can set only generation.beam"),
        (["--sweep", "model.dropout=0.1"], "has no values to choose from"),
        (["--sweep", "sawr:model.dropout=0.1,0.2"], "all systems get the same trials"),
        (["--sweep", "criterion.label_smoothing=0,0.1", "--choose-by", "loss"], "the loss cannot choose"),
        (["--sweep", "model.dropout=0,0.1", "--set", "sawr:model.dropout=0.5"], "model.dropout is swept"),
        (["--set", "dataset.valid_subset=test"], "would let a test set shape the model"),
        (["--set", "common.seed=7", "--seeds", "1,2"], "Give --seeds instead"),
        (["--set", "checkpoint.save_dir=here"], "chooses its own folders"),
        (["--set", "common.user_dir=mine"], "chooses its own folders"),
        (["--set", "sawr:model._name=tree_gru_small"], "would replace sawr"),
        (["--set", "lr_scheduler._name=nonsense"], "knows no such lr_scheduler"),
        (["--set", "+dataset={valid_subset:test}"], "would let a test set shape the model"),
        (["--set", "model.dropout=${env:NO_SUCH_VARIABLE}"], "NO_SUCH_VARIABLE"),
        (["--set", "~generation.beam"], "only a setting of the config files can be removed"),
        (["--set", "~optimizer._name"], "only a setting of the config files can be removed"),
        (["--set", "distributed_training.distributed_world_size=0"], "Give 1 or more"),
        (["--set", "distributed_training.distributed_world_size=many"], "could not be converted to Integer"),
        (["--compare", "baseline=pyproject.toml"], 'has a system "baseline" already'),
        (["--set", "model=lstm_sawr"], "Give --methods instead"),
        (["--set", "sawr:model.syntax_layer=states"], "the experiment makes each system's layers"),
        (["--set", "lr_scheduler._name=triangular"], "Key 'warmup_updates' not in"),
        (["--set", "model.encoder_embed_path=nowhere.vec"], "nowhere.vec: no such file"),
        (["--prepare", "--max-symbols=many"], "--prepare: argument --max-symbols"),
        (["--preprocess", "--lowercas3"], "--preprocess: unrecognized arguments: --lowercas3"),
        (["--compare", "--json=mine.json"], "--compare --json: the experiment sets this itself"),
        (["--compare", "--annotation=nowhere.conllu"], "nowhere.conllu: no such file"),
        (["--user-dir", "nowhere"], "nowhere: no such folder"),
        (["--dependency-parser", "nowhere"], "nowhere holds no parser"),
        (["--base-model", "nowhere.pt"], "nowhere.pt: no such file"),
        (["--slurm", "time=2:00:00"], "whole minutes"),
        (["--slurm", "--jobs", "2"], "Slurm chooses the devices"),
        (["--devices", "0,1,2", "--jobs", "2"], "3 devices do not divide among 2 jobs"),
        (["--treebanks", "nowhere"], "nowhere: no such folder"),
    ],
)
def test_bad_options_are_named(recorded, options, message):
    assert message in recorded.run("en-ja", *options, status=1) and not recorded.calls


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--updates"], "--updates: expected one argument"),
        (["--update", "5"], "unrecognized arguments: --update"),
        (["--seeds", "1 2"], '--seeds: cannot be "1 2"'),
        (["--name", "bin"], '--name: cannot be "bin"'),
        (["--define", "mine=trees"], "Give METHOD=KIND"),
    ],
)
def test_bad_flags_are_named(options, message, capsys):
    with pytest.raises(SystemExit):
        argument_parser(["experiment"]).parse_args(["experiment", "en-ja", *options])
    assert message in capsys.readouterr().err
