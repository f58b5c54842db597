"""Workarounds for how fairseq and Hydra read the command line and other settings."""

import argparse
import ast
import functools
import importlib
import sys
from pathlib import Path
from typing import Any

from fairseq_syntax_compat.plugin import PLUGIN, input_error

LITERALS = (ast.Expression, ast.Constant, ast.Tuple, ast.List, ast.Set, ast.Dict, ast.Load)
PLAIN_SYNTAX = (*LITERALS, ast.BinOp, ast.UnaryOp, ast.operator, ast.unaryop)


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


def register_plugin_before_hydra_composes(hydra_train: Any) -> None:
    """Hydra resolves `model=NAME`, `task=NAME` and `+tuned=NAME` before fairseq imports common.user_dir."""
    for argument in sys.argv[1:]:
        key, _, folder = argument.partition("=")
        if key.lstrip("+") == "common.user_dir" and Path(folder).name == PLUGIN:
            importlib.import_module("fairseq.utils").import_user_module(argparse.Namespace(user_dir=folder))
    if any(argument.startswith("+tuned=") for argument in sys.argv[1:]):
        importlib.import_module(PLUGIN)


def list_every_flag_in_help(options: Any) -> None:
    """fairseq parses twice, and answers --help the first time, before it adds the architecture's and task's flags."""
    original = options.parse_args_and_arch

    @functools.wraps(original)
    def parse_args_and_arch(parser: Any, *args: Any, **kwargs: Any) -> Any:
        def parse_without_help(arguments: list[str] | None) -> Any:
            del parser.parse_known_args  # the second time is the parser's own again
            given = sys.argv[1:] if arguments is None else arguments
            others = [argument for argument in given if argument not in ("-h", "--help")]
            found, unknown = parser.parse_known_args(others)
            if len(others) < len(given) and getattr(found, "arch", "") is None:
                del found.arch  # fairseq would stop for want of an architecture
            return found, unknown

        parser.parse_known_args = parse_without_help
        return original(parser, *args, **kwargs)

    options.parse_args_and_arch = parse_args_and_arch


def give_validation_a_default_task(options: Any) -> None:
    """fairseq-validate crashes without --task, though it takes the task from the checkpoint."""
    options.get_validation_parser = functools.partial(options.get_validation_parser, default_task="translation")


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


def note_given_options_under_hydra(initialize: Any) -> None:
    """fairseq fills in a model's defaults without a record of which values the user gave. Our models keep one."""
    original = initialize.add_defaults

    @functools.wraps(original)
    def add_defaults(cfg: Any) -> None:
        from fairseq.models import ARCH_CONFIG_REGISTRY, MODEL_DATACLASS_REGISTRY
        from omegaconf import ValidationError

        name = getattr(cfg.get("model"), "_name", None)
        if hasattr(MODEL_DATACLASS_REGISTRY.get(name), "given_options"):
            ARCH_CONFIG_REGISTRY[name](cfg.model)  # as fairseq-train does after parsing
        try:
            original(cfg)
        except ValidationError as error:
            if PLUGIN not in sys.modules:
                raise
            key = "model." * (error.full_key in (cfg.get("model") or ())) + str(error.full_key)
            raise input_error(f"{key}: {str(error).splitlines()[0]}. Give a value of that type.") from None

    initialize.add_defaults = add_defaults


def let_hydra_errors_through(hydra_utils: Any) -> None:
    """Hydra's error printer passes an argument that Python 3.10 removed, and its crash hides the real error."""

    def print_exception(etype: None, value: BaseException, tb: Any) -> None:
        raise value

    hydra_utils.print_exception = print_exception


def evaluate_plain_values(source: str) -> Any:
    """fairseq passes settings to `eval`, also those in a checkpoint. This one takes only literals and arithmetic."""
    if not isinstance(source, str):  # fairseq counts on this error where a setting has been evaluated already
        raise TypeError(f"eval() takes a string, not {type(source).__name__}")
    tree = ast.parse(source.strip(), mode="eval")
    if not all(isinstance(node, PLAIN_SYNTAX) for node in ast.walk(tree)):
        raise input_error(f"the setting {source!r} is code, which is never run. Give a plain value.")
    return eval(compile(tree, "<setting>", "eval"))
