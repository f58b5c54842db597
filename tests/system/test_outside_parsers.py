"""spaCy, Stanza and Hugging Face as parsers, each against what the real library gives by itself."""

import json
import pickle
import shutil
import socket
from pathlib import Path

import numpy as np
import pytest
import spacy
import stanza
import torch
import transformers
from helpers import (
    AWKWARD,
    PAIR,
    contents,
    generate,
    interactive,
    lines_of,
    read_layer,
    scores,
    syntax,
    syntax_error,
    syntax_log,
    train,
    translations,
    write_lines,
    write_pair,
)
from outside_models import CONTRACTION, read_trees, write_hugging_face, write_spacy, write_stanza

import fairseq_syntax
from fairseq_syntax import InputError, load_parser
from fairseq_syntax.syntax.data_bin.manifest import Manifest
from fairseq_syntax.syntax.parsers import batching
from fairseq_syntax.syntax.tree_files.brackets import format_brackets

LIBRARIES = ["spacy", "stanza", "hf"]
TWO_SENTENCES = "the dog sees a cat. a boy follows the queen."


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: pytest.fail(f"it looked up {address}"))


@pytest.fixture(scope="module")
def models(tmp_path_factory, corpus):
    folder, treebank = tmp_path_factory.mktemp("models"), corpus / "treebank.en.conllu"
    return {
        "spacy": write_spacy(folder / "spacy", treebank),
        "stanza": write_stanza(folder / "stanza", treebank),
        "hf": write_hugging_face(folder / "hf"),
    }


@pytest.fixture(scope="module")
def names(models):
    return {library: f"{library}:{folder}" for library, folder in models.items()}


@pytest.fixture(scope="module")
def raw_lines(raw_corpus):
    return lines_of(raw_corpus / "treebank.raw")[:40]


def stanza_pipeline(models, **options):
    return stanza.Pipeline("en", str(models["stanza"]), download_method=None, logging_level="ERROR", **options)


def parsed(tmp_path, name, lines, *flags):
    text = write_lines(tmp_path / "text", lines)
    (tmp_path / "trees.conllu").write_text(syntax("parse", "--parser", name, "--format", "conllu", text, *flags))
    return read_trees(tmp_path / "trees.conllu")


def arcs(tree):
    return list(zip(tree.words, tree.heads, tree.relations, strict=True))


def test_spacy_trees_and_states_are_its_own(models, names, raw_lines, tmp_path):
    lines = [*raw_lines, "the dog can't see a cat."]  # its tokenizer gives "ca" and "n't" norms of their own
    nlp, expected = spacy.load(models["spacy"]), []
    for doc in map(nlp.make_doc, lines):
        for token in doc:
            token.is_sent_start = token.i == 0
        expected.append(nlp(doc))
    trees = [[(t.text, 0 if t.head == t else t.head.i + 1, t.dep_) for t in doc] for doc in expected]
    assert [arcs(tree) for tree in parsed(tmp_path, names["spacy"], lines)] == trees
    assert len({tuple(head for _, head, _ in tree) for tree in trees}) > 5
    for states, doc in zip(load_parser(names["spacy"]).states(lines), expected, strict=True):
        np.testing.assert_allclose(states, [*doc.tensor, doc.tensor.mean(0)], atol=0.01)


def test_stanza_trees_and_states_are_its_own(models, names, raw_lines, tmp_path):
    nlp, seen = stanza_pipeline(models, tokenize_no_ssplit=True), []
    lstm = nlp.processors["depparse"].trainer.model.parserlstm
    lstm.register_forward_hook(lambda _, __, output: seen.append(output[0].data.numpy()))
    lines = [line.replace(" ".join(CONTRACTION[1]), CONTRACTION[0]) for line in raw_lines]
    expected = [nlp(line).sentences[0] for line in lines]
    trees = parsed(tmp_path, names["stanza"], lines)
    assert [arcs(tree) for tree in trees] == [[(w.text, w.head, w.deprel) for w in s.words] for s in expected]
    assert len({tuple(tree.heads) for tree in trees}) > 5
    assert {token.form for tree in trees for token in tree.multiword_tokens} == {CONTRACTION[0]}
    for states, root_first in zip(load_parser(names["stanza"]).states(lines), seen, strict=True):
        np.testing.assert_allclose(states, np.roll(root_first, -1, 0), atol=0.01)
    phrases = load_parser(f"stanza:{models['stanza'] / 'en'}", "constituency").parse(lines)
    assert [format_brackets(tree) for tree in phrases] == [str(sentence.constituency) for sentence in expected]


@pytest.mark.parametrize("library", ["spacy", "stanza", "ours"])
def test_one_pass_gives_the_states_and_trees_of_two(names, dependency_parser, raw_lines, library):
    loaded, lines = load_parser(names.get(library, dependency_parser)), [*raw_lines, "", " ".join([TWO_SENTENCES] * 20)]
    states, trees = loaded.parser.states_and_trees(loaded.words(lines))
    assert trees == loaded.parse(lines)
    for together, apart in zip(states, loaded.states(lines), strict=True):
        np.testing.assert_allclose(together, apart, atol=0.01)


@torch.no_grad()
def test_hugging_face_states_are_the_models_own(models, names):
    inputs = transformers.AutoTokenizer.from_pretrained(models["hf"])("the dog.", return_tensors="pt")
    layers = transformers.AutoModel.from_pretrained(models["hf"])(**inputs, output_hidden_states=True).hidden_states
    top = torch.stack(layers[-4:]).mean(0)[0]  # [CLS] the d ##o ##g . [SEP]
    (states,) = load_parser(names["hf"]).states(["the dog."])
    np.testing.assert_allclose(states, torch.stack([top[1], top[2:5].mean(0), top[5], top[0]]), atol=0.01)


@pytest.mark.parametrize("library", ["spacy", "stanza"])
def test_one_line_is_one_tree_and_tokenized_text_keeps_its_words(names, tmp_path, library):
    lines = [TWO_SENTENCES, "", "the   dog sees a cat.", " ".join([TWO_SENTENCES] * 20)]
    trees = parsed(tmp_path, names[library], lines)
    assert ["".join(tree.words) for tree in trees] == ["".join(line.split()) for line in lines]
    assert [tree.heads.count(0) for tree in trees] == [1, 0, 1, 1] and trees[2].words[-2:] == ["cat", "."]
    assert parsed(tmp_path, names[library], ["the dog's well-fed cat ."])[0].words[1:3] == ["dog's", "well-fed"]


@pytest.mark.parametrize("library", LIBRARIES)
def test_awkward_lines_get_sound_layers(names, tmp_path, library):
    lines = [*lines_of(AWKWARD / "sentences.en"), f">>fr<< a dog {CONTRACTION[0]} collar.", ">>fr<<", "x" * 3000]
    flags = ["--dependency-parser", names[library], "--tokenizer", "moses" if library == "hf" else "parser"]
    flags += ["--constituency-parser", names[library]] * (library == "stanza")
    syntax("prepare", *PAIR, "--trainpref", write_pair(tmp_path / "t", lines), *flags, "--destdir", tmp_path / "bin")
    layers = {"spacy": "states, dependency", "stanza": "states, dependency, constituency", "hf": "states"}[library]
    assert f"all {len(lines)} sentences are right in words, {layers}\n" in syntax("check", tmp_path / "bin")


@pytest.mark.parametrize("library", LIBRARIES)
def test_stored_live_and_exported_models_agree_without_the_original(models, raw_corpus, raw_flags, tmp_path, library):
    copy, data = shutil.copytree(models[library], tmp_path / "original"), tmp_path / "bin"
    syntax("prepare", *raw_flags, "--dependency-parser", f"{library}:{copy}", "--destdir", data)
    shutil.rmtree(copy)
    assert "words: a queen feeds the boy near a camera ." in syntax("show", data, "--index", 0)
    architectures = ["lstm_sawr_small"] + ["tree_gru_small"] * (library != "hf")
    path = ":".join(str(train(data, arch, tmp_path / arch, updates=240, dim=32)) for arch in architectures)
    stored = generate(data, path)
    assert len(set(translations(stored))) > 3
    live = generate(data, path, "--model-overrides", "{'live_parser': True}")
    for output in (live, interactive(data, path, raw_corpus / "test.en")):
        assert translations(output) == translations(stored)
        assert scores(output) == pytest.approx(scores(stored), abs=2e-3)
    pieces = ["--sentencepiece-model", raw_corpus / "pieces"]
    assert "tokenized" not in syntax_log("export", data, "--path", path, "--out", tmp_path / "model", *pieces)
    shutil.rmtree(data)
    found = fairseq_syntax.load(tmp_path / "model").translate(lines_of(raw_corpus / "test.raw"), max_len_b=30)
    assert found == translations(stored)
    files = [file for file in (tmp_path / "model").rglob("*") if not file.is_dir()]
    assert not any(file.is_symlink() or str(tmp_path).encode() in file.read_bytes() for file in files)


@pytest.mark.parametrize("library", LIBRARIES)
def test_shards_merge_into_the_same_data_bin(names, raw_flags, tmp_path, monkeypatch, library):
    monkeypatch.setattr(batching, "CHUNK_WORDS", 40)
    command = ["prepare", *raw_flags, "--dependency-parser", names[library], "--destdir"]
    syntax(*command, tmp_path / "whole")
    for shard in range(2):
        syntax(*command, tmp_path / "merged", "--num-shards", 2, "--shard-id", shard)
    assert "12 sentences merged from shards" in syntax(*command, tmp_path / "merged")
    assert contents(tmp_path / "merged") == contents(tmp_path / "whole")
    assert "states" not in syntax(*command, tmp_path / "whole")  # the same model has the same fingerprint


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_control_has_the_shape_and_not_the_training(models, names, raw_lines, corpus, tmp_path, library):
    before = contents(models[library])
    dev = ["--dev", corpus / "test.en.conllu"] * (library != "hf")
    reports = [
        syntax("train-parser", "dependency", "--untrained-like", names[library], "--out", tmp_path / out, *dev, *seed)
        for out, seed in (("a", []), ("b", []), ("c", ["--seed", 2]))
    ]
    trained, first, again, other = (
        np.concatenate(load_parser(name).states(raw_lines)).astype(float)
        for name in (names[library], tmp_path / "a", tmp_path / "b", tmp_path / "c")
    )
    assert trained.shape == first.shape and np.array_equal(first, again) and not np.allclose(first, other, atol=0.01)
    assert first.std(0).mean() > 1e-3 and contents(models[library]) == before
    if dev:
        assert float(reports[0].split()[-1]) < 30
        assert not np.allclose(first, trained, atol=0.1)


def test_forests_come_from_a_parser_that_learned_from_spacy(names, raw_corpus, raw_flags, tmp_path):
    for split in ("treebank", "valid"):
        trees = syntax("parse", "--parser", names["spacy"], "--format", "conllu", raw_corpus / f"{split}.raw")
        (tmp_path / f"{split}.conllu").write_text(trees)
    treebanks = ["--train", tmp_path / "treebank.conllu", "--dev", tmp_path / "valid.conllu", "--epochs", 3]
    assert float(syntax("train-parser", "constituency", *treebanks, "--out", tmp_path / "con").split()[-1]) > 70
    parsers = ["--dependency-parser", names["spacy"], "--constituency-parser", tmp_path / "con"]
    syntax("prepare", *raw_flags, *parsers, "--destdir", tmp_path / "bin")
    manifest = Manifest.load(tmp_path / "bin")
    assert set(manifest.tokenizers.values()) == {manifest.parsers["dependency"]}
    model = train(tmp_path / "bin", "forest_soa_small", tmp_path, updates=20)
    pieces = ["--sentencepiece-model", raw_corpus / "pieces"]
    syntax("export", tmp_path / "bin", "--path", model, "--out", tmp_path / "model", *pieces)
    found = fairseq_syntax.load(tmp_path / "model").translate(lines_of(raw_corpus / "test.raw"), max_len_b=30)
    assert found == translations(generate(tmp_path / "bin", model))
    assert read_layer(tmp_path / "bin", "test", "forest")[0].words[-2:] == ["camera", "."]


def test_an_installed_spacy_pipeline_is_found_by_its_name(models, tmp_path, monkeypatch):
    shutil.copytree(models["spacy"], tmp_path / "en_tiny/en_tiny-1.0.0")
    (tmp_path / "en_tiny/__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    assert load_parser("spacy:en_tiny").parse(["the dog."])[0].words == ["the", "dog", "."]


def test_what_a_parser_cannot_give_is_named(names, models, raw_flags, tmp_path):
    def error(*flags):
        return syntax_error("prepare", *raw_flags, "--destdir", tmp_path / "bin", *flags)

    assert "train-parser constituency" in error("--constituency-parser", names["spacy"])
    assert "only constituency, not forest" in error("--constituency-parser", names["stanza"], "--layers", "forest")
    assert "only states, not dependency" in error("--dependency-parser", names["hf"], "--layers", "dependency")
    assert "needs a spacy: or stanza:" in error("--dependency-parser", names["hf"], "--tokenizer", "parser")
    assert "python -m spacy download" in error("--dependency-parser", "spacy:xx_missing")
    assert "no resources.json" in error("--dependency-parser", f"stanza:{tmp_path}/none")
    assert "Choose from spacy:" in error("--dependency-parser", "spcy:en")
    spacy.blank("en").to_disk(tmp_path / "blank")
    assert "has no parser" in error("--dependency-parser", f"spacy:{tmp_path}/blank")
    assert not (tmp_path / "bin").exists()
    parsers = ["--dependency-parser", names["spacy"], "--constituency-parser", names["stanza"]]
    syntax("prepare", *raw_flags, "--destdir", tmp_path / "bin", *parsers)
    with pytest.raises(InputError, match="--finetune-parser cannot reach"):
        train(tmp_path / "bin", "lstm_sawr_small", tmp_path / "run", "--finetune-parser")
    with pytest.raises(InputError, match="need scores"):
        train(tmp_path / "bin", "forest_soa_small", tmp_path / "run", "--syntax-layer", "constituency")


def test_a_changed_copy_is_refused(names, raw_flags, tmp_path):
    syntax("prepare", *raw_flags, "--destdir", tmp_path, "--dependency-parser", names["spacy"])
    (copy,) = tmp_path.glob("syntax/parsers/*")
    (copy / "parser/model").write_bytes((copy / "parser/model").read_bytes()[:-8] + bytes(8))
    assert "no longer the parser" in syntax_error("check", tmp_path)
    description = json.loads((copy / "parser.json").read_text())
    (copy / "parser.json").write_text(json.dumps(description | {"files": ["../../manifest.json"]}))
    assert "parser.json is damaged" in syntax_error("check", tmp_path)


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize(
    ("library", "file"),
    [("spacy", "parser/model"), ("spacy", "vocab/vectors"), ("stanza", "en/pos/tiny.pt"), ("hf", "pytorch_model.bin")],
)
def test_a_pickle_in_a_model_runs_no_code(models, raw_flags, tmp_path, library, file):
    copy = shutil.copytree(models[library], tmp_path / "model", ignore=shutil.ignore_patterns("*.safetensors"))
    (copy / file).write_bytes(pickle.dumps(Touch(tmp_path / "ran"), protocol=2))
    error = syntax_error(
        "prepare", *raw_flags, "--destdir", tmp_path / "bin", "--dependency-parser", f"{library}:{copy}"
    )
    assert "load" in error and not (tmp_path / "ran").exists()


def test_a_segmenter_that_would_be_unpickled_is_refused(models, tmp_path):
    copy = shutil.copytree(models["spacy"], tmp_path / "model", ignore=shutil.ignore_patterns("tokenizer"))
    (copy / "tokenizer/pkuseg_model").mkdir(parents=True)
    (copy / "tokenizer/pkuseg_model/features.pkl").write_bytes(pickle.dumps({}))
    with pytest.raises(InputError, match="would load a pickle"):
        load_parser(f"spacy:{copy}").parse(["a dog"])


def test_a_control_and_a_returning_parser_get_the_right_words(names, dependency_parser, raw_flags, tmp_path):
    def tokenizer(folder, layer, parser, *flags):
        syntax(
            "prepare",
            *raw_flags,
            "--destdir",
            tmp_path / folder,
            "--layers",
            layer,
            "--dependency-parser",
            parser,
            *flags,
        )
        manifest = Manifest.load(tmp_path / folder)
        return manifest.tokenizers[manifest.layers[layer].parser]

    syntax("train-parser", "dependency", "--untrained-like", names["spacy"], "--out", tmp_path / "untrained")
    assert tokenizer("a", "states", names["spacy"], "--tokenizer", "moses") == "moses"
    assert tokenizer("a", "states:untrained", tmp_path / "untrained") == "moses"
    syntax("prepare", *raw_flags, "--like", tmp_path / "a", "--layers", "states", "--destdir", tmp_path / "shard")
    train(f"{tmp_path / 'a'}:{tmp_path / 'shard'}", "lstm_sawr_small", tmp_path / "run")
    own = tokenizer("b", "dependency", names["spacy"])
    assert tokenizer("b", "dependency", dependency_parser) == tokenizer("b", "dependency:again", names["spacy"]) == own
