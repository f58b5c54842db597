"""Text as real pipelines write it: untokenized, tagged, respelled, or with other tools' annotation."""

import json
import os
import shutil
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from helpers import (
    PAIR,
    generate,
    interactive,
    lines_of,
    make_model,
    make_task,
    read_layer,
    scores,
    shell,
    syntax,
    syntax_error,
    syntax_log,
    train,
    translations,
    write_lines,
    write_pair,
    write_sentencepiece,
)

import fairseq_syntax
from fairseq_syntax import InputError
from fairseq_syntax.corpus.text.subwords import join_subwords
from fairseq_syntax.corpus.text.words import split_sentence
from fairseq_syntax.model.architectures import provenance
from fairseq_syntax.syntax.aligning.cutting import WordCutter
from fairseq_syntax.syntax.data_bin.manifest import Manifest
from fairseq_syntax.syntax.data_bin.reading import DataBin
from fairseq_syntax.syntax.parsers.tokenizing import looks_untokenized
from fairseq_syntax.syntax.parsers.training import read_treebanks
from fairseq_syntax.syntax.tree_files.brackets import format_brackets

PIECES = ("--subwords", "sentencepiece")


def conllu(*sentences):
    """Each sentence is its words with | between them. The first is the root, and the others hang from it."""
    records = (
        [f"{n}\t{word}\t_\t_\t_\t_\t{int(n > 1)}\tdep\t_\t_\n" for n, word in enumerate(sentence.split("|"), 1)]
        for sentence in sentences
    )
    return "\n".join(map("".join, records))


def command(folder, lines, *flags, **files):
    """`files` are annotation files, by their suffix."""
    for suffix, content in files.items():
        (folder / f"train.en.{suffix}").write_text(content, encoding="utf-8")
    return ["prepare", *PAIR, "--trainpref", write_pair(folder / "train", lines), "--destdir", folder / "bin", *flags]


def prepared(folder, lines, layer, *flags, **files):
    """The layer's annotations, and each token's word in the first line."""
    syntax(*command(folder, lines, "--layers", layer, *flags, **files))
    syntax("check", folder / "bin")
    record = DataBin.prepared(folder / "bin").store("train", layer)[0]
    return read_layer(folder / "bin", "train", layer), record["token_words"].tolist()


@pytest.mark.parametrize(
    ("line", "words", "owners", "flags"),
    [
        ("Ann said &quot; go &quot;", "Ann|said|``|go|''", [0, 1, 2, 3, 4], ()),
        ("“ go ” , it ’s ‘ ok ’", "\"|go|\"|,|it|'s|`|ok|'", list(range(9)), ()),
        ("go — now – then", "go|--|now|--|then", [0, 1, 2, 3, 4], ()),
        ("1990–95 a - ( b — c", "1990-95|a|—|-LRB-|b|-|c", list(range(7)), ()),
        ("a well @-@ fed 1 @,@ 000", "a|well-fed|1,000", [0, 1, 1, 1, 2, 2, 2], ()),
        ("a well-fed and/or", "a|well|@-@|fed|and\\/or", [0, 1, 4], ()),
        ("▁caf <0xC3> <0xA9> ▁ <0xE7> <0x8C> <0xAB>", "café|猫", [0, 0, 0, 1, 1, 1, 1], PIECES),
        ("▁I ▁می ▁خوانم", "I|می\u200cخوانم", [0, 1, 1], PIECES),
        ("co\u00adop \u200e ends \ufeff", "coop|ends", [0, 1, 1, 1], ()),
        ("Ann  reads", "Ann| |reads", [0, 2], ()),
    ],
)
def test_other_spellings_align(tmp_path, line, words, owners, flags):
    (tree,), found = prepared(tmp_path, [line], "dependency", *flags, conllu=conllu(words))
    assert (tree.words, found) == (words.split("|"), owners)


def test_a_real_difference_is_refused_and_shows_what_is_invisible(tmp_path):
    error = syntax_error(*command(tmp_path, ["a c\u200bat"], "--layers", "dependency", conllu=conllu("a|cut")))
    assert '"cut" against "c<ZERO WIDTH SPACE>at"' in error


def test_byte_pieces_become_characters_on_both_sides():
    line = "▁caf <0xC3> <0xA9> ▁a <0x0A> b ▁ <0xC3>"
    assert split_sentence(line, "sentencepiece").words == ["café", "a<0x0A>b", "<0xC3>"]
    assert join_subwords(line, "sentencepiece") == "café a b <0xC3>"


def test_records_that_spell_one_line_are_joined_and_counted(tmp_path):
    lines, trees = ["a b c d", "e"], "(S (N a) (V b))\n(S (N c) (V d))\n(N e)\n"
    files = {"conllu": conllu("a|b", "c|d", "e"), "ptb": trees}
    report = syntax(*command(tmp_path, lines, "--layers", "dependency,constituency", **files))
    assert report.count("1 lines joined from several records") == 2
    assert [tree.heads for tree in read_layer(tmp_path / "bin", "train", "dependency")] == [[0, 1, 0, 3], [0]]
    joined = read_layer(tmp_path / "bin", "train", "constituency")[0]
    assert format_brackets(joined) == "(ROOT (S (N a) (V b)) (S (N c) (V d)))"


@pytest.mark.parametrize(
    ("records", "message"),
    [
        (["a|b", "e"], "is not the text of"),
        (["a|b", "c|d|e"], "is not the text of"),
        (["a|b", "c|d", "c|d", "e"], "is not the text of"),
        (["a|b", "c|d"], "too few sentences"),
        (["a|b", "c|d", "e", "f"], "one too many"),
    ],
)
def test_a_missing_or_extra_record_is_refused(tmp_path, records, message):
    assert message in syntax_error(
        *command(tmp_path, ["a b c d", "e"], "--layers", "dependency", conllu=conllu(*records))
    )


@pytest.mark.parametrize("gold", ["2\t2\tSBJ\tSBJ", "_\t2\t_\tSBJ"])
def test_conll_2009(tmp_path, gold):
    rows = f"1\tcats\tcat\tcat\tN\tN\t_\t_\t{gold}\t_\t_\tA0\n"
    rows += "2\tnap\tnap\tnap\tV\tV\t_\t_\t0\t0\tROOT\tROOT\tY\tnap.01\t_\n"
    (tree,), _ = prepared(tmp_path, ["cats nap"], "dependency", conll=rows)
    assert (tree.heads, tree.relations) == ([2, 0], ["SBJ", "ROOT"])


@pytest.mark.parametrize(
    "files",
    [
        {"ptb": "(S1 (S (N cats) (V nap)))"},
        {"forest": "sentence :\ncats nap\nN[0,0] => cats ||| 0\nV[1,1] => nap ||| 0\nS[0,1] => N[0,0] V[1,1] ||| 0\n"},
    ],
)
def test_other_tools_roots_and_headers(tmp_path, files):
    (tree,), _ = prepared(tmp_path, ["cats nap"], "constituency", **files)
    assert format_brackets(tree) == "(ROOT (S (N cats) (V nap)))"


def test_carriage_returns_alone_are_named(tmp_path, dependency_parser, data_bin, checkpoint):
    for split in ("train", "valid", "test"):
        for language in ("en", "xx"):
            (tmp_path / f"{split}.{language}").write_bytes(b"the dog\ra cat\r")
    syntax("export", data_bin, "--path", checkpoint("lstm_baseline"), "--out", tmp_path / "model")
    for args in (["parse", "--parser", dependency_parser, "--format", "conllu"], ["translate", tmp_path / "model"]):
        assert "test.en:1: its lines end in a carriage return alone" in syntax_error(*args, tmp_path / "test.en")
    preprocess = ["preprocess", "own", "--local", tmp_path, *PAIR, "--out", tmp_path / "out"]
    assert "carriage return alone" in syntax_error(*preprocess)


@pytest.mark.parametrize(
    ("tags", "flags"),
    [([">>fr<<"], ()), (["<BT>", "<2en>"], ()), (["__fr__"], ()), (["[news]"], ("--tag-pattern", r"(?i)\[[A-Z]+\]"))],
)
def test_tags_are_tokens_that_hang_from_the_root(tmp_path, dependency_parser, constituency_parser, tags, flags):
    plain = "the dog sees a cat ."
    parsers = ["--dependency-parser", dependency_parser, "--constituency-parser", constituency_parser]
    syntax(*command(tmp_path, [" ".join([*tags, plain]), plain, " ".join(tags)], *parsers, *flags))
    syntax("check", tmp_path / "bin")
    count = len(tags)
    tagged, untagged, alone = read_layer(tmp_path / "bin", "train", "dependency")
    assert tagged.heads == [0] * count + [head and head + count for head in untagged.heads] and alone.words == tags
    tagged, untagged, _ = read_layer(tmp_path / "bin", "train", "states")
    np.testing.assert_allclose(tagged, [*[untagged[-1]] * count, *untagged], atol=1e-3)
    tagged, untagged, _ = map(format_brackets, read_layer(tmp_path / "bin", "train", "constituency"))
    assert tagged == untagged.replace("(ROOT ", "(ROOT " + "".join(f"(tag {tag}) " for tag in tags))


def test_annotation_may_have_the_tags_or_leave_them_out(tmp_path):
    trees, _ = prepared(tmp_path, ["<BT> a b", "<BT> c d"], "dependency", conllu=conllu("a|b", "<BT>|c|d"))
    assert [(tree.words[0], tree.heads) for tree in trees] == [("<BT>", [0, 0, 2]), ("<BT>", [0, 1, 1])]


def test_tagged_raw_text_translates_alike_by_every_way(tmp_path, raw_corpus, dependency_parser):
    raw, pieces = lines_of(raw_corpus / "train.raw"), lines_of(raw_corpus / "train.en")
    tags = [">>fr<< <BT> ", ">>de<< ", ""] * 4
    lines, data = list(map(str.__add__, tags, pieces)), tmp_path / "bin"
    syntax(*command(tmp_path, lines, *PIECES, "--dependency-parser", dependency_parser))
    assert read_layer(data, "train", "dependency")[0].words[:2] == [">>fr<<<BT>", raw[0].split()[0]]
    model = train(data, "lstm_sawr_small", tmp_path, "--valid-subset", "train", updates=60, dim=32)
    stored = generate(data, model, "--gen-subset", "train")
    live = generate(data, model, "--gen-subset", "train", "--model-overrides", "{'live_parser': True}")
    for output in (live, interactive(data, model, tmp_path / "train.en")):
        assert scores(output) == pytest.approx(scores(stored), abs=1e-3)
    syntax("export", data, "--path", model, "--out", tmp_path / "model", "--sentencepiece-model", raw_corpus / "pieces")
    found = fairseq_syntax.load(tmp_path / "model").search(map(str.__add__, tags, raw), max_len_b=30)
    assert [" ".join(best.source_tokens) for (best,) in found] == lines
    assert [best.text for (best,) in found] == translations(stored)


def test_raw_sentencepiece_text_gets_the_trees_of_tokenized_text(raw_flags, data_bin, dependency_parser, tmp_path):
    log = syntax_log("prepare", *raw_flags, "--dependency-parser", dependency_parser, "--destdir", tmp_path)
    assert "looks untokenized" in log and "words from spacy" in log
    assert read_layer(tmp_path, "test", "dependency") == read_layer(data_bin, "test", "dependency")


@pytest.mark.parametrize(
    ("language", "line", "words"),
    [
        ("zh", "我们明天去北京看朋友。", "我们 明天 去 北京 看 朋友 。"),
        ("ja", "私は毎日学校へ行く。", "私 は 毎日 学校 へ 行く 。"),
    ],
)
def test_text_without_spaces_is_cut_into_words(tmp_path, dependency_parser, language, line, words):
    write_lines(tmp_path / f"train.{language}", [f"▁{line[:3]} {line[3:6]} {line[6:]}"])
    flags = ["-s", language, "-t", "xx", "--only-source", "--trainpref", tmp_path / "train", *PIECES]
    syntax("prepare", *flags, "--dependency-parser", dependency_parser, "--destdir", tmp_path / "bin")
    assert read_layer(tmp_path / "bin", "train", "dependency")[0].words == words.split()
    syntax("check", tmp_path / "bin")


def test_without_a_tokenizer_raw_text_gets_a_warning(raw_flags, raw_corpus, dependency_parser, tmp_path, monkeypatch):
    parse = ["parse", "--parser", dependency_parser, "--format", "conllu", raw_corpus / "test.raw"]
    assert "has no tokenizer" in syntax_log(*parse) and "\tcamera.\t" in syntax(*parse)
    assert "untokenized" not in syntax_log(*parse, "--tokenizer", "none")
    assert "\tcamera\t" in syntax(*parse, "--tokenizer", "moses", "-s", "en")
    assert "--source-lang" in syntax_error(*parse, "--tokenizer", "moses")
    for module in ("spacy", "sacremoses"):
        monkeypatch.setitem(sys.modules, module, None)
    prepare = ["prepare", *raw_flags, "--dependency-parser", dependency_parser, "--destdir", tmp_path]
    assert "has no tokenizer" in syntax_log(*prepare)
    assert "pip install" in syntax_error(*prepare, "--tokenizer", "moses")


def test_a_data_bin_keeps_its_words_until_it_is_told(raw_flags, dependency_parser, untrained_parser, tmp_path):
    def last_word(folder, layer):
        return read_layer(tmp_path / folder, "test", layer)[0].words[-1]

    data, parser = ["--destdir", tmp_path / "bin"], ["--dependency-parser", dependency_parser]
    syntax("prepare", *raw_flags, *data, *parser, "--tokenizer", "none")  # as released data-bins are
    syntax("prepare", *raw_flags, *data, *parser)
    syntax("prepare", *data, "--layers", "dependency:control", "--dependency-parser", untrained_parser)
    syntax("prepare", *raw_flags, "--like", tmp_path / "bin", "--destdir", tmp_path / "like")
    assert {
        last_word(folder, layer) for folder in ("bin", "like") for layer in ("dependency", "dependency:control")
    } == {"camera."}
    assert "made again" in syntax_log("prepare", *data, *parser, "--tokenizer", "moses")
    assert last_word("bin", "dependency") == "."
    with pytest.raises(InputError, match="other tags or tokenizers"):
        make_model(make_task(f"{tmp_path / 'bin'}:{tmp_path / 'like'}"), "lstm_sawr")


def test_a_tokenizer_that_changes_the_text_is_not_believed():
    cutter = WordCutter(
        tokenize=lambda texts: [text.replace("cat", "dog").replace(".", " .").split() for text in texts]
    )
    assert [line.words for line in cutter.cut(list(map(split_sentence, ["a cat.", "", "a fox."])))] == [
        ["a", "cat."],
        [],
        ["a", "fox", "."],
    ]


def test_a_target_in_byte_pieces_comes_out_as_text(tmp_path):
    encode = write_sentencepiece(tmp_path / "pieces", ["a cafe"], byte_fallback=True, vocab_size=270)
    write_lines(tmp_path / "train.en", ["▁coffee"])
    write_lines(tmp_path / "train.xx", [encode("café")])
    flags = ["--trainpref", tmp_path / "train", "--validpref", tmp_path / "train", "--layers", "words", *PIECES]
    syntax("prepare", *PAIR, *flags, "--destdir", tmp_path / "bin")
    model = train(tmp_path / "bin", "lstm_baseline_small", tmp_path, updates=100, dim=48)
    syntax("export", tmp_path / "bin", "--path", model, "--out", tmp_path / "model")
    ((best,),) = fairseq_syntax.load(tmp_path / "model").search(["▁coffee"], beam=1)
    assert best.text == "café" and "<0xC3>" in best.tokens


@pytest.mark.parametrize(
    ("untokenized", "tokenized"),
    [
        ("वह घर जाता है।", "वह घर जाता है ।"),
        ("یہ کتاب ہے۔", "یہ کتاب ہے ۔"),
        ("அவன் வந்தான்.", "அவன் வந்தான் ."),
        ("เขาเป็นเพื่อนของฉันมานานแล้ว", "เขา เป็น เพื่อน ของ ฉัน"),
        ('He said "no".', "Mr. Li said &quot; no &quot; in the U.S."),
        ("Not (yet)", "Not ( yet ) ?! 1,000 ..."),
    ],
)
def test_untokenized_text_is_told_from_tokenized(untokenized, tokenized):
    assert [looks_untokenized([split_sentence(line)]) for line in (untokenized, tokenized)] == [True, False]


def test_an_invisible_record_stays_with_its_line(tmp_path):
    records = conllu("Hello|.", "\u200b", "Bye|.")
    stray = command(tmp_path, ["Hello .", "Bye ."], "--layers", "dependency", conllu=records)
    assert 'spells only "<ZERO WIDTH SPACE>"' in syntax_error(*stray)
    trees, _ = prepared(tmp_path, ["Hello . \u200b", "Bye ."], "dependency")
    assert [tree.words for tree in trees] == [["Hello", ".", "\u200b"], ["Bye", "."]]


def test_a_data_bin_of_version_1_keeps_its_spellings(tmp_path):
    old = shutil.copytree(Path(__file__).parents[1] / "stored/1/bin", tmp_path / "old")
    text = write_pair(tmp_path / "new", ["a well @-@ fed dog"])
    syntax("prepare", *PAIR, "--testpref", text, "--destdir", old)
    syntax("prepare", "--like", old, "--testpref", text, "--destdir", tmp_path / "like")
    syntax(
        *command(
            tmp_path,
            ["a well @-@ fed dog"],
            "--dependency-parser",
            old / "syntax/parsers" / Manifest.load(old).parsers["dependency"],
        )
    )
    found = [
        read_layer(tmp_path / name, split, "dependency")[0].words[2]
        for name, split in (("old", "test"), ("like", "test"), ("bin", "train"))
    ]
    assert found == ["@-@", "@-@", "-"] and json.loads(Manifest.path(old).read_text())["format_version"] == 3


def test_a_checkpoint_knows_its_parsers_tokenizer(raw_flags, dependency_parser, tmp_path):
    for name in ("moses", "none"):
        syntax(
            "prepare",
            *raw_flags,
            "--dependency-parser",
            dependency_parser,
            "--tokenizer",
            name,
            "--destdir",
            tmp_path / name,
        )
    for trained, used in (("moses", "moses"), ("moses", "none"), ("none", "moses")):
        models = [make_model(make_task(tmp_path / name), "lstm_sawr") for name in (trained, used)]
        with mock.patch.object(provenance.logger, "warning") as warning:
            models[1].load_state_dict(models[0].state_dict())
        assert [call.args[-1] for call in warning.call_args_list] == [trained] * (trained != used)


def test_a_parser_does_not_learn_from_the_tags_that_parse_wrote(tmp_path, dependency_parser):
    text = write_lines(tmp_path / "text", [">>fr<< the dog sees a cat .", "the dog sees a cat ."])
    (tmp_path / "trees.conllu").write_text(syntax("parse", "--parser", dependency_parser, "--format", "conllu", text))
    for kind in ("dependency", "constituency"):
        tagged, plain = read_treebanks(kind, [tmp_path / "trees.conllu"])
        assert tagged == plain


def test_decomposed_accents_and_an_ascii_locale_change_nothing(dependency_parser):
    flags = ["--parser", dependency_parser, "--format", "conllu", "--tokenizer", "moses", "-s", "en"]
    ascii_locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    result = shell("fairseq-syntax", "parse", *flags, input="a cafe\u0301.\na caf\u00e9.\n", env=ascii_locale)
    decomposed, composed = (record.partition("\n")[2] for record in result.stdout.strip().split("\n\n"))
    assert decomposed == composed and "\tcaf\u00e9\t" in composed
