import json
import os
import re
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
import torch
from fairseq.models import MODEL_DATACLASS_REGISTRY
from helpers import exit_code, fairseq, fork, syntax, tiny_sizes

from benchmarks.results import rows
from fairseq_syntax.demo.grammar import write_corpus
from fairseq_syntax.models.registry import ARCHITECTURES
from fairseq_syntax.modules.backbones.recurrent import RecurrentConfig

RECIPES = Path(__file__).parents[2] / "recipes"


def start(recipe, *args, programs, **environment):
    command = [RECIPES / f"{recipe}.sh", *map(str, args)]
    environment = os.environ | environment | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    return subprocess.Popen(command, env=environment, start_new_session=True, **pipes)


def steps(log, state):
    return re.findall(rf"\| (.*): {state}$", log, re.MULTILINE)


def test_a_recipe_that_is_killed_finishes_without_redoing_anything(tmp_path, monkeypatch):
    write_corpus(tmp_path / "my corpus", {"train": 160, "valid": 8, "test": 8})
    write_corpus(tmp_path / "trees", {"train": 60, "dev": 8})
    for split in ("train", "dev"):
        (tmp_path / "trees" / f"{split}.en.conllu").rename(tmp_path / "trees" / f"en-ud-{split}.conllu")
    options = ["--source", "en", "--target", "xx", "--data", tmp_path / "my corpus", "--treebanks", tmp_path / "trees"]
    options += ["--methods", "baseline,sawr", "--parser-epochs", 1, "--updates", 60, "--work", tmp_path / "my work"]
    options += [f"--set=+model.{name}={size}" for name, size in tiny_sizes("lstm").items()]
    programs, runs = sysconfig.get_path("scripts"), tmp_path / "my work/en-xx/own-small/lstm"

    with start("own", *options, programs=programs) as first:
        log = ""
        for line in first.stderr:
            log += line
            if "train sawr" in log and "epoch 004" in line:
                os.killpg(first.pid, signal.SIGKILL)
                break
    *finished, interrupted = steps(log, "running")
    assert interrupted == "train sawr, seed 1", log

    second = start("own", *options, programs=programs)
    table, log = second.communicate()
    assert second.returncode == 0, log
    assert steps(log, "done already") == finished and "epoch 001" not in log
    for system in ("baseline", "sawr"):
        checkpoint = torch.load(runs / system / "seed1/checkpoint_last.pt")
        assert checkpoint["optimizer_history"][-1]["num_updates"] == 60
        assert checkpoint["cfg"]["task"]["precision"] == "auto" and checkpoint["cfg"]["dataset"]["batch_size"] == 80
    report = json.loads((runs / "report/test.json").read_text())
    assert re.search(rf"^sawr +\S+ +{report['systems'][1]['scores']['BLEU']['mean']:.2f}$", table, re.MULTILINE)
    assert all((runs / f"report/test.{suffix}").stat().st_size for suffix in ("html", "md", "tex", "txt"))

    monkeypatch.setattr(rows, "ROWS", tmp_path / "rows")
    whole, resumed = (json.loads(rows.record(runs / system / "seed1").read_text()) for system in ("baseline", "sawr"))
    assert resumed["scores"]["test"]["BLEU"] == round(report["systems"][1]["scores"]["BLEU"]["mean"], 2)
    assert whole["seconds"]["clock"] > 0 and "seconds" not in resumed and "threads" not in whole["hardware"]

    again, log = start("own", *options, programs=programs).communicate()
    assert again == table and not steps(log, "running")
    syntax("export", runs.parent / "bin", "--path", runs / "sawr/seed1/checkpoint_best.pt", "--out", tmp_path / "model")
    assert json.loads((tmp_path / "model/text.json").read_text())["source"]["tokenizer"] == "moses"


class Recorded:
    """Recipes with programs that only record their calls."""

    def __init__(self, folder):
        self.folder, self.calls = folder, []
        (folder / "programs").mkdir()
        for name in ("python3", "fairseq-syntax", "fairseq-hydra-train", "fairseq-generate"):
            script = f'#!/bin/sh\nexec "{sys.executable}" -S "{Path(__file__).with_name("recorder.py")}" {name} "$@"\n'
            (folder / "programs" / name).write_text(script)
            (folder / "programs" / name).chmod(0o755)

    def run(self, recipe, *args, status=0):
        """The steps that it ran, or its error."""
        (calls := self.folder / "calls").write_text("")
        process = start(
            recipe, "--work", self.folder / "work", *args, programs=self.folder / "programs", CALLS=str(calls)
        )
        log = process.communicate()[1]
        assert process.returncode == status, log
        self.calls = [" ".join(json.loads(line)) for line in calls.read_text().splitlines()]
        return log.splitlines()[-1] if status else steps(log, "running")

    def having(self, *parts):
        return [call for call in self.calls if all(part in call for part in parts)]


@pytest.fixture
def recorded(tmp_path):
    return Recorded(tmp_path)


def test_a_step_runs_again_only_when_its_inputs_changed(recorded, tmp_path):
    (data := tmp_path / "data").mkdir()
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
    unchanged = {"generate test-a", "prepare states", *trained}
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
    assert len(recorded.having("sawr_dropout")) == len(recorded.having("/sawr-untrained/", "sawr_dropout")) == 1
    assert recorded.having("--trainpref", "--dependency-parser") and recorded.having("+model.live_parser=true")


def test_an_ensemble_trains_only_its_members(recorded):
    recorded.run("en-ja", "--methods", "baseline,sawr,sawr", "--seeds", "1,2,3", "--studies", "ensembles", "--dev-only")
    assert len(recorded.having("fairseq-hydra-train")) == 6 and len(recorded.having("generate", ".pt:")) == 2
    recorded.run("en-ja", "--methods", "baseline", "--studies", "hybrid", "--dev-only")
    assert len(recorded.having("fairseq-hydra-train")) == 2 and len(recorded.having("generate", ".pt:")) == 1


def test_the_studies_and_the_controls(recorded):
    studies = "finetune,ensembles,hybrid,parser-quality,grid"
    recorded.run("en-ja", "--studies", studies, "--seeds", "1,2,3", "--controls", "--dev-only", "--updates", 7)
    trainings = recorded.having("fairseq-hydra-train")
    assert len(trainings) == 3 * 23 == len(recorded.having("max_update=7", "dataset.batch_size=80 "))
    assert len(recorded.having("/sawr-finetuned/", "+model.finetune_parser=true")) == 3
    assert len(recorded.having("_name=forest_soe_small", "syntax_layer='constituency:random-")) == 3
    assert recorded.having("prepare", "--layers forest:random-", "--control random --constituency-parser")
    assert recorded.having("train-parser dependency", "--epochs 0") and recorded.having("train-parser", "--share 20")
    ensembles = [re.findall(r"/(\w+)/seed(\d)@\w+/checkpoint", call) for call in recorded.having("generate", ".pt:")]
    assert len(ensembles) == 5 and [("sawr", "1"), ("tree_gru", "1"), ("tree_linear", "1")] in ensembles
    assert [("baseline", seed) for seed in "123"] in ensembles
    pairs = ["sawr=sawr-untrained", "hybrid=baseline-x3", "forest_soa-1best=forest_soa-1best-random"]
    assert len(recorded.having(*(f"--against {pair} " for pair in pairs), "--parser-score sawr-share10=80.50")) == 1
    assert not recorded.having("--gen-subset test")


@pytest.mark.parametrize("backbone", ["lstm", "transformer"])
def test_every_architecture_can_be_chosen_and_reads_its_default_layers(recorded, backbone):
    methods = [re.sub("^(lstm|transformer)_", "", arch) for arch in ARCHITECTURES[backbone]]
    recorded.run("en-ja", "--backbone", backbone, "--methods", ",".join(methods), "--until", "train")
    for arch, call in zip(ARCHITECTURES[backbone], recorded.having("fairseq-hydra-train"), strict=True):
        defaults = {
            name: value for name, value in vars(MODEL_DATACLASS_REGISTRY[arch]()).items() if name.endswith("_layer")
        }
        given = dict(re.findall(r"model\.(\w+_layer)='(\w+):", call))
        assert f"_name={arch}_small " in call and given == {
            n: v.replace("auto", "constituency") for n, v in defaults.items()
        }


def test_a_control_has_no_syntax_in_either_layer_and_own_methods_run(recorded, tmp_path):
    own = ["--user-dir", tmp_path, "--define", "mine=forest"]
    recorded.run("en-ja", "--methods", "sawr_tree_gru,syntax_factors,mine", *own, "--controls", "--dev-only")
    assert recorded.having(
        "/sawr_tree_gru-random/", "lower_layer='states:untrained-", "syntax_layer='dependency:random-"
    )
    assert len(recorded.having("_name=sawr_tree_gru_small", "+tuned=lstm_sawr_small")) == 2
    assert recorded.having("/syntax_factors-random/", "tag_layer='constituency:random-")
    assert len(recorded.having("_name=mine_small", f"user_dir='{tmp_path}'", "syntax_layer='forest:")) == 2
    assert len(recorded.having("fairseq-generate", f"--user-dir {tmp_path}")) == 6


def test_factors_on_own_annotation_have_tags_only_with_brackets(recorded, tmp_path):
    (data := tmp_path / "data").mkdir()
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


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--methods", "baseline,sawrr"], '"sawrr" is no method'),
        (["--methods", "sawr-chain"], 'sawr has no variant "chain"'),
        (["--studies", "ensembles"], "need three seeds"),
        (["--seeds", "1 2"], '--seeds cannot be "1 2"'),
        (["--updates"], "--updates needs a value"),
        (["--update", "5"], "--update is no option"),
        (["--treebanks", "nowhere"], "nowhere: no such folder"),
    ],
)
def test_bad_options_are_named(recorded, options, message):
    assert message in recorded.run("en-ja", *options, status=1)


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
        trials = [row for row in rows.load_rows() if row["system"] == "stock" and row["name"].startswith("trial")]
        best = max(trials, key=lambda row: row["scores"]["valid"]["BLEU"])["config"]
        assert cfg["optimization"]["lr"] == best["optimization"]["lr"]
        ours |= {name: best["model"][name] for name in ("dropout", "decoder_dropout_out")}
    names = [
        name for name in vars(RecurrentConfig()) if name.endswith(("dim", "size", "layers", "dropout", "dropout_out"))
    ]
    assert len(names) == 9 and [cfg["model"][name] for name in names] == [ours[name] for name in names]


@pytest.mark.parametrize("backbone", ["lstm", "transformer"])
@pytest.mark.parametrize("recipe", PAPER)
def test_paper_size_has_the_papers_settings_and_takes_an_update(recorded, data_bin, recipe, backbone):
    corpus, length, method = PAPER[recipe]
    languages = ["--source", "en", "--target", "xx"] * (recipe == "own")
    recorded.run(recipe, "--size", "paper", "--backbone", backbone, "--methods", method, *languages)
    assert recorded.having(f"preprocess {corpus} ", f"--max-length {length} --target-merges 32000")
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
