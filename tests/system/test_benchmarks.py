"""The benchmarks still run, and their checks can fail. Nothing here is timed."""

import json
import math
import warnings
from types import SimpleNamespace

import pytest
import torch
from helpers import AWKWARD, syntax

from benchmarks import fuzz, parsers, search, shapes
from benchmarks.gpu import __main__ as gpu_check
from benchmarks.gpu import agreement, targets
from benchmarks.speed import __main__ as speed
from benchmarks.speed import decoding
from benchmarks.speed.contenders import ARCHITECTURES, MAIN_MODELS, against_stock, methods
from benchmarks.speed.instruments import count_flops
from benchmarks.speed.whole_runs import compare_runs


def test_the_speed_benchmark_compares_with_a_stock_model_of_our_size(data_bin, tmp_path):
    extent = [
        "--only",
        "small lstm steps",
        "small lstm decoding",
        "--batches",
        "1",
        "--rounds",
        "1",
        "--batch-size",
        "2",
        "--cpu",
    ]
    speed.main(["--small", str(data_bin), *extent, "--json", str(tmp_path / "figures.json")])
    figures = json.loads((tmp_path / "figures.json").read_text())
    stock, ours = figures["small lstm steps"][:2]
    assert ours["million parameters"] == pytest.approx(stock["million parameters"], rel=0.2)
    assert [row["contender"] for row in figures["small lstm decoding"][:2]] == [
        "stock lstm",
        "lstm_baseline_small, fp32",
    ]


def test_ctranslate2_decodes_as_many_tokens_as_we_do(monkeypatch):
    results = {}

    def once(work, device, rounds):
        results.update({name: decode() for name, decode in work.items()})
        return dict.fromkeys(work, [1.0])

    monkeypatch.setattr(decoding, "in_turns", once)
    monkeypatch.setattr(decoding, "SENTENCES", 2)
    decoding.compare_decoding("transformer_baseline_small", 50, "cpu", 1)
    for name in ("stock transformer", "transformer_baseline_small, fp32"):
        assert [len(best["tokens"]) for best, *_ in results[name]] == [decoding.TOKENS] * 2
    assert [len(result.hypotheses[0]) for result in results["CTranslate2, float32"]] == [decoding.TOKENS] * 2


def test_whole_runs_train_both_contenders(data_bin):
    rows = compare_runs(against_stock("lstm", True, "cpu")[:2], data_bin, "cpu", updates=3, rounds=1, batch_size=4)
    assert [row["contender"] for row in rows if row["updates/s"]["median"] > 0] == ["stock lstm", "lstm_baseline_small"]


def test_the_gpu_checks_rehearsal_passes(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(agreement, "UPDATES", 3)
    monkeypatch.setattr(agreement, "SENTENCES", 4)
    monkeypatch.setattr(targets, "TRAINING", targets.TRAINING[2:6:3])
    monkeypatch.setattr(targets, "DECODING", {"transformer_baseline": {1: 10}, "lstm_baseline": {32: 6}})
    gpu_check.main(["--rehearse", "--json", str(tmp_path / "figures.json")])
    output = capsys.readouterr().out
    assert all(f"{arch} {flags}".strip() + ": loss" in output for arch, flags in agreement.VARIANTS)
    assert output.endswith("It says nothing of CUDA.\n")
    figures = json.loads((tmp_path / "figures.json").read_text())
    assert "small lstm main methods" in figures and len(figures["parsers"]) == 5
    assert [row["ratio"] > 0 for row in figures["targets"]] == [True] * 4


@pytest.mark.parametrize("backbone", ARCHITECTURES)
def test_every_method_is_timed_beside_its_baseline(backbone):
    groups = [[contender.name.split()[0] for contender in group] for group in methods(backbone, "auto")]
    assert {group[0] for group in groups} == {f"{backbone}_baseline"}
    assert {arch for group in groups for arch in group} == set(ARCHITECTURES[backbone])


def test_the_count_of_graphs_follows_the_batches(data_bin):
    flags = "--batch-size 80 --required-batch-size-multiple 1", "--batch-size 1"
    one, several = (shapes.measure(data_bin, "tree_gru", flag) for flag in flags)
    assert (one["graphs"], one["% padding"]) == (2, 0) and 2 < several["graphs"] <= 13


def test_a_fused_recurrent_call_counts_its_products():
    with torch.no_grad():
        flops = count_flops(lambda: torch.nn.LSTM(3, 5)(torch.zeros(7, 2, 3)))
    assert flops == 2 * 7 * 2 * (3 + 5) * 4 * 5


def test_the_gpu_check_fails_without_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(SystemExit, match="finds no GPU"):
        gpu_check.main([])


def test_the_gpu_check_notices_a_device_that_computes_otherwise(data_bin, monkeypatch):
    monkeypatch.setattr(agreement, "UPDATES", 2)
    assert agreement.failures(agreement.compare_model("lstm_sawr", "", data_bin, "cpu", ["bf16"])) == []
    monkeypatch.setattr(torch.nn.Module, "load_state_dict", lambda *args, **options: None)
    assert agreement.failures(agreement.compare_model("lstm_sawr", "", data_bin, "cpu", [])) == [
        "loss",
        "gradients",
        "translations",
    ]
    assert agreement.failures({"fp16": math.nan}) == ["fp16"]


def test_the_gpu_checks_jobs_report_each_crash_and_go_on(tmp_path):
    failed = gpu_check.agreement(tmp_path / "no data-bin", "cpu", quick=True, jobs=2)
    assert failed == [f"{(arch, '')}: crashed" for arch in MAIN_MODELS]


def test_the_gpu_check_counts_torchs_warnings_of_waits(monkeypatch):
    model = torch.nn.Linear(1, 1)

    def criterion(*_):
        for message in ("called a synchronizing CUDA operation", "another warning") * 2:
            warnings.warn(message, stacklevel=1)
        return [model(torch.ones(1)).sum()]

    monkeypatch.setattr(torch.cuda, "set_sync_debug_mode", lambda mode: None)
    row = {"waits": agreement.count_waits(SimpleNamespace(model=model, criterion=criterion), None)}
    assert row == {"waits": 2} and agreement.failures(row) == ["waits"]


def test_the_fuzzer_shows_the_input_that_crashed_a_reader(monkeypatch):
    samples = [(AWKWARD / "john.forest").read_bytes()]
    assert fuzz.fuzz("forest", samples, seconds=0, seed=1).total() == 1
    monkeypatch.setattr(fuzz, "read_phrases", lambda *args: 1 / 0)
    with pytest.raises(ZeroDivisionError, match="on b'"):
        fuzz.fuzz("forest", samples, seconds=0, seed=1)


def test_the_search_benchmark_notices_another_translation(data_bin, checkpoint, monkeypatch):
    def agreement():
        return search.compare_searches(data_bin, str(checkpoint("tree_gru")), "valid")["as fairseq's search"]

    assert agreement() == "6 of 6"
    monkeypatch.setattr("fairseq_syntax.search.generator.Generator.final_score", lambda _, path: -path.scores[-1])
    assert agreement() != "6 of 6"


def test_the_parser_benchmark_tells_a_teacher_from_a_stranger(corpus, constituency_parser, tmp_path, capsys):
    def row(*args):
        parsers.main(list(map(str, args)))
        return [cell.strip() for cell in capsys.readouterr().out.strip().splitlines()[-1].split("|")[1:-1]]

    own, stranger = tmp_path / "own.ptb", tmp_path / "stranger.ptb"
    own.write_text(syntax("parse", "--parser", constituency_parser, "--format", "ptb", corpus / "test.en"))
    stranger.write_text("(S (X (N the) (N dog) (V sees) (N a)) (X (N cat) (P .)))")
    assert row("student", constituency_parser, own) == ["9", "100", "100"]
    assert row("student", constituency_parser, stranger)[1] == "0.00"
    uncrossed = [row("phrases", constituency_parser, "--treebank", trees)[1] for trees in (own, stranger)]
    assert float(uncrossed[1]) < float(uncrossed[0]) == 100
