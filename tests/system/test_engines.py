"""An export for another library gives our own translations, by the very lines of its README."""

import json
import re
import shutil
import statistics
from contextlib import chdir
from types import SimpleNamespace

import pytest
from helpers import PLUGIN, fairseq, lines_of, syntax, syntax_error, train, training_flags, write_lines
from outside_models import raw
from pretrained_models import USAGE

import fairseq_syntax

FORMATS = ["ctranslate2", "transformers"]
STRONG = ["--encoder-normalize-before", "--decoder-normalize-before", "--share-decoder-input-output-embed"]


def by_its_readme(folder, lines):
    """Each line's translation, and the score that the library gave it on the way."""
    names, scores = {}, []
    with chdir(folder):
        exec(re.search(r"```python\n(.*)```", (folder / "README.md").read_text(), re.DOTALL)[1], names)
    translator, model = names.get("translator"), names.get("model")

    def translate_batch(*args, **options):
        results = translator.translate_batch(*args, **options, return_scores=True)
        scores.extend(result.scores[0] for result in results)
        return results

    def generate(**options):
        result = model.generate(**options, return_dict_in_generate=True, output_scores=True)
        scores.extend(result.sequences_scores.tolist())
        return result.sequences

    names["translator"] = names["model"] = SimpleNamespace(translate_batch=translate_batch, generate=generate)
    assert names["translate"]([]) == []
    empty, *texts = names["translate"]([" ", *lines])
    assert empty == ""
    return texts, scores


def assert_exports_agree(data_bin, checkpoint, lines, folder, formats=FORMATS, flags=()):
    for name in ("fairseq-syntax", *formats):
        syntax("export", data_bin, "--path", checkpoint, "--format", name, "--out", folder / name, *flags)
    ours = [best for best, *_ in fairseq_syntax.load(folder / "fairseq-syntax", cpu=True).search(lines)]
    assert len({best.text for best in ours}) > 3  # or the model would have learned too little to tell anything
    for name in formats:
        texts, scores = by_its_readme(folder / name, lines)
        different = [(best.text, text) for best, text in zip(ours, texts, strict=True) if best.text != text]
        assert len(different) <= len(lines) // 100, (name, different)  # rounding may break a tie otherwise
        gaps = [abs(best.score - score) for best, score in zip(ours, scores, strict=True)]
        assert statistics.median(gaps) < 1e-3, name


@pytest.fixture(scope="module")
def sources(corpus):
    return [raw(line) for line in lines_of(corpus / "treebank.en")[:100]]


@pytest.fixture(scope="module")
def prepared(corpus, tmp_path_factory):
    """For some flags of `preprocess`, a data-bin of raw text."""

    def get(*flags):
        folder = tmp_path_factory.mktemp("own")
        for split, part in (("train", slice(280)), ("valid", slice(280, 290)), ("test", slice(290, None))):
            write_lines(folder / f"{split}.en", map(raw, lines_of(corpus / "treebank.en")[part]))
            write_lines(folder / f"{split}.de", lines_of(corpus / "treebank.xx")[part])
        text, pair = tmp_path_factory.mktemp("text"), ["-s", "en", "-t", "de"]
        syntax("preprocess", "own", *pair, "--local", folder, "--out", text, *flags)
        splits = [f"--{split}pref={text / split}" for split in ("train", "valid")]
        syntax("prepare", *pair, *splits, "--layers", "words", "--destdir", text / "bin")
        return text / "bin"

    return get


@pytest.mark.parametrize(
    ("text", "model"),
    [
        (["--source-vocabulary-size", 80, "--target-vocabulary-size", 60], STRONG),
        (["--source-merges", 60, "--target-merges", 40, "--lowercase"], []),
        (["--subwords", "bpe"], ["--encoder-learned-pos", "--decoder-learned-pos", "--layernorm-embedding"]),
    ],
)
def test_our_own_transformers(prepared, sources, tmp_path, text, model):
    checkpoint = train(data := prepared(*text), "transformer_baseline", tmp_path, *model, updates=150, dim=32)
    assert_exports_agree(data, checkpoint, [*sources, "A zebra sees the dog."], tmp_path, flags=["--lenpen", 0.8])


def test_a_stock_transformer_runs_in_ctranslate2_and_is_refused_by_name_for_transformers(prepared, sources, tmp_path):
    checkpoint = train(data := prepared(), "transformer", tmp_path, updates=150, dim=32)
    assert_exports_agree(data, checkpoint, sources, tmp_path, ["ctranslate2"])
    message = syntax_error("export", data, "--path", checkpoint, "--format", "transformers", "--out", tmp_path / "new")
    assert "has --fairseq-sinusoids, which transformers cannot express" in message
    assert not (tmp_path / "new").exists()


def fine_tuned(pretrained, corpus, kind, folder, updates):
    """A base that is a copy, so that a test can move it, and the checkpoint."""
    base = shutil.copytree(pretrained(kind)[0], folder / "base")
    write_lines(folder / "text.en", map(raw, lines_of(corpus / "train.en")))
    write_lines(folder / "text.de", lines_of(corpus / "train.xx"))
    shutil.copyfile(corpus / "train.en.conllu", folder / "text.en.conllu")
    text = ["-s", "en", "-t", "de", "--trainpref", folder / "text", "--validpref", folder / "text"]
    syntax(
        "prepare", *text, "--like", f"hf:{base}", "--layers", "dependency", "--train-only", "--destdir", folder / "bin"
    )
    flags = [
        "--arch",
        "transformer_tree_targets",
        "--base-model",
        f"hf:{base}",
        "--dropout",
        0,
        "--attention-dropout",
        0,
    ]
    flags += [
        "--activation-dropout",
        0,
        "--save-interval",
        1000,
        "--validate-interval",
        1000,
        "--max-unknown-share",
        0.3,
    ]
    fairseq("train", folder / "bin", *PLUGIN, *flags, *training_flags(folder, updates))
    return base, folder / "checkpoint_last.pt"


@pytest.mark.parametrize("kind", USAGE)
def test_each_family_after_fine_tuning_with_tree_targets(pretrained, corpus, tmp_path, kind):
    _, checkpoint = fine_tuned(pretrained, corpus, kind, tmp_path, 200)
    assert_exports_agree(
        tmp_path / "bin", checkpoint, lines_of(tmp_path / "text.en"), tmp_path
    )  # which it knows by heart
    configs = [json.loads((tmp_path / name / "config.json").read_text()) for name in ("base", "transformers")]
    assert configs[0]["model_type"] == configs[1]["model_type"]
    assert len({file.stat().st_mode for file in (tmp_path / "transformers").iterdir()}) == 1
    readme = (tmp_path / "transformers/README.md").read_text()
    assert "that started as `base`, trained with tree targets" in readme and re.search(r"`loss` of \d", readme)
    assert not any(
        str(tmp_path).encode() in file.read_bytes() for name in FORMATS for file in (tmp_path / name).iterdir()
    )


def test_a_base_that_has_moved_is_named_anew(pretrained, corpus, tmp_path):
    base, checkpoint = fine_tuned(pretrained, corpus, "t5", tmp_path, 1)
    export = ["export", tmp_path / "bin", "--path", checkpoint, "--format", "transformers", "--out", tmp_path / "out"]
    base.rename(tmp_path / "moved")
    assert "If that has moved, give --base-model" in syntax_error(*export)
    assert "did not come from" in syntax_error(*export, "--base-model", f"hf:{pretrained('flan')[0]}")
    syntax(*export, "--base-model", f"hf:{tmp_path / 'moved'}")
    assert (tmp_path / "out/model.safetensors").is_file()


@pytest.mark.parametrize("name", FORMATS)
def test_what_a_library_cannot_run_is_refused_by_name(data_bin, tmp_path, name):
    paths = {arch: train(data_bin, arch, tmp_path / arch) for arch in ("lstm_baseline", "transformer_tree_gru")}
    paths["wide"] = train(data_bin, "transformer_baseline", tmp_path / "wide", "--decoder-embed-dim", 8)
    for path, expected in (
        (paths["lstm_baseline"], "is a lstm_baseline model, and only a Transformer"),
        (paths["transformer_tree_gru"], "is a transformer_tree_gru model, which reads syntax"),
        (paths["wide"], f"has --decoder-embed-dim 8, which {name} cannot express"),
        (f"{paths['wide']}:{paths['wide']}", "runs no ensemble"),
    ):
        assert expected in syntax_error("export", data_bin, "--path", path, "--format", name, "--out", tmp_path / "out")
        assert not (tmp_path / "out").exists()
