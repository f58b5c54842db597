"""The commands, on a machine that seems to have a GPU."""

import pytest
import torch
from helpers import FUSED, generate, scores, syntax, train, weights

from benchmarks.gpu import agreement, targets
from benchmarks.gpu.__main__ import REHEARSAL_SIZES
from benchmarks.speed import decoding
from fairseq_syntax.syntax.data_bin.reading import DataBin
from simulated_cuda.device.machine import simulated_gpu
from simulated_cuda.device.tensors import OPERATIONS

PRECISIONS = [[], ["--precision", "bf16"], ["--fp16", "--fp16-init-scale", 1], ["--amp", "--fp16-init-scale", 1]]


@pytest.mark.parametrize("precision", PRECISIONS, ids=["fp32", "bf16", "fp16", "amp"])
def test_fairseq_trains_with_checked_kernels_and_decodes(data_bin, tmp_path, caplog, precision):
    caplog.set_level("INFO")
    flags = [*FUSED, "--adam-eps", 0.01, "--batch-size", 1, "--disable-validation"]
    on_cpu = train(data_bin, "tree_gru", tmp_path / "cpu", *flags)
    with simulated_gpu():
        train(data_bin, "tree_gru", tmp_path, *flags, *precision, "--kernels", "fused", "--graphs", "off", cpu=False)
        OPERATIONS.clear()
        output = generate(data_bin, on_cpu, "--max-len-b", 4, *precision)
    assert OPERATIONS["topk"] and "fused are Tree-GRU, recurrent decoder, loss" in caplog.text
    found, expected = weights(tmp_path / "checkpoint_last.pt"), weights(on_cpu)
    torch.testing.assert_close(found, expected, atol=3e-3, rtol=2e-3, check_dtype=False)
    assert scores(output) == pytest.approx(scores(generate(data_bin, on_cpu, "--max-len-b", 4)), rel=0.01)


def test_training_goes_on_from_one_kind_of_kernels_to_the_other(data_bin, tmp_path, caplog):
    caplog.set_level("INFO")
    ends, flags = [], [*FUSED, "--adam-eps", 1e-4, "--batch-size", 1, "--disable-validation", "--graphs", "off"]
    for first, second in (("plain", "fused"), ("fused", "plain")):
        with simulated_gpu():
            for updates, kernels in enumerate((first, second), 1):
                end = train(
                    data_bin, "tree_gru", tmp_path / first, *flags, "--kernels", kernels, updates=updates, cpu=False
                )
        ends.append(weights(end))
    torch.testing.assert_close(*ends, atol=1e-4, rtol=0)
    assert "fused: fused are Tree-GRU, recurrent decoder" in caplog.text and "plain: fused are none" in caplog.text


@pytest.mark.parametrize(("kind", "file_format"), [("dependency", "conllu"), ("constituency", "ptb")])
def test_a_parser_trains_and_parses(request, corpus, tmp_path, kind, file_format):
    parse = ["parse", "--format", file_format, tmp_path / "text", "--parser"]
    (tmp_path / "text").write_text("".join((corpus / "treebank.en").read_text().splitlines(True)[:8]))
    treebanks = ["--train", corpus / "valid.en.conllu", "--dev", corpus / "valid.en.conllu"]
    trained = request.getfixturevalue(f"{kind}_parser")
    OPERATIONS.clear()
    with simulated_gpu():
        syntax("train-parser", kind, *treebanks, "--epochs", 1, "--out", tmp_path / "new")
        trees = syntax(*parse, trained)
    assert OPERATIONS["cudnn"] and trees == syntax(*parse, trained)
    assert syntax(*parse, tmp_path / "new")


def test_states_and_forests_are_those_of_the_cpu(corpus, data_bin, tmp_path):
    OPERATIONS.clear()
    with simulated_gpu():
        syntax("prepare", "--like", data_bin, "--validpref", corpus / "valid", "--destdir", tmp_path / "bin")
    assert OPERATIONS["cudnn"]
    for layer, tolerance in (("states", 2e-3), ("dependency", 0), ("forest", 1e-4)):
        stores = (DataBin.prepared(folder).store("valid", layer) for folder in (tmp_path / "bin", data_bin))
        found, expected = (
            [{name: rows.copy() for name, rows in store[index].items()} for index in range(6)] for store in stores
        )
        torch.testing.assert_close(found, expected, atol=tolerance, rtol=0)


def test_the_gpu_checks_comparison_passes(data_bin, monkeypatch):
    monkeypatch.setattr(agreement, "UPDATES", 2)
    monkeypatch.setattr(agreement, "SENTENCES", 1)
    with simulated_gpu():
        row = agreement.compare_model("lstm_sawr", "", data_bin, "cuda", ["fp16"], REHEARSAL_SIZES["lstm"])
        recovery = agreement.recover_from_a_failed_capture("a failed capture", "cuda")
    assert agreement.failures(row) == agreement.failures(recovery) == [] and row["gradients"] > 0 < row["graphs"]


def test_the_table_of_targets_runs_its_rows_in_graphs(data_bin, monkeypatch):
    monkeypatch.setattr(targets, "TRAINING", [("transformer_sawr", "--max-tokens 4096", 1e9)])
    monkeypatch.setattr(targets, "DECODING", {"transformer_baseline": {1: 10}})
    monkeypatch.setattr(decoding, "TOKENS", 3)
    monkeypatch.setattr(targets, "QUIET", f"{targets.QUIET} --num-workers 0")
    OPERATIONS.clear()
    with simulated_gpu():
        rows = list(targets.rows(targets.Extent(data_bin, "cuda", 64, REHEARSAL_SIZES)))
    assert [row["ratio"] > 0 for row in rows] == [True, True] and OPERATIONS["replay"]
