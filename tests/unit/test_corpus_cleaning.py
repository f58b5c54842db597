"""Which pairs `preprocess` trains on: the sets that it cuts off, repeats, lengths and further corpora."""

import argparse
import json
from pathlib import Path

import pytest
from places import EN_JA

from fairseq_syntax.corpus.inputs import MoreData, more_data
from fairseq_syntax.corpus.text.pipeline import load_pipelines
from fairseq_syntax.syntax.tree_files.formats import read_phrases

EN_DE = ["own", "-s", "en", "-t", "de"]
WORDS = [*EN_DE, "--tokenized"]
PAIRS = [(f"Line {n} .", f"Zeile {n} .") for n in range(100)]
SPLITS = ("train", "valid", "test")


def write(place, stem, pairs, languages=("en", "de")):
    for side, language in enumerate(languages):
        place.write(f"{stem}.{language}", "".join(pair[side] + "\n" for pair in pairs))


def write_splits(place, train, languages=("en", "de")):
    for split, pairs in zip(SPLITS, (train, [("For dev .", "Dev .")], [("For test .", "Test .")]), strict=True):
        write(place, split, pairs, languages)


def run(place, *flags):
    """Return the pairs of each split."""
    place.out = place.out.with_name(place.out.name + "x")
    place.report = place.run(*flags).splitlines()
    return {split: list(zip(place.read(f"{split}.en"), place.read(f"{split}.de"), strict=True)) for split in SPLITS}


def counts(place):
    return json.loads((place.out / "counts.json").read_text(encoding="utf-8"))


def test_valid_and_test_are_cut_off_alike_in_every_run(place):
    write(place, "train", PAIRS)
    first = run(place, *WORDS)
    assert [len(first[split]) for split in SPLITS] == [90, 5, 5] and sorted(sum(first.values(), [])) == sorted(PAIRS)
    assert [target for _, target in first["test"]] == place.read("test.ref0")
    assert counts(place)["test"] == {"kept": 5, "dropped": {}, "also_in_train": 0, "cut_off": True}
    write(place, "more/a", [("New .", first["test"][0][1]), ("Other .", "Anders .")])
    reverse = ["own", "-s", "de", "-t", "en", "--tokenized"]
    for flags in (reverse, [*WORDS, "--sample", 7], [*WORDS, "--keep-repeats", "--more-data", place.local / "more"]):
        other = run(place, *flags)
        assert (other["valid"], other["test"]) == (first["valid"], first["test"])
        assert len(other["train"]) == (7 if 7 in flags else 90 + ("--more-data" in flags))


@pytest.mark.parametrize("flags", [[], ["--keep-repeats"]])
def test_no_side_that_is_cut_off_stays_in_training(place, flags):
    others = [(source.upper(), f"Anders {n} .") for n, (source, _) in enumerate(PAIRS)]
    write(place, "corpus", [*PAIRS, *others, *((f"Other {n} .", target) for n, (_, target) in enumerate(PAIRS))] * 2)
    found = run(place, *WORDS, "--held-out", 10, *flags)
    train, valid, test = ({side.lower() for pair in found[split] for side in pair} for split in SPLITS)
    assert len(valid) == len(test) == 20 and not (train & valid or train & test or valid & test)
    assert counts(place)["train"]["dropped"]["with a side that was cut off for valid or test"] >= 60


def test_only_the_missing_set_is_cut_off_and_from_sound_pairs(place):
    write(place, "train", [("", "Leer"), ("Same", "same"), ("A", "b " * 20), *PAIRS[:5], ("Shared", "Zeile 0 .")])
    write(place, "test", PAIRS[1:2])
    found = run(place, *WORDS, "--held-out", 3, "--max-ratio", 20)
    assert (found["valid"], found["test"]) == (PAIRS[2:5], PAIRS[1:2])


def test_a_corpus_that_is_too_small_to_cut_is_refused(place):
    write(place, "train", [])
    assert "local has no pairs to train on" in place.error(*WORDS)
    write(place, "train", [(source, "") for source, _ in PAIRS])
    assert "every pair of the corpus has an empty side" in place.error(*WORDS)
    write(place, "train", PAIRS)
    assert "has 100 different pairs, too few to cut off 50 for valid and for test" in place.error(
        *WORDS, "--held-out", 50
    )


def write_trees(place, name, pairs):
    place.write(name, "".join(f"(S {' '.join(f'(N {word})' for word in source.split())})\n" for source, _ in pairs))


def test_annotation_follows_its_lines_into_each_set(place):
    for stem, pairs in (("corpus", PAIRS[:40] * 2), ("more/a", PAIRS[30:50])):
        write(place, stem, pairs)
    write_trees(place, "corpus.en.ptb", PAIRS[:40] * 2)
    flags = [*WORDS, "--more-data", f"{place.local}/more:BT", "--sample", 60]
    assert "a.en.ptb: no such file, though" in place.error(*flags)
    write_trees(place, "more/a.en.ptb", PAIRS[30:50])
    for split, pairs in run(place, *flags).items():
        trees = [" ".join(tree.words) for _, tree in read_phrases(place.out / f"{split}.en.ptb")]
        assert trees == [source.removeprefix("<BT> ") for source, _ in pairs]


def test_repeats_are_dropped_and_counted_unless_they_are_asked_for(place):
    odd = [PAIRS[0], ("LINE 0.", "Zeile 0 ."), ("Berlin", "Berlin"), ("for  test .", "A ."), ("<BT> For dev .", "B .")]
    write_splits(place, [*PAIRS[:2], ("Line 0 .", "Reihe 0 ."), *odd])
    assert run(place, *WORDS)["train"] == [*PAIRS[:2], ("Line 0 .", "Reihe 0 .")]
    dropped = {"repeated": 2, "untranslated": 1, "with a source that is in valid or test": 2}
    assert counts(place)["train"] == {"kept": 3, "dropped": dropped, "also_in_train": 0}
    assert len(run(place, *WORDS, "--keep-repeats")["train"]) == 8


def test_a_known_corpus_stays_as_published(place):
    write_splits(place, [("a", "b"), ("a", "b"), ("c", "c"), ("For test .", "d"), *[("e e e", "f")] * 3], ("en", "ja"))
    assert place.run("tanaka", *EN_JA, "--max-length", 3).startswith("train: 7 pairs\n")
    place.out = place.out.with_name("shorter")
    assert place.run("tanaka", *EN_JA, "--max-length", 2).startswith("train: 3 pairs, dropped 4 over 2 words\n")
    assert "loses over a fifth" in place.log


@pytest.mark.parametrize(
    ("pair", "rule", "flag"),
    [
        (("a " * 151, "b " * 151), "2 over 150 words", "--max-length"),
        (("a", "b " * 10), "2 with one side over 9 times the other", "--max-ratio"),
    ],
)
def test_losing_over_a_fifth_for_lengths_is_an_error(place, pair, rule, flag):
    write_splits(place, [*PAIRS[:7], pair, pair])
    assert f"loses over a fifth of its 9 training pairs: {rule}" in (message := place.error(*WORDS)) and flag in message
    write_splits(place, [*PAIRS[:8], pair, pair])
    assert len(run(place, *WORDS)["train"]) == 8


LONG = "On that day the old man went to the temple , and he prayed there ."
JAPANESE = "その日に老人は寺へ行ってそこで祈った。"


@pytest.mark.parametrize("flags", [[], ["--subwords", "bpe", "--target-tokenizer", "none"]])
@pytest.mark.parametrize(("code", "line"), [("ja", JAPANESE), ("th", "วันนั้นชายชราไปที่วัดและสวดมนต์ที่นั่น")])
def test_a_script_without_spaces_keeps_its_pairs(place, code, line, flags):
    write_splits(place, [(LONG, line)], ("en", code))
    assert place.run("own", "-s", "en", "-t", code, *flags).startswith("train: 1 pairs\n")


def test_raw_text_is_no_copy_of_a_tokenized_corpus(place):
    write_splits(place, [(LONG, JAPANESE), *[("Hello .", "こんにちは。")] * 9], ("en", "ja"))
    assert "has no spaces between its words, but tanaka comes tokenized" in place.error("tanaka", *EN_JA)


def test_more_data_is_tagged_cleaned_and_counted_by_corpus(place):
    write_splits(place, [("Hi, Ann.", "Hallo, Ann.")])
    place.write("more/bt.tsv", "Hi, Ann.\tHallo, Ann.\nFor dev .\tA.\n\tLeer.\nMade up.\tErfunden.\n")
    place.write("more/web.jsonl", '{"en": "Found.", "de": "Gefunden."}\n{"en": "Made up.", "de": "Erfunden."}\n')
    place.write("more/plain.csv", "en,de\nPlain.,Schlicht.\n")
    more = [f"--more-data={place.local}/more/{name}" for name in ("bt.tsv:BT", "web.jsonl:Web", "plain.csv")]
    found = run(place, *EN_DE, "--subwords", "bpe", "--lowercase", *more)
    assert [source for source, _ in found["train"]] == ["hi , ann .", "<BT> made up .", "<Web> found .", "plain ."]
    assert place.read("raw/train.en") == ["Hi, Ann.", "<BT> Made up.", "<Web> Found.", "Plain."]
    assert place.read("raw/train.de") == ["Hallo, Ann.", "Erfunden.", "Gefunden.", "Schlicht."]
    assert place.report[3] == "  from web.jsonl as <Web>: 1 pairs, dropped 1 repeated"
    train = counts(place)["train"]
    assert (train["kept"], [sum(corpus["dropped"].values()) for corpus in train["corpora"]]) == (4, [0, 3, 1, 0])
    assert load_pipelines(place.out / "text.json")[0].words("<Web> Hi.") == ["<Web>", "hi", "."]


def test_raw_lines_are_written_only_for_text_that_came_raw(place):
    write_splits(place, PAIRS)
    place.write("test.de.1", "Don't, Ann.\n")
    run(place, *EN_DE, "--subwords", "bpe", "--lowercase")
    assert (place.read("raw/test.ref0"), place.read("raw/test.ref1")) == (["Test ."], ["Don't, Ann."])
    run(place, *WORDS)
    assert not (place.out / "raw").exists()


@pytest.mark.parametrize(
    ("text", "path", "tag"),
    [
        ("a.tsv", "a.tsv", None),
        ("a.tsv:BT", "a.tsv", "<BT>"),
        ("a.tsv:<BT>", "a.tsv", "<BT>"),
        ("a:b.tsv:>>fr<<", "a:b.tsv", ">>fr<<"),
        ("12:30/a.tsv", "12:30/a.tsv", None),
    ],
)
def test_the_value_of_more_data(text, path, tag):
    assert more_data(text) == MoreData(Path(path), tag) == more_data(str(more_data(text)))


@pytest.mark.parametrize("text", ["a.tsv:", "a.tsv:two words", "a.tsv:unk", "a.tsv:a@@"])
def test_a_tag_that_would_not_stay_a_token_is_refused(text):
    with pytest.raises(argparse.ArgumentTypeError):
        more_data(text)
