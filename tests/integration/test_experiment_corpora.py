"""How an experiment takes a pair, a corpus and other systems' translations, with programs that record their calls."""

import shlex
import subprocess
from pathlib import Path

import pytest
from experiments import empty_corpus
from helpers import syntax, write_lines

from fairseq_syntax.cli.main import argument_parser
from fairseq_syntax.corpus.text.pipeline import Pipeline, save_pipelines

BASELINE = ["--methods", "baseline"]


@pytest.fixture
def opus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for language in ("en", "sw"):
        (tmp_path / f"Books.en-sw.{language}").write_text(f"{language}\n")
    (tmp_path / "theirs").write_text("a\n")
    return ["en-sw", "--data", "Books.en-sw.en", *BASELINE]


def test_any_pair_gets_subwords_on_both_sides_and_scores_on_plain_text(recorded, opus):
    recorded.run(*opus)
    assert recorded.having("preprocess own ", "--source-lang en --target-lang sw ", "--subwords sentencepiece")
    assert recorded.having("-name lstm_small") and len(recorded.having("fairseq-syntax plain ", "/text.json")) == 3
    (call,) = recorded.having(" compare ", "--split valid")
    assert "/raw/valid.ref0 " in call and "--target-lang sw " in call and "--tokenize" not in call
    assert "--metrics bleu,chrf,ribes,exact " in call
    assert (recorded.folder / "work/en-sw/own-small/lstm/baseline/seed1/test-a.txt").is_file()


def test_codes_with_a_hyphen_need_no_pair(recorded, tmp_path):
    (tmp_path / "corpus.tsv").touch()
    recorded.run("--source", "pt-BR", "--target", "zh_CN", "--data", tmp_path / "corpus.tsv", *BASELINE)
    assert recorded.having("--source-lang pt-BR --target-lang zh_CN ", "/work/pt-BR-zh_CN/own-small/")


def test_the_file_that_was_not_named_counts_too(recorded, opus, tmp_path):
    (tmp_path / "back.en").write_text("en\n")
    (tmp_path / "back.sw").write_text("sw\n")
    options = [*opus, "--more-data", "back:BT", "--until", "data"]
    assert recorded.run(*options) == ["data"] and recorded.having(f"--more-data {tmp_path}/back:<BT>")
    assert not recorded.run(*options)
    for name in ("Books.en-sw.sw", "back.sw"):
        (tmp_path / name).write_text("changed\n")
        assert recorded.run(*options) == ["data"]
    assert recorded.run(*opus, "--more-data", "back:other", "--until", "data") == ["data"]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--subwords", "bpe"], "--subwords bpe --target-vocabulary-size 4000 "),
        (["--tokenized"], "--tokenized --subwords bpe --target-vocabulary-size 4000 "),
        (
            ["--subwords", "bpe", "--vocabulary-size", 99],
            "bpe --source-vocabulary-size 99 --target-vocabulary-size 99 ",
        ),
        (["--preprocess", "--target-merges=7"], "--subwords bpe --target-merges 7 "),
        (["--held-out", 5, "--keep-repeats", "--lowercase"], "--held-out 5 --keep-repeats --lowercase "),
    ],
)
def test_wishes_for_the_text_reach_preprocess(recorded, opus, flags, expected):
    recorded.run(*opus, *flags, "--until", "data")
    (call,) = recorded.having(expected)
    assert "bpe" not in expected or call.count("-vocabulary-size") == expected.count("-vocabulary-size")


def test_tokenized_text_and_the_papers_recipes_are_scored_on_tokens(recorded, opus, tmp_path):
    recorded.run(*opus, "--tokenized", "--dev-only")
    assert recorded.having(" compare ", "--tokenize none") and not recorded.having("/raw/")
    paper = ["zh-en", "--size", "paper", "--data", empty_corpus(tmp_path / "ldc"), *BASELINE, "--dev-only"]
    recorded.run(*paper)
    assert recorded.having(" compare ", "--multi-bleu") and not recorded.having(" compare ", "/raw/")
    assert "Give --bleu-tokenizer 13a" in recorded.run(*paper, "--outside", "theirs=theirs", status=1)
    recorded.run(*paper, "--outside", "theirs=theirs", "--bleu-tokenizer", "13a")
    assert recorded.having(" compare ", "/raw/valid.ref0", "--tokenize 13a") and not recorded.having("--multi-bleu")


def test_an_outside_system_comes_last_and_its_length_is_checked_before_training(recorded, opus, tmp_path):
    (tmp_path / "long").write_text("a\nb\n")
    options = [*opus, "--dev-only", "--outside"]
    assert f"{tmp_path}/long has 2 lines, but " in recorded.run(*options, "theirs=long", status=1)
    assert not recorded.having("fairseq-hydra-train")
    (tmp_path / "theirs").write_text("a\n\n\n")
    recorded.run(*options, "theirs=theirs")
    assert f"/translations.out theirs={tmp_path}/theirs " in recorded.having(" compare ")[0]


def test_a_table_that_is_renamed_to_say_its_order_is_read_again(recorded, tmp_path):
    for name in ("corpus.tsv", "corpus.sw-en.tsv"):
        (tmp_path / name).write_text("mbwa\tdog\n")
        assert recorded.run("en-sw", "--data", tmp_path / name, *BASELINE, "--until", "data") == ["data"]


def test_text_that_no_tokenizer_has_cut_is_scored_as_plain_text_at_any_size(recorded, tmp_path):
    paper = ["en-ja", "--size", "paper", "--data", empty_corpus(tmp_path / "aspec"), *BASELINE, "--dev-only"]
    recorded.run(*paper, "--subwords", "sentencepiece")
    assert recorded.having(" compare ", "/raw/valid.ref0", "--target-lang ja") and not recorded.having("--multi-bleu")


def test_a_chosen_vocabulary_is_not_cut_back_by_the_dictionary(recorded, opus):
    recorded.run(*opus, "--size", "paper", "--subwords", "bpe", "--vocabulary-size", 60000, "--until", "prepare")
    assert recorded.having(" prepare ") and not recorded.having("--nwords")


def test_what_could_not_be_scored_fairly_is_refused_before_training(recorded, opus, tmp_path):
    data = empty_corpus(tmp_path / "data")
    options = ["en-de", "--data", data, *BASELINE, "--dev-only", "--tokenized", "--lowercase"]
    (data / "valid").write_text("der hund läuft .")
    (tmp_path / "theirs").write_text("Der Hund läuft.")
    assert "is plain text, but this corpus came tokenized" in recorded.run(*options, "--outside=a=theirs", status=1)
    (tmp_path / "theirs").write_text("Der Hund läuft .")
    recorded.run(*options, "--outside=a=theirs")
    assert recorded.having(" compare ", "--tokenize none --lowercase")
    (data / "valid").write_text("wort " * 320)
    assert "valid.ref0:1: this line" in recorded.run(*options, "--metrics", "bleu,ter", status=1)
    assert len(recorded.calls) == 1


def test_the_statistical_systems_words_are_detokenized_like_any_models(opus, tmp_path):
    options = [*opus, "--methods", "forest_to_string", "--treebanks", "ewt", "--subwords", "bpe", "--dev-only"]
    lines = syntax("experiment", *options, "--dry-run").splitlines()
    marking, plain = (next(line for line in lines if line.startswith(word)) for word in ("awk", "fairseq-syntax plain"))
    words, output = Path(shlex.split(marking)[2]), Path(shlex.split(plain)[2])
    words.parent.mkdir(parents=True)
    write_lines(words, ["Ndiyo , bwana .", ""])
    subprocess.run(["sh", "-c", marking], check=True)
    save_pipelines(tmp_path / "text.json", Pipeline("en", "moses"), Pipeline("sw", "moses"))
    assert syntax("plain", output, "--text", tmp_path / "text.json") == "Ndiyo, bwana.\n\n"


def test_the_test_sets_of_a_fetched_corpus_are_counted_once_it_is_there(recorded, opus):
    options = ["en-vi", *BASELINE, "--outside"]
    assert "for each of valid, test-a, test-b" in recorded.run(*options, "theirs=theirs,theirs", status=1)
    assert len(recorded.calls) == 1
    recorded.run(*options, "theirs=theirs,theirs,theirs", "--work", "other")
    assert len(recorded.having(" compare ", " theirs=")) == 3


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--data", "theirs"], "theirs: its ending names no known format"),
        (["--data", "nowhere.tsv"], "nowhere.tsv: no such file"),
        (["--more-data", "nowhere.tsv"], "nowhere.tsv: no such file"),
        (["--corpus", "tanakka"], 'there is no corpus "tanakka"'),
        (["--corpus", "tanaka"], "--data is your copy of tanaka"),
        (["--target", "en"], "give two different languages"),
        (["--metrics="], "--metrics is empty"),
        (["--bleu-tokenizer", "intl", "--compare", "--multi-bleu"], "Leave out --bleu-tokenizer"),
        (["--bleu-tokenizer", "moses"], '"moses" is no tokenizer'),
        (["--compare", "--metrics=comet"], '"comet" is no metric'),
        (["--subword-model", "theirs"], "this is no pair of subwords"),
        (["--subword-model", "none", "--vocabulary-size", 9], "Leave out --vocabulary-size"),
        (["--outside", "theirs=theirs"], "needs one file for each of valid, test, in this order"),
        (["--outside", "theirs=theirs,nowhere"], "nowhere: no such file"),
        (["--outside", "baseline=theirs,theirs"], 'has a system "baseline" already'),
        (["--outside", "a=theirs,theirs", "--outside", "a=theirs,theirs"], 'names "a" twice'),
    ],
)
def test_a_wrong_value_is_refused_before_any_work(recorded, opus, flags, message):
    assert message in recorded.run(*opus, *flags, status=1) and not recorded.calls


@pytest.mark.parametrize(
    ("pair", "message"),
    [("en-sw", "name your corpus with --data"), ("pt-BR-en", "--source pt-BR --target en"), ("own", "name the langu")],
)
def test_a_pair_that_cannot_run_says_what_it_lacks(recorded, pair, message):
    assert message in recorded.run(pair, status=1)


def test_the_help_starts_with_the_few_flags_that_most_need(capsys):
    with pytest.raises(SystemExit):
        argument_parser(["experiment"]).parse_args(["experiment", "--help"])
    first = capsys.readouterr().out.split("\n\n")[3]
    assert first.startswith("what most experiments need:") and first.count("\n  --") == 12


@pytest.mark.parametrize("code", ["ja", "jpn_Jpan"])
def test_a_side_that_comes_tokenized_has_no_raw_references_under_any_of_its_codes(recorded, code):
    recorded.run("en-ja", "--corpus", "tanaka_full", "--target", code, *BASELINE, "--dev-only")
    (call,) = recorded.having("fairseq-syntax compare ")
    assert "--tokenize none" in call and "/raw/valid.ref0" not in call
