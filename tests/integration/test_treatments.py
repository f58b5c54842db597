"""Which treatment the flags and the language codes choose, and what the later commands make of it."""

import pytest
from fairseq.data import data_utils
from helpers import generate, interactive, rows, syntax, train, write_lines
from places import Place

from fairseq_syntax.corpus import segmenting
from fairseq_syntax.corpus.text.pieces import load_model
from fairseq_syntax.corpus.text.pipeline import Pipeline, load_pipelines


def write_corpus(place, **training):
    """Each language has these training lines, and other lines for dev and test."""
    for code, lines in training.items():
        place.write(f"train.{code}", "\n".join(lines))
        for split in ("valid", "test"):
            place.write(f"{split}.{code}", f"{lines[0]} {split}")


@pytest.fixture
def place(tmp_path):
    return Place(tmp_path)


@pytest.mark.parametrize(
    ("flags", "tokenizers", "has_pieces"),
    [
        ([], ["none", "none"], True),
        (["--lowercase", "--target-vocabulary-size", 30], ["none", "none"], True),
        (["--subwords", "sentencepiece", "--target-merges", 30], ["none", "none"], True),
        (["--target-merges", 30], ["moses", "moses"], False),
        (["--source-tokenizer", "none"], ["none", "moses"], False),
        (["--subwords", "bpe"], ["moses", "moses"], False),
        (["--tokenized"], ["none", "none"], False),
    ],
)
def test_raw_text_goes_to_sentencepiece_unless_a_flag_asks_for_words(place, flags, tokenizers, has_pieces):
    write_corpus(place, en=["<BT> A cat.", ">>de<< <BT> A dog."], de=["Ein Kater.", "Ein Hund."])
    place.run("own", "-s", "en", "-t", "de", *flags)
    sides = load_pipelines(place.out / "text.json")
    assert [(side.tokenizer, bool(side.sentencepiece_model)) for side in sides] == [(t, has_pieces) for t in tokenizers]
    first, second = (line.split() for line in place.read("train.en"))
    assert (first[:1], second[:2]) == (["<BT>"], [">>de<<", "<BT>"])


def test_codes_choose_the_script_the_tokenizer_and_the_case(place):
    write_corpus(place, zho_Hant=["我們喜歡貓"], tr_TR=["Işık İyi."])
    place.run("own", "-s", "zho_Hant", "-t", "tr_TR", "--subwords", "bpe", "--simplify", "--lowercase")
    assert (place.read("train.zho_Hant"), place.read("train.tr_TR")) == (["我们 喜欢 猫"], ["ışık iyi ."])


def test_a_sample_is_bounded_and_the_model_still_has_every_character_but_no_tag(tmp_path, monkeypatch):
    rare, samples = [chr(0x4E00 + number) for number in range(300)], []
    path = write_lines(tmp_path / "train.en", [f"<BT> the cat {character}" for character in rare])
    monkeypatch.setattr(segmenting, "SAMPLE_BYTES", path.stat().st_size // 10)
    learn = segmenting.learn_model
    monkeypatch.setattr(segmenting, "learn_model", lambda lines, *rest: samples.extend(lines) or learn(lines, *rest))
    side = segmenting.with_learned_model(Pipeline("en", tags="<BT>"), "sentencepiece", 400, path)
    model = load_model(side.sentencepiece_model)
    assert [sign for sign in [*rare, "<"] if model.piece_to_id(sign) == model.unk_id()] == ["<"]
    assert 15 < sum("cat" in line for line in samples) < 45


@pytest.mark.parametrize(
    "pair", [("en", "de"), ("en", "pt-BR"), ("pt-BR", "pt"), ("pt", "pt-BR"), ("zh-Hant-TW", "sr-Latn")], ids="+".join
)
def test_fairseq_finds_a_data_bins_languages(tmp_path, pair):
    for code in pair:
        (tmp_path / f"dict.{code}.txt").touch()
        (tmp_path / f"train.{'-'.join(pair)}.{code}.idx").touch()
    assert tuple(data_utils.infer_language_pair(str(tmp_path))) == pair


def test_codes_with_hyphens_and_awkward_text_pass_every_command(place, tmp_path):
    sources, targets = ["<BT> We don’t.", "Big house"], ["“Não” a▁b <unk>", "บ้านนี้ x\u200cy@@ z"]
    write_corpus(place, **{"en-GB": sources * 400, "pt-BR": targets * 400})
    languages, data, model = ["-s", "en-GB", "-t", "pt-BR"], tmp_path / "bin", tmp_path / "model"
    place.run("own", *languages, "--keep-repeats")
    splits = [part for split in ("train", "valid", "test") for part in (f"--{split}pref", place.out / split)]
    syntax("prepare", *languages, *splits, "--layers", "words", "--destdir", data)
    checkpoint = train(data, "lstm_baseline", tmp_path / "run", updates=100, dim=48)
    assert len(rows(generate(data, checkpoint), "H")) == 1
    assert len(rows(interactive(data, checkpoint, place.out / "test.en-GB"), "H")) == 1
    syntax("export", data, "--path", checkpoint, "--text", place.out / "text.json", "--out", model)
    assert syntax("translate", model, write_lines(tmp_path / "text", sources)).splitlines() == targets


def test_a_known_corpus_takes_any_code_of_its_languages(place):
    for split in ("train", "dev", "test"):
        place.write(f"{split}.en", f"A {split} cat .\n")
        place.write(f"{split}.ja", f"{split} の 猫 。\n")
    place.run("tanaka", "-s", "jpn_Jpan", "-t", "en_XX")
    assert (place.read("train.jpn_Jpan"), place.read("valid.en_XX")) == (["train の 猫 。"], ["a dev cat ."])
    assert load_pipelines(place.out / "text.json")[0].tokenizer == "fugashi"
