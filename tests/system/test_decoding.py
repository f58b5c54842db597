"""Every architecture through fairseq-train, fairseq-generate and fairseq-interactive."""

import math
import shutil

import pytest
import torch
from fairseq import checkpoint_utils
from helpers import (
    ARCHITECTURES,
    AWKWARD,
    PLUGIN,
    fairseq,
    generate,
    interactive,
    make_batch,
    make_task,
    rows,
    scores,
    syntax,
    train,
    training_flags,
    translations,
    write_pair,
)
from omegaconf import OmegaConf

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import read_lines


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_a_model_overfits_a_tiny_corpus(corpus, data_bin, checkpoint, arch, tmp_path):
    expected = (corpus / "train.xx").read_text().splitlines()
    path = shutil.copyfile(checkpoint(arch), tmp_path / "checkpoint_last.pt")  # other tests share the original
    for updates in (200, 400, None):  # most need no more than they have had
        output = translations(generate(data_bin, path, "--gen-subset", "train", "--beam", 1))
        if output == expected or not updates:
            break
        train(data_bin, f"{arch}_small", path.parent, updates=updates, dim=48)
    assert output == expected


@pytest.fixture(scope="module")
def awkward_bin(data_bin, tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    prefix = write_pair(folder / "test", [line for _, line in read_lines(AWKWARD / "sentences.en")])
    syntax("prepare", "--like", data_bin, "--testpref", prefix, "--destdir", folder / "bin")
    return folder / "bin"


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_generate_and_interactive_agree_on_awkward_lines(data_bin, awkward_bin, checkpoint, arch):
    stored = generate(awkward_bin, checkpoint(arch), "--print-alignment")
    typed = interactive(data_bin, checkpoint(arch), AWKWARD / "sentences.en", "--print-alignment", "--buffer-size", 16)
    assert len(translations(typed)) == 16
    assert translations(typed) == translations(stored)
    assert scores(typed) == pytest.approx(scores(stored), abs=2e-3)
    assert rows(typed, "S")[13] == rows(typed, "S")[14]
    if "sawr" in arch:  # equal token ids, other words
        assert abs(scores(typed)[13] - scores(typed)[14]) > 1e-5
    for (source,), translation, (alignment,) in zip(
        rows(typed, "S"), translations(typed), rows(typed, "A"), strict=True
    ):
        pairs = [tuple(map(int, pair.split("-"))) for pair in alignment.split()]
        assert [target for _, target in pairs] == (list(range(len(translation.split()))) if source else [])
        assert all(0 <= token < len(source.split()) for token, _ in pairs)


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_the_full_size_is_the_papers(data_bin, arch):
    with torch.device("meta"):
        model = make_task(data_bin).build_model(OmegaConf.create({"_name": arch}))
    encoder = model.encoder.backbone
    assert model.encoder.embed_tokens.embedding_dim == 512
    if arch.startswith("transformer"):
        assert (len(encoder.layers), encoder.layers[0].heads) == (6, 8)
    else:
        assert (len(encoder.layers), encoder.layers[0].leftward.hidden_size) == (1, 1024)


@pytest.fixture(scope="module")
def hybrid(data_bin, checkpoint, tmp_path_factory):
    """A stock model, both backbones, and encoders of three different lengths."""
    folder = tmp_path_factory.mktemp("stock")
    sizes = ["--encoder-embed-dim", 16, "--decoder-embed-dim", 16, "--decoder-out-embed-dim", 16]
    fairseq("train", data_bin, *PLUGIN, "--arch", "lstm", *sizes, *training_flags(folder, 3))
    ours = [checkpoint(arch) for arch in ("lstm_sawr", "transformer_tree_gru", "tree_linear", "transformer_forest_soa")]
    return [str(path) for path in [folder / "checkpoint_last.pt", *ours]]


@pytest.mark.parametrize("backbone", [None, "lstm", "transformer"])
def test_a_hybrids_scores_are_the_mean_of_its_members_probabilities(data_bin, checkpoint, request, backbone):
    """The mixed hybrid, and then every method of one backbone at once."""
    members = [arch for arch in ARCHITECTURES if arch.startswith("transformer") == (backbone == "transformer")]
    hybrid = [str(checkpoint(arch)) for arch in members] if backbone else request.getfixturevalue("hybrid")
    output = generate(data_bin, ":".join(hybrid))
    probabilities = [[] for _ in range(9)]
    for path in hybrid:
        task = make_task(data_bin)
        (model,), _ = checkpoint_utils.load_model_ensemble([path], task=task)
        for index, text in enumerate(translations(output)):
            tokens = task.tgt_dict.encode_line(text, add_if_not_exist=False).long()
            net_input = make_batch(task, [index], "test")["net_input"] | {"prev_output_tokens": tokens.roll(1)[None]}
            with torch.no_grad():
                probabilities[index].append(model.eval()(**net_input)[0][0].softmax(-1)[range(len(tokens)), tokens])
    for members, (printed,) in zip(probabilities, rows(output, "P"), strict=True):
        expected = torch.stack(members).mean(0).log() / math.log(2)
        assert list(map(float, printed.split())) == pytest.approx(expected.tolist(), abs=1e-3)


def test_a_hybrid_aligns_scores_references_and_reads_new_text(corpus, data_bin, hybrid):
    path = ":".join(hybrid)
    batched = generate(data_bin, path, "--print-alignment")
    alone = interactive(data_bin, path, corpus / "test.en", "--print-alignment", "--batch-size", 1)
    assert (translations(alone), rows(alone, "A")) == (translations(batched), rows(batched, "A"))
    forced = generate(data_bin, path, "--score-reference", "--print-alignment", "--gen-subset", "train")
    assert translations(forced) == (corpus / "train.xx").read_text().splitlines()


def test_the_output_limit_follows_the_source_tokens(data_bin, checkpoint):
    limit = ["--max-len-a", 0.5, "--max-len-b", 0]
    output = generate(data_bin, checkpoint("forest_soa"), *limit, "--gen-subset", "train", "--beam", 1)
    lengths = [(len(source.split()) + 1) // 2 for (source,) in rows(output, "S")]
    assert [len(text.split()) for text in translations(output)] == lengths


@pytest.fixture(scope="module")
def own_models(corpus, text_flags, constituency_parser, tmp_path_factory):
    """A data-bin without parsers, and an ensemble that needs two kinds of annotation file."""
    folder = tmp_path_factory.mktemp("own")
    for split in ("train", "valid", "test"):
        forests = syntax("parse", "--parser", constituency_parser, "--format", "forest", corpus / f"{split}.en")
        (corpus / f"{split}.en.forest").write_text(forests)
    syntax("prepare", *text_flags, "--layers", "dependency,forest", "--destdir", folder / "bin")
    return folder / "bin", ":".join(
        str(train(folder / "bin", a, folder / a, updates=9)) for a in ("tree_gru", "forest_soa")
    )


def test_new_text_brings_its_own_annotation(corpus, own_models):
    files = f"{corpus / 'test.en.forest'}:{corpus / 'test.en.conllu'}"
    typed, stored = interactive(*own_models, corpus / "test.en", "--annotation", files), generate(*own_models)
    assert translations(typed) == translations(stored)
    assert scores(typed) == pytest.approx(scores(stored), abs=1e-4)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["test.en.conllu"], "no parser for new text. Give its annotation with --annotation FILE.forest"),
        (["test.en.forest", "valid.en.conllu"], r"valid.en.conllu:2: sentence 1 is not the text of .*test.en:1"),
        (["test.en.forest", "test.en.conllu", "test.xx"], "test.xx is a ptb file by its name"),
        (["test.en.forest", "nowhere.conllu"], "nowhere.conllu: no such file"),
    ],
)
def test_wrong_annotation_for_new_text_is_refused(corpus, own_models, files, message):
    with pytest.raises(InputError, match=message):
        interactive(*own_models, corpus / "test.en", "--annotation", ":".join(str(corpus / name) for name in files))


def test_annotation_overrides_the_parser(corpus, data_bin, checkpoint, tmp_path):
    (tmp_path / "text").write_text("john has a dog .\n")
    (tmp_path / "flat.forest").write_text("sentence 1 :\njohn has a dog .\n")
    results = [
        scores(interactive(data_bin, checkpoint("forest_soa"), tmp_path / "text", "--annotation", path))
        for path in (AWKWARD / "john.forest", tmp_path / "flat.forest")
    ]
    assert results[0] != pytest.approx(results[1], abs=1e-4)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--replace-unk"], "--replace-unk is not supported"),
        (["--annotation", "gold.conllu"], "--annotation is for fairseq-interactive"),
    ],
)
def test_options_that_generate_cannot_honour_are_refused(data_bin, checkpoint, flags, message):
    with pytest.raises(InputError, match=message):
        generate(data_bin, checkpoint("lstm_baseline"), *flags)


def test_other_dictionaries_of_the_same_size_are_refused(data_bin, checkpoint, tmp_path):
    other = shutil.copytree(data_bin, tmp_path / "bin")
    (other / "dict.xx.txt").write_text("".join((other / "dict.xx.txt").read_text().splitlines(keepends=True)[::-1]))
    with pytest.raises(InputError, match="checkpoint_last.pt was trained with other dictionaries"):
        generate(other, checkpoint("lstm_baseline"))
