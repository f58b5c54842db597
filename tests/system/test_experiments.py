"""Whole experiments on tiny models: shared and moved work folders, sweeps, base models and outside parsers."""

import json
import re
import shutil

import pytest
import torch
from experiments import OWN, experiment, holds, own_corpus, steps, tiny
from helpers import lines_of, rows, syntax, write_lines
from outside_models import raw, write_spacy

from fairseq_syntax.corpus.text.subwords import join_subwords
from fairseq_syntax.syntax.data_bin.manifest import Manifest

pytestmark = pytest.mark.usefixtures("forked")
BRIEFLY = [*OWN, "--updates", 4, *tiny()]


def sources(output):
    return [text for (text,) in rows(output.read_text(), "S")]


def test_corpora_that_differ_only_in_their_tests_share_models_and_decode_their_own(tmp_path, dependency_parser):
    first = own_corpus(tmp_path / "first")
    second = shutil.copytree(first, tmp_path / "second")
    for name in ("test.en", "test.xx"):
        write_lines(second / name, lines_of(first / name)[::-1])
    options = [*BRIEFLY, "--methods", "sawr", "--dependency-parser", dependency_parser, "--work", tmp_path / "work"]
    folder = tmp_path / "work/en-xx/own-small"

    experiment(*options, "--data", first, "--until", "train")
    first_bin = (folder / "bin").resolve()
    log = experiment(*options, "--data", second)[1]  # it gets between the first run's training and decoding
    assert {"prepare states", "train sawr, seed 1"} <= set(steps(log, "done already"))
    layer = next(iter(Manifest.load(first_bin).layers))
    states = Manifest.load(first_bin).layer_folder("train", layer) / "states.bin"
    assert (folder / "bin" / states).samefile(first_bin / states) and (folder / "bin").resolve() != first_bin
    assert "sentences are right" in syntax("check", folder / "bin")
    of_second = sources(folder / "lstm/sawr/seed1/test.out")

    experiment(*options, "--data", first)
    assert sources(folder / "lstm/sawr/seed1/test.out") == of_second[::-1] != of_second
    assert join_subwords(of_second[0], "sentencepiece") == lines_of(second / "test.en")[0]
    assert not any(step.startswith("generate") for step in steps(experiment(*options, "--data", second)[1], "running"))


def test_a_grafted_model_trains_on_more_pairs_and_can_be_exported(tmp_path):
    options = [*BRIEFLY, "--data", own_corpus(tmp_path / "corpus", annotated=True), "--tokenized"]
    assert "grafted" in experiment(*options, "--methods", "grafted", "--work", tmp_path / "work")[0]
    run = tmp_path / "work/en-xx/own-small/lstm/grafted/seed1"
    position = torch.load(run / "checkpoint_last.pt")["extra_state"]["train_iterator"]
    assert 80 < len(lines_of(run / "bin/grafted.en")) <= 160
    assert position["epoch"] == 2  # four updates are one epoch of these pairs, and two of the real ones alone
    syntax("export", run.parents[2] / "bin", "--path", run / "checkpoint_best.pt", "--out", tmp_path / "model")
    assert (tmp_path / "model/text.json").exists()


def test_a_renamed_work_folder_goes_on_with_the_corpus_own_trees(tmp_path):
    options = [*BRIEFLY, "--data", own_corpus(tmp_path / "corpus", annotated=True), "--preprocess", "--tokenized"]
    options += ["--set", "dataset.max_tokens=500", "--set", "dataset.batch_size=null"]
    options += ["--updates", 80]  # the report draws trees only for sentences on which the systems differ
    experiment(*options, "--methods", "baseline", "--until", "train", "--work", tmp_path / "before")
    (tmp_path / "before").rename(tmp_path / "after")
    table, log = experiment(*options, "--methods", "baseline,tree_gru", "--reliance", "--work", tmp_path / "after")
    assert "train baseline, seed 1" in steps(log, "done already") and "tree_gru" in table
    report = tmp_path / "after/en-xx/own-small/lstm/report"
    details = json.loads((report / "test.details.json").read_text())
    weights = torch.load(report.parent / "baseline/seed1/checkpoint_best.pt")["model"]
    learned = [
        weight
        for name, weight in weights.items()
        if weight.is_floating_point() and not re.search(r"^provenance\.|\.mark$", name)
    ]
    distinct = {weight.data_ptr(): weight.numel() for weight in learned}
    assert details["baseline"]["parameters"] == sum(distinct.values()) < details["tree_gru"]["parameters"]
    assert details["tree_gru"]["parser"] == "the corpus's own annotation" and details["baseline"]["seconds"][0] > 0
    assert {"optimization.lr=[0.008]", "dataset.max_tokens=500", "--beam 5"} <= set(details["baseline"]["settings"])
    choice = json.loads((report.parent / "tree_gru/seed1/choice.json").read_text())
    on_dev = json.loads((report / "valid.json").read_text())["systems"][1]
    assert on_dev["scores"]["BLEU"]["mean"] == pytest.approx(choice["bleu"])
    assert "Source tree" in (report / "test.html").read_text()


def test_a_sweep_chooses_on_dev_and_only_then_decodes_test(tmp_path):
    # The good rate must learn enough to win by its BLEU, and not by the rounding of two scores near zero.
    data = own_corpus(tmp_path / "corpus", annotated=True, train=2400, valid=30)
    options = [*OWN, *tiny(dim=32), "--updates", 100, "--data", data]
    options += ["--methods", "baseline,syntax_gcn", "--controls", "--seeds", "1,2", "--work", tmp_path / "work"]
    # At the second rate the logits pass float32's range. With less, some processors saturate the gates and train on.
    options += ["--sweep", "optimization.lr=1e-9,1e37,0.03", "--batch-size", 40, "--tokenized"]
    ran = steps(experiment(*options)[1], "running")
    folder = tmp_path / "work/en-xx/own-small/lstm"

    trainings = [step for step in ran if step.startswith("train ")]
    assert len(trainings) == 2 * 3 + 2 + 2  # the trials, their systems' second seeds, and the control
    assert ran.index("choose for syntax_gcn") < min(index for index, step in enumerate(ran) if "generate test" in step)
    assert not list(folder.glob("*/trial[12]/outputs/test*"))
    for system in ("baseline", "syntax_gcn"):
        slow, diverged, best = json.loads((folder / system / "sweep/trials.json").read_text())
        assert best["chosen"] and best["settings"] == ["optimization.lr=0.03"] and diverged["dev"] is None
        assert best["dev"] > slow["dev"]
        assert (folder / system / "seed1").samefile(folder / system / "trial3")
    for run in ("baseline/seed2", "syntax_gcn-random/seed1"):
        assert torch.load(folder / run / "checkpoint_best.pt")["cfg"]["optimization"]["lr"] == [0.03]
    assert "optimization.lr=1e+37" in (folder / "report/test.md").read_text()
    assert not steps(experiment(*options)[1], "running")

    by_loss = steps(experiment(*options, "--choose-by", "loss", "--until", "train")[1], "running")
    slow, _, best = json.loads((folder / "baseline/sweep/trials.json").read_text())
    assert by_loss == ["choose for baseline", "choose for syntax_gcn"] and best["chosen"] and best["dev"] < slow["dev"]


def test_a_training_that_was_killed_at_its_very_end_gets_no_further_update(tmp_path):
    options = [*BRIEFLY, "--data", own_corpus(tmp_path / "corpus"), "--methods", "baseline", "--until", "train"]
    experiment(*options, "--work", tmp_path / "work")
    (run := tmp_path / "work/en-xx/own-small/lstm/baseline/seed1").joinpath("trained").resolve().unlink()
    experiment(*options, "--work", tmp_path / "work")
    assert torch.load(run / "checkpoint_last.pt")["optimizer_history"][-1]["num_updates"] == 4


def test_codes_beside_a_base_model_cut_the_sides_that_it_reads_in_subwords(checkpoint, data_bin, tmp_path):
    base = shutil.copy(checkpoint("lstm_baseline"), tmp_path / "base.pt")  # only its source has subwords
    (tmp_path / "bpecodes").write_text("t h\n")
    options = [*OWN, "--data", own_corpus(tmp_path / "corpus"), "--methods", "baseline", "--base-model", base]
    script = syntax("experiment", *options, "--work", tmp_path / "work", "--dry-run")
    assert f"--source-subword-model {tmp_path}/bpecodes " in script and "--target-subword-model" not in script
    assert "--subwords none" not in script
    assert holds(script, f"--srcdict {data_bin}/dict.en.txt --tgtdict {data_bin}/dict.xx.txt")
    assert "has the backbone lstm" in experiment(*options, "--backbone", "transformer", status=1)[1]


def test_a_base_model_of_the_same_work_folder_and_text_keeps_its_parses(tmp_path, dependency_parser):
    options = [*OWN, "--data", own_corpus(tmp_path / "corpus"), "--dependency-parser", dependency_parser]
    options += ["--updates", 4, "--work", tmp_path / "work", "--until", "train"]
    experiment(*options, *tiny(), "--methods", "baseline,sawr")
    folder = tmp_path / "work/en-xx/own-small"
    base = folder / "lstm/baseline/seed1/checkpoint_best.pt"
    log = experiment(*options, "--methods", "sawr", "--base-model", base)[1]
    assert "prepare states" in steps(log, "done already") and "train sawr, seed 1" in steps(log, "running")
    assert len(list(folder.glob("bin@*"))) == 1


def test_raw_text_and_spacy_give_a_stock_model_that_syntax_is_then_added_to(tmp_path, corpus):
    data = own_corpus(tmp_path / "corpus")
    for path in data.glob("*.en"):
        write_lines(path, map(raw, lines_of(path)))
    options = [*OWN, "--data", data, "--updates", 4, "--work", tmp_path / "work", "--set=generation.max_len_b=15"]
    stock = ["--methods", "stock", "--backbone", "transformer", *tiny("transformer")]
    experiment(*options, *stock, "--vocabulary-size", 80)
    folder = tmp_path / "work/en-xx/own-small"
    base_bin, before = (folder / "bin").resolve(), rows((folder / "transformer/stock/seed1/test.out").read_text(), "H")

    write_lines(data / "train.en", lines_of(data / "train.en")[:50])  # which would give other subwords and dictionaries
    write_lines(data / "train.xx", lines_of(data / "train.xx")[:50])
    options += ["--base-model", folder / "transformer/stock/seed1/checkpoint_best.pt", "--set", "optimization.lr=0"]
    options += [
        "--dependency-parser",
        f"spacy:{write_spacy(tmp_path / 'spacy', corpus / 'treebank.en.conllu')}",
        "--parser-epochs",
        1,
    ]
    table = experiment(*options, "--methods", "baseline,sawr,sawr-untrained,forest_spans")[0]
    assert "forest_spans" in table and "tok:13a" in table and (folder / "bin").resolve() != base_bin
    for name in ("dict.en.txt", "dict.xx.txt", "text.json"):
        assert (folder / "bin" / name).read_bytes() == (base_bin / name).read_bytes()
    for system in ("baseline", "sawr", "forest_spans"):  # at a rate of zero, each is still the base
        after = rows((folder / f"transformer-continued/{system}/seed1/test.out").read_text(), "H")
        assert [text for _, text in after] == [text for _, text in before]
    checkpoint = folder / "transformer-continued/forest_spans/seed1/checkpoint_best.pt"
    syntax("export", folder / "bin", "--path", checkpoint, "--out", tmp_path / "model")
    assert syntax("translate", tmp_path / "model", data / "test.en", "--max-len-b", 9).count("\n") == 8

    for place in (base_bin, (folder / "transformer/stock/seed1/checkpoint_best.pt").resolve().parent):
        (place / "text.json").resolve().unlink()
    assert "reads subwords, and their model was not found" in experiment(*options, status=1)[1]
