"""A recurrent model's output starts at the frequencies of the target's tokens."""

import pytest
import torch
from helpers import fairseq, fresh_model, make_task, train, weights, write_lines

from fairseq_syntax.common.errors import InputError

BIAS = "decoder.output_projection.bias"


def binarize(folder, *flags):
    """The source has `a` once in each line, and the target has it five times in eight tokens, with the two EOS."""
    write_lines(folder / "train.en", ["a x", "a y"])
    write_lines(folder / "train.xx", ["a a a", "a b a"])
    texts = ["--trainpref", folder / "train", "--validpref", folder / "train"]
    fairseq("preprocess", "-s", "en", "-t", "xx", *texts, "--destdir", folder / "bin", *flags)
    return folder / "bin"


def first_bias(task, arch="lstm_baseline_small", **options):
    return fresh_model(task, arch, **options).state_dict()[BIAS]


def assert_starts_at(task, frequencies):
    dictionary = task.target_dictionary
    expected = torch.tensor([0.9 * frequencies.get(token, 0) + 0.1 / len(dictionary) for token in dictionary.symbols])
    torch.testing.assert_close(first_bias(task).softmax(0), expected)


@pytest.mark.parametrize("flags", [[], ["--joined-dictionary"], ["--dataset-impl", "lazy"]])
def test_the_targets_own_tokens_are_counted_with_eos(tmp_path, flags):
    assert_starts_at(make_task(binarize(tmp_path, *flags)), {"a": 5 / 8, "b": 1 / 8, "</s>": 2 / 8})


def test_a_borrowed_dictionary_lends_no_counts(tmp_path):
    borrowed = write_lines(tmp_path / "dict.txt", ["z 1000", "a 1"])
    task = make_task(binarize(tmp_path, "--tgtdict", borrowed))
    assert_starts_at(task, {"a": 5 / 8, "<unk>": 1 / 8, "</s>": 2 / 8})


def test_a_data_bin_of_the_opposite_direction_gives_the_other_side(tmp_path):
    task = make_task(binarize(tmp_path), source_lang="xx", target_lang="en")
    assert_starts_at(task, {"a": 2 / 6, "x": 1 / 6, "y": 1 / 6, "</s>": 2 / 6})


def test_the_flag_and_the_transformer_leave_the_frequencies_out(tmp_path):
    task = make_task(binarize(tmp_path))
    assert first_bias(task, no_frequency_bias=True).abs().max() <= 0.1 < first_bias(task).abs().max()
    assert not first_bias(task, "transformer_baseline_small").any()


def test_a_damaged_target_is_named(tmp_path):
    index = binarize(tmp_path) / "train.en-xx.xx.idx"
    index.write_bytes(index.read_bytes()[:-1])
    with pytest.raises(InputError, match=r"train\.en-xx\.xx\.idx is damaged"):
        first_bias(make_task(index.parent))


@pytest.mark.parametrize("flag", ["--restore-file", "--finetune-from-model", "--base-model"])
def test_a_trained_bias_is_kept(data_bin, tmp_path, flag):
    earlier = train(data_bin, "lstm_baseline", tmp_path / "earlier", "--no-frequency-bias", updates=1)
    later = train(data_bin, "lstm_baseline", tmp_path, flag, earlier, "--lr", 0)
    assert torch.equal(weights(later)[BIAS], weights(earlier)[BIAS])
