"""The way from a raw line to tokens and back, in any script and under any code of a language."""

import json
import unicodedata

import pytest
import regex
import sacremoses
from helpers import write_sentencepiece
from hypothesis import example, given, settings
from hypothesis import strategies as st
from places import Place

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.corpus.text.languages import base_language, lowercase
from fairseq_syntax.corpus.text.pieces import learn_model, load_model, read_model
from fairseq_syntax.corpus.text.pipeline import Pipeline, load_pipelines, load_pipelines_for, save_pipelines
from fairseq_syntax.corpus.text.scripts import is_unspaced
from fairseq_syntax.corpus.text.tags import USUAL_TAGS
from fairseq_syntax.corpus.text.tokenizers import TOKENIZERS, SpacyRules, usual_tokenizer

SPECIAL = ["<unk>", "<s>", "</s>", "<pad>"]
TRAPS = [*SPECIAL, "▁", "▅", "@@", "@@ ", "<0x41>", "<0xE2><0x96><0x81>", "<BT> ", ">>fr<< ", "&amp;", "@-@", "the"]
TRAPS += [" ", "\t", "\r", "\0", "\x7f", "\x85", "\u200b", "\u200d", "\u2003", "\ufeff", "\ufffd", "e\u0301", "ﬁ"]
lines = st.lists(st.sampled_from(TRAPS) | st.text(max_size=6), max_size=8).map("".join)

MARKED = {
    "th": "บ้านหลังนี้ใหญ่มาก",
    "km": "ផ្ទះនេះធំណាស់។",
    "my": "ဒီအိမ်က အရမ်းကြီးတယ်။",
    "yo": "Ẹ̀kọ́-ìwé dára, ọ̀rẹ́.",
    "fa": "می\u200cخواهم بروم، نه؟",
    "si": "ශ්\u200dරී ලංකාව ලස්සනයි.",
    "hi": "यह घर बहुत बड़ा है।",
    "en": "A 👩🏽\u200d💻 wrote co\u00adoperate.",
}


def there_and_back(side, line):
    return side.detokenize(side.joined(" ".join(side.tokens(side.words(line)))).split())


@pytest.fixture(scope="module")
def default_sides(tmp_path_factory):
    """What `preprocess` makes without flags. One side has seen every trap, and the other hardly any character."""
    place = Place(tmp_path_factory.mktemp("default"))
    traps = " ".join(TRAPS).translate(dict.fromkeys(map(ord, "\0\r\ufffd")))
    for split in ("train", "valid", "test"):
        place.write(f"{split}.en", f"{split} {traps} {traps}\n")
        place.write(f"{split}.de", "ö " * (20 + len(split)) + "\n")
    place.run("own", "-s", "en", "-t", "de")
    return load_pipelines(place.out / "text.json")


@settings(max_examples=500)
@given(lines)
@example("<BT> >>fr<< <0x41> <unk> <s> </s> <pad> a▁b ▁")
def test_any_line_survives_the_default_treatment(default_sides, line):
    for side in default_sides:
        tokens = side.tokens(side.words(line))
        assert " ".join(tokens).split() == tokens and not set(tokens) & set(SPECIAL)  # as fairseq will read them
        assert there_and_back(side, line) == " ".join(line.split())


def test_a_given_model_cuts_as_sentencepiece_does(tmp_path):
    pieces = write_sentencepiece(tmp_path / "model", ["the cat sat"] * 5, byte_fallback=True, vocab_size=300)
    side, line = Pipeline("en", sentencepiece_model=read_model(tmp_path / "model")), "the <ﬁ> é a▁t"
    assert " ".join(side.tokens(side.words(line))) == pieces(line) and "<0xC3>" in pieces(line)


@pytest.mark.parametrize("tokenizer", ["moses", "moses-escaped"])
@pytest.mark.parametrize(("code", "line"), MARKED.items())
def test_moses_keeps_marks_and_joiners_in_their_words(tokenizer, code, line):
    assert there_and_back(Pipeline(code, tokenizer), line) == unicodedata.normalize("NFC", line)


PLAIN_TOKENIZER, PLAIN_DETOKENIZER = sacremoses.MosesTokenizer("en"), sacremoses.MosesDetokenizer("en")
MOSES = Pipeline("en", "moses")
letters = st.characters(categories=["Lu", "Ll", "Lo"]).filter(regex.compile(r"[^\p{Han}\p{Hira}\p{Kana}〆〼]").match)
marks = st.characters(categories=["Mn", "Mc", "Me"]) | st.sampled_from("\u200c\u200d")


@given(st.lists(st.lists(st.tuples(letters, st.text(marks, max_size=2)).map("".join), min_size=1).map("".join)))
def test_moses_cuts_no_word_of_letters_and_marks(words):
    line = unicodedata.normalize("NFC", " ".join(words))
    assert MOSES.words(f"({line})") == ["(", *line.split(), ")"]


@pytest.mark.parametrize(
    ("code", "line", "words"),
    [
        ("en", "“We don’t,” he said. “No!”", "“ We don ’t , ” he said . “ No ! ”"),
        ("en_XX", "The dogs’ ‘big’ bowls,” I'd say.", "The dogs ’ ‘ big ’ bowls , ” I 'd say ."),
        ("deu", "„Geht’s?“, fragte er »leise«.", "„ Geht’s ? “ , fragte er » leise « ."),
        ("fr-CA", "L’homme dit « oui ».", "L’ homme dit « oui » ."),
        ("ru", "Он читал «Нос» вчера.", "Он читал « Нос » вчера ."),
        ("sv", "Han sa ”hej” och gick.", "Han sa ” hej ” och gick ."),
        *[(code, "우리는 내일 만난다.", "우리는 내일 만난다 .") for code in ("ko", "kor", "ko_KR", "kor_Hang")],
    ],
)
def test_moses_knows_curly_quotes_and_every_code(code, line, words):
    side = Pipeline(code, "moses")
    assert side.words(line) == words.split() and there_and_back(side, line) == line


@given(
    st.text(st.characters(codec="ascii")) | st.lists(st.sampled_from(["a", "@-@", "'s", '"', "$", "."])).map(" ".join)
)
def test_moses_is_sacremoses_on_ascii(line):
    assert MOSES.words(line) == PLAIN_TOKENIZER.tokenize(line, escape=False)
    assert MOSES.detokenize(line.split()) == PLAIN_DETOKENIZER.detokenize(line.split(), unescape=False)


def test_a_code_chooses_the_tokenizer_of_its_language():
    codes = {"zh_CN": "jieba", "cmn_Hant": "jieba", "ja_XX": "fugashi", "jpn_Jpan": "fugashi", "pt-BR": "moses"}
    assert {code: usual_tokenizer(code) for code in codes} == codes and base_language("source") == "source"
    assert SpacyRules("eng_Latn").tokenize("don't") == ["do", "n't"]


@pytest.mark.parametrize("code", ["tr", "tur", "tr_TR", "az", "azj_Latn"])
def test_turkic_capitals_keep_their_dots(code):
    assert Pipeline(code, lowercase=True).words("IŞIK İki I\u0307ki") == ["ışık", "iki", "iki"]
    assert lowercase("IS", "en") == "is"


def test_scripts_without_spaces_are_told_from_their_words():
    raw = [MARKED["th"], MARKED["km"], MARKED["my"], "ເຮືອນຫຼັງນີ້ໃຫຍ່ຫຼາຍ", "ཁང་པ་འདི་ཆེན་པོ་འདུག", "这栋房子很大。"]
    raw += ["บ้าน\u200bหลัง\u200bนี้\u200bใหญ่", "Microsoft发布了新的操作系统Windows"]
    cut = ["บ้าน หลัง นี้ ใหญ่ มาก", "ประเทศ ภาษา โรงเรียน", "这 栋 房子 很 大", MARKED["hi"], "Donaudampfschifffahrt"]
    assert [line for line in raw + cut if is_unspaced([line])] == raw


@pytest.mark.parametrize("tokenizer", TOKENIZERS)
@pytest.mark.parametrize("subwords", ["bpe_codes", "sentencepiece_model"])
def test_tags_in_front_stay_one_token_each(tokenizer, subwords):
    model = "#version: 0.2\nc a\n" if subwords == "bpe_codes" else learn_model(["cat <BT>"], 20, "text")
    side = Pipeline("en", tokenizer, lowercase=True, tags=USUAL_TAGS, **{subwords: model}).with_tags(["[Web.1]"])
    tags = ["<BT>", ">>pt-BR<<", "[Web.1]"]
    assert side.tokens(side.words(" ".join(tags) + " Cat <BT>")) == tags + side.tokens(side.words("cat <bt>"))
    assert there_and_back(side, " ".join(tags) + " Cat") == " ".join(tags) + " cat"
    assert side.tokens(side.words("<BT>")) == ["<BT>"] and "[WebX1]" not in side.words("[WebX1] cat")


@pytest.fixture
def first_format(tmp_path):
    source = {"language": "kor", "tokenizer": "moses", "lowercase": False}
    target = {"language": "tr", "lowercase": True, "sentencepiece_model": learn_model(["a b"], 9, "text")}
    (tmp_path / "text.json").write_text(json.dumps({"format_version": 1, "source": source, "target": target}))
    return tmp_path / "text.json"


def test_the_first_format_keeps_its_rules_even_when_it_is_saved_again(first_format, tmp_path):
    save_pipelines(tmp_path / "again.json", *load_pipelines(first_format))
    source, target = load_pipelines(tmp_path / "again.json")
    words = sacremoses.MosesTokenizer("kor").tokenize(line := f"<BT> don’t 우리는 {MARKED['th']}", escape=False)
    assert source.words(line) == words and source.detokenize(words) == sacremoses.MosesDetokenizer("kor").detokenize(
        words
    )
    pieces = load_model(target.sentencepiece_model).encode("<bt> ii\u0307 a b <unk>", out_type=str)
    assert target.tokens(target.words("<BT> Iİ a▁b <unk>")) == pieces
    with pytest.raises(InputError, match="cuts words by the code kor"):
        load_pipelines_for(first_format, ("ko", "tr"))


def test_text_settings_serve_other_codes_unless_the_direction_is_in_doubt(tmp_path):
    save_pipelines(path := tmp_path / "text.json", Pipeline("en", "moses"), Pipeline("zh", "jieba"))
    assert load_pipelines_for(path, ("zh_CN", "eng")) == (Pipeline("zh_CN", "jieba"), Pipeline("eng", "moses"))
    save_pipelines(path, Pipeline("pt-BR", "moses"), Pipeline("pt-PT"))
    assert load_pipelines_for(path, ("pt-PT", "pt-BR"))[1].tokenizer == "moses"
    with pytest.raises(InputError, match="is for pt-BR-pt-PT"):
        load_pipelines_for(path, ("pt", "pt-BR"))
