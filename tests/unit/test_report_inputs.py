"""The readers of a comparison's inputs: outputs, sentence scores, details and the training text."""

import pytest
from helpers import write_lines

from fairseq_syntax import InputError
from fairseq_syntax.evaluation.inputs.details import Details, ReportedTrial, read_details
from fairseq_syntax.evaluation.inputs.outputs import read_output
from fairseq_syntax.evaluation.inputs.source_lines import shows_source
from fairseq_syntax.evaluation.inputs.texts import Lines
from fairseq_syntax.evaluation.inputs.training_text import count_in_training
from fairseq_syntax.evaluation.scoring.sentence_scores import read_sentence_scores


@pytest.mark.parametrize(
    ("printed", "source"),
    [
        ("the <unk> sat on a <unk>", "the cat sat on a mat"),
        ("un@@ <unk> able wor@@ ds", "unthinkable words"),
        ("un<unk> able", "unthinkable"),  # after --remove-bpe
        ("▁caf <0xC3> <0xA9> ▁ <unk> .", "café noir."),
        ("caf<0xC3><0xA9> <0xE5> <unk>", "café 好"),
        ("i don &apos;t say &quot; e @-@ mail &quot; .", "I don’t say “e-mail”."),
        ("don &ap@@ <unk> t", "don &apos;t"),
        ("-LRB- yes -RRB-", "(yes)"),
        (">>fr<< Hello .", "Hello."),
        ("Hello .", "__en__ Hello ."),
        ("▁Hello [en_XX]", "Hello"),
        ("我 同意 。", "我同意。"),
        ("a <unk> b", "a </s> b"),
        ("a b", "a </s> b"),  # from a stock data-bin
        ("a <unk> s@@ > b", "a </s> b"),
        ("", ""),
    ],
)
def test_an_s_line_may_spell_its_source_otherwise(printed, source):
    assert shows_source(printed, source)


@pytest.mark.parametrize(
    ("printed", "source"),
    [
        ("the cat", "the cat sat"),  # all its words occur there
        ("man bites dog", "dog bites man"),
        ("the <unk> sat", "the cat stood"),
        ("a <unk> a", "a"),
        ("<unk> .", "a whole sentence ."),
        ("<unk> b <unk> a <unk>", "x a y b z"),
        ("go .", "go ?"),
        (">>fr<< Hello", ">>de<< Hello"),
        ("", "Hello"),
        ("<unk> a " * 300 + "b", "a " * 1000),
    ],
)
def test_an_s_line_of_other_text_is_noticed(printed, source):
    assert not shows_source(printed, source)


@pytest.mark.parametrize(
    ("printed", "source", "subwords"),
    [
        ("▁see ▁@ @ ▁VERSION", "see @@ VERSION", "sentencepiece"),
        ("▁a@@ b ▁ <unk>", "a@@b c", "sentencepiece"),
        ("see @@@ @ <unk>", "see @@ VERSION", "bpe"),
        ("bars <unk> .", "bars ▂▁▂ .", "bpe"),
    ],
)
def test_a_subword_marker_may_be_part_of_the_source(printed, source, subwords):
    output = Lines("out", [f"S-0\t{printed}", "H-0\t-1\tun"])
    assert read_output(output, [source], Lines("source", []), subwords).translations == ["un"]


def translations(*lines):
    return read_output(Lines("out", lines), ["one", "two"], Lines("source", []), "bpe").translations


def test_a_single_foreign_s_line_is_an_error():
    with pytest.raises(InputError, match='1 of its 2 S- lines .* S-1 is "three", but source:2 is "two"'):
        translations("S-0\tone", "H-0\t-1\tun", "S-1\tthree", "H-1\t-1\ttrois")


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["H-1\tdeux", "H-0\tun"], ["un", "deux"]),
        (["S-1", "H-1\t1984", "D-1\t1984", "S-0", "H-0\t-0.5", "D-0\t-0.5"], ["-0.5", "1984"]),
        (["H-0\t", "H-1\tdeux"], ["", "deux"]),
        (["H-0\t-0.5", "H-1\t-1e-05\t1984"], ["", "1984"]),
        (["H-0\t-inf\t", "H-1\t0.0\t"], ["", ""]),
    ],
)
def test_lines_are_read_with_or_without_their_scores(lines, expected):
    assert translations(*lines) == expected


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["H-0\t-0.5", "H-1\t-1.5"], "scores but no translations"),
        (["-0.5\tun", "-1.5\tdeux"], "a number and a tab"),
        (["H-0 -0.5 un", "H-1 -1.5 deux"], "a space in place of a tab"),
    ],
)
def test_other_remains_of_an_output_are_refused(lines, message):
    with pytest.raises(InputError, match=message):
        translations(*lines)


def test_sentence_scores_are_plain_numbers_or_what_comet_prints():
    assert read_sentence_scores(Lines("f", ["0.5 ", "-1e-1", ""]), 2) == [[0.5, -0.1]]
    segments = [f"{name}\tSegment {i}\tscore: 0.{i}{seed}00" for i in range(2) for seed, name in enumerate("ab", 1)]
    printed = ["Seed set to 1", *segments, "a\tscore: 0.0600", "b\tscore: 0.0700"]
    assert read_sentence_scores(Lines("f", printed), 2) == [[0.01, 0.11], [0.02, 0.12]]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["0.5", "0,5"], 'f:2: "0,5" is no score'),
        (["nan", "0.5"], "f:1: "),
        (["", "0.5"], "f:1: "),
        (["0.5", "0.5", "0.5"], "scores for 3 sentences, but the test set has 2"),
        (["a\tscore: 0.5"], "--only_system"),
        (["a\tSegment 0\tscore: 0.5"] * 2, "f:2: segment 0 is repeated"),
        (["a\tSegment 1\tscore: 0.5", "a\tSegment 2\tscore: 0.5"], "has a segment 2"),
    ],
)
def test_faulty_sentence_scores_are_named(lines, message):
    with pytest.raises(InputError, match=message):
        read_sentence_scores(Lines("f", lines), 2)


def test_every_detail_is_optional(tmp_path):
    text = '\ufeff{"a": {},\r\n"b": {"parser": null, "seconds": [null, 2], "trials": [{"dev": NaN}, {"dev": 3}]}}'
    details, _ = read_details(write_lines(tmp_path / "d", [text]))
    assert details == {"a": Details(), "b": Details(seconds=[None, 2], trials=[ReportedTrial(), ReportedTrial(dev=3)])}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": {},\n}', "d:2: this is not JSON"),
        ("[]", "must be an object"),
        ('{"a": 3}', '"a" must be an object'),
        ('{"a": {}, "a": {}}', '"a" is repeated'),
        ('{"a": {"params": 3}}', 'unknown key "params"'),
        ('{"a": {"settings": "lr=1"}}', 'a list of strings as its "settings"'),
        ('{"a": {"parameters": Infinity}}', "a whole number"),
        ('{"corpus_counts": [1]}', '"corpus_counts" must be an object'),
        ('{"corpus_counts": {"train": {"dropped": {"long": -1}}}}', '"train" of "corpus_counts" must have an object'),
        ('{"a": {"trials": [{"dev": "3"}]}}', 'a trial of "a" must have a number'),
    ],
)
def test_faulty_details_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_details(write_lines(tmp_path / "d", [text]))


def test_each_test_source_is_counted_once_however_often_it_was_trained_on():
    training = Lines("train", ["a ca@@ t", "a cat", "", "a dog sat"] * 30 + ["The  E@@ nd"])
    assert count_in_training(["a cat", "a cat", "a dog", "", "the end"], training, "bpe") == 3
    with pytest.raises(InputError, match="is SentencePiece text"):
        count_in_training(["a cat"], Lines("train", ["▁a ▁cat"]), "bpe")
    with pytest.raises(InputError, match="train is empty"):
        count_in_training(["a cat"], Lines("train", []), "bpe")
