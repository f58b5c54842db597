"""An exported model in a service: its search options, threads, limits and damage. Also fairseq's `from_pretrained`."""

import errno
import json
import math
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from fairseq.models import BaseFairseqModel
from helpers import (
    generate,
    interactive,
    lines_of,
    rows,
    syntax,
    syntax_error,
    train,
    translations,
    weights,
    write_lines,
)
from safetensors.torch import load_file

import fairseq_syntax
from fairseq_syntax import InputError
from fairseq_syntax.common.storage import new_folder
from fairseq_syntax.export.search_options import DEFAULTS, OPTIONS, WITHOUT_EFFECT

SHORT = {"max_len_b": 30}


@pytest.fixture(scope="module")
def members(checkpoint):
    return f"{checkpoint('lstm_sawr')}:{checkpoint('tree_gru')}"


@pytest.fixture(scope="module")
def folder(tmp_path_factory, data_bin, members):
    out = tmp_path_factory.mktemp("service") / "model-12:30"
    syntax("export", data_bin, "--path", members, "--out", out)
    return out


@pytest.fixture(scope="module")
def translator(folder):
    return fairseq_syntax.load(folder)


@pytest.fixture(scope="module")
def lines(corpus):
    return lines_of(corpus / "test.en")


def test_nbest_lists_have_the_scores_and_alignments_of_generate(translator, folder, data_bin, members, corpus, lines):
    output = generate(data_bin, members, "--nbest", 3, "--print-alignment")
    found = [h for best in translator.search(lines, nbest=3, print_alignment=True, **SHORT) for h in best]
    assert [h.text for h in found] == translations(output) and len(found) == 3 * len(lines)
    assert [h.score / math.log(2) for h in found] == pytest.approx([float(s) for s, _ in rows(output, "H")], abs=1e-4)
    alignments = [" ".join(f"{i}-{j}" for i, j in h.alignment) for h in found]
    assert alignments == [pairs for (pairs,) in rows(output, "A")]
    assert all(h.score == pytest.approx(sum(h.token_scores) / (len(h.tokens) + 1), abs=1e-4) for h in found)
    printed = syntax("translate", folder, corpus / "test.en", "--nbest", 3, "--print-alignment", "--max-len-b", 30)
    expected = [[str(n // 3 + 1), f"{h.score:.4f}", h.text, alignments[n]] for n, h in enumerate(found)]
    assert [row.split("\t") for row in printed.splitlines()] == expected


WORKING = [
    {"lenpen": 3.0},
    {"unnormalized": True},
    {"unkpen": -20.0},
    {"max_len_a": 0.2, "max_len_b": 1},
    {"min_len": 20},
    {"match_source_len": True},
    {"no_repeat_ngram_size": 1},
    {"temperature": 3.0},
    {"beam": 1, "sampling": True, "sampling_topk": 1, "temperature": 2.0},
    {"beam": 1, "sampling": True, "sampling_topp": 0.001, "temperature": 2.0},
    {"beam": 4, "diverse_beam_groups": 4, "diverse_beam_strength": 5.0},
    {"diversity_rate": 3.0},
]


@pytest.mark.parametrize("options", WORKING, ids=str)
def test_each_option_searches_as_fairseq_generate_does(translator, folder, data_bin, members, corpus, lines, options):
    options = SHORT | options
    flags = [f"--{name.replace('_', '-')}" + f"={value}" * (value is not True) for name, value in options.items()]
    expected = generate(data_bin, members, *flags)
    found = [best for (best,) in translator.search(lines, **options)]
    assert [h.text for h in found] == translations(expected)
    assert [h.score / math.log(2) for h in found] == pytest.approx([float(s) for s, _ in rows(expected, "H")], abs=1e-3)
    assert syntax("translate", folder, corpus / "test.en", *flags).splitlines() == translations(expected)


def test_every_other_option_is_refused_by_name(translator):
    assert {name for options in WORKING for name in options} == set(OPTIONS) - {"nbest", "print_alignment"}
    refused = [{name: "ordered"} for name in DEFAULTS.keys() - OPTIONS.keys() - set(WITHOUT_EFFECT)]
    refused += [{"beam": 0}, {"beam": 2.5}, {"buffer_size": 0}, {"lenpne": 1}, {"nbest": 6}, {"temperature": 0}]
    refused += [{"sampling_topk": 3}, {"sampling": True, "diversity_rate": 1}, {"diverse_beam_groups": 2}]
    refused += [{"min_len": 9, "max_len_b": 3}, {"print_alignment": "soft"}, {"lenpen": math.nan}]
    refused += [{"max_len_a": math.inf}, {"sampling_topk": 500, "sampling": True}, {"beam": 99, "diversity_rate": 1}]
    for options in refused:
        with pytest.raises(InputError, match=next(iter(options))):
            translator.search(["the dog"], **options)
    for options in ({"nbest": 3}, {"print_alignment": True}):
        with pytest.raises(InputError, match="Call search"):
            translator.translate(["the dog"], **options)
    with pytest.raises(TypeError, match="not one string"):
        translator.stream("the dog")


def test_threads_share_a_translator(translator, lines):
    expected = translator.translate(lines, **SHORT)
    jobs = [slice(start % 7, start % 7 + 1 + start % 3) for start in range(200)]
    with ThreadPoolExecutor(4) as threads:
        found = list(threads.map(lambda job: translator.translate(lines[job], **SHORT), jobs))
    assert found == [expected[job] for job in jobs]


def test_streams_keep_their_own_annotation_and_line_numbers(translator, corpus, lines):
    texts = {split: (lines_of(corpus / f"{split}.en"), corpus / f"{split}.en.conllu") for split in ("valid", "test")}
    streams = [translator.stream(text, 5, [trees], buffer_size=1, **SHORT) for text, trees in texts.values()]
    expected = [translator.translate(text, annotations=trees, **SHORT) for text, trees in texts.values()]
    assert list(zip(*streams, strict=False)) == list(zip(*expected, strict=False))
    failing = translator.stream(["a dog", "x" * 6000], buffer_size=1, text_name="mine", **SHORT)
    next(failing)
    assert len(list(translator.stream(translator.stream(lines, **SHORT), **SHORT))) == len(lines)
    with pytest.raises(InputError, match="mine:2"):
        next(failing)


def test_the_limit_follows_the_source_and_warns(translator, caplog):
    never_ending = {"unkpen": -1000.0, "beam": 1}
    found = translator.search(["the dog", "", "the dog " * 60], **never_ending)
    assert [len(best.tokens) for (best,) in found] == [19, 0, 373]
    cuts = [message for message in caplog.messages if "is cut" in message]
    assert {cut.split(": ")[0]: cut.split()[-3] for cut in cuts} == {"the input:1": "19", "the input:3": "373"}
    caplog.clear()
    assert translator.translate(["the dog sees a cat ."]) and "is cut" not in caplog.text


def test_zeroed_weights_are_refused_where_a_fingerprint_is_stored(folder, corpus, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    content = (copy / "member1.safetensors").read_bytes()
    (copy / "member1.safetensors").write_bytes(content[:-4000] + bytes(64) + content[-3936:])
    assert "member1.safetensors is damaged" in syntax_error("translate", copy, corpus / "test.en")
    description = json.loads((copy / "model.json").read_text())
    assert all(member.pop("fingerprint") for member in description["members"])
    (copy / "model.json").write_text(json.dumps(description))
    (copy / "member1.safetensors").write_bytes(content)
    assert syntax("translate", copy, corpus / "test.en") == syntax("translate", folder, corpus / "test.en")


def test_average_is_the_mean_of_the_checkpoints(data_bin, checkpoint, tmp_path):
    paths = [
        Path(shutil.copy(train(data_bin, "tree_gru_small", tmp_path / "run", updates=updates), tmp_path / str(updates)))
        for updates in (1, 2, 3)
    ]
    paths[1] = paths[1].rename(tmp_path / "at-12:30.pt")
    command = ["export", data_bin, "--average", "--path"]
    assert "1 model, the mean of 3" in syntax(*command, ":".join(map(str, paths)), "--out", tmp_path / "model")
    for name, weight in load_file(tmp_path / "model/member0.safetensors").items():
        torch.testing.assert_close(weight, torch.stack([weights(path)[name] for path in paths]).mean(0))
    assert len(fairseq_syntax.load(tmp_path / "model").translate(["a dog"], **SHORT)) == 1
    assert "no mean" in syntax_error(*command, f"{paths[0]}:{checkpoint('tree_gru')}", "--out", tmp_path / "other")


def test_a_model_of_the_other_direction_is_exported_so(data_bin, checkpoint, corpus, tmp_path):
    swapped = ["-s", "xx", "-t", "en"]
    model = train(data_bin, "lstm_baseline_small", tmp_path, *swapped, updates=40)
    syntax("export", data_bin, "--path", model, "--out", tmp_path / "model")
    translator = fairseq_syntax.load(tmp_path / "model")
    assert (translator.source.language, translator.target.language) == ("xx", "en")
    expected = translations(generate(data_bin, model, *swapped, "--remove-bpe"))
    found = translator.translate(lines_of(corpus / "test.xx"), **SHORT)
    assert found == [line.rstrip() for line in expected]
    mixed = f"{model}:{checkpoint('lstm_baseline')}"
    assert "translates en-xx" in syntax_error("export", data_bin, "--path", mixed, "--out", tmp_path / "mixed")


def test_an_empty_mount_point_takes_the_files(tmp_path, monkeypatch):
    volume, replace = tmp_path / "volume", Path.replace
    for leftover in ("lost+found", f"volume.{'0' * 32}.partial"):
        (volume / leftover).mkdir(parents=True)

    def replace_on_one_device(path, target):
        if Path(target) == volume or (volume in path.parents) != (volume in Path(target).parents):
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", replace_on_one_device)
    with pytest.raises(KeyboardInterrupt), new_folder(volume) as work:
        (work / "half").touch()
        raise KeyboardInterrupt
    with new_folder(volume) as work:
        (work / "whole").touch()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["lost+found", "volume", "whole"]


def test_from_pretrained_translates_with_the_syntax_of_unknown_words(data_bin, checkpoint, lines, tmp_path):
    path = checkpoint("lstm_sawr")
    lines = [*lines, "the zorblax sees a cat .", "the Quuxing sees a cat ."]
    expected = interactive(data_bin, path, write_lines(tmp_path / "text", lines))
    hub = BaseFairseqModel.from_pretrained(str(path.parent), path.name, str(data_bin))
    assert hub.translate(lines, **SHORT) == translations(expected)
    assert hub.translate(lines[0], **SHORT) == translations(expected)[0]
    ids = [hub.encode(line) for line in lines[-2:]]
    found = [hub.generate(sentence, **SHORT)[0]["score"].item() / math.log(2) for sentence in ids]
    assert torch.equal(*ids) and found[0] != found[1]
    assert found == pytest.approx([float(score) for score, _ in rows(expected, "H")[-2:]], abs=1e-4)
