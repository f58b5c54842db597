"""fairseq's own options, on an ensemble that reads three layers. test_task.py has shards and combined splits."""

import pytest
import torch
from helpers import (
    PAIR,
    fairseq,
    generate,
    interactive,
    make_batch,
    make_model,
    make_task,
    rows,
    scores,
    syntax,
    train,
    translations,
    weights,
    write_pair,
)

from fairseq_syntax.common.errors import InputError, message_for


@pytest.fixture(scope="module")
def models(checkpoint):
    return ":".join(str(checkpoint(arch)) for arch in ("lstm_sawr", "tree_gru", "transformer_forest_soa"))


@pytest.fixture(scope="module")
def plain(data_bin, models):
    return generate(data_bin, models)


@pytest.mark.parametrize(
    "flags",
    [
        ["--left-pad-source"],  # which turns it off
        ["--required-seq-len-multiple", 8],
        ["--num-workers", 2],
        ["--dataset-impl", "mmap"],
        ["--max-tokens", 40],
        ["--max-source-positions", 8, "--skip-invalid-size-inputs-valid-test"],
    ],
)
def test_options_that_change_no_translation(data_bin, models, plain, flags):
    output = generate(data_bin, models, *flags)
    assert translations(output) == translations(plain)
    assert scores(output) == pytest.approx(scores(plain), abs=1e-4)


@pytest.mark.parametrize("size", [1, 4, 100])
def test_buffer_size(corpus, data_bin, models, plain, size):
    output = interactive(data_bin, models, corpus / "test.en", "--buffer-size", size, "--batch-size", min(size, 3))
    assert translations(output) == translations(plain)


def test_nbest(data_bin, models, plain):
    found = translations(generate(data_bin, models, "--nbest", 3))
    assert found[::3] == translations(plain) and len(found) == 27


def test_sampling_from_the_top_token_is_greedy_search(data_bin, models):
    greedy = translations(generate(data_bin, models, "--beam", 1))
    assert translations(generate(data_bin, models, "--beam", 1, "--sampling", "--sampling-topk", 1)) == greedy
    assert translations(generate(data_bin, models, "--beam", 1, "--sampling", "--temperature", 5)) != greedy


def test_score_reference_and_prefix_size(data_bin, models):
    forced, started = (generate(data_bin, models, *flags) for flags in (["--score-reference"], ["--prefix-size", 3]))
    assert translations(forced) == [text.replace("<<unk>>", "<unk>") for (text,) in rows(forced, "T")]
    for reference, hypothesis in zip(translations(forced), translations(started), strict=True):
        assert "<unk>" in reference.split()[:3] or hypothesis.split()[:3] == reference.split()[:3]
    for (whole,), (prefix,) in zip(rows(forced, "P"), rows(started, "P"), strict=True):
        assert float(prefix.split()[0]) == pytest.approx(float(whole.split()[0]), abs=1e-3)


@pytest.mark.parametrize("kind", ["ordered", "unordered"])
def test_constraints(corpus, data_bin, models, plain, tmp_path, kind):
    words = set((corpus / "train.xx").read_text().split())
    wanted = [min(words - set(text.split())) for text in translations(plain)]
    lines = (corpus / "test.en").read_text().splitlines()
    (tmp_path / "text").write_text("".join(f"{line}\t{word}\n" for line, word in zip(lines, wanted, strict=True)))
    found = translations(interactive(data_bin, models, tmp_path / "text", "--constraints", kind))
    assert all(word in text.split() for word, text in zip(wanted, found, strict=True))


@pytest.mark.parametrize("arch", ["tree_gru", "transformer_forest_soa"])
def test_options_that_change_no_update(data_bin, tmp_path, arch):
    flags = ["--left-pad-source", "--required-seq-len-multiple", 8, "--num-workers", 2]
    plain, other = (train(data_bin, arch, tmp_path / str(len(f)), "--adam-eps", 1e-3, *f) for f in ([], flags))
    torch.testing.assert_close(weights(other), weights(plain), atol=1e-5, rtol=0)


def test_training_skips_long_sentences_and_combines_and_shards_its_data(corpus, data_bin, tmp_path):
    text = ["--trainpref", f"{corpus / 'valid'},{corpus / 'test'}"]
    syntax("prepare", "--like", data_bin, *text, "--layers", "dependency", "--destdir", tmp_path / "second")
    flags = ["--upsample-primary", 2, "--max-source-positions", 14, "--skip-invalid-size-inputs-valid-test"]
    path = train(f"{data_bin}:{tmp_path / 'second'}", "tree_gru", tmp_path, *flags, "--batch-size", 99, updates=2)
    meters = {name: state for _, name, _, state in torch.load(path)["extra_state"]["metrics"]["train"]}
    valid, test = (
        [len(line.split()) < 14 for line in (corpus / f"{n}.en").read_text().splitlines()] for n in ("valid", "test")
    )
    assert 0 < meters["bsz"]["val"] == 2 * sum(valid) + sum(test) < 21


def test_finetune_from_model(data_bin, checkpoint, tmp_path):
    start = checkpoint("tree_gru")
    tuned = train(data_bin, "tree_gru_small", tmp_path, "--finetune-from-model", start, "--lr", 1e-4, dim=48)
    torch.testing.assert_close(weights(tuned), weights(start), atol=3e-4, rtol=0)
    assert torch.load(tuned)["optimizer_history"][-1]["num_updates"] == 2


@pytest.mark.parametrize("arch", ["lstm_sawr", "tree_gru", "transformer_forest_soa"])
def test_averaged_checkpoints(data_bin, checkpoint, tmp_path, arch):
    """As fairseq's average_checkpoints.py makes them, which its package lacks."""
    state = torch.load(checkpoint(arch))
    state["model"] = {name: (weight + weight + weight) / 3 for name, weight in state["model"].items()}
    torch.save(state, tmp_path / "average.pt")
    assert translations(generate(data_bin, tmp_path / "average.pt")) == translations(
        generate(data_bin, checkpoint(arch))
    )


def test_joined_dictionary_srcdict_and_only_source(corpus, text_flags, tmp_path):
    syntax("prepare", *text_flags, "--joined-dictionary", "--layers", "dependency", "--destdir", tmp_path / "bin")
    path = train(tmp_path / "bin", "tree_gru", tmp_path, "--share-all-embeddings")
    dictionaries = ["--srcdict", tmp_path / "bin/dict.en.txt", "--tgtdict", tmp_path / "bin/dict.xx.txt"]
    text = [*PAIR, "--testpref", corpus / "test", "--only-source", "--layers", "dependency"]
    syntax("prepare", *text, *dictionaries, "--destdir", tmp_path / "new")
    assert scores(generate(tmp_path / "new", path)) == pytest.approx(scores(generate(tmp_path / "bin", path)), abs=1e-4)


@pytest.mark.parametrize("implementation", ["raw", "lazy", "cached"])
def test_other_dataset_formats_serve_baselines_and_are_refused_with_layers(
    data_bin, text_flags, tmp_path, implementation
):
    fairseq("preprocess", *text_flags, "--dataset-impl", implementation, "--destdir", tmp_path)
    task = make_task(tmp_path, dataset_impl=implementation)
    assert make_batch(task, [0, 1])["target"].equal(make_batch(make_task(data_bin), [0, 1])["target"])
    task = make_task(data_bin, dataset_impl=implementation)
    make_model(task, "tree_gru")
    with pytest.raises(InputError, match=f"--dataset-impl {implementation} is not supported"):
        task.load_dataset("train")


def test_several_training_texts_share_the_dictionaries_and_need_no_flag(tmp_path):
    prefixes = [write_pair(tmp_path / name, lines) for name, lines in (("a", ["one"]), ("b", ["two", "three four"]))]
    text = ["--trainpref", ",".join(map(str, prefixes)), "--validpref", prefixes[0]]
    assert syntax("prepare", *PAIR, *text, "--destdir", tmp_path / "bin").count(" 0.0% unknown") == 3
    assert "1 1" in (tmp_path / "bin/dict.xx.txt").read_text().splitlines()
    task = make_task(tmp_path / "bin")
    task.load_dataset("train", combine=True)
    assert [task.src_dict.string(task.dataset("train")[i]["source"]) for i in range(3)] == ["one", "two", "three four"]
    assert len(task.dataset("train")) == 3


def test_what_needs_references_says_so(corpus, data_bin, checkpoint, tmp_path):
    text = [f"--{split}pref={corpus / split}" for split in ("train", "valid", "test")]
    syntax("prepare", "--like", data_bin, *text, "--only-source", "--layers", "words", "--destdir", tmp_path)
    for flags in (["--score-reference"], ["--prefix-size", 1]):
        with pytest.raises(InputError, match=f"the test split .* has no translations, which {flags[0]} needs"):
            generate(tmp_path, checkpoint("lstm_baseline"), *flags)
    with pytest.raises(Exception) as error:
        train(tmp_path, "lstm_baseline", tmp_path)
    assert "has no translations, which training needs" in message_for(error.value)
