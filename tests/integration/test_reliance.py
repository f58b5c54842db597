"""`fairseq-syntax reliance`: one model, decoded with its real syntax and with a control."""

import math
import re
import shutil

import numpy as np
import pytest
import torch
from fairseq.dataclass.configs import GenerationConfig
from helpers import (
    PAIR,
    contents,
    generate,
    lines_of,
    make_model,
    make_task,
    rows,
    syntax,
    syntax_error,
    train,
    translations,
    write_lines,
    write_pair,
)

from fairseq_syntax.corpus.text.pipeline import Pipeline, save_pipelines
from fairseq_syntax.evaluation.reliance.decoding import REAL, decode_with_controls, load_model, stored_targets
from fairseq_syntax.evaluation.reliance.shuffling import shuffle, shuffled_states, shuffling_feed
from fairseq_syntax.evaluation.reliance.stand_ins import CONTROL, LABELLED_CONTROL, control_datasets
from fairseq_syntax.model.parts.live_parser import LoaderStates
from fairseq_syntax.syntax.data_bin.layers import LAYERS
from fairseq_syntax.syntax.data_bin.reading import DataBin
from fairseq_syntax.syntax.trees.controls import INPUT_CONTROLS

SHORT = ["--max-len-b", 30, "--cpu"]


def loaded(data, arch, split, **options):
    task = make_task(data)
    model = make_model(task, arch, **options)
    task.load_dataset(split)
    return task, model


def decoded(data, arch, split="test", **options):
    return decode_with_controls(*loaded(data, arch, split, **options), split, GenerationConfig(beam=1, max_len_b=3))


def cells(output, name):
    return next(re.split(r"\s{2,}", line)[1:] for line in output.splitlines() if line.startswith(f"{name}  "))


def test_the_real_translations_and_losses_are_those_of_fairseq_generate(data_bin, checkpoint):
    task, model = load_model(data_bin, checkpoint("tree_gru"), cpu=True)
    task.load_dataset("test")
    real = decode_with_controls(task, model, "test", GenerationConfig(beam=3, lenpen=2, max_len_b=30), 4)[REAL]
    flags = ["--beam", 3, "--lenpen", 2, "--batch-size", 4, "--remove-bpe"]
    assert real.translations == [text for _, text in rows(generate(data_bin, checkpoint("tree_gru"), *flags), "D")]
    scored = rows(generate(data_bin, checkpoint("tree_gru"), "--score-reference"), "P")
    bits = [[float(value) for value in line.split()] for (line,) in scored]
    np.testing.assert_allclose(real.losses, [(-sum(row) * math.log(2), len(row)) for row in bits], atol=0.01)


def test_the_report_scores_what_it_writes_and_leaves_the_data_bin_alone(corpus, data_bin, checkpoint, tmp_path):
    before, output = contents(data_bin), tmp_path / "control.txt"
    command = ["reliance", data_bin, "--path", checkpoint("tree_gru"), "--split", "test", *SHORT]
    report = syntax(*command, "--control-output", output)
    real = translations(generate(data_bin, checkpoint("tree_gru")))
    changed = sum(a != b for a, b in zip(real, lines_of(output), strict=True))
    assert changed
    assert cells(report, CONTROL)[-1] == f"{100 * changed / len(real):.1f}"
    assert cells(syntax(*command, "--reference", corpus / "test.xx", "--reference", output), CONTROL)[:2] == [
        "100.00",
        "100.00",
    ]
    assert contents(data_bin) == before


def test_with_text_the_control_is_written_and_scored_as_plain_text(data_bin, checkpoint, tmp_path):
    text, tokens, plain = (tmp_path / name for name in ("text.json", "tokens", "plain"))
    target = Pipeline("xx", "moses", lowercase=True)
    save_pipelines(text, Pipeline("en"), target)
    command = ["reliance", data_bin, "--path", checkpoint("tree_gru"), "--split", "test", "--beam", 1, *SHORT]
    syntax(*command, "--control-output", tokens)
    expected = [target.detokenize(line.split()) for line in lines_of(tokens)]
    reference = write_lines(tmp_path / "reference", [*map(str.upper, expected), ""])
    report = syntax(
        *command, "--text", text, "--target-lang", "th", "--reference", reference, "--control-output", plain
    )
    assert lines_of(plain) == expected != lines_of(tokens)
    assert cells(report, CONTROL)[:2] == ["100.00", "100.00"] and "case:lc|eff:no|tok:char" in report


@pytest.mark.parametrize("control", INPUT_CONTROLS)
@pytest.mark.parametrize(("arch", "name"), [("tree_gru", "dependency"), ("forest_soa", "forest")])
def test_the_control_is_the_layer_that_prepare_makes(data_bin, tmp_path, corpus, arch, name, control):
    folder = shutil.copytree(data_bin, tmp_path / "bin")
    kind = LAYERS[name].parser_kind
    flags = ["--layers", f"{name}:control", "--control", control, f"--{kind}-parser", corpus / kind]
    syntax("prepare", "--destdir", folder, *flags, *["--max-symbols", 70] * (name == "forest"))
    stored = DataBin.prepared(folder).store("test", f"{name}:control")
    made = control_datasets(loaded(folder, arch, "test")[0], "test", control)[CONTROL].stores[name]
    for index, record in enumerate(made):
        for field in {"heads", "edges", "tails", "scores"} & record.keys():
            np.testing.assert_array_equal(record[field], stored[index][field])
        np.testing.assert_array_equal(record["nodes"][:, 1:], stored[index]["nodes"][:, 1:])
    assert len(made) == len(stored)


@pytest.mark.parametrize(("arch", "name"), [("tree_gru", "dependency"), ("forest_soa", "forest")])
def test_the_labelled_control_has_the_controls_structure_and_no_unknown_label(own_bin, arch, name):
    task, _ = loaded(own_bin, arch, "train")
    layer, real = LAYERS[name](task.data_bin.spec(name)), task.data_bin.store("train", name)
    plain, labelled = (dataset.stores[name] for dataset in control_datasets(task, "train", "random").values())
    for index, record in enumerate(labelled):
        assert layer.is_well_formed(record)
        np.testing.assert_array_equal(record["nodes"][:, 1:], plain[index]["nodes"][:, 1:])
        assert set(record["nodes"][:, 0]) <= set(real[index]["nodes"][:, 0])
        np.testing.assert_array_equal(record.get("relations"), real[index].get("relations"))


def test_each_state_returns_to_its_word():
    def states(sentences):
        return [np.array([*([int(word), place] for place, word in enumerate(s)), [-1, -1]]) for s in sentences]

    words = [str(number) for number in range(9)]
    found, empty = shuffled_states(states, [words, []])
    assert found[:, 0].tolist() == [*range(9), -1]
    assert found[:-1, 1].tolist() == shuffle(words)[1].tolist() != [*range(9)]
    assert empty.tolist() == [[-1, -1]]


@pytest.fixture(scope="module")
def tagged_bin(corpus, dependency_parser, tmp_path_factory):
    """Tags, words that a tokenizer cuts, and an empty line."""
    folder = tmp_path_factory.mktemp("tagged")
    lines = [f">>xx<< {line.replace(' .', '.')}" for line in lines_of(corpus / "test.en")]
    text = ["--trainpref", write_pair(folder / "train", [*lines, "", ">>xx<<"]), "--tokenizer", "moses"]
    syntax("prepare", *PAIR, *text, "--dependency-parser", dependency_parser, "--destdir", folder / "bin")
    return folder / "bin"


@pytest.mark.parametrize("data", ["data_bin", "tagged_bin"])
def test_stored_states_and_both_kinds_of_live_parser_get_the_same_control(request, data):
    data = request.getfixturevalue(data)
    stored_task, _ = loaded(data, "lstm_sawr", "train")
    live_task, live_model = loaded(data, "lstm_sawr", "train", finetune_parser=True)
    stored, live = (control_datasets(task, "train", "random")[CONTROL] for task in (stored_task, live_task))

    def batch_of(dataset):
        batch = dataset.collater([dataset[index] for index in range(len(dataset))])
        (found,) = batch["net_input"]["syntax"].values()
        return found, batch

    (control, batch), (real, _) = batch_of(stored), batch_of(stored_task.dataset("train"))
    present = torch.arange(control["states"].size(1)) < batch["net_input"]["src_lengths"][:, None]
    expected = control["states"][present].float()
    assert (expected - real["states"][present]).abs().max() > 0.1

    (inside,) = (module for module in live_model.modules() if type(module).__name__ == "LiveParser")
    torch.testing.assert_close(inside(**batch_of(live)[0])[present], expected, atol=0.01, rtol=0)
    layer, parser = live_task.data_bin.live_parser("states")
    records = [live.stores["words"][index] for index in batch["id"].tolist()]
    outside = shuffling_feed(LoaderStates(layer, parser.eval().states)).collate(records, present.size(1))
    torch.testing.assert_close(outside["states"][present].float(), expected, atol=0.01, rtol=0)


@pytest.mark.parametrize("arch", ["sawr_tree_gru", "sawr_forest_soa", "syntax_factors"])
def test_every_layer_of_a_model_is_replaced(data_bin, arch):
    task, _ = loaded(data_bin, arch, "test")
    real, control = task.dataset("test"), control_datasets(task, "test", "random")[CONTROL]
    assert len(real.stores) == 2
    for name, store in control.stores.items():
        field = "states" if name == "states" else "nodes"
        assert not np.array_equal(store[0][field], real.stores[name][0][field])


@pytest.mark.parametrize(
    ("arch", "options"),
    [
        ("transformer_sawr", {"live_parser": True}),
        ("tree_linear", {}),
        ("tree_hierarchical", {}),
        ("forest_spans", {}),
        ("transformer_pascal", {}),
    ],
)
def test_every_control_reaches_the_model(data_bin, arch, options):
    real, *controls = (results := decoded(data_bin, arch, **options)).values()
    assert list(results) == [REAL, CONTROL, LABELLED_CONTROL][: 2 if "sawr" in arch else 3]
    assert all((control.losses[:, 0] != real.losses[:, 0]).any() for control in controls)


def test_a_split_without_a_target_has_only_its_changes_counted(corpus, data_bin, checkpoint, tmp_path):
    text = ["--only-source", "--testpref", corpus / "test"]
    syntax("prepare", *PAIR, *text, "--like", data_bin, "--destdir", tmp_path / "bin")
    command = ["--path", checkpoint("tree_gru"), "--split", "test", *SHORT]
    assert cells(syntax("reliance", tmp_path / "bin", *command), CONTROL) == [
        cells(syntax("reliance", data_bin, *command), CONTROL)[-1]
    ]


@pytest.mark.parametrize(("subwords", "target"), [("bpe", "▁un ▁ch ien"), ("none", "un ch@@ ien")])
def test_a_target_is_joined_though_its_subwords_are_not_the_sources(tmp_path, subwords, target):
    write_lines(tmp_path / "train.en", ["a dog"])
    write_lines(tmp_path / "train.xx", [target])
    syntax("prepare", *PAIR, "--trainpref", tmp_path / "train", "--subwords", subwords, "--destdir", tmp_path / "bin")
    assert stored_targets(loaded(tmp_path / "bin", "lstm_baseline", "train")[0], "train") == ["un chien"]


def test_bad_input_is_named_and_no_input_is_overwritten(data_bin, checkpoint, tmp_path):
    baseline = train(data_bin, "lstm_baseline", tmp_path / "baseline", updates=1)
    assert "reads no syntax" in syntax_error("reliance", data_bin, "--path", baseline)
    model, short = shutil.copy(checkpoint("tree_gru"), tmp_path), write_lines(tmp_path / "short", ["one"])
    folder = shutil.copytree(data_bin, tmp_path / "bin")
    command = ["reliance", folder, "--path", model, "--reference", short]
    assert "has 1 lines, but the split valid" in syntax_error(*command)
    assert "test7.en-xx.en.bin: no such file" in syntax_error(*command, "--split", "test7")
    assert "a folder that exists" in syntax_error(*command, "--control-output", tmp_path / "none" / "out")
    (tmp_path / "link").symlink_to(short)
    for output in (model, short, tmp_path / "link", folder / "dict.en.txt"):
        assert "would overwrite an input" in syntax_error(*command, "--control-output", output)
