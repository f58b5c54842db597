"""Ways to run the commands and to build models, shared by the tests."""

import importlib
import io
import multiprocessing
import shlex
import socket
import subprocess
import sys
import sysconfig
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import sentencepiece
import torch
from fairseq import checkpoint_utils
from fairseq.dataclass.configs import FairseqConfig, GenerationConfig
from omegaconf import OmegaConf
from torch.nn.utils.parametrize import ParametrizationList

from fairseq_syntax.cli.main import main
from fairseq_syntax.model.architectures import registry
from fairseq_syntax.syntax.data_bin.layers import LAYERS
from fairseq_syntax.syntax.data_bin.reading import DataBin
from fairseq_syntax.task.config import SyntaxTranslationConfig
from fairseq_syntax.task.syntax_translation import SyntaxTranslationTask

AWKWARD = Path(__file__).parent / "awkward"
PLUGIN = ["--user-dir", "fairseq_syntax", "--task", "syntax_translation"]
PAIR = ["-s", "en", "-t", "xx"]
FUSED = ["--criterion", "fused_label_smoothed_cross_entropy", "--optimizer", "fused_adam"]
WITH_TARGETS = ["tree_targets", "transformer_tree_targets"]  # which translate as the baselines do
ARCHITECTURES = [arch for names in registry.ARCHITECTURES.values() for arch in names if arch not in WITH_TARGETS]


def tiny_sizes(arch, dim=16):
    sizes = {"encoder_embed_dim": dim, "decoder_embed_dim": dim, "dropout": 0.0}
    if arch.startswith("transformer"):
        sides = {"layers": 2, "attention_heads": 2, "ffn_embed_dim": 2 * dim}
        return sizes | {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sides.items()}
    hidden = {"encoder_hidden_size": dim, "decoder_hidden_size": dim + 8, "decoder_out_embed_dim": dim}
    return sizes | hidden | {"decoder_dropout_out": 0.0}


def as_flags(options):
    return [part for name, value in options.items() for part in ("--" + name.replace("_", "-"), value)]


def run_syntax(args):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        status = main([str(arg) for arg in args])
    return status, out.getvalue(), err.getvalue()


def syntax(*args):
    """The output of a `fairseq-syntax` command that succeeds."""
    status, out, err = run_syntax(args)
    assert status == 0, err
    return out


def syntax_log(*args):
    status, _, err = run_syntax(args)
    assert status == 0, err
    return err


def syntax_error(*args):
    """The one message of a `fairseq-syntax` command that fails, having printed no result."""
    status, out, err = run_syntax(args)
    assert (status, out, err.count("error: ")) == (1, "", 1), err
    return err.splitlines()[-1]


def fairseq(command, *args):
    """Run a fairseq command in this process, which saves its start-up, and return its standard output."""
    vars(checkpoint_utils.save_checkpoint).pop("best", None)
    out = io.StringIO()
    with mock.patch.object(sys, "argv", [command, *map(str, args)]), redirect_stdout(out):
        importlib.import_module(f"fairseq_cli.{command}").cli_main()
    return out.getvalue()


def shell(program, *args, **options):
    """Run an installed script as a user would."""
    command = [Path(sysconfig.get_path("scripts"), program), *map(str, args)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=False, **options)


def fork(function, *args):
    """A started process, which can be killed or limited and needs no start-up."""
    process = multiprocessing.get_context("fork").Process(target=function, args=args)
    process.start()
    return process


def free_port():
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        return server.getsockname()[1]


def exit_code(process):
    process.join(timeout=120)
    process.kill()
    return process.exitcode


def contents(folder, pattern="**/*"):
    paths = (path for path in folder.glob(pattern) if path.is_file() and path.name not in ("preprocess.log", "lock"))
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def follow_advice(message, **placeholders):
    """Run the command that ends an error message."""
    program, *args = shlex.split(str(message).rpartition("with: ")[2])
    assert program == "fairseq-syntax"
    return syntax(*[placeholders.get(arg, arg) for arg in args])


def read_layer(folder, split, name):
    data_bin = DataBin.prepared(folder)
    store, layer = data_bin.store(split, name), LAYERS[name.partition(":")[0]](data_bin.spec(name))
    return [layer.decode(store[index]) for index in range(len(store))]


def training_flags(save_dir, updates, cpu=True):
    schedule = ["--optimizer", "adam", "--lr", 0.01, "--clip-norm", 1, "--max-update", updates, "--batch-size", 16]
    schedule += ["--adam-betas", "(0.9,0.98)", "--required-batch-size-multiple", 1]
    return [*schedule, "--save-dir", save_dir, "--no-epoch-checkpoints", "--num-workers", 0, *["--cpu"] * cpu]


def train(data, arch, save_dir, *flags, updates=2, dim=16, cpu=True):
    sizes = as_flags(tiny_sizes(arch, dim))
    rarely = ["--save-interval", 1000, "--validate-interval", 1000]
    rarely += ["--lr", 0.004] if "transformer" in arch else []
    fairseq("train", data, *PLUGIN, "--arch", arch, *sizes, *training_flags(save_dir, updates, cpu), *rarely, *flags)
    return save_dir / "checkpoint_last.pt"


def weights(checkpoint):
    return torch.load(checkpoint)["model"]


def rows(output, tag):
    """The columns of fairseq's H-, S-, A- or P- lines, in the order of the input."""
    found = [line.split("\t") for line in output.split("\n") if line.startswith(f"{tag}-")]
    return [columns for _, *columns in sorted(found, key=lambda row: int(row[0][2:]))]


def translations(output):
    return [text for _, text in rows(output, "H")]


def scores(output):
    return [float(score) for score, _ in rows(output, "H")]


def generate(data, checkpoint, *flags):
    return fairseq("generate", data, *PLUGIN, "--path", checkpoint, "--max-len-b", 30, "--num-workers", 0, *flags)


def interactive(data, checkpoint, text, *flags):
    batches = ["--buffer-size", 7, "--batch-size", 4]
    return fairseq(
        "interactive", data, *PLUGIN, "--path", checkpoint, "--max-len-b", 30, "--input", text, *batches, *flags
    )


def make_task(data, **options):
    linked = {"train_subset": "train", "dataset_impl": None, "required_seq_len_multiple": 1}
    linked |= dict.fromkeys(("fp16", "bf16", "amp"), False)
    linked |= {"cpu": True, "path": None, "input": "-"}
    config = SyntaxTranslationConfig(data=str(data), **linked | options)
    return SyntaxTranslationTask.setup_task(config)


def fresh_model(task, arch, seed=1, **options):
    """A model as training would start it, in eval mode."""
    torch.manual_seed(seed)
    return task.build_model(OmegaConf.create({"_name": arch, **options})).eval()


def make_model(task, arch, seed=1, **options):
    """An untrained tiny model in eval mode, with weights large enough for every input to matter."""
    model = fresh_model(task, arch, seed, **tiny_sizes(arch) | options)
    for name, parameter in model.named_parameters():
        if ".parser.encoder." not in name and "norm" not in name:
            torch.nn.init.uniform_(parameter, -0.4, 0.4)
    for module in model.modules():
        if isinstance(module, ParametrizationList):  # the added form stores its weights enlarged
            module.original.data /= module[0].scale
    return model.eval()


def decoding_model(task, arch, seed=1, search=None, **options):
    """Its sentences end at different steps, so that the batch shrinks."""
    model = make_model(task, arch, seed, **options)
    with torch.no_grad():
        output = model.decoder.output_projection
        output.weight *= 4
        model.encoder.embed_tokens.weight *= 10
        output.bias[task.target_dictionary.eos()] += 1.5
    model.prepare_for_inference_(FairseqConfig(generation=search or GenerationConfig()))
    return model


def make_batch(task, indices, split="train"):
    if split not in task.datasets:
        task.load_dataset(split)
    dataset = task.dataset(split)
    if dataset.supports_prefetch:
        dataset.prefetch(indices)
    return dataset.collater([dataset[index] for index in indices])


def log_probs(model, batch):
    """Each sentence's log-probabilities [steps, vocabulary], by its id."""
    output = model(**batch["net_input"])[0].log_softmax(-1)
    present = batch["target"].ne(model.decoder.dictionary.pad())
    return {index: output[row, present[row]] for row, index in enumerate(batch["id"].tolist())}


def write_sentencepiece(path, lines, **options):
    """Train a model on these lines, store it, and return a function from a line to its pieces."""
    with path.open("wb") as model:
        options = {"vocab_size": 60, "hard_vocab_limit": False, "minloglevel": 2} | options
        sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(lines), model_writer=model, **options)
    processor = sentencepiece.SentencePieceProcessor(model_file=str(path))
    return lambda line: " ".join(processor.encode(line, out_type=str))


def lines_of(path):
    return path.read_text(encoding="utf-8").removesuffix("\n").split("\n")


def write_lines(path, lines):
    path.write_text("".join(line + "\n" for line in lines), encoding="utf-8")
    return path


def write_pair(prefix, lines):
    """PREFIX.en with these lines, and a PREFIX.xx to match."""
    Path(f"{prefix}.en").write_text("".join(line + "\n" for line in lines), encoding="utf-8")
    Path(f"{prefix}.xx").write_text("".join(f"line {index}\n" for index in range(len(lines))))
    return prefix


def train_parser(corpus, kind, out, *flags):
    treebanks = ["--train", corpus / "treebank.en.conllu", "--dev", corpus / "valid.en.conllu"]
    syntax("train-parser", kind, *treebanks, "--out", out, *flags)
    return out
