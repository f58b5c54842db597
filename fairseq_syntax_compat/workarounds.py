"""Every workaround for fairseq 0.12.2 and Hydra 1.0. tests/test_compat.py says which test fails without each."""

import argparse
import ast
import dataclasses
import functools
import importlib
import itertools
import logging
import pickle
import pkgutil
import re
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

PLUGIN = "fairseq_syntax"
LITERALS = (ast.Expression, ast.Constant, ast.Tuple, ast.List, ast.Set, ast.Dict, ast.Load)
PLAIN_SYNTAX = (*LITERALS, ast.BinOp, ast.UnaryOp, ast.operator, ast.unaryop)


@contextmanager
def hashable_configs() -> Iterator[None]:
    """Python 3.11 refuses unhashable dataclass defaults, and both packages use config instances as defaults."""
    original: Any = dataclasses.dataclass
    if hasattr(original, "makes_configs_hashable"):  # a nested import
        yield
        return

    def dataclass(cls: type | None = None, /, **options: Any) -> Any:
        if cls is None:
            return functools.partial(dataclass, **options)
        made = original(cls, **options)
        if made.__hash__ is None and made.__module__.partition(".")[0] in ("fairseq", "hydra"):
            made.__hash__ = object.__hash__
        return made

    dataclass.makes_configs_hashable = True  # type: ignore[attr-defined]
    dataclasses.dataclass = dataclass
    try:
        yield
    finally:
        dataclasses.dataclass = original


@contextmanager
def optional_torchscript() -> Iterator[None]:
    """torch 2.16 has no `jit.script`, which decorates a few of fairseq's helpers. They run as plain Python too."""
    jit = vars(importlib.import_module("torch.jit"))
    if "script" in jit:
        yield
        return
    jit["script"] = lambda function: function
    try:
        yield
    finally:
        del jit["script"]


def allow_checkpoint_types(checkpoint_utils: Any) -> None:
    """torch 2.6 loads only listed types. Checkpoints hold argument namespaces and, with --eval-bleu, numpy values."""
    import numpy as np
    import torch

    dtypes = [type(np.dtype(code)) for code in "?bBhHiIlLqQefd"]
    rebuild_array, rebuild_scalar = np.empty(0).__reduce__()[0], np.int64(0).__reduce__()[0]
    types: list[Any] = [argparse.Namespace, np.ndarray, np.dtype, rebuild_array, rebuild_scalar, *dtypes]
    torch.serialization.add_safe_globals(types)


def name_bad_checkpoints(checkpoint_utils: Any) -> None:
    """A cut or foreign file ends in a traceback from inside torch, which does not say which file it was."""
    read, restore = checkpoint_utils.load_checkpoint_to_cpu, checkpoint_utils.load_checkpoint

    @functools.wraps(read)
    def load_checkpoint_to_cpu(path: str, *args: Any, **kwargs: Any) -> Any:
        try:
            return read(path, *args, **kwargs)
        except (RuntimeError, EOFError, LookupError, UnicodeError, OSError, pickle.PickleError, struct.error) as error:
            if getattr(error, "filename", None):
                raise
            raise _input_error(
                f"{path} is damaged, is no checkpoint, or holds objects that could run code. Copy it again."
            ) from error

    @functools.wraps(restore)
    def load_checkpoint(*args: Any, **kwargs: Any) -> Any:
        try:
            return restore(*args, **kwargs)
        except ValueError as error:
            if str(error).startswith("--finetune-from-model"):  # a missing file, or flags that conflict
                raise _input_error(str(error)) from None
            raise
        except AssertionError as error:
            if found := re.match(r"(Criterion|Optimizer) does not match.*\. (\w+) vs (\w+)", str(error)):
                raise _input_error(
                    f"the checkpoint to resume was trained with the {found[1].lower()} {found[2]}, and this run has "
                    f"{found[3]}. Give the same one, or --reset-optimizer to keep the weights alone."
                ) from None
            raise

    checkpoint_utils.load_checkpoint_to_cpu, checkpoint_utils.load_checkpoint = load_checkpoint_to_cpu, load_checkpoint


def let_tasks_check_checkpoints(trainer: Any) -> None:
    """The trainer loads any weights whose shapes fit, and ends in a traceback for others. It asks nobody first."""
    original = trainer.Trainer.load_checkpoint

    @functools.wraps(original)
    def load_checkpoint(self: Any, filename: str, reset_optimizer: bool = False, *args: Any, **kwargs: Any) -> Any:
        check = getattr(self.task, "check_checkpoint", None)
        if check and self.is_data_parallel_master and Path(filename).is_file():
            check(self, filename, reset_optimizer)
        try:
            return original(self, filename, reset_optimizer, *args, **kwargs)
        except Exception as error:  # our baselines also train under fairseq's own task, which checks nothing
            misfit = str(error).startswith("Cannot load model parameters") and type(error.__context__) is RuntimeError
            if check or not misfit or not type(self.get_model()).__module__.startswith(PLUGIN):
                raise
        raise _input_error(
            f"the weights of {filename} do not fit this model. Give the --arch and options that it was trained with, "
            "or name a stock model with --base-model and --task syntax_translation."
        )

    trainer.Trainer.load_checkpoint = load_checkpoint


def detect_nans_in_the_forward_pass(nan_detector: Any) -> None:
    """After a diverged step, fairseq adds backward hooks that crash on our modules' outputs, and so hide the cause."""
    original = nan_detector.NanDetector.__init__

    @functools.wraps(original)
    def __init__(self: Any, model: Any, forward: bool = True, backward: bool = True) -> None:
        original(self, model, forward, backward and not type(model).__module__.startswith(PLUGIN))

    nan_detector.NanDetector.__init__ = __init__


def keep_overwrite_flags(dictionary: Any) -> None:
    """A dictionary is saved without #fairseq:overwrite on its repeated entries, and then does not load."""
    original = dictionary.Dictionary._save

    def _save(self: Any, file: Any, entries: Iterator[tuple[str, Any]]) -> Any:
        seen = set(self.symbols[: self.nspecial])

        def flagged() -> Iterator[tuple[str, Any]]:
            for symbol, count in entries:
                yield symbol, f"{count} #fairseq:overwrite" if symbol in seen else count
                seen.add(symbol)

        return original(self, file, flagged())

    dictionary.Dictionary._save = _save


def copy_checkpoints_whole(file_io: Any) -> None:
    """checkpoint_last.pt is often a plain copy, so a kill while it is written leaves nothing to resume from."""
    original = file_io.PathManager.copy

    def copy(src_path: str, dst_path: str, overwrite: bool = False) -> Any:
        if "://" in str(dst_path):
            return original(src_path, dst_path, overwrite)
        return original(src_path, f"{dst_path}.tmp", True) and Path(f"{dst_path}.tmp").replace(dst_path)

    file_io.PathManager.copy = staticmethod(copy)


def unscale_amp_gradients_once(amp_optimizer: Any) -> None:
    """--amp clips on torch's optimizer and steps on fairseq's. The scaler takes them for two, and divides twice."""
    original = amp_optimizer.AMPOptimizer.__init__

    @functools.wraps(original)
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        unscale = self.scaler.unscale_
        self.scaler.unscale_ = lambda optimizer: unscale(self.fp32_optimizer)

    amp_optimizer.AMPOptimizer.__init__ = __init__


def mute_tensorboard_advice(fairseq_logging: Any) -> None:
    """Importing fairseq advises installing tensorboardX for speech synthesis, above the output of every command."""
    logging.getLogger("fairseq.tasks.text_to_speech").setLevel(logging.WARNING)


def find_installed_plugin(utils: Any) -> None:
    """fairseq looks for --user-dir beside itself, which misses editable installs, and refuses an imported package."""
    original = utils.import_user_module

    def import_user_module(args: Any) -> None:
        folder = Path(getattr(args, "user_dir", None) or "")
        if folder.name == PLUGIN and (PLUGIN in sys.modules or not (folder / "__init__.py").exists()):
            importlib.import_module(PLUGIN)
        else:
            original(args)

    utils.import_user_module = import_user_module


def avoid_transformer_fast_path(transformer_layer: Any) -> None:
    """The stock encoder calls a private torch kernel when it decodes, with arguments that torch no longer takes."""
    layer = transformer_layer.TransformerEncoderLayerBase
    original = layer.__init__

    @functools.wraps(original)
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        self.can_use_fastpath = False

    layer.__init__ = __init__


def complete_legacy_model_config(models: Any) -> None:
    """Under Hydra a missing key reads as None, so the stock models lose their defaults (`base_layers` among them)."""
    original = models.build_model

    @functools.wraps(original)
    def build_model(cfg: Any, task: Any, from_checkpoint: bool = False) -> Any:
        from omegaconf import DictConfig, open_dict

        name = getattr(cfg, "_name", None)
        if isinstance(cfg, DictConfig) and models.ARCH_MODEL_NAME_REGISTRY.get(name) in ("lstm", "transformer"):
            given = {str(key): value for key, value in cfg.items()}
            args = argparse.Namespace(**{"base_layers": 0, "criterion": None, **given})
            models.ARCH_CONFIG_REGISTRY[name](args)
            with open_dict(cfg):  # the trainer reads this config, and saves it in checkpoints
                for key, value in vars(args).items():
                    cfg[key] = value
            cfg = args
        return original(cfg, task, from_checkpoint)

    models.build_model = build_model


def give_validation_a_default_task(options: Any) -> None:
    """fairseq-validate crashes without --task, though it takes the task from the checkpoint."""
    options.get_validation_parser = functools.partial(options.get_validation_parser, default_task="translation")


def register_plugin_before_hydra_composes(hydra_train: Any) -> None:
    """Hydra resolves `model=NAME`, `task=NAME` and `+tuned=NAME` before fairseq imports common.user_dir."""
    for argument in sys.argv[1:]:
        key, _, folder = argument.partition("=")
        if key.lstrip("+") == "common.user_dir" and Path(folder).name == PLUGIN:
            importlib.import_module("fairseq.utils").import_user_module(argparse.Namespace(user_dir=folder))
    if any(argument.startswith("+tuned=") for argument in sys.argv[1:]):
        importlib.import_module(PLUGIN)


def import_hydra_plugins_plainly(plugins: Any) -> None:
    """Hydra loads its own plugins through `find_module`, which Python 3.12 removed."""
    finder = SimpleNamespace(find_module=lambda name: SimpleNamespace(load_module=importlib.import_module))

    def walk_packages(**options: Any) -> Iterator[tuple[Any, str, bool]]:
        return ((finder, found.name, found.ispkg) for found in pkgutil.walk_packages(**options))

    plugins.pkgutil = SimpleNamespace(walk_packages=walk_packages)


def let_hydra_errors_through(hydra_utils: Any) -> None:
    """Hydra's error printer passes an argument that Python 3.10 removed, and its crash hides the real error."""

    def print_exception(etype: None, value: BaseException, tb: Any) -> None:
        raise value

    hydra_utils.print_exception = print_exception


def split_input_at_newlines_only(interactive: Any) -> None:
    """fairseq-interactive also ends a line at a lone carriage return, which shifts every later sentence."""

    def buffered_read(input: str, buffer_size: int) -> Iterator[list[str]]:
        from fairseq_syntax.syntax.files import read_rows

        lines = (line.strip() for _, line in read_rows(Path(input)))
        while buffer := list(itertools.islice(lines, buffer_size)):
            yield buffer

    interactive.buffered_read = buffered_read


def keep_lines_with_their_ids(hub_utils: Any) -> None:
    """`from_pretrained(...).translate` hands the task token ids alone, and a parser needs the unknown words too."""
    hub = hub_utils.GeneratorHubInterface
    original_binarize, original_generate = hub.binarize, hub.generate

    def binarize(self: Any, sentence: str) -> Any:
        ids = original_binarize(self, sentence)
        ids.line = sentence
        return ids

    @functools.wraps(original_generate)
    def generate(self: Any, tokenized_sentences: Any, *args: Any, **kwargs: Any) -> Any:
        if hasattr(tokenized_sentences, "line"):  # fairseq would make a new tensor of this one sentence
            return original_generate(self, [tokenized_sentences], *args, **kwargs)[0]
        return original_generate(self, tokenized_sentences, *args, **kwargs)

    hub.binarize, hub.generate = binarize, generate


def evaluate_plain_values(source: str) -> Any:
    """fairseq passes settings to `eval`, also those in a checkpoint. This one takes only literals and arithmetic."""
    tree = ast.parse(source.strip(), mode="eval")
    if not all(isinstance(node, PLAIN_SYNTAX) for node in ast.walk(tree)):
        raise _input_error(f"the setting {source!r} is code, which is never run. Give a plain value.")
    return eval(compile(tree, "<setting>", "eval"))


def _input_error(message: str) -> Exception:
    from fairseq_syntax.errors import InputError  # late, because the plugin imports fairseq

    return InputError(message)


# A package's entry also holds for each module in it.
DURING_IMPORT = {
    "fairseq": hashable_configs,
    "fairseq.models.model_utils": optional_torchscript,
    "hydra": hashable_configs,
}
AFTER_IMPORT: dict[str, list[Callable[[Any], None]]] = {
    "fairseq.checkpoint_utils": [allow_checkpoint_types, name_bad_checkpoints],
    "fairseq.data.dictionary": [keep_overwrite_flags],
    "fairseq.nan_detector": [detect_nans_in_the_forward_pass],
    "fairseq.trainer": [let_tasks_check_checkpoints],
    "fairseq.file_io": [copy_checkpoints_whole],
    "fairseq.hub_utils": [keep_lines_with_their_ids],
    "fairseq.logging": [mute_tensorboard_advice],
    "fairseq.optim.amp_optimizer": [unscale_amp_gradients_once],
    "fairseq.options": [give_validation_a_default_task],
    "fairseq.utils": [find_installed_plugin],
    "fairseq.modules.transformer_layer": [avoid_transformer_fast_path],
    "fairseq.models": [complete_legacy_model_config],
    "fairseq_cli.hydra_train": [register_plugin_before_hydra_composes],
    "fairseq_cli.interactive": [split_input_at_newlines_only],
    "hydra.core.plugins": [import_hydra_plugins_plainly],
    "hydra._internal.utils": [let_hydra_errors_through],
}
