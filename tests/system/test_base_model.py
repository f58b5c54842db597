"""--base-model: before its first update, a model is its base. Stock fairseq's own code gives the expected values."""

import shutil
from functools import cache

import pytest
import torch
from fairseq import checkpoint_utils, options
from fairseq.dataclass.configs import GenerationConfig
from fairseq.dataclass.utils import convert_namespace_to_omegaconf
from helpers import (
    ARCHITECTURES,
    FUSED,
    PAIR,
    PLUGIN,
    as_flags,
    fairseq,
    generate,
    log_probs,
    make_batch,
    make_task,
    scores,
    syntax,
    tiny_sizes,
    train,
    training_flags,
    translations,
    weights,
)
from omegaconf import OmegaConf

from fairseq_syntax.common.errors import InputError

STOCK = {
    "post-norm": "",
    "pre-norm": "--encoder-normalize-before --decoder-normalize-before --share-decoder-input-output-embed",
    "as BART": "--activation-fn gelu --layernorm-embedding --encoder-learned-pos --decoder-learned-pos "
    "--no-scale-embedding --max-source-positions 99 --share-all-embeddings",
    "with layer drop": "--encoder-layerdrop 0.3 --decoder-layerdrop 0.3 --checkpoint-activations "
    "--activation-fn gelu_accurate --decoder-normalize-before --relu-dropout 0.1 --encoder-embed-path {vectors}",
    "uneven": "--decoder-embed-dim 21 --decoder-attention-heads 3 --decoder-layers 3 --activation-fn tanh "
    "--encoder-learned-pos",
    "without positions": "--no-token-positional-embeddings --activation-fn linear",
}


@pytest.fixture(scope="module")
def joined_bin(text_flags, dependency_parser, constituency_parser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("joined")
    parsers = ["--dependency-parser", dependency_parser, "--constituency-parser", constituency_parser]
    syntax("prepare", *text_flags, *parsers, "--max-symbols", 70, "--joined-dictionary", "--destdir", folder)
    return folder


def train_stock(data, folder, *flags, arch="transformer"):
    """Under fairseq's own task. The rate is high, so that every weight leaves its start."""
    sizes = as_flags(tiny_sizes(arch)) if arch.startswith("transformer") else []
    rarely = ["--save-interval", 1000, "--validate-interval", 1000]
    fairseq("train", data, "--arch", arch, *sizes, *training_flags(folder, 8), *rarely, "--lr", 0.02, *flags)
    return folder / "checkpoint_last.pt"


@pytest.fixture(scope="module")
def base(joined_bin, tmp_path_factory):
    @cache
    def get(name):
        folder = tmp_path_factory.mktemp("base")
        if name.endswith("baseline"):
            return train(joined_bin, name, folder, "--share-decoder-input-output-embed", updates=8)
        (vectors := folder / "vectors").write_text("1 16\ndog" + " 0.5" * 16 + "\n")
        path = train_stock(joined_bin, folder, *STOCK[name].format(vectors=vectors).split())
        (folder / "vectors").rename(folder / "moved")
        return path

    return get


def results(task, model):
    """Each sentence's log-probabilities, and its translation with that one's score."""
    batch = make_batch(task, range(9), "test")
    generator = task.build_generator([model.eval()], GenerationConfig(beam=3, max_len_b=8))
    best = [hypotheses[0] for hypotheses in task.inference_step(generator, [model], batch)]
    with torch.no_grad():
        return log_probs(model, batch), [found["tokens"] for found in best], [found["score"] for found in best]


@cache
def results_of_checkpoint(data, path):
    task, overrides = make_task(data), {"encoder_embed_path": None}
    (model,), _ = checkpoint_utils.load_model_ensemble([str(path)], overrides, task=task)
    return results(task, model)


def from_command_line(data, arch, *flags):
    arguments = [data, *PLUGIN, "--arch", arch, "--save-dir", data / "nothing", *flags]
    parsed = options.parse_args_and_arch(options.get_training_parser(), list(map(str, arguments)))
    config = convert_namespace_to_omegaconf(parsed).model
    return make_task(data).build_model(config), config


PAIRS = [(arch, name) for arch in ARCHITECTURES if arch.startswith("transformer") for name in STOCK]
PAIRS += [(arch, "transformer_baseline" if "transformer" in arch else "lstm_baseline") for arch in ARCHITECTURES]


@pytest.mark.parametrize(("arch", "name"), PAIRS)
def test_every_architecture_starts_with_its_bases_scores_and_translations(joined_bin, base, arch, name):
    task = make_task(joined_bin)
    model = task.build_model(OmegaConf.create({"_name": arch, "base_model": str(base(name))}))
    torch.testing.assert_close(results(task, model), results_of_checkpoint(joined_bin, base(name)), atol=1e-4, rtol=0)


def train_from(data, arch, folder, base_path, *flags, updates=3):
    arguments = ["--arch", arch, "--base-model", base_path, *training_flags(folder, updates), *FUSED]
    fairseq("train", data, *PLUGIN, *arguments, "--save-interval", 1000, "--validate-interval", 1000, *flags)
    return folder / "checkpoint_last.pt"


@pytest.mark.parametrize("frozen", [[], ["--freeze-base"]])
def test_the_result_stands_alone(joined_bin, corpus, base, tmp_path, frozen):
    stock = shutil.copyfile(base("as BART"), tmp_path / "stock.pt")
    command = (joined_bin, "transformer_sawr_tree_linear", tmp_path / "run", stock, *frozen)
    unbroken = weights(train_from(*command[:2], tmp_path / "unbroken", *command[3:], updates=5))
    path = train_from(*command)
    stock.unlink()
    torch.testing.assert_close(weights(train_from(*command, updates=5)), unbroken)

    start = from_command_line(joined_bin, "transformer_baseline", "--base-model", base("as BART"))[0]
    unchanged = [torch.equal(weight, unbroken[name]) for name, weight in start.named_parameters()]
    assert all(unchanged) if frozen else sum(unchanged) < len(unchanged) / 4
    assert all(weight.any() for name, weight in unbroken.items() if name.endswith("gain"))

    alone = generate(joined_bin, path, "--max-len-b", 200)
    assert scores(generate(joined_bin, f"{path}:{base('pre-norm')}")) != scores(alone)
    syntax("export", joined_bin, "--path", path, "--out", tmp_path / "model")
    assert str(tmp_path) not in (tmp_path / "model/model.json").read_text()
    assert syntax("translate", tmp_path / "model", corpus / "test.en").splitlines() == translations(alone)


def test_a_frozen_stage_can_be_followed_by_a_whole_one(joined_bin, base, tmp_path):
    first = train_from(joined_bin, "tree_gru", tmp_path / "first", base("lstm_baseline"), "--freeze-base")
    second = train_from(joined_bin, "tree_gru", tmp_path / "second", "gone.pt", "--finetune-from-model", first)
    assert not torch.equal(*(weights(path)["decoder.embed_tokens.weight"] for path in (first, second)))
    with pytest.raises(InputError, match="give --base-model again"):
        train(joined_bin, "tree_gru", tmp_path / "second", updates=9)


def test_the_base_gives_its_dropout_unless_a_flag_says_otherwise(joined_bin, base):
    flags = ["--base-model", base("with layer drop"), "--encoder-layers", 2]
    inherited = from_command_line(joined_bin, "transformer_sawr", *flags)[1]
    assert (inherited.dropout, inherited.activation_dropout, inherited.encoder_layerdrop) == (0, 0.1, 0.3)
    given = from_command_line(joined_bin, "transformer_sawr", *flags, "--dropout", 0.1, "--encoder-layerdrop", 0)[1]
    assert (given.dropout, given.activation_dropout, given.encoder_layerdrop) == (0.1, 0.1, 0)


@pytest.mark.parametrize(
    ("arch", "name", "flags", "message"),
    [
        ("transformer_sawr", "post-norm", "--encoder-layers 6", "has --encoder-layers 2.*Leave out --encoder-layers 6"),
        ("transformer_sawr", "post-norm", "--layernorm-embedding", "has no --layernorm-embedding"),
        ("transformer_sawr", "post-norm", "--syntax-form paper", "needs the added form"),
        ("transformer_sawr", "post-norm", "--encoder-embed-path x", "brings its own embeddings"),
        ("lstm_sawr", "post-norm", "", "is a Transformer, and lstm_sawr is not"),
        ("transformer_sawr", "lstm_baseline", "", "is recurrent"),
        ("lstm_sawr", "lstm_baseline", "--rnn-cell gru", "has --rnn-cell lstm"),
        ("lstm_baseline", "lstm_baseline", "--freeze-base", "nothing to train"),
    ],
)
def test_flags_that_contradict_the_base_are_named(joined_bin, base, arch, name, flags, message):
    with pytest.raises(InputError, match=message):
        from_command_line(joined_bin, arch, "--base-model", base(name), *flags.split())


@pytest.mark.parametrize(
    ("arch", "flags", "message"),
    [
        ("transformer", "--cross-self-attention", "--cross-self-attention, which our Transformer lacks"),
        ("transformer", "--decoder-output-dim 8", "--decoder-output-dim 8, which"),
        ("transformer", "--decoder-normalize-before --no-decoder-final-norm", "--no-decoder-final-norm, which"),
        ("lstm", "--encoder-embed-dim 8 --decoder-embed-dim 8 --decoder-out-embed-dim 8", "is a stock lstm"),
    ],
)
def test_a_stock_model_that_ours_cannot_match_is_refused_by_name(joined_bin, tmp_path, arch, flags, message):
    path = train_stock(joined_bin, tmp_path, *flags.split(), arch=arch)
    with pytest.raises(InputError, match=message):
        from_command_line(joined_bin, f"{arch}_sawr", "--base-model", path)


def test_what_is_no_base_model_is_named(data_bin, tmp_path):
    for flags, message in [
        (["--base-model", tmp_path / "nowhere.pt"], "nowhere.pt: no such file"),
        (["--base-model", data_bin / "dict.en.txt"], "is no checkpoint"),
        (["--base-model", train(data_bin, "tree_gru", tmp_path)], "has syntax already"),
        (["--freeze-base"], "Add --base-model"),
    ]:
        with pytest.raises(InputError, match=message):
            from_command_line(data_bin, "lstm_sawr", *flags)
    with pytest.raises(InputError, match="only one task reads --base-model"):
        fairseq("train", data_bin, "--arch", "lstm_baseline", "--base-model", "x", *training_flags(tmp_path, 1))


def test_other_dictionaries_are_refused_as_far_as_they_can_be_known(data_bin, joined_bin, base, tmp_path, caplog):
    with pytest.raises(InputError, match=r"has \d+ source tokens, but this data-bin's dictionary has"):
        from_command_line(data_bin, "transformer_sawr", "--base-model", base("post-norm"))
    with pytest.raises(InputError, match="other dictionaries.*--srcdict"):
        from_command_line(data_bin, "lstm_sawr", "--base-model", base("lstm_baseline"))

    old = shutil.copytree(joined_bin, tmp_path / "old")
    (old / "dict.xx.txt").write_text("".join((old / "dict.xx.txt").read_text().splitlines(keepends=True)[::-1]))
    flags = ["transformer_sawr", "--base-model", train_stock(old, tmp_path / "stock")]
    with pytest.raises(InputError, match="trained with .*old/dict.xx.txt, and this data-bin has another"):
        from_command_line(joined_bin, *flags)
    old.rename(tmp_path / "moved")
    from_command_line(joined_bin, *flags)
    assert "only their sizes were compared" in caplog.text
    for dictionary in (tmp_path / "moved").glob("dict.*"):
        shutil.copy(dictionary, tmp_path / "stock")
    with pytest.raises(InputError, match="trained with .*stock/dict.xx.txt"):
        from_command_line(joined_bin, *flags)


def test_dictionaries_with_overwritten_entries_are_taken_as_they_come(data_bin, corpus, tmp_path):
    special = "".join(f"{symbol} 1 #fairseq:overwrite\n" for symbol in ("<unk>", "<s>", "</s>"))
    given = {}
    for flag, language in (("--srcdict", "en"), ("--tgtdict", "xx")):
        given[flag] = tmp_path / language
        given[flag].write_text(special + (data_bin / f"dict.{language}.txt").read_text() + ". 1 #fairseq:overwrite\n")
    text = [*PAIR, "--trainpref", corpus / "train", "--validpref", corpus / "valid", "--testpref", corpus / "test"]
    dictionaries = [part for pair in given.items() for part in pair]
    syntax("prepare", *text, *dictionaries, "--layers", "dependency", "--destdir", folder := tmp_path / "bin")
    assert (folder / "dict.en.txt").read_text() == given["--srcdict"].read_text()
    assert "all 12 sentences are right" in syntax("check", folder)
    stock = train_stock(folder, tmp_path / "stock")
    moved = train_from(folder, "transformer_tree_gru", tmp_path / "run", stock, "--lr", 0, updates=1)
    assert translations(generate(folder, moved)) == translations(generate(folder, stock))


def start_from(data, arch, folder, *flags, updates=1):
    fairseq("train", data, *PLUGIN, "--arch", arch, *training_flags(folder, updates), "--disable-validation", *flags)


def test_finetuning_without_the_base_does_not_lose_its_settings(joined_bin, base, tmp_path):
    start_from(joined_bin, "transformer_baseline", tmp_path / "moved", "--base-model", base("post-norm"))
    with pytest.raises(InputError, match="--fairseq-sinusoids.*give --base-model again"):
        train(
            joined_bin, "transformer_baseline", tmp_path, "--finetune-from-model", tmp_path / "moved/checkpoint_last.pt"
        )


def test_frozen_layers_are_never_dropped(joined_bin, base, tmp_path):
    flags = ["--base-model", base("with layer drop"), "--freeze-base"]
    start_from(joined_bin, "transformer_pascal", tmp_path, *flags)
    state = torch.load(tmp_path / "checkpoint_last.pt")
    assert state["model"]["encoder.method.factor_gate.gain"].any()
    assert (state["cfg"]["model"]["encoder_layerdrop"], state["cfg"]["model"]["decoder_layerdrop"]) == (0, 0)


def test_each_run_in_a_shared_folder_has_its_own_base(joined_bin, base, tmp_path, caplog):
    first, second = base("post-norm"), base("pre-norm")
    start_from(joined_bin, "transformer_baseline", tmp_path, "--base-model", first)
    suffixed = ["--checkpoint-suffix", "_b", "--lr", 0]
    start_from(joined_bin, "transformer_baseline", tmp_path, "--base-model", second, *suffixed)
    start_from(joined_bin, "transformer_baseline", tmp_path, "--base-model", "gone.pt", *suffixed, updates=2)
    state, name = torch.load(tmp_path / "checkpoint_last_b.pt"), "encoder.embed_tokens.weight"
    assert torch.equal(state["model"][name], weights(second)[name])
    assert state["cfg"]["model"]["base_model"] == str(second) and "so gone.pt is not read" in caplog.text
