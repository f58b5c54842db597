"""Input far over real use, and sentences that are merely long."""

import logging

import pytest
from helpers import (
    PAIR,
    fairseq,
    generate,
    interactive,
    make_model,
    make_task,
    rows,
    syntax,
    syntax_error,
    training_flags,
    write_pair,
)

from fairseq_syntax.common import limits
from fairseq_syntax.common.errors import InputError

TOO_MANY = limits.WORDS.most + 1
LONG_WORD = "a" * (limits.CHARACTERS.most + 1)
TEXTS = {
    "tokens": ("a " * TOO_MANY, limits.TOKENS),
    "characters": (LONG_WORD, limits.CHARACTERS),
    "characters in subwords": ("aaa@@ " * 2000 + "a", limits.CHARACTERS),
    "bytes": ("a" * (limits.BYTES.most + 1), limits.BYTES),
}


def conllu(forms):
    return "".join(f"{index}\t{form}\t_\t_\t_\t_\t0\troot\t_\t_\n" for index, form in enumerate(forms, 1))


def forest(words, *edges):
    return f"sentence 1 :\n{' '.join(words)}\n" + "".join(f"{edge} ||| 0\n" for edge in edges)


@pytest.mark.parametrize("kind", TEXTS)
def test_an_oversized_line_is_refused_by_every_command(data_bin, checkpoint, dependency_parser, tmp_path, kind):
    line, limit = TEXTS[kind]
    prefix = write_pair(tmp_path / "x", ["a"] * 8 + [line])
    expected = f"{prefix}.en:9: this line {limit}"
    assert expected in syntax_error("prepare", *PAIR, "--trainpref", prefix, "--destdir", tmp_path / "bin")
    assert expected in syntax_error("parse", "--parser", dependency_parser, "--format", "conllu", f"{prefix}.en")
    with pytest.raises(InputError) as error:
        interactive(data_bin, checkpoint("lstm_baseline"), f"{prefix}.en")
    assert str(error.value) == expected


@pytest.mark.parametrize(
    ("suffix", "make", "line", "limit"),
    [
        ("conllu", lambda: conllu(["a"] * TOO_MANY), TOO_MANY, limits.WORDS),
        ("conllu", lambda: conllu(["a", LONG_WORD]), 2, limits.CHARACTERS),
        ("ptb", lambda: "(S\n" + "(A a)\n" * TOO_MANY, TOO_MANY + 1, limits.WORDS),
        ("ptb", lambda: f"(S\n(A {LONG_WORD}))", 2, limits.CHARACTERS),
        ("ptb", lambda: "(S\n" + "a " * 9999, 2, limits.CHARACTERS),
        ("ptb", lambda: "(S\n" * 30_000, limits.NESTING.most + 1, limits.NESTING),
        ("ptb", lambda: "(S\n" + ("(A " * 1000 + "a" + ")" * 1000 + "\n") * 300, 202, limits.HYPEREDGES),
        ("forest", lambda: forest(["a"] * TOO_MANY), 2, limits.WORDS),
        ("forest", lambda: forest([LONG_WORD]), 2, limits.CHARACTERS),
        ("forest", lambda: forest(["a"], *["A[0,0] => a"] * 200_001), 200_003, limits.HYPEREDGES),
        ("forest", lambda: forest(["a"], "A[0,0] =>" + " A[0,0]" * 1_000_001), 3, limits.TAILS),
    ],
)
def test_oversized_annotation_is_refused_with_its_line(tmp_path, suffix, make, line, limit):
    (path := tmp_path / f"x.{suffix}").write_text(make())
    assert syntax_error("linearize", "--scheme", "forest", path) == f"error: {path}:{line}: sentence 1 {limit}"


def test_input_at_the_limits_is_taken(tmp_path):
    words = [LONG_WORD[1:], *["a"] * (limits.WORDS.most - 1)]
    prefix = write_pair(tmp_path / "x", [" ".join(words)])
    (tmp_path / "x.en.conllu").write_text(conllu(words))
    (tmp_path / "x.en.ptb").write_text("".join(f"(S (A {word}) " for word in words) + ")" * len(words))
    layers = ["--layers", "dependency,constituency"]
    syntax("prepare", *PAIR, "--trainpref", prefix, *layers, "--destdir", tmp_path / "bin")
    assert "all 1 sentences are right" in syntax("check", tmp_path / "bin")


@pytest.fixture(scope="module")
def long_bin(data_bin, tmp_path_factory):
    """Its third line has 1,100 words, over fairseq's usual limit."""
    folder = tmp_path_factory.mktemp("long")
    prefix = write_pair(folder / "test", ["a dog", "", "the dog . " * 366 + "a cat", "a cat", "the cat"])
    layers = ["--layers", "states,dependency"]
    syntax("prepare", "--like", data_bin, *layers, "--testpref", prefix, "--destdir", folder / "bin")
    return folder / "bin"


@pytest.mark.parametrize("arch", ["lstm_baseline", "tree_linear"])
def test_one_long_line_is_batched_alone(long_bin, arch):
    task = make_task(long_bin)
    make_model(task, arch)
    task.load_dataset("test")
    batches = task.get_batch_iterator(task.dataset("test"), max_sentences=80).frozen_batches
    assert sorted(sorted(batch) for batch in batches) == [[0, 1, 3, 4], [2]]


@pytest.mark.parametrize("flags", [[], ["--skip-invalid-size-inputs-valid-test"]])
def test_no_test_sentence_is_skipped(long_bin, checkpoint, flags, caplog):
    logging.getLogger("fairseq_syntax").addHandler(caplog.handler)
    path = checkpoint("lstm_sawr")
    output = generate(long_bin, path, "--max-tokens", 100, *flags)
    assert len(rows(output, "H")) == 5 and "ref_len = 10" in output.replace("reflen=", "ref_len = ")
    assert (
        len(
            rows(
                interactive(long_bin, path, long_bin.parent / "test.en", "--buffer-size", 2, "--batch-size", 2, *flags),
                "H",
            )
        )
        == 5
    )
    assert len({record.created for record in caplog.records if "line 3 is over the limit" in record.message}) == 2
    logging.getLogger("fairseq_syntax").removeHandler(caplog.handler)


def test_a_line_that_a_stock_model_cannot_take_is_named(data_bin, long_bin, tmp_path):
    sizes = ["--encoder-layers", 1, "--decoder-layers", 1]
    fairseq("train", data_bin, "--arch", "transformer_tiny", *sizes, *training_flags(tmp_path, 1))
    with pytest.raises(InputError, match="line 3 is over the .* of a stock model"):
        generate(long_bin, tmp_path / "checkpoint_last.pt", "--skip-invalid-size-inputs-valid-test")
    overrides = ["--model-overrides", "{'max_source_positions': 2000}"]
    assert len(rows(generate(long_bin, tmp_path / "checkpoint_last.pt", *overrides), "H")) == 5
