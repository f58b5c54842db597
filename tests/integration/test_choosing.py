"""`shortlist` and `choose`, against what fairseq-generate and `compare` give."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from helpers import PLUGIN, fairseq, generate, syntax, syntax_error, tiny_sizes, train, training_flags, weights

import fairseq_syntax
from fairseq_syntax.common.flags import as_flags
from fairseq_syntax.evaluation.choosing import searching, shortlist
from fairseq_syntax.evaluation.choosing.files import BEST, BEST_LOSS, CANDIDATES, LAST, MEAN

LIMIT = ["--max-len-a", 3, "--max-len-b", 10]


def train_saving(data_bin, folder, updates, *flags):
    """An epoch has three updates."""
    schedule = [flag for flag in training_flags(folder, updates) if flag != "--no-epoch-checkpoints"]
    model = ["--arch", "lstm_baseline", *as_flags(tiny_sizes("lstm", 16)), "--share-decoder-input-output-embed"]
    fairseq("train", data_bin, *PLUGIN, *model, *schedule, "--batch-size", 4, *flags)
    return folder


@pytest.fixture(scope="module")
def run(data_bin, tmp_path_factory):
    return train_saving(data_bin, tmp_path_factory.mktemp("run"), 8, "--save-interval-updates", 2)


def test_the_mean_is_of_the_last_updates_whether_an_epoch_or_an_interval_saved_them(run, tmp_path):
    folder = shutil.copytree(run, tmp_path / "run")
    assert syntax("shortlist", folder, "--tidy").endswith("3, 4, 6, 8\n")
    saved = [weights(run / f"checkpoint{name}.pt") for name in ("1", "_2_4", "2", "_last")]
    name = "decoder.embed_tokens.weight"
    torch.testing.assert_close(weights(folder / MEAN)[name], torch.stack([each[name] for each in saved]).mean(0))
    torch.testing.assert_close(weights(folder / BEST_LOSS), weights(run / BEST))
    assert {path.name for path in folder.iterdir()} == set(CANDIDATES)
    assert (folder / LAST).read_bytes() == (run / LAST).read_bytes()
    assert "last_optimizer_state" not in torch.load(folder / MEAN) | torch.load(folder / BEST_LOSS)


@pytest.mark.parametrize("steps_before_the_kill", range(5))
def test_a_killed_shortlist_can_be_repeated(run, tmp_path, monkeypatch, steps_before_the_kill):
    whole, broken = (shutil.copytree(run, tmp_path / name) for name in ("whole", "broken"))
    shortlist.shortlist(whole, tidy=True)
    left = iter(range(steps_before_the_kill))

    def mortal(function):
        return lambda *args, **options: (next(left), function(*args, **options))

    with monkeypatch.context() as patched, pytest.raises(StopIteration):  # noqa: PT012
        patched.setattr(shortlist, "save_without_optimizer", mortal(shortlist.save_without_optimizer))
        patched.setattr(Path, "unlink", mortal(Path.unlink))
        shortlist.shortlist(broken, tidy=True)
    assert shortlist.shortlist(broken, tidy=True) == [3, 4, 6, 8]
    for name in CANDIDATES:
        torch.testing.assert_close(weights(broken / name), weights(whole / name), atol=0, rtol=0)


def choose(corpus, data_bin, paths, out, *flags):
    text = ["--source", corpus / "valid.en", "--reference", corpus / "valid.xx"]
    syntax("choose", data_bin, *as_flags({"path": paths}), *text, "--out", out, *flags)
    return json.loads((out / "choice.json").read_text())


def test_a_single_checkpoint_is_decoded_once(corpus, data_bin, tmp_path, monkeypatch):
    syntax("shortlist", train_saving(data_bin, tmp_path, 2), "--tidy")
    decoded, hypotheses = [], searching.Searcher.hypotheses
    monkeypatch.setattr(searching.Searcher, "hypotheses", lambda *args: decoded.append(args[1]) or hypotheses(*args))
    choice = choose(corpus, data_bin, [tmp_path / name for name in CANDIDATES], tmp_path / "out", "--lenpen", 0.5)
    assert decoded == [[tmp_path / LAST]] and len(choice["candidates"]) == 3
    assert (choice["checkpoint"], choice["updates"], choice["search"]["lenpen"]) == (LAST, [2], 0.5)


@pytest.fixture(scope="module")
def chosen(corpus, data_bin, tmp_path_factory):
    """A model that has learned enough for the penalty to matter, after one that has learned nothing."""
    folder = tmp_path_factory.mktemp("chosen")
    early = shutil.copy(train(data_bin, "tree_gru", folder / "run", updates=1, dim=32), folder / "early.pt")
    late = train(data_bin, "tree_gru", folder / "run", updates=25, dim=32)
    return folder / "out", choose(corpus, data_bin, [early, late], folder / "out", "--tokenize", "char")


def test_each_penalty_has_the_bleu_of_a_search_of_its_own(corpus, data_bin, chosen, tmp_path):
    out, choice = chosen
    early, late = (each["bleu_by_lenpen"] for each in choice["candidates"])
    assert choice["checkpoint"] == LAST and max(early.values()) < max(late.values()) == choice["bleu"]
    assert late[str(choice["search"]["lenpen"])] == choice["bleu"] and late["0.3"] != late["10.0"]
    assert float((out / "lenpen").read_text()) == choice["search"]["lenpen"]
    for penalty in ("0.3", "1.0", "10.0"):
        output = generate(data_bin, out / BEST, "--gen-subset", "valid", "--lenpen", penalty, *LIMIT)
        (tmp_path / "out").write_text(output)
        text = ["--source", corpus / "valid.en", "--reference", corpus / "valid.xx", "--tokenize", "char"]
        syntax("compare", tmp_path / "out", *text, "--json", tmp_path / "report")
        (system,) = json.loads((tmp_path / "report").read_text())["systems"]
        assert system["scores"]["BLEU"]["mean"] == pytest.approx(late[penalty])


def test_an_export_carries_the_penalty_and_an_older_one_keeps_its_limit(corpus, data_bin, chosen, tmp_path):
    choose(corpus, data_bin, [chosen[0] / BEST], tmp_path / "fixed", "--lenpen", 2.5)
    assert "length penalty: 2.5" in syntax(
        "export", data_bin, "--path", tmp_path / "fixed" / BEST, "--out", tmp_path / "a"
    )
    translator, lines = fairseq_syntax.load(tmp_path / "a"), ["the dog", "the dog sees a cat ."]
    assert translator.search(lines) == translator.search(lines, lenpen=2.5) != translator.search(lines, lenpen=1)
    syntax("export", data_bin, "--path", tmp_path / "fixed" / BEST, "--out", tmp_path / "b", "--lenpen", 1)
    assert fairseq_syntax.load(tmp_path / "b").search(lines) == translator.search(lines, lenpen=1)

    def lengths(**options):
        found = fairseq_syntax.load(tmp_path / "a").search(lines, beam=1, unkpen=-1000.0, **options)
        return [len(best.tokens) for (best,) in found]

    assert (lengths(), lengths(max_len_b=4)) == ([19, 31], [4, 4])
    description = json.loads((tmp_path / "a/model.json").read_text())
    del description["search"]
    (tmp_path / "a/model.json").write_text(json.dumps(description))
    assert lengths() == [200, 200]


def test_bad_input_is_refused(corpus, data_bin, run, tmp_path):
    def error(path, out, split="valid"):
        text = ["--source", corpus / f"{split}.en", "--reference", corpus / f"{split}.xx"]
        return syntax_error("choose", data_bin, "--path", path, *text, "--out", out)

    assert "has no checkpoint" in syntax_error("shortlist", tmp_path)
    assert "no such file" in error(tmp_path / "none.pt", tmp_path)
    assert "would be overwritten" in error(run / LAST, run)
    assert "Give the source of the split valid" in error(run / LAST, tmp_path, "test")


def test_an_export_keeps_a_higher_limit_that_was_chosen(corpus, data_bin, run, tmp_path):
    choose(corpus, data_bin, [run / LAST], tmp_path / "out", "--max-len-a", 4, "--max-len-b", 12)
    syntax("export", data_bin, "--path", tmp_path / "out" / BEST, "--out", tmp_path / "model")
    ((best,),) = fairseq_syntax.load(tmp_path / "model").search(["the dog"], beam=1, unkpen=-1000.0)
    assert len(best.tokens) == 4 * 3 + 12


def test_the_mean_is_made_again_after_further_updates(data_bin, run, tmp_path):
    folder = shutil.copytree(run, tmp_path / "run")
    shortlist.shortlist(folder, tidy=True)
    train_saving(data_bin, folder, 10, "--disable-validation")
    assert shortlist.shortlist(folder) == [9, 10]
