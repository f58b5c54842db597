"""Layers through fairseq's filtering, batching, shuffling and sharding."""

import logging
import shutil
import traceback

import pytest
import torch
from fairseq import checkpoint_utils, utils
from helpers import fairseq, make_batch, make_model, make_task, syntax, train, write_pair
from torch.multiprocessing import ProcessRaisedException
from torch.utils._pytree import tree_leaves

from fairseq_syntax.common.errors import InputError, message_for
from fairseq_syntax.syntax.data_bin.records import unpack_strings


def batches(task, split="train", epoch=1, **options):
    iterator = task.get_batch_iterator(task.dataset(split), epoch=epoch, **options)
    return [batch for batch in iterator.next_epoch_itr(shuffle=True) if batch]


def assert_own_states(task, batch, parser):
    """Each row's states are those of the tokens in that row."""
    (layer,) = batch["net_input"]["syntax"].values()
    for tokens, states, length in zip(
        batch["net_input"]["src_tokens"], layer["states"], batch["net_input"]["src_lengths"], strict=True
    ):
        words = task.src_dict.string(utils.strip_pad(tokens, task.src_dict.pad()), "subword_nmt").split()
        expected = torch.from_numpy(parser.states([words])[0])
        torch.testing.assert_close(states[[0, int(length) - 1]], expected[[0, -1]], atol=1e-3, rtol=0)


@pytest.fixture(scope="module")
def parser(data_bin):
    data_bin = make_task(data_bin).data_bin
    return data_bin.parser(data_bin.spec("states").parser)


@pytest.mark.parametrize("workers", [0, 2])
def test_each_row_keeps_its_own_states(data_bin, parser, workers):
    task = make_task(data_bin)
    make_model(task, "lstm_sawr")
    task.load_dataset("train")
    sizes = task.dataset("train").dataset.src_sizes
    limit, seen = sorted(sizes)[8], []
    for shard in range(2):
        options = {"max_positions": (limit, 99), "ignore_invalid_inputs": True, "disable_iterator_cache": True}
        for batch in batches(task, max_sentences=3, num_shards=2, shard_id=shard, num_workers=workers, **options):
            assert_own_states(task, batch, parser)
            lengths = batch["net_input"]["src_lengths"].tolist()
            assert lengths == sorted(lengths, reverse=True)
            seen += batch["id"].tolist()
    assert sorted(seen) == [index for index, size in enumerate(sizes) if size <= limit] != list(range(12))


def test_each_shard_of_the_data_brings_its_own_layers(corpus, data_bin, parser, untrained_parser, tmp_path):
    lines = (corpus / "train.en").read_text().splitlines()[::-1]
    text = ["--like", data_bin, "--trainpref", write_pair(tmp_path / "train", lines), "--layers", "states"]
    syntax("prepare", *text, "--destdir", tmp_path / "second")
    task = make_task(f"{data_bin}:{tmp_path / 'second'}")
    make_model(task, "lstm_sawr")
    firsts = []
    for epoch in (1, 2, 3):
        task.load_dataset("train", epoch=epoch)
        assert_own_states(task, make_batch(task, range(12)), parser)
        firsts.append(task.dataset("train")[0]["source"].tolist())
    assert firsts[0] == firsts[2] != firsts[1]

    syntax("prepare", *text, "--dependency-parser", untrained_parser, "--destdir", tmp_path / "other")
    for options in ({}, {"live_parser": True}):
        task = make_task(f"{data_bin}:{tmp_path / 'other'}")
        if options:  # a live parser is the first shard's, and needs only the others' words
            make_model(task, "lstm_sawr", **options)
            task.load_dataset("train", epoch=2)
        else:
            with pytest.raises(InputError, match="other has another parser"):
                make_model(task, "lstm_sawr")


@pytest.mark.parametrize("split", ["train", "valid"])
def test_combined_splits_line_up_with_their_text(corpus, data_bin, parser, tmp_path, split):
    lines = (corpus / "train.en").read_text().splitlines()
    prefixes = ",".join(str(write_pair(tmp_path / name, part)) for name, part in (("a", lines[:2]), ("b", lines[2:5])))
    text = ["--validpref", corpus / "valid", f"--{split}pref", prefixes]
    syntax("prepare", "--like", data_bin, *text, "--layers", "states", "--destdir", tmp_path / "a,b")
    syntax("check", tmp_path / "a,b")
    task = make_task(tmp_path / "a,b", upsample_primary=2)
    make_model(task, "lstm_sawr")
    task.load_dataset(split, combine=True)
    assert len(task.dataset(split)) == 7
    assert_own_states(task, make_batch(task, range(7), split), parser)


@pytest.mark.parametrize("arch", ["tree_linear", "forest_soa"])
def test_batches_are_sorted_and_sized_by_what_the_encoder_sees(data_bin, arch):
    task = make_task(data_bin)
    make_model(task, arch)
    task.load_dataset("train")
    dataset = task.dataset("train")
    seen = [next(iter(make_batch(task, [i])["net_input"]["syntax"].values()))["lengths"].item() for i in range(12)]
    assert [dataset.num_tokens(index) for index in range(12)] == seen
    assert [seen[index] for index in dataset.ordered_indices()] == sorted(seen)
    # A limit below the longest sentence's symbols, and length limits that only its tokens meet.
    for limit in (max(seen) - 1, 3 * max(seen)):
        found = batches(
            task,
            max_tokens=limit,
            max_positions=(int(dataset.dataset.src_sizes.max()), 99),
            disable_iterator_cache=True,
        )
        assert sorted(index for batch in found for index in batch["id"].tolist()) == list(range(12))
        assert all(len(b["id"]) == 1 or len(b["id"]) * max(seen[i] for i in b["id"]) <= limit for b in found)


def test_batches_by_the_text_hold_the_baselines_sentences(data_bin):
    def sentences(arch, by_text):
        task = make_task(data_bin)
        task.cfg.batch_by_text = by_text
        make_model(task, arch)
        task.load_dataset("train")
        return [batch["id"].tolist() for batch in batches(task, max_tokens=60)]

    assert sentences("forest_soa", True) == sentences("lstm_baseline", False) != sentences("forest_soa", False)


def test_only_the_layers_that_models_ask_for_are_loaded(data_bin):
    task = make_task(data_bin)
    make_model(task, "lstm_baseline")
    assert "syntax" not in make_batch(task, [0])["net_input"]
    make_model(task, "tree_gru"), make_model(task, "transformer_tree_gru"), make_model(task, "tree_linear")
    assert len(make_batch(task, [0], "valid")["net_input"]["syntax"]) == 2
    assert list(task.dataset("valid").stores) == ["dependency"]


@pytest.mark.parametrize("arch", ["lstm_sawr", "tree_gru", "tree_linear", "forest_soa"])
def test_fairseq_can_move_every_tensor_of_a_layer(data_bin, arch):
    task = make_task(data_bin)
    make_model(task, arch)
    moved = utils.apply_to_sample(lambda tensor: tensor.to("meta"), make_batch(task, [0, 1]))
    (layer,) = moved["net_input"]["syntax"].values()
    assert all(value.is_meta for value in tree_leaves({**layer, "levels": []}))


def test_trees_of_another_parser_give_a_warning(data_bin, checkpoint, untrained_parser, tmp_path, caplog):
    other = shutil.copytree(data_bin, tmp_path / "bin")
    syntax("prepare", "--destdir", other, "--layers", "dependency", "--dependency-parser", untrained_parser)
    path = str(checkpoint("tree_gru"))
    for folder, warnings in ((data_bin, 0), (other, 1)):
        logging.getLogger().addHandler(caplog.handler)
        checkpoint_utils.load_model_ensemble([path], task=make_task(folder))
        assert caplog.text.count("Translations may be worse") == warnings


def test_training_cannot_resume_on_another_parsers_states(data_bin, untrained_parser, tmp_path):
    other = shutil.copytree(data_bin, tmp_path / "bin")
    train(other, "lstm_sawr", tmp_path, updates=1)
    train(other, "lstm_sawr", tmp_path, updates=2)
    syntax("prepare", "--destdir", other, "--layers", "states", "--dependency-parser", untrained_parser)
    with pytest.raises(InputError, match="Another parser's states"):
        train(other, "lstm_sawr", tmp_path, updates=3)


def test_token_ids_without_their_lines_are_refused(data_bin):
    task = make_task(data_bin)
    make_model(task, "lstm_sawr", live_parser=True)
    tokens, lengths = task.get_interactive_tokens_and_lengths(["a zorblax"], str)
    assert unpack_strings(task.build_dataset_for_inference(tokens, lengths).dataset.stores["words"][0]["words"]) == [
        "a",
        "zorblax",
    ]
    with pytest.raises(InputError, match="token ids are not enough"):
        task.build_dataset_for_inference([torch.tensor([4, 2])], [2])


def test_bad_data_is_refused_before_training(corpus, data_bin, text_flags, tmp_path):
    def error(data, split="train", **options):
        with pytest.raises(InputError) as raised:
            task = make_task(data, **options)
            make_model(task, "lstm_sawr")
            task.load_dataset(split)
        return str(raised.value)

    assert "nowhere: no such data-bin" in error(tmp_path / "nowhere")
    assert "holds no binarized text" in error(corpus)
    assert "dict.de.txt: no such file" in error(data_bin, source_lang="de", target_lang="xx")
    assert "are for en-xx, not xx-en" in error(data_bin, source_lang="xx", target_lang="en")
    assert "test2.en-xx.en.bin: no such file" in error(data_bin, "test2")
    assert "--truncate-source is not supported" in error(data_bin, truncate_source=True)
    assert "--num-batch-buckets is not supported" in error(data_bin, num_batch_buckets=2)
    copy = shutil.copytree(data_bin, tmp_path / "bin")
    for suffix in ("bin", "idx"):
        shutil.copy(copy / f"valid.en-xx.xx.{suffix}", copy / f"train.en-xx.xx.{suffix}")
        shutil.copy(copy / f"valid.en-xx.en.{suffix}", copy / f"valid1.en-xx.en.{suffix}")
    assert "train.en-xx.en.idx has 12 sentences, but" in error(copy)
    assert "was binarized without its layers" in error(copy, "valid1")
    (copy / "test.en-xx.xx.bin").unlink()
    assert "test.en-xx.xx.bin: no such file" in error(copy, "test")


def test_baselines_need_no_more_than_a_stock_data_bin(text_flags, tmp_path):
    fairseq("preprocess", *text_flags, "--joined-dictionary", "--destdir", tmp_path / "bin")
    path = train(tmp_path / "bin", "transformer_baseline", tmp_path, "--task", "translation", "--share-all-embeddings")
    weights = torch.load(path)["model"]
    assert torch.equal(weights["encoder.embed_tokens.weight"], weights["decoder.output_projection.weight"])
    with pytest.raises(InputError, match="Add --task syntax_translation"):
        train(tmp_path / "bin", "lstm_sawr", tmp_path, "--task", "translation")


def test_an_error_in_a_spawned_worker_is_one_message():
    quoted = "".join(traceback.format_exception(InputError("bin: no such data-bin.")))
    assert (
        message_for(ProcessRaisedException(f"-- Process 1 terminated:\n{quoted}", 1, 1))
        == "error: bin: no such data-bin."
    )
    assert message_for(ValueError("a bug")) is None
