"""`preprocess` with SentencePiece, with given subword models, and like an earlier text."""

import shutil

import pytest
import sentencepiece
from helpers import contents, lines_of, read_layer, syntax, train, write_lines
from places import Place

from fairseq_syntax.corpus import segmenting
from fairseq_syntax.corpus.text.pipeline import Pipeline, load_pipelines

PAIR = ["-s", "en", "-t", "ja"]
OWN = ["own", *PAIR, "--keep-repeats"]  # valid and test repeat train
PIECES = ["--subwords", "sentencepiece"]
ENGLISH = ["Don't sell the café's ﬁsh…", "It costs ½ of $5, Ann@@ said.", "Where is the cat?"]
JAPANESE = ["カフェのｻｶﾅを売るな！", "５ドルの半分だと Ann@@ は言った。", "猫はどこ、どこですか？"]


def new_place(folder):
    place = Place(folder)
    place.plain(en="\n".join(ENGLISH), ja="\n".join(JAPANESE))
    return place


@pytest.fixture
def place(tmp_path):
    return new_place(tmp_path / "first")


@pytest.fixture
def later(tmp_path):
    """Other training text with the same test set."""
    place = new_place(tmp_path / "later")
    place.write("train.en", "Zebras graze, zebras gaze.\n")
    place.write("train.ja", "縞馬、縞馬。\n")
    return place


def joined(lines):
    return [line.replace(" ", "").replace("▁", " ").strip() for line in lines]


def model_size(path):
    return sentencepiece.SentencePieceProcessor(model_file=str(path)).get_piece_size()


def test_pieces_spell_the_users_text_even_with_new_characters(place):
    new = ["Ünseen 🙂👍🏽 cafe\u0301 zero\u200bwidth \1 <unk> <0x41> &amp; ▅", ""]
    place.write("test-new.en", "\n".join(new) + "\n")
    place.write("test-new.ja", "鬱\n鬱\n")
    place.run(*OWN, *PIECES)
    assert (joined(place.read("train.en")), joined(place.read("train.ja"))) == (ENGLISH, JAPANESE)
    assert joined(place.read("test-new.en")) == new and place.read("test.ref0") == JAPANESE
    assert all(line.startswith("▁") for line in place.read("test.en") + place.read("test.ja"))
    assert [side.tokenizer for side in load_pipelines(place.out / "text.json")] == ["none", "none"]


@pytest.mark.parametrize(
    "text", ["a", "ab " * 3000, "a\1b\x7f", "▅ a\nb"], ids=["one letter", "long", "control", "bar"]
)
def test_any_tiny_text_can_be_learned_from(place, text):
    place.plain(en=text, ja=text)
    place.run(*OWN, *PIECES, "--max-length", 5000)
    assert joined(place.read("train.en")) == text.strip().split("\n")


def test_a_side_without_a_size_gets_the_others_or_as_many_pieces_as_it_has_characters(place, corpus):
    place.plain(en=(corpus / "treebank.en").read_bytes(), ja="".join(f"{chr(0x4E00 + n)}\n" for n in range(300)))
    place.run(*OWN, *PIECES, "--target-vocabulary-size", 50, "--max-ratio", 100)
    assert [model_size(place.out / f"sentencepiece.{code}") for code in ("en", "ja")] == [50, 304]
    assert "train.ja needs 304 pieces for its characters alone" in place.log


def test_a_large_corpus_is_sampled_alike_in_each_run(tmp_path, corpus, monkeypatch):
    monkeypatch.setattr(segmenting, "SAMPLE_BYTES", 1000)
    places = [Place(tmp_path / name) for name in "ab"]
    for place in places:
        place.plain(**dict.fromkeys(("en", "ja"), (corpus / "treebank.en").read_bytes()))
        place.run(*OWN, *PIECES)
        assert joined(place.read("train.en")) == lines_of(corpus / "treebank.en")
    assert contents(places[0].out) == contents(places[1].out)


@pytest.mark.parametrize(
    ("flags", "tokenizers"),
    [
        (["own", "--source-tokenizer", "moses"], ["moses", "none"]),
        (["tanaka"], ["moses", "fugashi"]),
        (["aspec"], ["none"] * 2),
    ],
)
def test_a_tokenizer_stays_if_it_is_asked_for_or_the_corpus_is_shipped_tokenized(place, flags, tokenizers):
    place.plain(ja="猫 だ\n" * 3)
    place.run(*flags, *OWN[1:], *PIECES)
    assert [side.tokenizer for side in load_pipelines(place.out / "text.json")] == tokenizers


def test_text_without_spaces_is_cleaned_by_its_estimated_words(place):
    pairs = [(12, "猫" * 20), (12, "猫" * 60), (12, "猫"), (12, "แมว" * 15), (1, "猫" * 30), *[(1, "猫")] * 10]
    place.plain(en="".join("cat " * words + "\n" for words, _ in pairs), ja="\n".join(text for _, text in pairs))
    report = place.run(*OWN, *PIECES, "--max-length", 20)
    assert report.startswith("train: 12 pairs, dropped 1 over 20 words, dropped 2 with one side over 9 times")
    assert joined(place.read("train.ja")) == ["猫" * 20, "แมว" * 15, *["猫"] * 10]


def test_raw_text_with_its_own_trees_becomes_a_model_that_writes_raw_text(place, tmp_path):
    words = ["Do n't sell the café 's ﬁsh …", "It costs ½ of $ 5 , Ann@@ said .", "Where is the cat ?"]
    trees = ["".join(f"{n}\t{w}\t_\t_\t_\t_\t{n - 1}\tdep\t_\t_\n" for n, w in enumerate(s.split(), 1)) for s in words]
    place.write("valid.en.conllu", "\n".join(trees))
    place.write("train.en.conllu", "\n".join([trees[2], *trees]))
    place.write("train.en", "\n".join([ENGLISH[2], *ENGLISH]))
    place.write("train.ja", "\n".join(["", *JAPANESE]))  # so the first pair is dropped, with its tree
    place.run(*OWN, *PIECES)
    data, model = tmp_path / "bin", tmp_path / "model"
    splits = ["--trainpref", place.out / "train", "--validpref", place.out / "valid"]
    syntax("prepare", *PAIR, *splits, *PIECES, "--layers", "dependency", "--destdir", data)
    assert [" ".join(tree.words) for tree in read_layer(data, "train", "dependency")] == words
    checkpoint = train(data, "tree_gru_small", tmp_path / "run", updates=200, dim=48)
    syntax("export", data, "--path", checkpoint, "--text", place.out / "text.json", "--out", model)
    text = write_lines(tmp_path / "text", ENGLISH)
    assert syntax("translate", model, text, "--annotation", place.local / "valid.en.conllu").splitlines() == JAPANESE
    assert load_pipelines(model / "text.json") == load_pipelines(place.out / "text.json")  # so --like can name either


def test_pieces_are_joined_even_if_the_model_wrote_no_marker():
    assert Pipeline("ja", sentencepiece_model="any").joined("猫 @@ です") == "猫@@です"


@pytest.mark.parametrize("subwords", ["bpe", "sentencepiece"])
@pytest.mark.parametrize("by_text_settings", [False, True])
def test_earlier_models_win_over_the_sizes(place, later, subwords, by_text_settings):
    flags = ["--subwords", subwords, "--lowercase", "--target-tokenizer", "none"]
    place.run(*OWN, *flags, "--source-merges", 5, "--target-merges", 5)
    flags += [
        "--source-subword-model",
        place.out / f"{subwords}.en",
        "--target-subword-model",
        place.out / f"{subwords}.ja",
    ]
    later.run(*OWN, "--source-merges", 99, *(["--like", place.out / "text.json"] if by_text_settings else flags))
    for pattern, count in (("test.*", 3), (f"{subwords}.*", 2), ("text.json", 1)):
        assert (
            contents(later.out, pattern) == contents(place.out, pattern) and len(contents(later.out, pattern)) == count
        )


def test_like_serves_the_opposite_direction_and_keeps_whole_words(place, later):
    place.run(*OWN, "--source-merges", 5)
    later.run("own", "-s", "ja", "-t", "en", "--like", place.out / "text.json", "--source-merges", 5)
    assert load_pipelines(later.out / "text.json") == load_pipelines(place.out / "text.json")[::-1]
    assert "the source keeps the whole words of" in later.log


@pytest.mark.parametrize(
    "codes", ["#version: 0.2\nt h\nth e</w>\n", "t h 9\nth e</w> 7\n", "\ufefft h 9\r\nth e</w> 7"]
)
def test_codes_of_subword_nmt_and_fastbpe(place, tmp_path, codes):
    (tmp_path / "codes").write_bytes(codes.encode())
    place.run(*OWN, "--source-subword-model", tmp_path / "codes")
    assert place.read("test.en")[2] == "W@@ h@@ e@@ r@@ e i@@ s the c@@ a@@ t ?"
    assert place.read("bpe.en") == ["#version: 0.2", "t h", "th e</w>"]


def test_wrong_models_and_contradictions_are_named(place, later, tmp_path):
    place.run(*OWN, *PIECES)
    given, like = [*OWN, "--source-subword-model"], ["--like", place.out / "text.json"]
    assert "It was read for --subwords bpe" in later.error(*given, place.out / "sentencepiece.en")
    assert "is a vocabulary with counts" in later.error(*given, write_lines(tmp_path / "vocabulary", ["a 9", "b 7"]))
    for wrong in (tmp_path / "vocabulary", write_lines(tmp_path / "empty", [])):
        assert "is no SentencePiece model" in later.error(*given, wrong, *PIECES)
    assert "no such file" in later.error(*given, tmp_path / "nowhere")
    assert "no such file" in later.error(*OWN, "--like", place.out)
    assert "is for en-ja, not en-de" in later.error("own", "-s", "en", "-t", "de", *like)
    assert "was not made with --subwords bpe" in later.error(*OWN, *like, "--subwords", "bpe")
    for flags in (["--lowercase"], ["--source-tokenizer", "moses"], [given[-1], place.out / "sentencepiece.ja"]):
        assert "gives the source another" in later.error(*OWN, *like, *flags)
    shutil.copy(place.out / "sentencepiece.en", tmp_path / "same")
    assert later.run(*given, tmp_path / "same", *like, *PIECES).startswith("train: 1 pairs")
