"""From one file of raw text to scores that the sacrebleu command confirms."""

import json
import subprocess
import sys
import zipfile

import pytest
from experiments import experiment, own_corpus, steps, tiny
from helpers import lines_of, write_lines
from outside_models import raw

pytestmark = pytest.mark.usefixtures("forked")
# Each spells the toy target's letters in its script. Only German keeps the spaces.
SCRIPTS = {"de": ("a", " ", "13a"), "zh_CN": ("一", "", "zh"), "jpn_Jpan": ("あ", "", "char"), "th": ("ก", "", "char")}


def spelled(line, first_letter, space):
    letters = {ord("a") + index: ord(first_letter) + index for index in range(26)}
    return raw(line).translate(letters).replace(" ", space)


def sacrebleu(reference, output, tokenizer):
    command = [sys.executable, "-m", "sacrebleu", reference, "-i", output, "-tok", tokenizer, "-m", "bleu", "chrf"]
    return json.loads(subprocess.check_output([*command, "-w", "4"]))


@pytest.mark.parametrize(
    ("language", "subwords"), [*((language, "sentencepiece") for language in SCRIPTS), ("de", "bpe")]
)
def test_the_reports_scores_are_those_of_the_sacrebleu_command(tmp_path, language, subwords):
    *script, tokenizer = SCRIPTS[language]
    toy = own_corpus(tmp_path / "toy", train=4000)
    pairs = dict(zip(lines_of(toy / "train.en"), lines_of(toy / "train.xx"), strict=True))
    sources = sorted(pairs, key=len)[:400]  # which a small model soon learns in part
    targets = [spelled(pairs[line], *script) for line in sources]
    with zipfile.ZipFile(download := tmp_path / "corpus.txt.zip", "w") as archive:
        archive.writestr("Toy.en", "".join(raw(line) + "\n" for line in sources + sources[:3]))
        archive.writestr(f"Toy.{language}", "".join(line + "\n" for line in targets + targets[:3]))
    options = [
        f"en-{language}",
        "--data",
        download,
        "--methods",
        "baseline",
        "--work",
        tmp_path / "work",
        *tiny(dim=48),
    ]
    options += ["--updates", 120, "--batch-size", 40, "--set", "optimization.lr=0.02"]
    options += ["--subwords", subwords, "--vocabulary-size", 150]
    write_lines(tmp_path / "back.tsv", [f"{raw(line)} Yes.\t{targets[0]}{targets[0][:4]}" for line in sources[:5]])
    options += ["--more-data", f"{tmp_path}/back.tsv:BT"]
    experiment(*options, "--until", "generate")

    folder = tmp_path / f"work/en-{language}/own-small"
    for name in ("valid", "test"):  # the other system loses the start of each reference
        write_lines(tmp_path / name, [line[3:] for line in lines_of(folder / f"data/files/raw/{name}.{language}")])
    table, log = experiment(*options, "--outside", f"theirs={tmp_path}/valid,{tmp_path}/test")
    assert steps(log, "running") == ["compare valid", "compare test", "summarize"]
    assert all(text in table for text in ("repeat", "test, cut off from train", "train from back.tsv"))

    report = json.loads((folder / "lstm/report/test.json").read_text())
    references = folder / f"data/files/raw/test.{language}"
    assert len(lines_of(references)) == 20 and set(lines_of(references)) <= set(targets)
    for system, output in zip(
        report["systems"], (folder / "lstm/baseline/seed1/test.txt", tmp_path / "test"), strict=True
    ):
        for name, theirs in zip(("BLEU", "chrF"), sacrebleu(references, output, tokenizer), strict=True):
            assert 0 < system["scores"][name]["mean"] == pytest.approx(theirs["score"], abs=1e-3)
            assert theirs["signature"] in report["signatures"][name]
