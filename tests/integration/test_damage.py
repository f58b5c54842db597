"""Data-bins that were damaged, or changed behind their layers, and `check`."""

import json
import shutil

import numpy as np
import pytest
from helpers import (
    AWKWARD,
    PAIR,
    contents,
    fairseq,
    follow_advice,
    make_model,
    make_task,
    run_syntax,
    syntax,
    write_pair,
)

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.storage import fingerprint_files
from fairseq_syntax.syntax.data_bin.layer_files import store_files
from fairseq_syntax.syntax.data_bin.reading import DataBin


@pytest.fixture
def folder(data_bin, tmp_path):
    return shutil.copytree(data_bin, tmp_path / "bin")


def check_error(folder):
    status, _, log = run_syntax(["check", folder])
    assert status == 1
    return log.splitlines()[-1]


def training_error(folder):
    with pytest.raises(InputError) as error:
        task = make_task(folder)
        make_model(task, "lstm_sawr")
        task.load_dataset("valid")
    return str(error.value)


def truncate(path):
    path.write_bytes(path.read_bytes()[:-2])


def swap_lines(path):
    first, second, *rest = path.read_text().splitlines(keepends=True)
    path.write_text("".join([second, first, *rest]))


def raise_version(path):
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))


def test_check_passes_a_whole_data_bin(data_bin):
    layers = "words, states, dependency, constituency, forest"
    sizes = {"train": 12, "valid": 6, "test": 9}
    assert syntax("check", data_bin).splitlines() == [
        f"{split}: all {size} sentences are right in {layers}" for split, size in sizes.items()
    ]


def test_check_passes_annotation_with_other_words_than_the_text(tmp_path):
    prefix = write_pair(tmp_path / "train", (AWKWARD / "trees.en").read_text().splitlines())
    shutil.copy(AWKWARD / "trees.conllu", tmp_path / "train.en.conllu")
    syntax("prepare", *PAIR, "--trainpref", prefix, "--layers", "dependency", "--destdir", tmp_path / "bin")
    assert "all 4 sentences are right" in syntax("check", tmp_path / "bin")


@pytest.mark.parametrize(
    ("pattern", "damage", "cause"),
    [
        ("syntax/splits/valid/states-*/states.bin", truncate, "bytes, not"),
        ("syntax/splits/valid/states-*/token_words.idx", truncate, "bytes, not"),
        ("syntax/splits/valid/states-*/words.bin", lambda path: path.unlink(), "is missing"),
        ("valid.en-xx.en.bin", truncate, "Copy it again"),
        ("valid.en-xx.xx.bin", truncate, "binarize this text again"),
        ("valid.en-xx.xx.idx", truncate, "is damaged"),
        ("valid.en-xx.xx.idx", lambda path: path.write_bytes(b""), "is damaged"),
        ("dict.en.txt", swap_lines, "changed after they were made"),
        ("dict.xx.txt", swap_lines, "is not the dictionary that"),
        ("dict.xx.txt", lambda path: path.write_text("a word\n"), "dictionary"),
        ("syntax/manifest.json", truncate, "is damaged"),
        ("syntax/manifest.json", raise_version, "Upgrade fairseq-syntax"),
    ],
)
def test_training_and_check_name_the_file(folder, pattern, damage, cause):
    (path,) = folder.glob(pattern)
    damage(path)
    for message in (training_error(folder), check_error(folder)):
        assert path.name in message and cause in message


@pytest.mark.parametrize("layer", ["words", "forest"])
@pytest.mark.parametrize("damage", [truncate, lambda path: path.write_bytes(path.read_bytes()[::-1])])
def test_the_advice_mends_a_layer(data_bin, folder, layer, damage):
    (path,) = folder.glob(f"syntax/splits/valid/{layer}-*/words.bin")
    damage(path)
    follow_advice(check_error(folder))
    assert contents(folder) == contents(data_bin)


def test_a_text_that_was_binarized_again_is_refused_but_a_new_target_is_not(corpus, folder, tmp_path):
    lines = (corpus / "valid.en").read_text().splitlines()
    command = [*PAIR, "--validpref", tmp_path / "new", "--srcdict", folder / "dict.en.txt", "--destdir", folder]
    (tmp_path / "dict.txt").write_text("line 1\n")
    write_pair(tmp_path / "new", lines)
    fairseq("preprocess", *command, "--tgtdict", tmp_path / "dict.txt")
    DataBin.prepared(folder).check_text("valid")
    write_pair(tmp_path / "new", lines[::-1])
    fairseq("preprocess", *command, "--tgtdict", tmp_path / "dict.txt")
    assert "valid.en-xx.en.bin are stale" in training_error(folder)


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("parser.json", raise_version, "Upgrade fairseq-syntax"),
        ("parser.json", lambda path: path.write_text('{"format_version": 1}'), "is damaged"),
        ("weights.safetensors", truncate, "is damaged"),
        ("weights.safetensors", lambda path: path.write_bytes(path.read_bytes()[:-2] + b"00"), "no longer the parser"),
    ],
)
def test_check_finds_a_damaged_parser(folder, name, damage, cause):
    path = next(folder.glob(f"syntax/parsers/*/{name}"))
    damage(path)
    assert str(path.parent) in check_error(folder) and cause in check_error(folder)


@pytest.mark.parametrize(
    ("layer", "field", "value"),
    [
        ("words", "tokens", ord("?")),
        ("states", "words", ord("?")),
        ("states", "token_words", 1),
        ("states", "states", np.nan),
        ("dependency", "heads", 1),
        ("dependency", "heads", 99),
        ("dependency", "relations", 999),
        ("dependency", "nodes", 99),
        ("constituency", "tails", 999),
        ("constituency", "edges", 0),
        ("forest", "tails", 1),
        ("forest", "scores", np.inf),
    ],
)
def test_check_finds_a_wrong_sentence_under_a_right_fingerprint(folder, layer, field, value):
    manifest = DataBin.prepared(folder).manifest
    stored, place = manifest.splits["test"].layers[layer], folder / manifest.layer_folder("test", layer)
    dtype, *shape = stored.fields[field]
    rows = np.memmap(place / f"{field}.bin", dtype, "r+").reshape(-1, *shape)
    rows[np.fromfile(place / f"{field}.idx", "<i8")[4]] = value
    rows.flush()
    stored.fingerprint = fingerprint_files(*store_files(place, stored.fields))
    place = place.rename(folder / manifest.layer_folder("test", layer))
    manifest.save(folder)
    assert f"{place}: sentence 5 is n" in check_error(folder)


def test_a_shard_with_another_dictionary_is_refused(data_bin, folder):
    swap_lines(folder / "dict.xx.txt")
    with pytest.raises(InputError, match="dict.xx.txt is another dictionary than"):
        make_task(f"{data_bin}:{folder}")


@pytest.mark.parametrize("reordered", [False, True])
def test_check_finds_a_lost_or_reordered_target(corpus, data_bin, folder, tmp_path, reordered):
    for path in folder.glob("valid.en-xx.xx.*"):
        path.unlink()
    if reordered:
        shutil.copy(corpus / "valid.en", tmp_path / "new.en")
        (tmp_path / "new.xx").write_text("".join((corpus / "valid.xx").read_text().splitlines(keepends=True)[::-1]))
        dictionaries = ["--srcdict", folder / "dict.en.txt", "--tgtdict", folder / "dict.xx.txt"]
        fairseq("preprocess", *PAIR, "--validpref", tmp_path / "new", *dictionaries, "--destdir", folder)
    assert "valid.en-xx.xx.bin is missing, or changed" in check_error(folder)
    if not reordered:
        follow_advice(check_error(folder))
        assert contents(folder) == contents(data_bin)


@pytest.mark.parametrize("split", ["valid", "test"])
def test_the_advice_holds_beside_a_split_without_a_target(corpus, tmp_path, split):
    shutil.copy(corpus / "test.en", tmp_path)
    command = ["prepare", *PAIR, "--destdir", tmp_path / "bin"]
    syntax(*command, "--trainpref", corpus / "train", "--validpref", corpus / "valid")
    syntax(*command, "--testpref", tmp_path / "test", "--only-source")
    truncate(next(tmp_path.glob(f"bin/syntax/splits/{split}/words-*/words.bin")))
    follow_advice(check_error(tmp_path / "bin"))
    assert syntax("check", tmp_path / "bin").count("are right") == 3
