"""Which commands an experiment runs, with programs that only record their calls."""

import os
import re
import shutil

import pytest
from experiments import OWN, RECIPES, empty_corpus, experiment, steps
from fairseq.models import MODEL_DATACLASS_REGISTRY
from helpers import syntax
from hydra.experimental import compose, initialize_config_dir

from fairseq_syntax.experiment.options import ExperimentOptions
from fairseq_syntax.experiment.pairs import CONFIGS
from fairseq_syntax.experiment.running.local import slots_of
from fairseq_syntax.model.architectures import registry
from fairseq_syntax.model.architectures.registry import ARCHITECTURES


def test_a_step_runs_again_only_when_its_inputs_changed(recorded, tmp_path):
    data = empty_corpus(tmp_path / "data")
    options = ["--data", data, "--methods", "baseline,sawr"]

    def run(*more):
        return {step.split(" with")[0] for step in recorded.run("en-ja", *options, *more)}

    trained = {"train baseline, seed 1", "train sawr, seed 1"}
    assert trained <= run() and not run()
    assert "compare valid" in (other := run("--set", "sawr:+model.sawr_dropout=0.1"))
    assert other & trained == {"train sawr, seed 1"}
    assert not {step for step in run() if step.startswith(("train", "generate"))}  # the first model was kept
    assert {"prepare states", "train sawr, seed 1"} == run("--parser-epochs", 3) & {"prepare states", *trained}
    run()
    (data / "test-b").write_text("new")
    unchanged = {"generate test-a", *trained}  # test_experiments.py shows that the training text is not parsed again
    assert {"data", "prepare text", "generate test-b"} <= (again := run()) and not again & unchanged
    (data / "train").write_text("new")
    assert trained <= (again := run()) and "dependency parser" not in again
    assert "dependency parser" not in recorded.run("en-vi", "--methods", "tree_gru")  # once per source language


def test_other_options_get_layers_of_their_own_and_leave_no_old_report(recorded):
    def layers(*options):
        recorded.run("en-ja", "--methods", "sawr,forest_soa", *options)
        return {layer for call in recorded.calls for layer in re.findall(r"syntax_layer='(.*?)'", call)}

    first, shorter, other_parser = (
        layers(),
        layers("--prepare", "--max-symbols=50"),
        layers("--parser-epochs", 3, "--dev-only"),
    )
    assert (len(first), len(shorter), len(first | shorter | other_parser)) == (2, 1, 5)
    assert not list(recorded.folder.glob("work/*/*/lstm/report/test*"))
    layers("--controls", "--live-parser", "--set", "sawr-untrained:+model.sawr_dropout=0.3")
    assert len(recorded.having("sawr_dropout")) == len(recorded.having("states:untrained", "sawr_dropout")) == 1
    assert recorded.having("--trainpref", "--dependency-parser") and recorded.having("+model.live_parser=true")
    assert recorded.having(" compare ", "--syntax-layer words")  # and no layer that another run has added


def test_an_ensemble_trains_only_its_members(recorded):
    recorded.run("en-ja", "--methods", "baseline,sawr,sawr", "--seeds", "1,2,3", "--studies", "ensembles", "--dev-only")
    assert len(recorded.having("fairseq-hydra-train")) == 6 and len(recorded.having("generate", ".pt:")) == 2
    recorded.run("en-ja", "--methods", "baseline", "--studies", "hybrid", "--dev-only")
    assert len(recorded.having("fairseq-hydra-train")) == 2 and len(recorded.having("generate", ".pt:")) == 1


def test_the_studies_and_the_controls(recorded):
    studies = "finetune,ensembles,hybrid,parser-quality,grid"
    recorded.run("en-ja", "--studies", studies, "--seeds", "1,2,3", "--controls", "--dev-only", "--updates", 7)
    trainings = recorded.having("fairseq-hydra-train")
    assert len(trainings) == 3 * 26 == len(recorded.having("max_update=7", "dataset.batch_size=80 "))
    assert len(recorded.having("_name=lstm_sawr_small", "+model.finetune_parser=true")) == 3
    assert len(recorded.having("_name=forest_soe_small", "syntax_layer='constituency:random-")) == 3
    assert recorded.having("prepare", "--layers forest:random-", "--control random --constituency-parser")
    assert recorded.having("train-parser dependency", "--epochs 0") and recorded.having("train-parser", "--share 20")
    ensembles = [
        re.findall(r"/(?:lstm_)?(\w+)_small-seed(\d)@\w+/choices/", call)
        for call in recorded.having("generate", ".pt:")
    ]
    assert len(ensembles) == 5 and [("sawr", "1"), ("tree_gru", "1"), ("tree_linear", "1")] in ensembles
    assert [("baseline", seed) for seed in "123"] in ensembles
    pairs = ["sawr=sawr-untrained", "hybrid=baseline-x3", "forest_soa-1best=forest_soa-1best-random"]
    assert len(recorded.having(*(f"--against {pair} " for pair in pairs), "--parser-score sawr-share10=80.5 ")) == 1
    assert not recorded.having("--gen-subset test")


@pytest.mark.parametrize("backbone", ["lstm", "transformer"])
def test_every_architecture_can_be_chosen_and_reads_its_default_layers(recorded, backbone):
    methods = [re.sub("^(lstm|transformer)_", "", arch) for arch in ARCHITECTURES[backbone]]
    recorded.run("en-ja", "--backbone", backbone, "--methods", ",".join(methods), "--until", "train")
    for arch, call in zip(ARCHITECTURES[backbone], recorded.having("fairseq-hydra-train"), strict=True):
        defaults = {
            name: value for name, value in vars(MODEL_DATACLASS_REGISTRY[arch]()).items() if name.endswith("_layer")
        }
        if not arch.endswith("tree_targets"):
            del defaults["targets_layer"]
        given = dict(re.findall(r"model\.(\w+_layer)='(\w+):", call))
        assert f"_name={arch}_small " in call and given == {
            n: v.replace("auto", "constituency") for n, v in defaults.items()
        }


OWN_METHOD = """
from fairseq_syntax import register_method
from fairseq_syntax.model.methods.forest import ForestNoScore

register_method(type("Mine", (ForestNoScore,), {}), "mine", None)
"""


def test_a_control_has_no_syntax_in_either_layer_and_own_methods_run(recorded, tmp_path, own_architectures):
    registry.ARCHITECTURES["lstm"] += ARCHITECTURES["lstm"]
    (package := tmp_path / "my_forests").mkdir()
    (package / "__init__.py").write_text(OWN_METHOD)
    own = ["--user-dir", package]
    recorded.run("en-ja", "--methods", "sawr_tree_gru,syntax_factors,mine", *own, "--controls", "--dev-only")
    assert recorded.having("=sawr_tree_gru_small", "lower_layer='states:untrained-", "syntax_layer='dependency:random-")
    assert len(recorded.having("_name=sawr_tree_gru_small", "+tuned=sawr_tree_gru_small")) == 2
    assert recorded.having("=syntax_factors_small", "tag_layer='constituency:random-")
    assert len(recorded.having("_name=mine_small", f"user_dir='{package}'", "syntax_layer='forest:")) == 2
    assert len(recorded.having("fairseq-generate", f"--user-dir {package}")) == 6
    recorded.run("en-ja", "--methods", "mine", *own, "--define", "mine=constituency", "--dev-only")
    assert recorded.having("_name=mine_small", "syntax_layer='constituency:")


def test_factors_on_own_annotation_have_tags_only_with_brackets(recorded, tmp_path):
    data = empty_corpus(tmp_path / "data")
    for suffix, tags in (("conllu", "none"), ("ptb", "'constituency:")):
        (data / f"train.en.{suffix}").touch()
        recorded.run("own", "--source", "en", "--target", "xx", "--data", data, "--methods", "syntax_factors")
        assert recorded.having(f"tag_layer={tags}") and not recorded.having("train-parser")


def test_devices_share_the_sentences_of_an_update(recorded):
    recorded.run(
        "en-ja", "--methods", "forest_soa", "--backbone", "transformer", "--devices", "2,3", "--until", "train"
    )
    assert recorded.having("=transformer_forest_soa_small", "batch_size=40", "world_size=2", "CUDA=2,3")
    assert "80 sentences do not divide among 3" in recorded.run("en-ja", "--devices", "0,1,2", status=1)


def test_set_needs_no_plus_and_finds_the_same_model_with_one(recorded):
    options = ["en-vi", "--methods", "baseline", "--dev-only"]
    recorded.run(*options, "--set", "model.dropout=0.4", "--set", "optimization.lr=0.001", "--set", "+common.seed=3")
    assert recorded.having(" +model.dropout=0.4 optimization.lr=[0.001] ", " common.seed=3 ")
    assert not recorded.run(
        *options, "--set", "+model.dropout=0.4", "--set", "optimization.lr=[0.001]", "--set", "common.seed=3"
    )


def test_a_corpus_brings_its_tuned_dropout_unless_the_user_sets_another(recorded, tmp_path):
    def dropouts(*flags):
        recorded.run("en-ja", "--methods", "baseline,sawr,stock", "--dev-only", "--until", "train", *flags)
        found = []
        for call in recorded.having("fairseq-hydra-train"):
            overrides = re.findall(r" (\+?(?:corpus|stock|tuned|model\.dropout)=\S+)", call)
            with initialize_config_dir(str(CONFIGS)):
                found.append(dict(compose("lstm_small", overrides).model).get("dropout"))
        return found

    assert dropouts() == [0.1, 0.1, 0.1] and len(recorded.having("+corpus=")) == 2  # stock has a file of its own
    assert dropouts("--set", "baseline:model.dropout=0.4") == [0.4]
    assert dropouts("--corpus", "tanaka") == [None, None, 0.1]

    shutil.copytree(CONFIGS, own := tmp_path / "configs")
    options = ["en-ja", "--corpus", "tanaka_full", "--methods", "baseline", "--until", "train", "--configs", own]
    recorded.run(*options)
    (own / "corpus/tanaka_full_lstm_small.yaml").write_text("# @package _global_\nmodel:\n  dropout: 0.15\n")
    trained = ["train baseline, seed 1", "decode valid to tune baseline, seed 1"]
    assert recorded.run(*options) == trained
    shutil.rmtree(own / "corpus")  # as in a copy of an earlier release's configs
    assert recorded.run(*options) == trained and not recorded.having("+corpus=")


def test_the_search_can_change_without_training_and_follows_long_sources(recorded, tmp_path):
    data = empty_corpus(tmp_path / "data")
    (data / "test-b").write_text("word " * 67)
    options = ["en-ja", "--data", data, "--methods", "baseline"]
    recorded.run(*options)
    (choice,) = recorded.having("fairseq-syntax choose", "--max-len-a 3 --max-len-b 10 ")
    assert "--lenpen" not in choice and "/test-" not in choice
    assert len(recorded.having("fairseq-generate", "--lenpen 1.4 --max-len-a 3 --max-len-b 10 ")) == 3  # as chosen
    ran = recorded.run(*options, "--beam", 2, "--set", "generation.lenpen=0.6")
    assert len(recorded.having("--beam 2 ", "--lenpen 0.6 ")) == 4 and not any(step.startswith("train") for step in ran)
    recorded.run(*options, "--size", "paper")
    assert len(recorded.having("--lenpen 1.0 ", "--max-len-b 200 ")) == 4
    assert len(recorded.having("--max-len-a 3")) == len(recorded.having("--max-len-a 3 ", "subset test1")) == 1


def test_an_ensemble_and_the_reliance_get_a_chosen_penalty_which_a_script_reads_when_it_runs(recorded, tmp_path):
    options = ["en-ja", "--methods", "sawr", "--seeds", "1,2,3", "--studies", "ensembles", "--reliance", "--dev-only"]
    script = syntax("experiment", *options, "--work", tmp_path / "work", "--dry-run")
    read = re.findall(r'--lenpen "\$\(cat (\S+)/lenpen\)"', script)
    assert len(read) == 3 + 3 + 1 and set(read) == set(re.findall(r"fairseq-syntax choose .* --out (\S+)", script))
    recorded.run(*options)
    assert len(recorded.having("fairseq-syntax choose", ".pt:")) == 1 and len(recorded.having("--lenpen 1.4 ")) == 7


def test_numbered_checkpoints_stay_only_for_a_user_who_asks_for_them(recorded):
    options = ["en-ja", "--methods", "baseline", "--until", "train"]
    recorded.run(*options)
    assert recorded.having("shortlist", "--tidy")
    recorded.run(*options, "--set", "checkpoint.keep_last_epochs=-1")
    assert recorded.having("shortlist") and not recorded.having("--tidy")


def test_added_forms_have_controls_and_the_baselines_rate(recorded):
    methods = "sawr,sawr-added,forest_soa-added-1best"
    recorded.run("en-ja", "--methods", methods, "--controls", "--dev-only", "--set", "sawr-added:model.dropout=0.4")
    assert len(recorded.having("syntax_form=added")) == 4 and not recorded.having("syntax_form", "+tuned")
    assert recorded.having("=forest_soa_small", "syntax_layer='constituency:random-", "form=added")
    assert len(recorded.having("dropout=0.4")) == 2 and recorded.having("states:untrained", "dropout=0.4")
    assert recorded.having("--against sawr-added=sawr-added-untrained --against sawr-added=sawr ")


def test_an_outside_parser_is_stored_once_and_teaches_the_forests(recorded):
    recorded.run("en-ja", "--methods", "sawr,tree_gru,forest_soa", "--dependency-parser", "spacy:any", "--controls")
    assert len(recorded.having("spacy:any")) == len(recorded.having("--copy-of spacy:any")) == 1
    assert len(recorded.having("parse --parser", "/dependency-spacy@")) == 2 and not recorded.having("preprocess ewt")
    assert recorded.having("--untrained-like", "/dependency-spacy@")
    assert recorded.having("--layers forest:", "/constituency-small-student@")
    assert recorded.having("--layers words", "/dependency-spacy@")  # so that the student gets its teacher's words
    recorded.run("en-ja", "--methods", "sawr,tree_gru", "--dependency-parser", "hf:any")  # which gives no trees
    assert recorded.having("--layers states:", "/dependency-hf@") and recorded.having("--layers dependency:", "-small@")
    own = [*OWN, "--data", empty_corpus(recorded.folder / "data")]
    assert "needs a parser. Give --dependency-parser" in recorded.run(*own, "--methods", "sawr", status=1)


def test_forest_to_string_asks_for_travatar_before_any_work(recorded, monkeypatch, tmp_path):
    monkeypatch.delenv("TRAVATAR_DIR", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    options = ["en-ja", "--methods", "baseline,forest_to_string-1best"]
    assert "Travatar" in recorded.run(*options, status=1) and not recorded.calls
    script = syntax("experiment", *options, "--work", tmp_path, "--dry-run")
    assert re.search(r"forest-to-string train \S+ --syntax-layer constituency:", script)


def test_grafted_trains_the_baseline_on_a_data_bin_of_its_own(recorded):
    recorded.run("en-ja", "--methods", "grafted", "--controls", "--reliance", "--seeds", 2)
    assert len(recorded.having(" graft ", "--seed 2")) == 2 and not recorded.having("fairseq-syntax reliance")
    assert ["layer dependency:random-" in call for call in recorded.having(" graft ")] == [False, True]
    trainings = recorded.having("fairseq-hydra-train", "lstm_baseline_small")
    data_bins = [re.search(r"task.data='(\S+)'", call)[1] for call in trainings]
    assert data_bins == [re.search(r"--out (\S+)", call)[1] for call in recorded.having(" graft ")]
    assert len(set(data_bins)) == 2
    assert not any("syntax_layer" in call for call in trainings)
    assert 'no variant "added"' in recorded.run("en-ja", "--methods", "grafted-added", status=1)


def test_a_sample_and_the_parsers_precision_reach_their_commands(recorded):
    recorded.run("en-ja", "--methods", "sawr", "--sample", 70, "--prepare", "--parser-precision=bf16", "--dev-only")
    assert recorded.having(" preprocess ", "--sample 70")
    assert recorded.having("--parser-precision bf16") == recorded.having(" prepare ", "--layers states:") != []


def test_reliance_is_measured_for_models_with_real_syntax(recorded):
    recorded.run("en-ja", "--methods", "baseline,sawr", "--controls", "--seeds", "1,2", "--reliance", "--dev-only")
    assert (
        len(recorded.having("fairseq-syntax reliance"))
        == len(recorded.having(" reliance ", "/lstm_sawr_small-seed"))
        == 2
    )
    assert re.search(r"--reliance sawr=\S+/control.out,\S+/control.out ", recorded.having(" compare ")[0])


def test_jobs_get_separate_gpus_or_cores(recorded, monkeypatch):
    recorded.run("en-ja", "--methods", "baseline", "--seeds", "1,2,3", "--devices", "0,1,2,3", "--jobs", 2)
    trainings = recorded.having("batch_size=40", "world_size=2")
    assert len(trainings) == 3 and {call.rpartition("=")[2] for call in trainings} <= {"0,1", "2,3"}
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {2, 3, 6, 7})
    slots = slots_of(ExperimentOptions("own", devices="5", jobs=2))
    assert [(slot.gpus, slot.cores, slot.threads) for slot in slots] == [(["5"], [2, 3], 2), (["5"], [6, 7], 2)]


def test_a_dry_run_writes_nothing_and_names_what_is_done(recorded, tmp_path):
    options = ["en-ja", "--methods", "baseline,sawr", "--sweep", "model.dropout=0.1,0.3", "--work", tmp_path / "work"]
    script = syntax("experiment", *options, "--dry-run")
    assert script.count("\nfairseq-hydra-train ") == 4 and not (tmp_path / "work").exists() and not recorded.calls
    experiment(*options, "--until", "parser")
    assert "# dependency parser: done already" in syntax("experiment", *options, "--dry-run")


def test_a_sweep_scores_as_the_report_does_but_without_the_flags_that_name_systems(tmp_path):
    options = ["en-ja", "--methods", "baseline,sawr", "--sweep", "model.dropout=0.1,0.3", "--work", tmp_path]
    options += ["--compare", "--against=baseline=sawr", "--compare", "--tokenize", "--compare", "char", "--dry-run"]
    commands = [
        line for line in syntax("experiment", *options).splitlines() if line.startswith("fairseq-syntax compare")
    ]
    assert ["--against baseline=sawr" in command for command in commands] == [False] * 4 + [True] * 2
    assert all("--tokenize char" in command and "--tokenize none" not in command for command in commands)


def test_a_pair_of_the_users_own_configs_runs(recorded, tmp_path):
    configs = shutil.copytree(RECIPES / "configs", tmp_path / "configs")
    options = ["en-de", "--data", empty_corpus(tmp_path / "data"), "--methods", "baseline"]
    recorded.run(*options)
    assert recorded.having("hydra-train") and not recorded.having(" pair=")
    (configs / "pair/en-de_small.yaml").write_text("# @package _global_\noptimization:\n  max_update: 9\n")
    recorded.run(*options, "--configs", configs)
    assert recorded.having(f"--config-dir {configs} ", "pair=en-de_small") and not recorded.having("max_update")


def parser_behind(recorded, layer):
    (call,) = recorded.having(" prepare ", f"--layers {layer}")
    return re.search(r"-parser (\S+)", call)[1]


def test_a_control_is_a_copy_of_the_given_parser_whatever_else_is_given(recorded):
    parser = RECIPES.parent / "tests/stored/1/dependency"
    others = ["--parser-encoder", "any/bert", "--treebanks", "gsd", "--controls", "--until", "prepare"]
    recorded.run("en-ja", "--methods", "sawr,tree_gru,forest_soa", "--dependency-parser", parser, *others)
    (copying,) = recorded.having("train-parser dependency")
    assert f"--untrained-like {parser} " in copying
    assert f"--out {parser_behind(recorded, 'states:untrained-')} " in copying
    assert parser_behind(recorded, "dependency:random-") == str(parser)
    assert len({re.search(r"-parser (\S+)", call)[1] for call in recorded.having("--layers forest:")}) == 1


def test_a_control_has_the_share_of_the_treebank_and_the_settings_of_its_system(recorded):
    own = ["--set", "tree_gru-share30:model.dropout=0.45", "--dependency-parser", "spacy:any"]
    recorded.run(
        "en-ja", "--methods", "sawr-share30,tree_gru-share30,tree_gru-share30-chain", "--controls", *own, "--dev-only"
    )
    assert recorded.having("--epochs 0", "--share 30", parser_behind(recorded, "states:share30-untrained-"))
    assert len({re.search(r"-parser (\S+)", call)[1] for call in recorded.having("--layers dependency:")}) == 1
    assert len(recorded.having("=tree_gru_small", "dropout=0.45")) == 3
    assert recorded.having("--against sawr-share30=sawr-share30-untrained")


def test_a_passed_on_flag_wins_even_at_its_commands_default(recorded):
    passed_on = ["--preprocess", "--target-merges=0", "--prepare", "--thresholdsrc=0", "--prepare", "--cpu"]
    recorded.run("en-vi", "--methods", "sawr", *passed_on, "--compare", "--metrics=bleu,chrf,ter", "--dev-only")
    assert recorded.having("--target-merges 0 ") and recorded.having("--thresholdsrc 0 ")
    assert recorded.having("--layers states:", "--cpu") and recorded.having("--metrics bleu,chrf,ter ")


def test_the_log_skips_no_job_number(recorded, tmp_path):
    """The corpus has its own trees, so the parsers' jobs have nothing to do."""
    (empty_corpus(tmp_path / "data") / "train.en.conllu").touch()
    recorded.run(*OWN, "--data", tmp_path / "data", "--methods", "tree_gru")
    assert set(re.findall(r"\[\d+/\d+\]", recorded.log)) == {f"[{number}/8]" for number in range(1, 9)}
    assert "dependency parser" in steps(recorded.log, "nothing to do")
