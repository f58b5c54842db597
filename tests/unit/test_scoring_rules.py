"""BLEU's tokenizer for each script, blank lines, and lines that are too long for a metric."""

import pytest
import sacrebleu

from fairseq_syntax import InputError, compare
from fairseq_syntax.evaluation.inputs.options import METRICS
from fairseq_syntax.evaluation.scoring.bleu_tokenizers import bleu_tokenizer, choose_tokenizer
from fairseq_syntax.evaluation.scoring.ribes import ribes

SOURCE = ["one", "two", "three"]
REFERENCE = ["the old dog sees a small cat today", "we walk along the river every day", "she reads a very long book"]
OUTPUT = ["the old dog sees", "we walk along the road", "she reads a very"]
TAGGED = [f"H-{index}\t-1\t{line}" for index, line in enumerate(OUTPUT)]
UNSPACED = {
    "我们今天在学校看见了老师。": "zh",
    "Microsoft 今天发布了 Windows 11 的最新版本。": "zh",
    "京都府京都市東山区にある臨済宗大本山。": "char",
    "วันนี้เราเห็นครูที่โรงเรียน และเพื่อนของเขา": "char",
    "ມື້ນີ້ພວກເຮົາໄປໂຮງຮຽນ": "char",
    "ថ្ងៃនេះយើងទៅសាលារៀន។": "char",
    "ဒီနေ့ ကျွန်တော် ကျောင်းကို သွားတယ်။": "char",
    "ང་དེ་རིང་སློབ་གྲྭར་འགྲོ།": "char",
}


@pytest.mark.parametrize(
    ("codes", "tokenizer"),
    [
        ("zh ZH zh_CN zh-Hant-TW zho_Hans cmn chi yue lzh", "zh"),
        ("ja ja_XX jpn_Jpan th tha_Thai lo km_KH khm my mya bo bod_Tibt dz", "char"),
        ("de pt-BR en_XX en-TH ko kor_Hang vi hi zh-Latn tgt source zh.tok", "13a"),
    ],
)
def test_a_language_chooses_its_tokenizer_in_any_spelling(codes, tokenizer):
    assert {code: bleu_tokenizer(code) for code in codes.split()} == dict.fromkeys(codes.split(), tokenizer)


@pytest.mark.parametrize(("line", "tokenizer"), UNSPACED.items())
def test_a_reference_without_spaces_chooses_its_tokenizer_unless_one_is_named(line, tokenizer):
    chosen = compare([line], [line], {"a": [line[:-2]]}, target_lang="tgt")
    assert f"tok:{tokenizer}|" in chosen.signatures["BLEU"] and not chosen.warnings
    assert chosen.systems[0].scores["BLEU"].mean > 50 and chosen.length_unit == "characters"
    named = compare([line], [line], {"a": [line]}, tokenize="13a")
    assert "tok:13a" in named.signatures["BLEU"] and named.warnings[0].endswith(f"Give --tokenize {tokenizer}.")


@pytest.mark.parametrize(
    "line",
    [
        "私 は コンピューター が 好き です 。",
        "วันนี้ เรา เห็น ครู ที่ โรงเรียน",
        "오늘 학교에 갔습니다.",
        "They call it 中华人民共和国 in their own language.",
        "",
    ],
)
def test_text_with_spaces_between_its_words_is_cut_at_them(line):
    assert choose_tokenizer(None, [line]) == "13a"


def test_what_cannot_cut_thai_gets_a_warning():
    thai = ["วันนี้เราเห็นครูที่โรงเรียน"]
    assert "Give --tokenize char" in compare(["x"], thai, {"a": thai}, tokenize="zh").warnings[0]
    assert "TER cannot cut" in compare(["x"], thai, {"a": thai}, metrics="ter").warnings[0]


def test_one_line_with_its_accents_in_the_other_form_gets_a_warning():
    (warning,) = compare(["x", "y"], ["für", "Tür"], {"a": ["für", "Tu\u0308r"]}).warnings
    assert "NFC and NFD" in warning


def means(report):
    return {metric: score.mean for metric, score in report.systems[0].scores.items()}


@pytest.mark.parametrize("multi_bleu", [False, True])
@pytest.mark.parametrize("blank", ["", " \t", "\u3000"])
def test_a_blank_line_is_no_reference_for_any_metric(blank, multi_bleu):
    options = {"metrics": list(METRICS), "multi_bleu": multi_bleu}
    halves = [[blank, *REFERENCE[1:]], [REFERENCE[0], blank, blank]]
    clean, gaps = (compare(SOURCE, given, {"a": OUTPUT, "b": REFERENCE}, **options) for given in (REFERENCE, halves))
    assert means(gaps) == means(clean) and gaps.examples == clean.examples
    assert gaps.signatures == clean.signatures and "counts as no reference" in gaps.as_text()


def test_the_signatures_say_when_the_number_of_references_varies():
    report = compare(SOURCE, [REFERENCE, ["a dog", "", ""]], {"a": OUTPUT}, metrics=list(METRICS))
    assert all(signature.startswith("nrefs:var|") for signature in report.signatures.values())
    assert means(report)["BLEU"] == sacrebleu.corpus_bleu(OUTPUT, [REFERENCE, ["a dog", None, None]]).score


def test_a_sentence_without_any_reference_counts_as_for_sacrebleu():
    reference = [*REFERENCE[:2], ""]
    assert means(compare(SOURCE, reference, {"a": OUTPUT}))["BLEU"] == sacrebleu.corpus_bleu(OUTPUT, [reference]).score


@pytest.mark.parametrize("padded", ["s", "r", "p", "t", "c", "sr", "srptc"])
def test_trailing_blank_lines_change_nothing(padded):
    def report(padded):
        texts = {"s": SOURCE, "r": REFERENCE, "p": OUTPUT, "t": TAGGED, "c": ["1", "2", "4"]}
        s, r, p, t, c = (lines + ["", " "] * (name in padded) for name, lines in texts.items())
        return compare(s, r, {"p": p, "t": t}, sentence_scores={"C": {"p": c, "t": c}}).as_json()

    assert report(padded) == report("")


def test_the_translation_of_a_trailing_blank_line_is_left_out_but_no_other_line():
    def report(output, blank, scores=(1, 2, 4)):
        return compare(SOURCE + blank, REFERENCE + blank, {"a": output}, sentence_scores={"C": {"a": scores}})

    for output in ([*OUTPUT, "yes"], [*TAGGED, "S-3\t", "H-3\t-1\tyes"]):
        assert report(output, [""], [1, 2, 4, 9]).as_json() == report(OUTPUT, []).as_json()
    with pytest.raises(InputError, match="a has 4 lines, but the source has 3"):
        compare([*SOURCE, ""], REFERENCE, {"a": ["A title", *OUTPUT, ""]})
    assert report([*OUTPUT[:2], ""], []).sentences == 3


@pytest.mark.parametrize(
    ("metric", "line", "problem"),
    [
        ("ter", "a b " * 151, "300 words, on which TER"),
        ("ribes", "a b " * 1501, "3,000 words, on which RIBES"),
        ("chrf", "a" * 100_001, "100,000 characters"),
    ],
    ids=["ter", "ribes", "chrf"],
)
def test_an_oversized_line_is_refused_by_file_and_line(metric, line, problem):
    long = [OUTPUT[0], line, OUTPUT[2]]
    cases = {
        "a:2": (REFERENCE, long, None),
        "a:4": (REFERENCE, ["a log", TAGGED[2], TAGGED[0], f"H-1\t-1\t{line}"], None),
        "the reference:2": (long, OUTPUT, None),
        "a with control syntax:2": (REFERENCE, OUTPUT, {"a": long}),
    }
    for place, (reference, output, reliance) in cases.items():
        with pytest.raises(InputError, match=f"^{place}: this line has over {problem}"):
            compare(SOURCE, reference, {"a": output}, metrics=metric, reliance=reliance)


def test_ter_counts_ideographs_as_words_and_is_left_out_by_default():
    line = ["我们" * 2000]
    assert list(compare(["x"], line, {"a": line}).signatures) == ["BLEU", "chrF"]
    with pytest.raises(InputError, match="300 words"):
        compare(["x"], line, {"a": line}, metrics="ter")


def test_ribes_places_the_ends_of_one_long_repetition():
    assert ribes(["a"] * 600, ["a"] * 600) == pytest.approx((2 / 600) ** 0.25)
