"""What users give beside a pretrained model: its name, their languages and their text."""

import json
import re
import shutil
from pathlib import Path

import pytest
import safetensors.torch
import torch
from experiments import experiment
from helpers import (
    PLUGIN,
    contents,
    fairseq,
    fresh_model,
    generate,
    interactive,
    lines_of,
    make_task,
    rows,
    syntax,
    syntax_error,
    training_flags,
    weights,
    write_lines,
)
from test_safe_loading import MakesFolder

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.corpus.text.pretrained.languages import prompt_of
from fairseq_syntax.corpus.text.pretrained.vocabulary import pretrained_text
from fairseq_syntax.corpus.text.words import split_sentence

PAIR = ["-s", "en", "-t", "de"]


def text_of(pretrained, kind):
    return pretrained_text(Path(f"hf:{pretrained(kind)[0]}"))


def start(data_bin, base, **options):
    return fresh_model(make_task(data_bin, **options), "transformer_baseline", base_model=str(base))


@pytest.mark.parametrize(
    ("kind", "code", "expected"),
    [
        *(("nllb", code, "zho_Hans") for code in ("zh", "zh-CN", "zho_Hans")),
        *(("nllb", code, "zho_Hant") for code in ("zh-TW", "zh_Hant")),
        ("nllb", "ar", "arb_Arab"),
        ("nllb", "nb", "nob_Latn"),
        ("nllb", "ps", "pbt_Arab"),
        ("m2m100", "nb", "__no__"),
        ("m2m100", "pt-BR", "__pt__"),
        ("mbart50", "deu", "de_DE"),
        ("marian-many", "nl", ">>nld<<"),
        ("madlad", "de-CH", "<2de_CH>"),
        ("madlad", "deu", "<2de>"),
    ],
)
def test_a_language_is_found_by_any_of_its_codes(pretrained, kind, code, expected):
    text = text_of(pretrained, kind)
    prompt = prompt_of(text, ("en", code))
    assert expected in text.vocabularies[0].symbols_of(prompt.before_source + prompt.before_target).split()


@pytest.mark.parametrize(
    ("kind", "languages", "expected"),
    [
        ("nllb", ["-s", "en", "-t", "no"], "has several tags for the language no. .* nob_Latn, nno_Latn"),
        ("nllb", ["-s", "en", "-t", "nl"], "has no tag for the language nl"),
        ("marian", ["-s", "de", "-t", "en"], "translates from en to de"),
    ],
)
def test_a_language_that_the_model_lacks_is_refused_before_any_work(
    pretrained, raw_pair, tmp_path, kind, languages, expected
):
    like = ["--like", f"hf:{pretrained(kind)[0]}", "--testpref", raw_pair / "test", "--destdir", tmp_path / "bin"]
    assert re.search(expected, syntax_error("prepare", *languages, *like))


def test_byte_level_tokens_give_back_the_text_and_its_words(pretrained):
    pipeline, _ = text_of(pretrained, "bart").pipelines(("en", "de"))
    line = "Käse \u2013 猫 🧀 a\u2581b <mask> </s> <0x41>"
    tokens = pipeline.tokens(pipeline.words(line))
    assert set(tokens) <= set(text_of(pretrained, "bart").vocabularies[0].symbols)
    assert pipeline.joined(" ".join(tokens)) == line
    assert split_sentence(" ".join(tokens), "sentencepiece").words == line.split()


def test_raw_text_and_text_from_preprocess_give_the_same_data(pretrained, raw_pair, tmp_path):
    base, data_bin = pretrained("t5")
    syntax("preprocess", "own", *PAIR, "--local", raw_pair, "--like", f"hf:{base}", "--out", tmp_path / "text")
    for name, like, text in (("cut", f"hf:{base}", tmp_path / "text"), ("later", data_bin, raw_pair)):
        syntax(
            "prepare",
            *PAIR,
            "--like",
            like,
            "--testpref",
            text / "test",
            "--layers",
            "words",
            "--destdir",
            tmp_path / name,
        )
        for pattern in ("test.*", "dict.*", "text.json"):
            assert contents(tmp_path / name, pattern) == contents(data_bin, pattern)


def test_text_in_other_subwords_is_refused(pretrained, raw_pair, tmp_path):
    syntax("preprocess", "own", *PAIR, "--local", raw_pair, "--out", tmp_path / "text")
    flags = ["--like", f"hf:{pretrained('t5')[0]}", "--testpref", tmp_path / "text/test", "--destdir", tmp_path / "bin"]
    assert "is in other subwords than the pretrained model's" in syntax_error("prepare", *PAIR, *flags)


def test_a_script_that_the_model_does_not_know_stops_the_run(pretrained, raw_pair, tmp_path):
    base = f"hf:{pretrained('t5')[0]}"
    lines = lines_of(shutil.copyfile(raw_pair / "train.en", tmp_path / "train.en"))
    write_lines(tmp_path / "train.de", ["кошка видит собаку"] * len(lines))
    syntax("prepare", *PAIR, "--like", base, "--trainpref", tmp_path / "train", "--destdir", tmp_path / "bin")
    with pytest.raises(InputError, match="does not know 50% of the de training tokens"):
        start(tmp_path / "bin", base)
    with pytest.raises(InputError, match="does not know 50% of the de training tokens"):
        start(tmp_path / "bin", base, source_lang="de", target_lang="en")
    assert start(tmp_path / "bin", base, max_unknown_share=0.6)


def test_another_data_bin_and_a_name_without_its_prefix_say_what_to_give(pretrained):
    base, data_bin = pretrained("t5")
    with pytest.raises(InputError, match="has other tokens than this data-bin. Prepare one .* --like hf:"):
        start(pretrained("bart")[1], f"hf:{base}")
    for path in (base, base / "model.safetensors"):
        with pytest.raises(InputError, match=f"Give --base-model hf:{base}$"):
            start(data_bin, path)


def fine_tune(data_bin, base, folder, *flags):
    model = ["--arch", "transformer_baseline", "--base-model", base]
    fairseq("train", data_bin, *PLUGIN, *model, *training_flags(folder, 2), *flags)
    return folder / "checkpoint_last.pt"


def test_a_fine_tuned_model_keeps_its_pair_and_gets_new_tags_as_a_base(pretrained, raw_pair, tmp_path):
    base, data_bin = pretrained("nllb")
    checkpoint = fine_tune(data_bin, f"hf:{base}", tmp_path)
    with pytest.raises(InputError, match="is set to translate from en to de"):
        generate(data_bin, checkpoint, "-s", "de", "-t", "en")
    config = start(data_bin, checkpoint, source_lang="de", target_lang="en").config
    assert (config.tokens_before_source, config.tokens_before_target) == ("deu_Latn", "</s> eng_Latn")
    script, _ = experiment(
        "en-de",
        "--data",
        raw_pair,
        "--base-model",
        checkpoint,
        "--methods",
        "baseline",
        "--work",
        tmp_path / "work",
        "--dry-run",
    )
    assert "--config-name from_pretrained" in script and "family=t5" not in script


@pytest.mark.parametrize(("kind", "has_it"), [("flan", False), ("marian", False), ("m2m100", True)])
def test_only_a_model_that_has_the_start_token_trains_its_row(pretrained, tmp_path, kind, has_it):
    base, data_bin = pretrained(kind)
    smoothing = ["--criterion", "fused_label_smoothed_cross_entropy", "--label-smoothing", 0.1]
    before = start(data_bin, f"hf:{base}").decoder.output_projection.weight
    after = weights(fine_tune(data_bin, f"hf:{base}", tmp_path, *smoothing))["decoder.output_projection.weight"]
    assert [not torch.equal(before[row], after[row]) for row in range(2)] == [has_it, True]


def test_fairseq_interactive_takes_raw_text(pretrained, raw_pair, tmp_path):
    base, data_bin = pretrained("t5")
    checkpoint = fine_tune(data_bin, f"hf:{base}", tmp_path)
    assert rows(interactive(data_bin, checkpoint, raw_pair / "test.en"), "S") == rows(
        generate(data_bin, checkpoint), "S"
    )


def test_a_tokenizer_that_is_only_a_sentencepiece_model_is_read(pretrained, tmp_path):
    folder = shutil.copytree(pretrained("t5")[0], tmp_path / "model", ignore=shutil.ignore_patterns("tokenizer.json"))
    (folder / "pieces").rename(folder / "spiece.model")
    pipeline, _ = pretrained_text(Path(f"hf:{folder}")).pipelines(("en", "de"))
    assert pipeline.tokens(["<2de>", "the"])[0] != "<2de>"  # which is no tag of this model
    assert pipeline.tokens(["the", "queen"]) == text_of(pretrained, "t5").tokenizer.tokenize("the queen")


def edit_config(folder, **values):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | values))


def pickle_with_code(folder):
    (folder / "model.safetensors").unlink()
    torch.save({"shared.weight": MakesFolder(folder / "ran")}, folder / "pytorch_model.bin")


def own_code(folder):
    (folder / "own.py").write_text(f"import os\nos.mkdir({str(folder / 'ran')!r})\n")
    edit_config(folder, model_type="own", auto_map={"AutoConfig": "own.Config"})


def without_a_weight(folder):
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    del weights["encoder.final_layer_norm.weight"]
    safetensors.torch.save_file(weights, folder / "model.safetensors")


@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        (pickle_with_code, "could run code"),
        (own_code, "is a model of the type own"),
        (without_a_weight, "lacks 1 of its weights, such as encoder.final_layer_norm.weight"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut"), "could not be loaded"),
        (lambda folder: (folder / "model.safetensors").unlink(), "has no weights"),
        (lambda folder: (folder / "config.json").unlink(), "has no config.json"),
        (lambda folder: [file.unlink() for file in folder.glob("tokenizer.json")], "its tokenizer"),
        (lambda folder: shutil.rmtree(folder), "is no folder"),
    ],
)
def test_a_model_that_is_not_whole_or_not_safe_is_refused(pretrained, tmp_path, spoil, expected):
    spoil(folder := shutil.copytree(pretrained("t5")[0], tmp_path / "model"))
    with pytest.raises(InputError, match=expected):
        start(pretrained("t5")[1], f"hf:{folder}")
    assert not (folder / "ran").exists()
